"""Which columns of a table hold the fields that are wanted."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from retinue.errors import InputError
from retinue.io.fields import MEASURE, TEXT_NAMES, Fields, is_preferred, roles_of
from retinue.io.options import Options

DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d)([T :].*)?")
_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?")


class DocumentsError(InputError):
    """A table of documents, given where edges were expected."""


def choose_columns(
    name: str,
    header: Sequence[Any] | None,
    width: int,
    rows: Sequence[Sequence[Any]],
    fields: Fields,
    options: Options,
) -> list[int]:
    """Return the position of each field: as the user says, or by name, or else in order.

    ``rows`` are the first rows of data. They may show that the order is not to be trusted.
    """
    needed = " and ".join(fields.names)
    if width < len(fields.names):
        raise InputError(
            f"{name} has {'one column' if width == 1 else f'{width} columns'}, but {needed} need "
            "one each. If something unusual divides the cells, name it with --separator."
        )
    if options.columns is not None:
        chosen = [_position(name, column, header, width) for column in options.columns]
        if not len(set(chosen)) == len(chosen) == len(fields.names):
            raise InputError(
                f"--columns must give {len(fields.names)} different columns ({needed}), "
                f"not {','.join(map(str, options.columns))}."
            )
        return chosen
    if is_preferred(header or (), options) and len(options.prefer) == len(fields.names):
        return [_position(name, column, header, width) for column in options.prefer]
    if header and (found := fields.by_name(header)):
        return found

    size, usable = len(fields.names), list(range(width))
    roles = roles_of(header, fields) if header else [""] * width
    if header:
        # An unnamed first column is the row number that pandas and R write.
        numbered = width > size and roles[0] in ("", "unnamed", "index", "row")
        usable = [
            at
            for at in usable[numbered and not str(header[0]).isdigit() :]
            if not (roles[at] and all(map(MEASURE.fullmatch, roles[at].split())))
        ]
        spare = len(usable) - size
        if spare < 0 or (spare and (fields.free_text or roles[usable[0]] in ("id", "edge id"))):
            raise InputError(
                f"{name}: cannot tell which columns hold {needed}. Choose from "
                f"{_listed(header)} with --columns."
            )
    if fields.free_text or size != 2:
        return usable[:size]

    def lean(at: int) -> int:
        """Positive if the column's name suggests the second field, and negative if the first."""
        sides = {fields.sides[word] for word in roles[at].split() if word in fields.sides}
        return (1 in sides) - (0 in sides)

    # Only a reader's name in second place turns the order round: a movie may have a genre.
    chosen = sorted(usable[:2], key=lean) if lean(usable[1]) < 0 else usable[:2]
    doubt = len(usable) > 2 and _doubt(rows, chosen, usable, named=any(roles))
    if not doubt and min(map(lean, usable)) < 0 and not any(map(lean, chosen)):
        doubt = f"a later column is named like the {fields.names[0]}. Pass --columns"
    if doubt:
        choice = f" Choose from {_listed(header)}." if header else ""
        raise InputError(f"{name}: cannot tell which columns hold {needed}: {doubt}.{choice}")
    return chosen


def _doubt(
    rows: Sequence[Sequence[Any]], chosen: list[int], usable: list[int], *, named: bool
) -> str | None:
    """Return why two columns, taken by their order, may not be pairs of ids, and the remedy."""
    columns = {at: [str(row[at]).strip() for row in rows if len(row) > usable[2]] for at in chosen}
    left, right = columns.values()
    if len(left) < 2:
        return None
    if set(left) == set(right):
        return None if named else _doubt_of_lists(rows, left, right)
    for at, cells in columns.items():
        if all(map(DATE.fullmatch, cells)) or all(map(_UNIX_TIME.fullmatch, cells)):
            fault = "holds dates"
        # A sorted file may well begin with a thousand edges of one numbered id.
        elif len(set(cells)) == 1 and (at or not cells[0].isdigit()):
            fault = f"always holds {cells[0]!r}"
        elif not at and any(cells == [str(n + s) for n in range(len(cells))] for s in (0, 1)):
            fault = "counts the rows"
        else:
            continue
        others = ",".join(str(other + 1) for other in usable[:3] if other != at)
        kept = ",".join(str(other + 1) for other in chosen)
        return f"column {at + 1} {fault}. Pass --columns {others}, or --columns {kept} to keep it"
    if named and len(set(zip(left, right, strict=True))) == len(set(left)):
        return (
            f"each id in column {chosen[0] + 1} goes with just one in column {chosen[1] + 1}, as "
            "with its own name. Pass --columns"
        )
    return None if named else _doubt_of_lists(rows, left, right)


def _doubt_of_lists(rows: Sequence[Sequence[Any]], left: list[str], right: list[str]) -> str | None:
    """Doubt rows that are one for each reader, and go on with more of the same names."""
    third = {str(row[2]).strip() for row in rows if len(row) > 2}
    again = {cell for cell in third if any(map(str.isalpha, cell))} & {*left, *right}
    if len(set(left)) < len(left) or 2 * len(again) < len(third):
        return None
    return (
        "column 3 holds more of the same ids, as if each line were a reader and then its writers. "
        "Pass --format adjacency, or --columns 1,2 to ignore it"
    )


def refuse_documents(
    name: str,
    header: Sequence[Any] | None,
    rows: Sequence[Sequence[Any]],
    fields: Fields,
    options: Options,
) -> None:
    """Raise if the first rows of a table hold prose, and a column of ids that never repeat."""
    roles = roles_of(header or (), fields)
    settled = options.columns or options.format or is_preferred(header or (), options)
    if settled or not fields.refuses_documents or fields.by_name(header or ()):
        return
    columns = [
        [str(c) for c in column if c is not None and str(c)] for column in zip_longest(*rows)
    ]
    named = [role in TEXT_NAMES.split() for role in roles] + [False] * len(columns)
    prose = [
        named[at] or 2 * sum(len(cell.split()) >= 5 for cell in column) > len(column)
        for at, column in enumerate(columns)
    ]
    distinct = [len(set(c)) >= 0.9 * len(rows) for at, c in enumerate(columns) if not prose[at]]
    if any(prose) and (any(distinct) or all(prose)):
        raise DocumentsError(
            f"{name} looks like a table of documents, not of edges. Read it with read_documents, "
            "or with --format documents. If it does hold edges, pass --format table."
        )


def _position(name: str, column: str | int, header: Sequence[Any] | None, width: int) -> int:
    names, text = [str(each) for each in header or ()], str(column)
    if text in names:
        return names.index(text)
    if text.casefold() in (folded := [each.casefold() for each in names]):
        return folded.index(text.casefold())
    if text.isdecimal() and 1 <= int(text) <= width:
        return int(text) - 1
    choices = f"one of {_listed(header)}, or " if header else ""
    raise InputError(
        f"{name} has no column {column!r}. Give --columns {choices}a number from 1 to {width}."
    )


def _listed(header: Sequence[Any]) -> str:
    return ", ".join([repr(column) for column in header[:12]] + ["..."] * (len(header) > 12))
