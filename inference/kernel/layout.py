"""Where the kernel keeps a graph's edges, and each writer's counts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jax import Array

from retinue.arrays import Vector, regroup, starts
from retinue.inference.kernel import fixed_counts, lists, rows
from retinue.inference.kernel.edge_range import BLOCK, Layout
from retinue.inference.kernel.native import i32, padded, round_up, u32
from retinue.models.core.counts import Data


class StoreIndex(NamedTuple):
    """Where the lists and the rows lie in the store, the one array that holds all of n_kw."""

    list_index: lists.ListIndex
    row_index: rows.RowIndex | None
    seeds: fixed_counts.FixedCounts | None

    def fill(self, store: Array, labels: Array, layout: Layout, width: int) -> Array:
        """Overwrite ``store`` with the counts of a labelling."""
        store = lists.fill(store, self.list_index, labels, layout.amounts, width)
        if self.row_index is not None:
            store = rows.fill(store, self.row_index, labels, layout)
        return fixed_counts.add(store, self.seeds)


def plan(data: Data, place: Vector, in_row: Vector, width: int) -> tuple[Layout, StoreIndex, int]:
    """Return the edges in the kernel's order, the index of the store, and the store's size."""
    list_index, address, end = lists.plan(data, place, in_row)
    row_index = None
    if in_row.any():
        row_index, address[in_row], end = rows.plan(data, place, in_row, end, width)
    amounts = unit = None
    if (in_units := data.amounts) is not None:
        amounts, unit = padded(in_units, i32, place=place), np.float32(data.unit)
    addresses = padded(address[data.writer], u32, BLOCK, place)
    layout = Layout(padded(starts(data.follows), u32), addresses, amounts, unit)  # type: ignore[arg-type]
    return (
        layout,
        StoreIndex(list_index, row_index, fixed_counts.plan(data, address)),
        round_up(end),
    )


def places(data: Data) -> Vector:
    """Return each edge's position in the sweep: by reader, and then by the writer's popularity.

    Neighbouring edges then tend to take the same branches, which the processor learns to predict.
    """
    numbers = np.arange(data.num_edges, dtype=np.int32)
    order = regroup(numbers, _band(data.followers)[data.writer], data.follows, 64).tocsc().data
    place = np.empty_like(numbers)
    place[order] = numbers
    return place


def celebrities(data: Data, fewest: int | None) -> Vector:
    """Mark writers with about ``fewest`` followers or more. A reader's edges to them come last."""
    return _band(data.followers) >= _band(fewest) if fewest else np.zeros(data.num_writers, bool)


def _band(followers: Any) -> Vector:
    """Return a number below 64 that rises by two whenever the followers double."""
    return np.frexp(np.square(followers, dtype=np.float32))[1].astype(np.uint8)
