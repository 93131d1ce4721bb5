"""Where a table starts, and whether it has a header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from retinue.errors import InputError
from retinue.io.columns import DATE
from retinue.io.delimited import TITLE_ROWS, Row
from retinue.io.fields import Fields, is_preferred
from retinue.io.options import Options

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


def _find_header(name: str, rows: list[Row], fields: Fields, options: Options) -> int | None:
    """Return the index of the row that is plainly a header, if there is one."""
    top = rows[:TITLE_ROWS]
    if named := {str(c).casefold() for c in options.columns or () if not str(c).isdigit()}:
        found = (at for at, row in enumerate(top) if named & set(map(str.casefold, row.cells)))
        if (at := next(found, None)) is not None:
            return at

    for at, row in enumerate(top):
        indexed = len(row.cells) > 2 and row.cells[0] == "" and _counts_columns(row.cells[1:])
        if is_preferred(row.cells, options) or (indexed and not at):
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
        or DATE.fullmatch(cell)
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
