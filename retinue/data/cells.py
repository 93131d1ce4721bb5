"""Columns of ids from Python, turned into text without changing what they say."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from retinue.data.ids import id_text
from retinue.models.errors import InputError


def as_column(values: Any) -> pl.Series:
    """Return a list, array or Series as a polars Series: of integers if it holds only those."""
    if not isinstance(values, pl.Series):
        values = _to_series(values)
    if not values.dtype.is_float():
        return values
    values = values.fill_nan(None)
    if not (values == values.round()).all():
        return pl.Series([None if value is None else id_text(value) for value in values])
    exact = 2**24 if values.dtype == pl.Float32 else 2**53
    if (rounded := values.filter(values.abs() > exact)).len():
        raise InputError(
            f"The id {rounded[0]!r} is a float too large to be exact, so different ids may have "
            "merged. Load the ids as text or as integers."
        )
    return values.cast(pl.Int64)


def as_text(column: pl.Series) -> pl.Series:
    """Return a column as text."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(
            f"The column {column.name!r} holds values of type {column.dtype}. "
            "Give one id in each cell."
        )
    return column.cast(pl.String)


def _to_series(values: Any) -> pl.Series:
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iufU":
        return pl.Series(np.asarray(values))
    if hasattr(values, "isna"):  # pandas has several marks for a missing value
        if getattr(dtype, "storage", None) == "pyarrow":
            return pl.Series(values)
        values = values.astype(object).to_numpy(na_value=None)
    values = list(values)
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(values, dtype=pl.String)
    text = pl.Series([None if v is None or v != v else id_text(v) for v in values], dtype=pl.String)
    if all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds):
        numbers = text.cast(pl.Int128, strict=False)
        return numbers if numbers.null_count() == text.null_count() else text
    return text
