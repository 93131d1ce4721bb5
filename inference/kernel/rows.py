"""The counts n_kw of celebrities, who are in too many topics for a list, as dense rows.

Rows follow the lists in the store. A row's address is that of the entry before it. That makes it
odd, where a list's is even, and puts a count one past its label's place, as it is in a list.
"""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from retinue.arrays import Vector
from retinue.inference.kernel.bins import bin_sums, locate
from retinue.inference.kernel.edge_range import CHUNK, Layout, Shape
from retinue.inference.kernel.lists import Excess
from retinue.inference.kernel.native import (
    bump,
    for_each,
    get,
    i32,
    native,
    padded,
    read,
    total,
    u32,
)
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Data

_FEWEST_EDGES = 50_000  # that the writers with rows must have between them


def fewest_followers(factors: Factors, data: Data, prior: Prior, width: int) -> int | None:
    """Return the fewest followers for which a row beats a list, or None to use no rows.

    A row is faster where the list would be long. That is so if a writer has more followers than
    two average topics have readers, or if the prior alone puts the writer in every topic. On a
    small graph, rows save less time than they take to compile.
    """
    if data.num_topics < 32 or data.num_edges < _FEWEST_EDGES:
        return None
    fewest = max(2 * data.num_readers // data.num_topics, width)
    sample = np.linspace(0, data.num_edges - 1, 4000).astype(int)
    followers = data.followers[data.writer[sample]]
    given = prior.at(writer=data.writer[sample], edge=sample)
    everywhere = np.asarray(factors.writer(0.0, given)) * data.num_topics >= width
    more = followers[everywhere & (width <= followers) & (followers < fewest)]
    if len(more) >= len(sample) / 10:  # with fewer of the edges, their rows gain nothing
        fewest = int(more.min())
    edges = data.followers[data.followers >= fewest].sum()
    return fewest if edges >= max(data.num_edges / 30, _FEWEST_EDGES) else None


def is_row(address: Array) -> Array:
    """Return whether a writer's address is that of a row."""
    return address % 2 == 1


class RowIndex(NamedTuple):
    """Where the rows start, and the edges that fill them."""

    start: Array
    edges: Array
    num_edges: Array


def plan(
    data: Data, place: Vector, in_row: Vector, start: int, width: int
) -> tuple[RowIndex, Vector, int]:
    """Return the index, the address of each row, and where the last one ends."""
    edges = np.sort(place[in_row[data.writer]])
    bounds = start + width * np.arange(in_row.sum() + 1)
    row_index = RowIndex(np.uint32(start), padded(edges, u32), np.uint32(len(edges)))  # type: ignore[arg-type]
    return row_index, bounds[:-1] - 1, bounds[-1]


def fill(store: Array, row_index: RowIndex, labels: Array, layout: Layout) -> Array:
    """Overwrite the rows in ``store`` with those of a labelling."""

    def add(index: Array, store: Array) -> Array:
        edge = get(row_index.edges, index)
        amount = 1 if layout.amounts is None else get(layout.amounts, edge)
        return bump(store, get(layout.address, edge) + get(labels, edge) + 1, amount)

    blank = jnp.where(lax.iota(u32, len(store)) < row_index.start, store, 0)
    return for_each(0, row_index.num_edges, add, blank)


class Row(NamedTuple):
    """One writer's row. Its methods are those of `retinue.inference.kernel.lists.List`."""

    store: Array
    address: Array
    shape: Shape

    def survey(self, weights: Array, excess: Excess, old: Array, path: Array) -> tuple[Array, ...]:
        sums = self._sums(weights, excess, old)
        listed = total([sums[i] for i in range(self.shape.bins)])
        return listed, self.find(old), self.count_at(self.find(path))

    def pick(
        self, weights: Array, excess: Excess, old: Array, target: Array
    ) -> tuple[Array, Array]:
        bins = self.shape.bins

        def down(label: Array) -> list[Array]:
            cached, counts = self._runs(weights, label, (CHUNK - 1) * bins + 1)
            return [cached[i * bins] * excess(counts[i * bins]) for i in range(CHUNK)]

        label = locate(self._sums(weights, excess, old), down, self.shape.width, target)
        label = jnp.where(label < self.shape.num_topics, label, old)  # only rounding leads past
        return label, self.find(label)

    def find(self, label: Array) -> Array:
        return self.address + label

    def count_at(self, place: Array) -> Array:
        return get(self.store, place + 1).astype(i32)

    def transfer(self, old_place: Array, new_place: Array, label: Array, amount: Array) -> Array:
        return bump(
            native(lambda: bump(self.store, new_place + 1, amount))(), old_place + 1, -amount
        )

    def _runs(self, weights: Array, label: Array, size: int) -> tuple[Array, Array]:
        return read(weights, label, size), read(self.store, self.find(label) + 1, size)

    def _sums(self, weights: Array, excess: Excess, old: Array) -> Array:
        """Return each bin's sum of the listed parts of all labels but ``old``."""

        def terms(first: Array, size: int) -> Array:
            cached, counts = self._runs(weights, first, size)
            return jnp.where(first + lax.iota(u32, size) == old, 0, cached * excess(counts))

        return bin_sums(terms, self.shape)
