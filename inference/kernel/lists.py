"""The counts n_kw, as a short list for each writer of the topics that it appears in.

All lists share one array of 32-bit integers, the store, so memory grows with edges and not with
topics. A list is a header and then its entries, two integers each::

    (length, 0)  (label, count)  (label, count)  ...  (NO_LABEL, 0)

Room is reserved for as many labels as the writer could ever hold, in whole chunks. A writer with
one follower and no seed needs no list, since the edge being resampled is left out of its own
counts. All such writers point to the empty list at address 0.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from retinue.arrays import Vector, starts
from retinue.inference.kernel.native import (
    bump,
    for_each,
    get,
    i32,
    look_up,
    native,
    padded,
    peek,
    put,
    read,
    repeat_while,
    round_up,
    search,
    total,
    u32,
)
from retinue.models.core.counts import Data

CHUNK = 4  # entries read at a time: with the header, most lists fit in the first chunk
NO_LABEL = 2**30
_LINE = 16  # integers in a line of the processor's cache

Excess = Callable[[Array], Array]  # writer(n_kw) - writer(0), from a stored count


class ListIndex(NamedTuple):
    """Where the lists live, and the edges that fill each: all that `fill` needs of the graph."""

    address: Array
    first_edge: Array
    edges: Array
    num_lists: Array


def plan(data: Data, place: Vector, in_row: Vector) -> tuple[ListIndex, Vector, int]:
    """Return the index, the address of each writer's list, and the room that all the lists take.

    ``place`` says where the kernel keeps each edge. Writers ``in_row`` get no list.
    """
    most_labels = data.followers
    if data.seeds is not None:
        most_labels = most_labels + np.bincount(data.seeds.indices, minlength=data.num_writers)
    listed = (most_labels > 1) & ~in_row
    degree, most_labels = data.followers[listed], most_labels[listed]
    # A list of more than one chunk starts a cache line, so that one fetch brings most lists whole.
    long = most_labels >= CHUNK
    lines = 2 * np.minimum(most_labels[long], data.num_topics + 1) // _LINE + 1
    long_starts = _LINE + starts(_LINE * lines)
    end = long_starts[-1] + 2 * CHUNK * np.count_nonzero(~long)
    own = np.empty(len(degree), np.uint32)
    own[long], own[~long] = long_starts[:-1], np.arange(long_starts[-1], end, 2 * CHUNK)
    address = np.zeros(data.num_writers, np.uint32)
    address[listed] = own
    list_index = ListIndex(
        padded(own, u32),
        padded(starts(degree), u32),
        padded(place[data.by_writer[np.repeat(listed, data.followers)]], u32),
        np.uint32(len(degree)),  # type: ignore[arg-type]
    )
    return list_index, address, round_up(end + 2 * CHUNK)


def fill(
    store: Array, list_index: ListIndex, labels: Array, amounts: Array | None, width: int
) -> Array:
    """Overwrite ``store`` with the lists of a labelling whose labels are below ``width``."""

    def fill_list(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        address = get(list_index.address, index)

        def add(position: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            store, last_place, end = state
            edge = get(list_index.edges, position)
            label = get(labels, edge).astype(u32)
            (place,) = peek((last_place, label))
            new = (place <= address) | (place >= end)  # it was last seen in another list
            place = jnp.where(new, end, place)
            store = bump(
                put(store, place, label), place + 1, 1 if amounts is None else get(amounts, edge)
            )
            return store, put(last_place, label, place), end + 2 * new.astype(u32)

        span = get(list_index.first_edge, index), get(list_index.first_edge, index + 1)
        store, last_place, end = for_each(*span, add, (*state, address + 2))
        return put(store, address, end - address - 2), last_place

    blank = jnp.where(lax.iota(u32, len(store)) % 2 == 0, u32(NO_LABEL), u32(0))
    return for_each(0, list_index.num_lists, fill_list, (put(blank, 0, 0), jnp.zeros(width, u32)))[
        0
    ]


def end_of(store: Array, address: Array) -> Array:
    """Return the place just past a list's last entry."""
    return address + 2 + get(store, address)


def entries(store: Array, place: Array, number: int) -> list[tuple[Array, Array]]:
    """Return some (label, count) pairs from ``place`` on."""
    run = read(store, place, 2 * number)
    return [(run[2 * i], run[2 * i + 1].astype(i32)) for i in range(number)]


class List(NamedTuple):
    """One writer's list, which stops short of ``end``.

    A label's *listed part* is its entry in ``weights`` times the ``excess`` of its count.
    """

    store: Array
    address: Array
    end: Array

    def survey(self, weights: Array, excess: Excess, old: Array, path: Array) -> tuple[Array, ...]:
        """Read the list once, for three things.

        They are the sum of the listed parts of all labels but ``old``, the place of ``old``, and
        the count of ``path``. The weight of ``path`` must be 0.
        """

        def scan(place: Array, number: int, old_place: Array, on_path: Array) -> tuple[Array, ...]:
            terms = []
            for index, (label, count) in enumerate(entries(self.store, place, number)):
                # The old label is masked, not subtracted later, as its term can dwarf the rest.
                terms.append(look_up(weights, jnp.where(label == old, path, label)) * excess(count))
                old_place = jnp.where(label == old, place + 2 * index, old_place)
                on_path = jnp.where(label == path, count, on_path)
            return total(terms), old_place, on_path

        def scan_on(state: tuple[Array, ...]) -> tuple[Array, ...]:
            place, listed, *found = state
            more, *found = scan(place, CHUNK, *found)
            return place + 2 * CHUNK, listed + more, *found

        head = scan(self.address + 2, CHUNK - 1, self.address, i32(0))
        start: tuple[Array, ...] = self.address + 2 * CHUNK, *head
        return repeat_while(lambda state: state[0] < self.end, scan_on, start)[1:]

    def pick(
        self, weights: Array, excess: Excess, old: Array, target: Array
    ) -> tuple[Array, Array]:
        """Return the label, and its place, where the sum of the listed parts passes ``target``.

        The weight of ``old`` must be 0.
        """

        def chunk(place: Array) -> list[Array]:
            pairs = entries(self.store, place, CHUNK)
            return [look_up(weights, label) * excess(count) for label, count in pairs]

        new_place = jnp.minimum(
            search(chunk, self.address + 2, self.end, 2, target)[0], self.end - 2
        )
        return get(self.store, new_place), new_place

    def find(self, label: Array) -> Array:
        """Return the place of ``label``, or ``end`` if it is not there."""
        return lax.while_loop(
            lambda place: (place < self.end) & (get(self.store, place) != label),
            lambda place: place + 2,
            self.address + 2,
        )

    def count_at(self, place: Array) -> Array:
        """Return the count at a place that `find` gave."""
        return jnp.where(place < self.end, get(self.store, place + 1), 0).astype(i32)

    def transfer(self, old_place: Array, new_place: Array, label: Array, amount: Array) -> Array:
        """Return the store, with ``amount`` moved from ``old_place`` to ``label``."""
        store, address, end = self

        def close_gap(store: Array) -> Array:
            last_label, last_count = peek((store, end - 2), (store, end - 1))
            store = put(put(store, old_place, last_label), old_place + 1, last_count)
            return put(put(store, end - 2, NO_LABEL), end - 1, 0)

        def move(store: Array) -> Array:
            left, present = peek((store, old_place + 1), (store, new_place + 1))
            new, left = new_place == end, left - amount.astype(u32)
            emptied = left == 0
            place = jnp.where(new & emptied, old_place, new_place)
            store = put(put(store, old_place + 1, left), place, label)
            store = put(store, place + 1, jnp.where(new, 0, present) + amount.astype(u32))
            store = lax.cond(emptied & ~new, close_gap, lambda store: store, store)
            return put(
                store, address, end - address - 2 + 2 * new.astype(u32) - 2 * emptied.astype(u32)
            )

        return lax.cond(
            (address > 0) & (old_place != new_place), native(move), lambda store: store, store
        )
