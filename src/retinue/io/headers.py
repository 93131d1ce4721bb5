"""Where a table of text starts, and whether it has a header.

The first of these rules that applies decides:

1. A row is the header if it has the names that were asked for, two usual names, or words above
   columns of numbers (`_obvious_header`). Shorter rows above it are titles.
2. The first row is data if it holds a known id, a number, a date, an address or a sentence, or a
   cell that occurs again below.
3. It is a header if it starts with a usual name, or names a reader or an id.
4. A second file is read as the first was. Otherwise the user is asked.

If there is no header, a comment just above the data may still name the columns.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from retinue.errors import InputError
from retinue.io.column_names import count_usual, find_pair, lean
from retinue.io.delimited import TITLE_ROWS, Delimited, Row
from retinue.io.options import Options

MAX_COLUMNS = 10_000
NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
DATE = re.compile(r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?:\d\d)([T :].*)?")
MISSING = re.compile(r"|-|\?|na|n/a|nan|null|none|-?inf(inity)?", re.IGNORECASE)
# What no column is called: a handle, an address, a serial number or a sentence.
_NO_NAME = re.compile(r"@\w|://|\d{5}|^(\S+\s+){5}")


class TableLayout(NamedTuple):
    """A table's first line of data, the most cells that a row may have, and any header."""

    start: int
    width: int
    names: list[str] | None = None


def find_layout(text: Delimited, rows: list[Row], options: Options, *, texts: bool) -> TableLayout:
    """Find the layout of a table from its first ``rows``. With ``texts``, it holds documents."""
    if max(len(row.cells) for row in rows) > MAX_COLUMNS:
        raise InputError(
            f"{text.name}: a table may have at most {MAX_COLUMNS:,} columns. If each line is a "
            'list, pass `format="adjacency"` or `format="baskets"`.'
        )
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    marked = (row.cells[0].startswith(("#", "%")) and len(row.cells) != width for row in rows)
    rows = rows[next((at for at, comment in enumerate(marked) if not comment), 0) :]
    if options.header is not False and (header := _obvious_header(text, rows, options)):
        return _below(header)
    # One word above lines of words is one column of names, under its header.
    lone = len(rows[0].cells) == 1 and rows[0].cells[0].isidentifier()
    if lone and text.separator == " " and not (options.separator or options.header):
        return TableLayout(rows[0].line, 1)
    at = next((at for at, row in enumerate(rows) if row.filled > 1), 0)
    if options.header:
        return _below(rows[at])
    if options.columns is None:
        # A few lone cells are titles or rows with a gap. Many are lines of prose, or short lists.
        fewest = 1 if sum(len(row.cells) == 1 for row in rows[at:]) > max(1, len(rows) / 4) else 2
        for line, cells in rows:
            if fewest <= len(cells) != width and (len(cells) < width or any(cells[width:])):
                raise uneven(text.name, line, width, header=False)
    else:
        width = max(len(row.cells) for row in rows)
    layout = TableLayout(rows[0].line, width)
    if options.header is None and _is_doubtful_row_a_header(
        text, rows[at], rows[at + 1 :], options, texts
    ):
        return _below(rows[at])
    # SNAP names the columns in the last comment above them.
    above = text.line(layout.start - 1) if layout.start > options.skip + 1 else ""
    names = [name for name in re.split(r"[\s,;]+", above.lstrip("#%")) if name]
    named = options.header is None and len(names) == width and find_pair(names)
    return layout._replace(names=names) if named else layout


def uneven(name: str, line: int, width: int, *, header: bool) -> InputError:
    """Return the error for a row whose cells do not match the table's."""
    if header:
        return InputError(
            f"{name}, line {line}: more cells than the {width} that the header names. Put quotes "
            "round a value that holds the separator, or pass `skip` to drop the header and "
            "`columns` to choose by number."
        )
    return InputError(
        f"{name}, line {line}: the rows differ in length (many have {width} cells). Pass "
        '`format="adjacency"` if each line is a reader and then its writers, `format="baskets"` if '
        'it is writers alone, `format="documents"` if it is prose, `skip` to drop a title, or '
        "`columns=(1, 2)` to ignore the other cells."
    )


def has_names(cells: list[str], names: Sequence[object]) -> bool:
    """Return whether a row has all of some ``names``. A number is a position, not a name."""
    wanted = {str(name).casefold() for name in names}
    return bool(wanted) and wanted <= {cell.casefold() for cell in cells if not cell.isdigit()}


def _below(header: Row) -> TableLayout:
    lines = 1 + "".join(header.cells).count("\n")
    return TableLayout(header.line + lines, len(header.cells), header.cells)


def _obvious_header(text: Delimited, rows: list[Row], options: Options) -> Row | None:
    """Return the row that is plainly a header, by its names or by the columns beneath it."""
    top = rows[:TITLE_ROWS]
    for row in top:
        asked = any(has_names(row.cells, [name]) for name in options.columns or ())
        if asked or has_names(row.cells, options.prefer):
            return row
    if len(top[0].cells) > 2 and top[0].cells[0] == "" and _counts_columns(top[0].cells[1:]):
        return top[0]

    def is_below_titles(at: int) -> bool:
        return all(
            row.filled < rows[at].filled
            or row.cells[0].startswith(("#", "%"))
            or len(row.cells) > len(rows[at].cells)
            or rows[at].line - row.line > at - index  # a blank line lies between
            for index, row in enumerate(rows[:at])
        )

    usual = [count_usual(row.cells) for row in top]
    at = usual.index(max(usual))
    if usual[at] >= 2 and not _is_numbered_like(rows[at], rows):
        if is_below_titles(at):
            return rows[at]
        if options.header is None:
            raise InputError(
                f"{text.name}, line {rows[at].line}: this looks like a header, but full rows lie "
                f"above it. Pass `skip={rows[at].line - 1}` to drop them, or `header=False` if all "
                "is data."
            )
    for at, row in enumerate(top):
        if row.filled > 1 and _is_known(row, options):
            break
        if row.filled > 1 and is_below_titles(at) and _stands_out(row, rows[at + 1 :]):
            return row
    return None


def _is_doubtful_row_a_header(
    text: Delimited, row: Row, below: list[Row], options: Options, texts: bool
) -> bool:
    """Return whether a first row that is not plainly a header is one, or ask."""
    cells, others = row.cells, [other.cells for other in below if other.cells != row.cells]
    if len(cells) == 1:
        return bool(count_usual(cells))
    if _is_known(row, options) or _is_numbered_like(row, below):
        return False
    if _counts_columns(cells):
        if others and not any(NUMBER.fullmatch(other[0]) for other in others):
            return True
    elif any(NUMBER.fullmatch(c) or DATE.fullmatch(c) or _NO_NAME.search(c) for c in cells):
        return False
    if not cells[0] and len(cells) > 2:  # pandas and R give the row numbers no name
        return True
    if _recurs(text, row):
        return False
    if count_usual(cells[:1]) or any(lean(c) < 0 or re.search(r"(?i)[_ ]id$", c) for c in cells):
        return True
    if texts and sum(" " in cell for cell in cells) == 1 and max(c.count(" ") for c in cells) > 1:
        return False
    wordy = sum("".join(other).count(" ") > 1 for other in others)
    if texts and " " not in "".join(cells) and wordy >= 0.9 * max(len(others), 1):
        return True
    if options.like.header is not None:
        return options.like.header
    if options.known:  # this row is no use as data, so it may as well name the columns
        return any(_is_known(other, options) for other in below)
    raise InputError(
        f"{text.name}, line {row.line}: cannot tell whether {', '.join(map(repr, cells[:4]))} is a "
        "header or data. Pass `header=True` or `header=False`, or `skip` if it is a title."
    )


def _stands_out(row: Row, below: list[Row]) -> bool:
    """Return whether a row has a word above a column of numbers, or of ids such as ``u27``."""
    if any(NUMBER.fullmatch(cell) for cell in row.cells):
        return False
    others = [other.cells for other in below if other.cells != row.cells and other.filled > 1]
    contrasts = []
    for at, cell in enumerate(row.cells):
        column = [c[at] for c in others if at < len(c) and not MISSING.fullmatch(c[at])]
        if column and all(map(NUMBER.fullmatch, column)):
            contrasts.append(not MISSING.fullmatch(cell) or at == 0)
        elif len(column) >= 5 and len(shapes := set(map(_shape, column))) == 1:
            contrasts += ["0" not in _shape(cell)] * ("0" in shapes.pop())
    seen = {cell for cells in others for cell in cells if cell}
    return bool(contrasts) and all(contrasts) and not seen.intersection(row.cells)


def _recurs(text: Delimited, row: Row) -> bool:
    """Return whether a cell of the row occurs anywhere below, other than in a copy of the row."""
    cells = {str(at): cell for at, cell in enumerate(row.cells) if cell}
    trimmed = {at: pl.col(at).str.strip_chars() for at in cells}
    differs = pl.any_horizontal(trimmed[at].ne_missing(cell) for at, cell in cells.items())
    shares = pl.any_horizontal(column.is_in(list(cells.values())) for column in trimmed.values())
    blocks = text.blocks(row.line, len(row.cells), list(map(int, cells)))
    return any(block.select((differs & shares).any()).item() for block in blocks)


def _is_known(row: Row, options: Options) -> bool:
    return any(cell in ids for ids in options.known for cell in row.cells)


def _counts_columns(cells: list[str]) -> bool:
    """Return whether the cells are 0, 1 and so on, as pandas names columns."""
    return cells == [str(at) for at in range(len(cells))]


def _is_numbered_like(row: Row, others: list[Row]) -> bool:
    """Return whether an id such as ``user_1`` has kin such as ``user_27`` in its column."""
    shapes = [_shape(cell) for cell in row.cells[:2]]
    return any(
        "0" in shape and shape != "0" and shape == _shape(cell)
        for _, cells in others
        if cells != row.cells
        for shape, cell in zip(shapes, cells, strict=False)
    )


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell[:100])
