"""Where a table starts, whether it has a header, and which columns are wanted."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from statistics import median
from typing import Any

from retinue.data.delimited import TITLE_ROWS, Row
from retinue.data.options import Options
from retinue.models.errors import InputError

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_MISSING = re.compile(r"(|-|\?|na|n/a|nan|null|none|-?inf(inity)?|#\S+|\\n)", re.IGNORECASE)
# What no column is called: an address, a handle, a serial number or a sentence.
_NO_NAME = re.compile(r"@\w|://|\d{5}|^(\S+\s+){12}")
# Nor is one called after the people of a first, hand-typed example.
_PERSON = re.compile(
    "alice|bob|carol|charlie|dave|david|eve|erin|frank|grace|ann|anna|amy|ben|dan|emma|jack|james|"
    "jane|jim|joe|john|kate|lisa|maria|mary|mike|paul|peter|sara|sarah|tom|zoe",
    re.IGNORECASE,
)
_DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d)([T :].*)?")
_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?")
# Words of column names: those that say nothing of a column's role, and those that rule out ids.
_NEUTRAL = re.compile(
    "id|ids|idx|index|row|edge|name|node|vertex|key|code|no|screen|unnamed|column|col|field"
)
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

    @cached_property
    def sides(self) -> dict[str, int]:
        """For each word of a name or synonym, the first field that it is listed for."""
        return {
            word: at
            for synonyms in reversed((self.names, *self.synonyms))
            for at, synonym in enumerate(synonyms)
            for word in synonym.split()
        }

    def words(self, name: Any) -> list[str]:
        """Return the words of a column's name, with the plurals of known ones made singular."""
        return [
            word[:-1] if word not in self.sides and word.removesuffix("s") in self.sides else word
            for word in _words(str(name))
        ]

    def count_known(self, cells: Sequence[str]) -> int:
        """Return how many of the cells are made of nothing but words usual in headers."""
        more = f"doc document label title {TEXT_NAMES}".split() * self.refuses_documents
        return sum(
            all(
                word in self.sides
                or word in more
                or _NEUTRAL.fullmatch(word)
                or _MEASURE.fullmatch(word)
                for word in words
            )
            for words in map(self.words, cells)
            if words
        )

    def by_name(self, header: Sequence[Any]) -> list[int] | None:
        """Return the position of each field, if the header has a known name for every one."""
        roles = _roles(header, self)
        whole = [[role] for role in roles]
        parts = [[] if any(map(_MEASURE.fullmatch, r.split())) else r.split() for r in roles]
        for names in [whole] if self.free_text else [whole, parts]:
            for synonyms in (self.names, *self.synonyms):
                found = [_find_role(synonym, names) for synonym in synonyms]
                if len(set(found) - {-1}) < len(found):
                    continue
                # An unknown word in one name alone may make it an attribute: product_colour.
                words = Counter(word for at in found for word in names[at])
                lone = [word for word, count in words.items() if count == 1]
                if names is whole or self.count_known(lone) == len(lone):
                    return found
        return None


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
    rows
        The cells of the first rows of data.
    """

    start: int
    width: int
    header: list[str] | None = None
    doubtful: bool = False
    rows: Sequence[Sequence[str]] = ()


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
    at = next((at for at, row in enumerate(rows) if row.filled > 1), 0)
    first, header = rows[at], options.header
    if header is None:
        header = _is_header(first, rows[at + 1 :], fields, options)
    if header:
        return Layout(first.line + 1 + "".join(first.cells).count("\n"), width, first.cells)
    return Layout(rows[0].line, width, doubtful=header is None)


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
    if _is_preferred(header or (), options) and len(options.prefer) == len(fields.names):
        return [_position(name, column, header, width) for column in options.prefer]
    if header and (found := fields.by_name(header)):
        return found

    size, usable = len(fields.names), list(range(width))
    roles = _roles(header, fields) if header else [""] * width
    if header:
        # An unnamed first column is the row number that pandas and R write.
        numbered = width > size and roles[0] in ("", "unnamed", "index", "row")
        usable = [
            at
            for at in usable[numbered and not str(header[0]).isdigit() :]
            if not (roles[at] and all(map(_MEASURE.fullmatch, roles[at].split())))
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
    if len(left) < 2 or set(left) == set(right):
        return None
    for at, cells in columns.items():
        if all(map(_DATE.fullmatch, cells)) or all(map(_UNIX_TIME.fullmatch, cells)):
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
    return None


def refuse_documents(
    name: str,
    header: Sequence[Any] | None,
    rows: Sequence[Sequence[Any]],
    fields: Fields,
    options: Options,
) -> None:
    """Raise if the first rows of a table hold prose, and a column of ids that never repeat."""
    roles = _roles(header or (), fields)
    settled = options.columns or options.format or _is_preferred(header or (), options)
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


def _is_preferred(header: Sequence[Any], options: Options) -> bool:
    """Return whether a header has every preferred column. A number is a position, not a name."""
    names = {str(cell).casefold() for cell in header if not str(cell).isdigit()}
    return bool(options.prefer) and all(name.casefold() in names for name in options.prefer)


def _roles(header: Sequence[Any], fields: Fields) -> list[str]:
    """Return the telling words of each column's name."""
    return [
        " ".join(word for word in words if not _NEUTRAL.fullmatch(word)) or " ".join(words)
        for words in map(fields.words, header)
    ]


def _find_role(synonym: str, names: list[list[str]]) -> int:
    """Return the column with the most telling word and the fewest others, or else -1."""
    for word in synonym.split():
        if found := [at for at, words in enumerate(names) if word in words]:
            return min(found, key=lambda at: len(names[at]))
    return -1


def _find_header(name: str, rows: list[Row], fields: Fields, options: Options) -> int | None:
    """Return the index of the row that is plainly a header, if there is one."""
    top = rows[:TITLE_ROWS]
    if named := {str(c).casefold() for c in options.columns or () if not str(c).isdigit()}:
        found = (at for at, row in enumerate(top) if named & set(map(str.casefold, row.cells)))
        if (at := next(found, None)) is not None:
            return at

    for at, row in enumerate(top):
        indexed = len(row.cells) > 2 and row.cells[0] == "" and _counts_columns(row.cells[1:])
        if _is_preferred(row.cells, options) or (indexed and not at):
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
    if any(_NUMBER.fullmatch(cell) or _PERSON.fullmatch(cell) for cell in row.cells):
        return False
    contrasts = []
    below = [other for other in below if other.cells != row.cells and other.filled > 1]
    for at, cell in enumerate(row.cells):
        column = [cells[at] for _, cells in below if at < len(cells)]
        column = [value for value in column if not _MISSING.fullmatch(value)]
        if column and all(map(_NUMBER.fullmatch, column)):
            contrasts.append(not _MISSING.fullmatch(cell) or (at == 0 and cell[:1] in ("", "#")))
        elif len(column) >= 5 and len(shapes := set(map(_shape, column))) == 1:
            contrasts += ["0" not in _shape(cell)] * ("0" in shapes.pop())
    return bool(contrasts) and all(contrasts) and not _recurs(row, below)


def _is_known(row: Row, options: Options) -> bool:
    return any(cell in ids for ids in options.known for cell in row.cells)


def _is_header(row: Row, below: list[Row], fields: Fields, options: Options) -> bool | None:
    """Return whether a first row that is not plainly a header is one, or None if that is open."""
    cells = row.cells
    columns = list(zip(*(other.cells for other in below if other.filled > 1), strict=False))
    if _is_known(row, options):
        return False
    if _counts_columns(cells) and not _recurs(Row(row.line, cells[:2]), below):
        if any(not any(map(_NUMBER.fullmatch, column)) for column in columns[:2]):
            return True
    elif _is_data(row, below):
        return False
    if fields.free_text and columns:
        lengths = [[len(cell.split()) for cell in column] for column in columns[: len(cells)]]
        at = max(range(len(lengths)), key=lambda at: sum(lengths[at]))
        words, usual = len(cells[at].split()), median(lengths[at])
        prose = usual >= 2 and words >= min(3, usual) and not fields.count_known([cells[at]])
        # With spaces in two cells, this may be one sentence that has a comma.
        if prose and sum(" " in cell for cell in cells) == 1:
            return False
        if words == 1 and 10 * sum(length >= 3 for length in lengths[at]) >= 9 * len(lengths[at]):
            return True
    plain = [cell for cell in cells if "0" not in _shape(cell)]
    keys = [cell for cell in plain if re.search(r"[_ ](id|ID)$", cell)]
    if keys or fields.count_known(plain) or fields.by_name(plain):
        return True
    if options.known:  # this row is no use as data, so it may as well name the columns
        return any(_is_known(other, options) for other in below)
    return None


def _counts_columns(cells: list[str]) -> bool:
    """Return whether the cells are 0, 1 and so on, as pandas names columns."""
    return cells == [str(at) for at in range(len(cells))]


def _is_data(row: Row, below: list[Row]) -> bool:
    plainly = any(
        _NUMBER.fullmatch(cell)
        or _NO_NAME.search(cell)
        or _DATE.fullmatch(cell)
        or _PERSON.fullmatch(cell.partition(" ")[0])
        for cell in row.cells
    )
    return plainly or _recurs(row, below) or _is_numbered_like(row, below)


def _recurs(row: Row, others: list[Row]) -> bool:
    seen = {cell for _, cells in others if cells != row.cells for cell in cells}
    return any(cell in seen for cell in row.cells if cell)


def _is_numbered_like(row: Row, others: list[Row]) -> bool:
    """Return whether an id such as ``user_1`` has kin such as ``user_27`` in its column."""
    shapes = [_shape(cell) for cell in row.cells[:2]]
    return any(
        re.search(r"\D.*0|0.*\D", shape) and shape == _shape(cell)
        for _, cells in others
        if cells != row.cells
        for shape, cell in zip(shapes, cells, strict=False)
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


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
