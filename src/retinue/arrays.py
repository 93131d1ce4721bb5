"""The types of arrays, and the few operations on them that several layers share."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Vector = NDArray[Any]  # one axis
Matrix = NDArray[Any]  # two axes
AnyArray = NDArray[Any]  # any number of axes


def pair_counts(rows: Vector, columns: Vector, shape: tuple[int, int]) -> sparse.csr_array:
    """Count each pair of a row and a column. Pairs in the row just past the last are left out.

    One vectorised sort is twice as fast as SciPy's way of summing repeats.
    """
    bounds = shape[1] * np.arange(shape[0] + 2)
    bounds = bounds.astype(np.int32 if bounds[-1] < 2**31 else np.int64)
    cells = np.multiply(rows, shape[1], dtype=bounds.dtype)
    cells += columns
    cells.sort()
    cells = cells[: np.searchsorted(cells, bounds[-2])]
    first = np.ones(len(cells) + 1, bool)
    np.not_equal(cells[1:], cells[:-1], out=first[1:-1])
    runs = np.flatnonzero(first)
    cells = cells[runs[:-1]]
    row_starts = np.searchsorted(cells, bounds[:-1]).astype(np.int32)
    cells -= np.repeat(bounds[:-2], np.diff(row_starts))
    counts = np.subtract(runs[1:], runs[:-1], dtype=np.int32)
    return sparse.csr_array((counts, cells.astype(np.int32, copy=False), row_starts), shape)


def count(codes: Vector, size: int, weight: Vector | None = None) -> Vector:
    """Count each code below ``size``. Unlike `numpy.bincount`, this makes no 64-bit copy."""
    totals = np.zeros(size, np.int64 if weight is None else np.float64)
    np.add.at(totals, codes, 1 if weight is None else weight)
    return totals


def starts(sizes: Vector) -> Vector:
    """Return where each of some consecutive runs starts, and last where they all end."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)


def regroup(values: Vector, group: Vector, sizes: Vector, num_groups: int) -> sparse.csr_array:
    """Turn runs of the given sizes into columns of a table with a row for each group.

    SciPy's change of format is a counting sort, so this takes linear time.
    """
    columns = (values, group.astype(np.int32, copy=False), starts(sizes))
    return sparse.csc_array(columns, shape=(num_groups, len(sizes))).tocsr()


def columns_to_one(table: Vector) -> Vector:
    """Scale each column to sum to one. A column of zeros stays so."""
    totals = table.sum(axis=0, dtype=float)
    return table / np.where(totals > 0, totals, 1).astype(table.dtype)


def rows_to_one(table: Vector) -> Vector:
    """Scale each row to sum to one."""
    return table / row_sums(table)


def row_sums(table: Vector) -> Vector:
    """Return the sums of the rows, as a column. On short rows `sum` takes several times as long."""
    return np.einsum("ij->i", table)[:, None]


def distance(first: Vector, second: Vector) -> float:
    """Return the sum of the absolute differences of two tables."""
    difference = first - second
    return float(row_sums(np.abs(difference, out=difference)).sum(dtype=float))


def frozen(values: Vector) -> Vector:
    """Return a view of an array that cannot be written to."""
    view = values.view()
    view.flags.writeable = False
    return view


def marks(rows: Vector, columns: Vector, shape: tuple[int, int]) -> sparse.csr_array:
    """Return a table that is true at the given pairs of a row and a column."""
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)
