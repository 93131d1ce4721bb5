"""Reading when each edge was made: numbers as they are, and dates as seconds since 1970."""

from __future__ import annotations

import numpy as np
import polars as pl

from retinue.arrays import Vector
from retinue.data.cells import as_text
from retinue.errors import InputError
from retinue.io.headers import MISSING
from retinue.io.table import Table

_CLOCKS = (
    *(f"{mark}%H:%M:%S{rest}" for mark in " T" for rest in ("", "%.f", "%.f%#z")),
    *("", " %H:%M", " %H:%M%#z", " %I:%M:%S%p", " %I:%M%p"),
)
_YEAR_FIRST = r"^\d{4}-"
_DAY_OR_MONTH_FIRST = ("%d-%m-%Y", "%m-%d-%Y")
_REMEDY = "Write times as numbers, or as in 2024-12-31 or 2024-12-31 23:59:00."


class Times:
    """A column of times that arrives in blocks.

    Only the whole column can show whether 01/02/2024 has its day or its month first, so both
    readings are kept until one of them fails.
    """

    def __init__(self, table: Table, at: int) -> None:
        self._table, self._at = table, at
        self._readings: dict[str, list[Vector]] = {day: [] for day in _DAY_OR_MONTH_FIRST}
        self._kinds: set[str] = set()
        self._fault = ""

    @property
    def dates(self) -> bool:
        """Whether the cells were dates, and not numbers."""
        return "dates" in self._kinds

    def add(self, block: pl.DataFrame) -> None:
        """Take the next block of rows."""
        cells = block[str(self._at)]
        if not self._readings:  # the fault is known already
            return
        if isinstance(cells.dtype, pl.Date | pl.Datetime):
            self._kinds.add("dates")
            for pieces in self._readings.values():
                pieces.append((cells.dt.epoch("us") / 1e6).to_numpy())
            return
        text = cells if cells.dtype.is_numeric() else _filled(cells)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            self._kinds |= {"numbers"} if numbers.count() else set()
            for pieces in self._readings.values():
                pieces.append(numbers.to_numpy())
            return
        self._kinds.add("dates")
        certain = _seconds(_matching(text, _YEAR_FIRST), "%Y-%m-%d")  # most need no respelling
        plain = _respelled(text.set(certain.is_not_null(), None))
        certain = certain.fill_null(_seconds(_matching(plain, _YEAR_FIRST), "%Y-%m-%d"))
        doubtful = _matching(plain, r"^\d\d?-\d\d?-\d{4}")
        for day in list(self._readings):
            seconds = certain.fill_null(_seconds(doubtful, day))
            self._readings[day].append(seconds.to_numpy())
            if (unread := seconds.is_null() & text.is_not_null()).any():
                where = self._table.where(block["line"].filter(unread)[0])
                self._fault = f"{where}: cannot read the time {text.filter(unread)[0][:40]!r}."
                del self._readings[day]

    def finish(self) -> Vector:
        """Return every time, with NaN for an empty cell, or raise `InputError`."""
        if not self._readings:
            raise InputError(f"{self._fault} {_REMEDY}")
        first, *others = map(np.concatenate, self._readings.values())
        column = f"Column {self._table.label(self._at)} of {self._table.reading.source}"
        if len(self._kinds) != 1:
            fault = "mixes numbers and dates" if self._kinds else "holds no times"
            raise InputError(f"{column} {fault}. {_REMEDY}")
        if others and not np.array_equal(first, others[0], equal_nan=True):
            raise InputError(f"{column} could have its days or its months first. {_REMEDY}")
        return np.where(np.isfinite(first), first, np.nan)


def _filled(cells: pl.Series) -> pl.Series:
    text = as_text(cells).str.strip_chars()
    return text.set(text.str.contains(f"(?i)^({MISSING.pattern}|nat)$").fill_null(False), None)


def _matching(text: pl.Series, pattern: str) -> pl.Series:
    return text.set(~text.str.contains(pattern).fill_null(False), None)


def _respelled(text: pl.Series) -> pl.Series:
    """Write dates with hyphens, then one space before the clock and none after it."""
    text = text.str.replace(r"^(\d+)[/.](\d+)[/.]", "$1-$2-").str.replace(r"(\d)(T|,? +)", "$1 ")
    return text.str.replace(r" ?UTC$", "Z").str.replace(r" ([-+][\d:]+|[AaPp][Mm])$", "$1")


def _seconds(text: pl.Series, day: str) -> pl.Series:
    """Parse dates that are written as ``day``, with any clock. Other cells become null."""

    def parsed(cells: pl.Series, clock: str) -> pl.Series:
        moments = cells.str.to_datetime(day + clock, time_unit="us", strict=False)
        return moments.dt.epoch("us") / 1e6

    seconds = pl.Series([None], dtype=pl.Float64).new_from_index(0, len(text))
    while len(first := text.drop_nulls().head(1)):
        clock = next((clock for clock in _CLOCKS if parsed(first, clock).count()), None)
        if clock is None:
            break
        seconds = seconds.fill_null(parsed(text, clock))
        text = text.set(seconds.is_not_null(), None)
    return seconds
