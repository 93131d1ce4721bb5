"""Seeds, which the kernel holds as counts that never move.

A prior count s_kw enters the conditional only as n_kw + s_kw and n_k + sum_w s_kw. So it is added
to the stored counts whenever they are filled, and a sweep needs to know nothing of it.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from retinue.arrays import Vector
from retinue.inference.kernel import lists, rows
from retinue.inference.kernel.native import for_each, get, native, padded, put, u32
from retinue.models.core.counts import Data


class FixedCounts(NamedTuple):
    """For each of ``number`` seeds: the address of its writer's counts, its topic and its size."""

    address: Array
    label: Array
    amount: Array
    number: Array


def plan(data: Data, address: Vector) -> FixedCounts | None:
    """Return the seeds of ``data`` if it has any, given each writer's address in the store."""
    if data.seeds is None:
        return None
    cells = data.seeds.tocoo()
    columns = address[cells.col], cells.row, cells.data / data.unit
    return FixedCounts(*(padded(each, u32) for each in columns), np.uint32(cells.nnz))  # type: ignore[call-arg, arg-type]


def add(store: Array, fixed: FixedCounts | None) -> Array:
    """Add the seeds to a store that has just been filled from the labels."""
    if fixed is None:
        return store

    def add_one(index: Array, store: Array) -> Array:
        address, label, amount = (get(each, index) for each in fixed[:3])
        in_row = rows.is_row(address)

        @native  # all the reading is done in one call, before any writing
        def look() -> tuple[Array, Array, Array]:
            end = jnp.where(in_row, 0, lists.end_of(store, address))
            place = jnp.where(in_row, address + label, lists.List(store, address, end).find(label))
            return place, get(store, place + 1), place == end

        place, count, is_new = look()

        def append(store: Array) -> Array:
            return put(put(store, place, label), address, place - address)

        return lax.cond(is_new, append, lambda store: store, put(store, place + 1, count + amount))

    return for_each(0, fixed.number, add_one, store)
