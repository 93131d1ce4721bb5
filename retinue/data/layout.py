"""Where a table starts, whether it has a header, and which columns are wanted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from retinue.data.delimited import TITLE_ROWS, Row
from retinue.data.options import Options
from retinue.models.errors import InputError

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_MISSING = re.compile(r"(|-|\?|na|n/a|nan|null|none|-?inf(inity)?|#\S+|\\n)", re.IGNORECASE)
# What no column is called: an address, a handle, a serial number or a sentence.
_NO_NAME = re.compile(r"@\w|://|\d{5}|^(\S+\s+){12}")
# Words of column names: those that say nothing of a column's role, and those that rule out ids.
_NEUTRAL = re.compile("id|ids|idx|index|row|edge|name|node|vertex|key|code|no|screen|unnamed")
_MEASURE = re.compile(
    "weight|count|rating|score|value|amount|quantity|plays|time|timestamp|date|datetime|year|"
    "created|at|type"
)
TEXT_NAMES = "text abstract body content contents description summary message review"


class DocumentsError(InputError):
    """A table of documents, given where edges were expected."""


@dataclass(frozen=True)
class Fields:
    """The columns that a caller wants from a table.

    Attributes
    ----------
    names
        What the caller calls them, in their usual order.
    synonyms
        Other headers that they go by, most telling first. Each entry has one string for each
        field, of lower-case words divided by spaces: ``("source src", "target dst")``.
    free_text
        The fields that hold prose. They may be empty. The others hold ids, which may not.
    refuses_documents
        Whether a table of documents is a mistake, unless the user chooses its columns.
    """

    names: tuple[str, ...]
    synonyms: tuple[tuple[str, ...], ...] = ()
    free_text: tuple[str, ...] = ()
    refuses_documents: bool = False

    def count_known(self, cells: Sequence[str]) -> int:
        """Return how many of the cells are made of nothing but words usual in headers."""
        own = " ".join(map(" ".join, (self.names, *self.synonyms))).split()
        own += f"doc document label {TEXT_NAMES}".split() * self.refuses_documents
        return sum(
            all(
                word in own or _NEUTRAL.fullmatch(word) or _MEASURE.fullmatch(word)
                for word in words
            )
            for words in map(_words, cells)
            if words
        )


@dataclass(frozen=True)
class Layout:
    """The shape of a table.

    Attributes
    ----------
    start, width
        The first line of data, and the most cells that a row may have.
    header
        The names of the columns, if there are any.
    doubtful
        Whether nothing so far shows that the first row, taken as data, is not a header.
    """

    start: int
    width: int
    header: list[str] | None = None
    doubtful: bool = False


def find_layout(name: str, rows: list[Row], fields: Fields, options: Options) -> Layout:
    """Find the layout of a table from its first rows, of which none is blank."""
    rows = [Row(line, [cell.strip() for cell in cells]) for line, cells in rows]
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=1)

    if options.header is not False:
        if (at := _find_header(name, rows, fields, options)) is None and options.header:
            at = next((at for at, row in enumerate(rows) if row.filled > 1), 0)
        if at is not None:
            line, cells = rows[at]
            return Layout(line + 1 + "".join(cells).count("\n"), len(cells), cells)

    marked = (row.cells[0].startswith(("#", "%")) and len(row.cells) != width for row in rows)
    rows = rows[next((at for at, comment in enumerate(marked) if not comment), 0) :]
    if options.columns is None:
        for line, cells in rows:
            if 1 < len(cells) != width and (len(cells) < width or any(cells[width:])):
                raise uneven(name, line, width, header=False)
    else:
        width = max(len(row.cells) for row in rows)
    first = next((at for at, row in enumerate(rows) if row.filled > 1), 0)
    doubtful = options.header is None and not _is_data(rows[first], rows[first + 1 :])
    if doubtful and options.known:
        doubtful = False
        if not _is_known(rows[first], options) and any(_is_known(row, options) for row in rows):
            return Layout(rows[first].line + 1, width, rows[first].cells)
    return Layout(rows[0].line, width, doubtful=doubtful)


def uneven(name: str, line: int, width: int, *, header: bool) -> InputError:
    """Return the error for a row whose cells do not match the table's."""
    if header:
        return InputError(
            f"{name}, line {line}: more cells than the {width} that the header names. Put quotes "
            "round a value that holds the separator, or pass --skip to drop the header and "
            "--columns to choose by number."
        )
    return InputError(
        f"{name}, line {line}: the rows differ in length (many have {width} cells). Pass "
        "--format adjacency if each line is a reader and then its writers, --format baskets if it "
        "is writers alone, --skip to drop a title, or --columns 1,2 to ignore the other cells."
    )


def choose_columns(
    name: str, header: Sequence[Any] | None, width: int, fields: Fields, options: Options
) -> list[int]:
    """Return the position of each field: as the user says, or by name, or else in order."""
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
    if _is_preferred(header or (), options) and len(options.prefer) == len(fields.names):
        return [_position(name, column, header, width) for column in options.prefer]
    if header is None:
        return list(range(len(fields.names)))

    roles = _roles(header)
    if found := _by_name(roles, fields):
        return found

    # An unnamed first column is the row number that pandas and R write.
    numbered = width > len(fields.names) and roles[0] in ("", "unnamed", "index", "row")
    numbered &= not str(header[0]).isdigit()
    usable = [
        at
        for at in range(numbered, width)
        if not (roles[at] and all(map(_MEASURE.fullmatch, roles[at].split())))
    ]
    spare = len(usable) - len(fields.names)
    if spare < 0 or (spare and (fields.free_text or roles[usable[0]] in ("id", "edge id"))):
        raise InputError(
            f"{name}: cannot tell which columns hold {needed}. Choose from "
            f"{_listed(header)} with --columns."
        )
    return usable[: len(fields.names)]


def refuse_documents(
    name: str,
    header: Sequence[Any] | None,
    rows: Sequence[Sequence[Any]],
    fields: Fields,
    options: Options,
) -> None:
    """Raise if the first rows of a table hold prose, and a column of ids that never repeat."""
    roles = _roles(header or ())
    settled = options.columns or options.format or _by_name(roles, fields)
    if settled or not fields.refuses_documents:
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


def _is_preferred(header: Sequence[Any], options: Options) -> bool:
    """Return whether a header has every preferred column. A number is a position, not a name."""
    names = {str(cell).casefold() for cell in header if not str(cell).isdigit()}
    return bool(options.prefer) and all(name.casefold() in names for name in options.prefer)


def _roles(header: Sequence[Any]) -> list[str]:
    """Return the telling words of each column's name."""
    return [
        " ".join(word for word in words if not _NEUTRAL.fullmatch(word)) or " ".join(words)
        for words in (_words(str(column)) for column in header)
    ]


def _by_name(roles: list[str], fields: Fields) -> list[int] | None:
    for synonyms in (fields.names, *fields.synonyms):
        found = [
            next((roles.index(word) for word in synonym.split() if word in roles), -1)
            for synonym in synonyms
        ]
        if len(set(found) - {-1}) == len(found):
            return found
    return None


def _find_header(name: str, rows: list[Row], fields: Fields, options: Options) -> int | None:
    """Return the index of the row that is plainly a header, if there is one."""
    top = rows[:TITLE_ROWS]
    if named := {str(c).casefold() for c in options.columns or () if not str(c).isdigit()}:
        found = (at for at, row in enumerate(top) if named & set(map(str.casefold, row.cells)))
        if (at := next(found, None)) is not None:
            return at

    for at, row in enumerate(top):
        if _is_preferred(row.cells, options):
            return at

    def below_titles(at: int) -> bool:
        return all(
            row.filled < rows[at].filled
            or row.cells[0].startswith(("#", "%"))
            or len(row.cells) > len(rows[at].cells)
            or rows[at].line - row.line > at - index  # a blank line lies between
            for index, row in enumerate(rows[:at])
        )

    known = [fields.count_known(row.cells) for row in top]
    at = known.index(max(known))
    if known[at] >= 2 and not _is_numbered_like(rows[at], rows[:at] + rows[at + 1 :]):
        if below_titles(at):
            return at
        if options.header is None:
            raise InputError(
                f"{name}, line {rows[at].line}: this looks like a header, but full rows lie above "
                f"it. Pass --skip {rows[at].line - 1} to drop them, or --no-header if all is data."
            )
    for at, row in enumerate(top):
        if row.filled > 1 and _is_known(row, options):
            return None
        if row.filled > 1 and below_titles(at) and _stands_out(row, rows[at + 1 :]):
            return at
    return None


def _stands_out(row: Row, below: list[Row]) -> bool:
    """Return whether a row has words, and only words, above the columns that hold numbers."""
    if any(map(_NUMBER.fullmatch, row.cells)):
        return False
    contrasts = []
    below = [other for other in below if other.cells != row.cells and other.filled > 1]
    for at, cell in enumerate(row.cells):
        column = [cells[at] for _, cells in below if at < len(cells)]
        column = [value for value in column if not _MISSING.fullmatch(value)]
        if column and all(map(_NUMBER.fullmatch, column)):
            contrasts.append(not _MISSING.fullmatch(cell) or (at == 0 and cell[:1] in ("", "#")))
        elif len(column) >= 5 and all(re.search(r"\d", value) for value in column):
            contrasts.append(not re.search(r"\d", cell))
    return bool(contrasts) and all(contrasts) and not _recurs(row, below)


def _is_known(row: Row, options: Options) -> bool:
    return any(cell in ids for ids in options.known for cell in row.cells)


def _is_data(row: Row, below: list[Row]) -> bool:
    plainly = any(_NUMBER.fullmatch(cell) or _NO_NAME.search(cell) for cell in row.cells)
    return plainly or _recurs(row, below) or _is_numbered_like(row, below)


def _recurs(row: Row, others: list[Row]) -> bool:
    seen = {cell for _, cells in others if cells != row.cells for cell in cells}
    return any(cell in seen for cell in row.cells if cell)


def _is_numbered_like(row: Row, others: list[Row]) -> bool:
    """Return whether an id such as ``user_1`` has kin such as ``user_27`` in its column."""
    shapes = [re.sub(r"\d+", "0", cell) for cell in row.cells[:2]]
    return any(
        re.search(r"\D.*0|0.*\D", shape) and shape == re.sub(r"\d+", "0", cell)
        for _, cells in others
        if cells != row.cells
        for shape, cell in zip(shapes, cells, strict=False)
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


def _words(name: str) -> list[str]:
    """Split a column's name: ``FromNodeId``, ``user_id`` and ``USERID`` all end in ``id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=\w{4})(?=(?:id|name)$))", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())
