"""Numbering millions of ids quickly: find the distinct ones, then put them in order."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SLICE = 1 << 20


def factorise(column: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
    """Return a column's distinct values as text, in the order of `Ids`, and each row's code."""
    if column.dtype.is_integer() and column.is_between(0, 4 * len(column)).all():
        numbers = column.cast(pl.UInt32 if len(column) < 2**30 else pl.Int64).to_numpy()
        used = np.zeros(numbers.max(initial=0) + 1, bool)
        used[numbers] = True
        codes = np.cumsum(used, dtype=np.int32) - np.int32(1)
        return pl.Series(np.flatnonzero(used)).cast(pl.String), codes[numbers]
    distinct, group = _group(column)
    order = _order(distinct)
    codes = np.empty(len(order), np.int32)
    codes[order] = np.arange(len(order), dtype=np.int32)
    return distinct.gather(order).cast(pl.String), codes[group]


def _group(column: pl.Series, seed: int = 0) -> tuple[pl.Series, NDArray[np.int32]]:
    """Return the distinct values in any order, and each row's place among them.

    Sorting words made of a hash and a row number beats a hash table, which misses the cache at
    every row. Values are then compared, so a clash of hashes costs time and changes nothing.
    """
    bits = len(column).bit_length()
    keys = np.arange(len(column), dtype=np.uint64)
    for start in range(0, len(column), _SLICE):
        hashes = column.slice(start, _SLICE).hash(seed).to_numpy()
        keys[start : start + _SLICE] |= hashes >> bits << bits
    keys.sort()
    rows = keys.astype(np.uint32) & (2**bits - 1)
    keys >>= bits
    first = np.ones(len(column), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    del keys
    group = np.empty(len(column), np.int32)
    group[rows] = np.cumsum(first, dtype=np.int32) - 1
    distinct = column.gather(rows[first]).rechunk()

    clash = first  # reused
    for start in range(0, len(column), _SLICE):
        span = slice(start, start + _SLICE)
        clash[span] = (distinct.gather(group[span]) != column[span]).to_numpy()
    if clash.any():
        more, places = _group(column.filter(clash), seed + 1)
        group[clash] = len(distinct) + places
        distinct = pl.concat([distinct, more], rechunk=True)
    return distinct, group


def _order(distinct: pl.Series) -> NDArray[np.uint32]:
    """Return the positions that put whole numbers first, by size, and then text by its bytes."""
    if distinct.dtype.is_integer() and (distinct >= 0).all():
        return distinct.arg_sort().to_numpy()
    frame = distinct.cast(pl.String).to_frame("id").with_row_index()
    digits = frame["id"].str.contains("^[0-9]+$")
    numbers = frame.filter(digits).sort(pl.col("id").str.len_bytes(), "id")
    return pl.concat([numbers["index"], frame.filter(~digits).sort("id")["index"]]).to_numpy()
