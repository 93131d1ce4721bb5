"""Columns of cells: turning values into ids, and keeping text from becoming a formula."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from retinue.data.spelling import SPACES, id_text
from retinue.errors import InputError
from retinue.machine.forks import require_unforked

# What a spreadsheet would run, or our reader take for a comment. An id that already starts with
# apostrophes gets one more, so that taking one off always gives the id back.
_RISKY = r"^'*(?:\s*[=+@-]|[\t\r]|[#%]+[ \t])"
_HARMLESS = r"^'*-[0-9]+$"


def as_column(values: Any, *, ids: bool = True) -> pl.Series:
    """Return a list, array or Series as a polars Series.

    With ``ids``, floats that are all whole become integers, and other floats text.
    """
    require_unforked("polars")
    column = values if isinstance(values, pl.Series) else _to_series(values)
    if column.dtype in (pl.Binary, pl.Object):
        column = _to_series(column.to_list()).alias(column.name)
    if not (ids and column.dtype.is_float()):
        return column
    column = column.fill_nan(None)
    if not (column == column.round()).all():
        return pl.Series([None if value is None else id_text(value) for value in column])
    exact = 2**24 if column.dtype == pl.Float32 else 2**53
    if (rounded := column.filter(column.abs() > exact)).len():
        raise InputError(
            f"The id {rounded[0]!r} is a float too large to be exact, so different ids may have "
            "merged. Load the ids as text or as integers."
        )
    return column.cast(pl.Int64)


def as_text(column: pl.Series) -> pl.Series:
    """Return a column as text."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"A column holds values of type {column.dtype}. Give one id in each cell.")
    return column.cast(pl.String)


def tidy(ids: pl.Series, *, guarded: bool = False) -> pl.Series:
    """Trim ids and spell their accents one way (NFC). An empty id becomes a missing one.

    With ``guarded``, also undo `guard`.
    """
    ids = ids.str.strip_chars(SPACES)
    if ids.str.contains(r"[^\x00-\x7f]").any():
        ids = ids.str.normalize("NFC")
    if guarded and (marked := ids.str.starts_with("'")).any():
        ids = ids.str.slice(1).zip_with(marked & _is_risky(ids), ids)
    return ids.set(ids == "", None)


def guard(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that would be taken for a formula."""
    if column.dtype.is_numeric():
        return column.fill_nan(None) if column.dtype.is_float() else column
    text = as_text(column)
    return ("'" + text).zip_with(risky, text) if (risky := _is_risky(text)).any() else text


def compact(ids: pl.Series) -> pl.Series:
    """Return text as integers, which take less room and time, if that loses nothing."""
    if not len(ids) or not (ids[0] or "").isdigit():
        return ids
    numbers = ids.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or (values := numbers.to_numpy()).min() < 0:
        return ids
    # Any other spelling of a number, such as 007 or +7, is longer than its digits.
    places = range(1, len(str(values.max())))
    digits = len(values) + sum(np.count_nonzero(values >= 10**place) for place in places)
    return numbers.shrink_dtype() if digits == ids.str.len_bytes().cast(int).sum() else ids


def _is_risky(text: pl.Series) -> pl.Series:
    return text.str.contains(_RISKY) & ~text.str.contains(_HARMLESS)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _to_series(values: Any) -> pl.Series:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufU":
        return pl.Series(np.asarray(values))
    if hasattr(values, "isna"):  # pandas has several marks for a missing value
        if getattr(dtype, "storage", None) == "pyarrow":  # no copy is needed
            return pl.Series(values)
        values = values.astype(object).to_numpy(na_value=None)
    values = list(values)
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    if kinds & {list, set, dict, np.ndarray}:
        if not kinds <= {list, set, np.ndarray, float}:  # a float is pandas's empty cell
            raise InputError("A column holds collections. Give one id in each cell.")
        lists = [None if v is None or isinstance(v, float) else [*map(id_text, v)] for v in values]
        return pl.Series(lists, dtype=pl.List(pl.String))
    if all(issubclass(kind, float) for kind in kinds):
        return pl.Series(values, dtype=pl.Float64)
    text = pl.Series([None if _is_missing(v) else id_text(v) for v in values], dtype=pl.String)
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
        for width in (pl.Int64, pl.Int128):
            if (numbers := text.cast(width, strict=False)).null_count() == text.null_count():
                return numbers
    return text
