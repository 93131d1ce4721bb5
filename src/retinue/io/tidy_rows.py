"""The last stage of reading: tidying the ids and values in a table's rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from retinue.data.cells import as_column, as_text, compact, tidy
from retinue.errors import InputError
from retinue.io.headers import MISSING
from retinue.io.table import Table

_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "like", "positive", "+"], "1")
_TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "dislike", "negative", "-"], "0")


class Rows:
    """The rows of a table that have all their ids. Iterate over it once, for frames of them.

    ``ids`` are the positions of the columns of ids, the last of which may hold lists divided by
    ``split``. The ``others`` are passed on as they are. Afterwards, ``reading`` counts the rows
    found and set aside, and ``integers`` says which ids were given as integers.
    """

    def __init__(
        self, table: Table, ids: list[int], others: list[int], split: str | None = None
    ) -> None:
        self._table, self._ids, self._others, self._split = table, ids, others, split
        self.reading, self.integers = table.reading, [False] * len(ids)
        self._numbered = [at for at in ids if table.reading.separator and _is_numbered(table, at)]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        table, names = self._table, [str(at) for at in self._ids]
        for block in table.blocks(list(dict.fromkeys(self._ids + self._others))):
            if table.reading.header:
                block = self._without_headers(block)
            if names and (self._split or block[names[-1]].dtype.is_nested()):
                block = block.with_columns(as_lists(block[names[-1]], self._split))
                block = block.explode(names[-1])
            block = block.with_columns(self._tidy(block, at) for at in self._ids)
            block = self._complete(block, names)
            self._count(rows=len(block))
            yield block
        if self.reading.rows == self.reading.incomplete:
            raise InputError(
                f"Every row of {self.reading.source} lacks an id. Give other `columns`."
            )

    def _count(self, **more: int) -> None:
        totals = {name: getattr(self.reading, name) + number for name, number in more.items()}
        self.reading = replace(self.reading, **totals)

    def _without_headers(self, block: pl.DataFrame) -> pl.DataFrame:
        """Drop the headers of files that were joined end to end. But 0,1 may well be an edge."""
        header = {str(at): self._table.names[at] for at in (self._ids + self._others)[:2]}
        if all(name.isdigit() or not name for name in header.values()):
            return block
        same = (pl.col(at).eq_missing(name or None) for at, name in header.items())
        again = block.select(pl.all_horizontal(same)).to_series()
        self._count(skipped=int(again.sum()))
        return block.filter(~again) if again.any() else block

    def _tidy(self, block: pl.DataFrame, at: int) -> pl.Series:
        table, column = self._table, as_column(block[str(at)]).alias(str(at))
        self.integers[self._ids.index(at)] = table.typed and column.dtype.is_integer()
        column = column if column.dtype.is_integer() else compact(as_text(column))
        if column.dtype.is_integer():
            return column
        if at in self._numbered:
            column = column.set(column.str.contains(f"(?i)^({MISSING.pattern})$"), None)
        if table.neat and not self._split:
            return column
        if table.reading.separator and (broken := column.str.contains("\n", literal=True)).any():
            swallowed = broken & column.str.contains(table.reading.separator, literal=True)
            if swallowed.any():
                raise InputError(
                    f"{table.where(block['line'].filter(swallowed)[0])}: quotation marks join "
                    "several rows into one id. Pass `quotes=False` if they are ordinary text here."
                )
        neat = tidy(column, guarded=table.reading.separator is not None)
        self._count(tidied=int((neat != column).sum()))
        return neat

    def _complete(self, block: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        """Set aside the rows that lack an id. In a file, those that hold nothing are blank."""
        if not any(block[name].has_nulls() for name in names or block.columns):
            return block
        cells = pl.exclude("line").cast(pl.String).str.strip_chars().fill_null("")
        blank = pl.all_horizontal(cells == "") if self.reading.header is not None else pl.lit(False)
        lacking = pl.any_horizontal(pl.col(names).is_null()) if names else blank
        aside = block.filter(lacking)
        lines = aside.filter(~blank)["line"]
        self._count(rows=len(lines), incomplete=len(lines), skipped=len(aside) - len(lines))
        if len(lines) and self.reading.header is not None and not self.reading.first_incomplete:
            self.reading = replace(self.reading, first_incomplete=lines[0])
        return block.filter(~lacking)


def as_lists(column: pl.Series, mark: str | None = None) -> pl.Series:
    """Return cells such as ``a;b`` or ``['a', 'b']`` as lists of ids.

    With no ``mark``, the first of ``;``, ``|``, ``,`` and a space that occurs divides them.
    """
    if isinstance(column.dtype, pl.List | pl.Array):
        return column
    text = as_text(column).str.strip_chars().str.replace(r"(?s)^[\[{](.*)[\]}]$", "$1")
    mark = mark or next((m for m in ";|," if text.str.contains(m, literal=True).any()), " ")
    part = pl.element().str.strip_chars().str.replace(r"""^['"](.*)['"]$""", "$1")
    return text.str.split(mark).list.eval(part.filter(part != ""))


def as_numbers(table: Table, block: pl.DataFrame, at: int, *, strict: bool) -> pl.Series:
    """Return a column as floats, with null where there is no value.

    A cell that is no number is an error if ``strict``, and otherwise null.
    """
    column = block[str(at)]
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).fill_nan(None)
    text = as_text(column)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        plain = text.str.strip_chars().str.to_lowercase().replace(_TRUTHS)
        # A comma is a decimal point, unless it could divide thousands.
        plain = plain.str.replace("\u2212", "-").str.replace(r",(\d\d?|\d{4,})$", ".$1")
        plain = plain.str.replace(r"^(-?0),", "$1.")
        numbers = plain.cast(pl.Float64, strict=False)
        bad = numbers.is_null() & ~plain.str.contains(f"^({MISSING.pattern})$")
        if strict and bad.any():
            raise InputError(
                f"{table.where(block['line'].filter(bad)[0])}: the {table.label(at)!r} "
                f"{text.filter(bad)[0][:40]!r} is not a plain number, such as -1234.5. Mend it, or "
                "pass `values=False` to take every row as an edge."
            )
    return numbers.fill_nan(None)


def _is_numbered(table: Table, at: int) -> bool:
    """Return whether a column's ids are numbers, among which ``NA`` can only be a gap."""
    cells = set(table.filled(at))
    return len(cells) > 1 and all(cell.isdigit() and str(int(cell[:99])) == cell for cell in cells)
