"""Numbering millions of ids quickly: find the distinct ones, then put them in order."""

from __future__ import annotations

from itertools import takewhile
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

_SLICE = 1 << 18


def factorise(column: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
    """Return a column's distinct values, in the order of `Ids`, and each row's code."""
    if _is_natural(column) and cast("int", column.max()) < min(4 * len(column), 2**31):
        return _factorise_small(column)
    # A reader's edges usually lie together, and then one row of each run is enough.
    if len(column.head(_SLICE).rle()) < _SLICE // 4 <= len(column):
        runs = column.rle().struct.unnest()
        distinct, group = _group(runs["value"])
        group = np.repeat(group, runs["len"].to_numpy())
    else:
        distinct, group = _group(column)
    order = _order(distinct)
    codes = np.empty(len(order), np.int32)
    codes[order] = np.arange(len(order), dtype=np.int32)
    return distinct.gather(order), codes[group]


def _factorise_small(column: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
    """Number whole numbers through a table with a place for each."""
    spans = [slice(start, start + _SLICE) for start in range(0, len(column), _SLICE)]
    codes, used = np.empty(len(column), np.int32), np.zeros(cast("int", column.max()) + 1, bool)
    for span in spans:
        codes[span] = column[span].cast(pl.Int32).to_numpy()
        used[codes[span]] = True
    place = np.cumsum(used, dtype=np.int32)
    for span in spans:
        codes[span] = place[codes[span]] - 1
    del place
    return pl.Series(np.flatnonzero(used)), codes


def _is_natural(column: pl.Series) -> bool:
    return column.dtype.is_integer() and len(column) > 0 and (column >= 0).all()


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
    rows = keys.astype(np.uint32)
    rows &= 2**bits - 1
    keys >>= bits
    first = np.ones(len(column), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    del keys
    # The first row with each hash stands for the others. A gather would copy the whole column.
    leaders = np.zeros(len(column), bool)
    leaders[rows[first]] = True
    distinct = column.filter(leaders).rechunk()
    group = np.cumsum(leaders, dtype=np.int32)
    places = group[rows[first]] - 1
    group[rows] = np.repeat(places, np.diff(np.flatnonzero(first), append=len(column)))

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
    if _is_natural(distinct):
        return distinct.arg_sort().to_numpy()
    text = distinct.cast(pl.String)
    digits = text.str.contains("^[0-9]+$")
    numbers = text.filter(digits)
    numbers = numbers.str.len_bytes().cast(pl.String).str.zfill(10) + numbers
    first = digits.arg_true().gather(_arg_sort(numbers))
    return pl.concat(
        [first, (~digits).arg_true().gather(_arg_sort(text.filter(~digits)))]
    ).to_numpy()


def _arg_sort(text: pl.Series) -> pl.Series:
    """Sort text in two passes: as integers made of 16 bytes, then fully, with little left to do."""
    ends = zip(str(text.min()).encode(), str(text.max()).encode(), strict=False)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], ends)))  # as "https://" may be
    heads = (
        (text.slice(start, _SLICE) + "\0" * 16).cast(pl.Binary).bin.slice(shared, 16)
        for start in range(0, len(text) + 1, _SLICE)
    )
    keys = (head.bin.reinterpret(dtype=pl.UInt128, endianness="big") for head in heads)
    rough = pl.concat(list(keys)).arg_sort()
    nearly = text.gather(rough)
    return rough if nearly.is_sorted() else rough.gather(nearly.arg_sort())
