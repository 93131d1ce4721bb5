"""Moving a block: all the edges of one reader, or of one writer, that share a topic.

When the priors are small, such edges hold each other in place, and a sweep that draws one label at
a time cannot take them to a better topic. Here the block's *owner* is that reader or writer, and
an edge's *partner* is its other end. A block may go to any topic that its owner does not otherwise
use, so blocks never join or split, and the move can always be undone.

Each move is a Metropolis-Hastings step:

1. `propose` draws a topic from q(k), a rough form of the block's conditional. It is worked out
   from counts that leave the block out, so it is the same wherever the block is now.
2. `shift` takes the edges there one at a time. Each step changes the joint by the ratio of that
   edge's two conditional weights, so their product is p(new) / p(old) for any exact `Factors`.
3. The move is kept with probability min(1, p(new) q(old) / (p(old) q(new))), or else shifted back.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from retinue.inference.kernel import fixed_counts, lists
from retinue.inference.kernel.bins import Binned
from retinue.inference.kernel.edge_range import Product, Shape, picked
from retinue.inference.kernel.native import (
    bump,
    f32,
    for_each,
    get,
    i32,
    native,
    peek,
    put,
    repeat_while,
    u32,
)
from retinue.models.core.conditional import Factors, Part, Prior
from retinue.models.core.counts import Counts

_MOST_EDGES = 32  # larger blocks would take much of the time, and hardly ever move
_MOST_ODDS = 2.0**100  # against a block's present topic; beyond this, single precision overflows


class Pass(NamedTuple):
    """What a pass is compiled for. ``store_size`` is the length of all the partners' lists."""

    factors: Factors
    by_writer: bool
    shape: Shape
    store_size: int


class Side(NamedTuple):
    """The graph as the readers see it, or the writers. A *slot* is an index into their edges.

    Attributes
    ----------
    owners
        The edges of each owner who has several, with repeats of one edge next to each other.
    partners
        The same for the other side, from which its lists of counts are filled.
    address
        For each slot, where the partner's list starts.
    reader
        For each slot, the edge's reader, if the prior has values for each reader.
    seeds
        The seeds on the partners' lists, if there are any.
    """

    owners: lists.ListIndex
    partners: lists.ListIndex
    address: Array
    reader: Array | None
    seeds: fixed_counts.FixedCounts | None


class Tally(NamedTuple):
    """All that a move changes: the labels, the partners' lists, n_k and the owner's counts."""

    labels: Array
    store: Array
    n_k: Array
    own: Array
    joint_ratio: Product


class Block(NamedTuple):
    """A block's topic, its number of edges and its last slot. ``earlier`` links its slots."""

    label: Array
    size: Array
    last: Array
    earlier: Array


@dataclass(frozen=True)
class Mover:
    """The moves of one side's blocks, under one prior."""

    factors: Factors
    by_writer: bool
    shape: Shape
    side: Side
    prior: Prior

    def move(self, block: Block, uniforms: tuple[Array, Array], tally: Tally) -> Tally:
        """Take one Metropolis-Hastings step for a block."""
        odds = self.propose(block, tally)
        beyond = uniforms[0] * (1 + odds.mass) - 1

        def attempt(tally: Tally) -> Tally:
            new = odds.locate(beyond)
            new_odds = get(odds.weights, new)
            new = jnp.where(new_odds > 0, new, block.label)  # only rounding leads to a closed topic
            threshold = tally.joint_ratio.times(uniforms[1] * new_odds)

            # A loop of one turn, or two if the move is refused, so that `shift` is compiled once.
            def turn(state: tuple[Array, Array, Array, Tally]) -> tuple[Array, Array, Array, Tally]:
                _, source, target, tally = state
                tally = self.shift(block, source, target, tally)
                refused = (target == new) & ~threshold.is_below(tally.joint_ratio)
                return refused, target, source, tally

            start = new != block.label, block.label, new, tally
            return repeat_while(lambda state: state[0], turn, start)[-1]

        leaves = (beyond >= 0) & (odds.mass < _MOST_ODDS)
        return lax.cond(leaves, native(attempt), lambda tally: tally, tally)

    def propose(self, block: Block, tally: Tally) -> Binned:
        """Return q(k) / q(present topic) for every other topic, which is 0 where k is closed.

        With m edges put back one at a time, the block's conditional is::

            prod_j own(j) topic(n_k + j)  *  prod_edges partner(that partner's count in k)

        In q, counts that rise with j stand at their midpoints, and logarithms are rough.
        """
        own, partner = self._parts
        labels, m = lax.iota(u32, self.shape.width), block.size.astype(f32)
        present = labels == block.label

        @native
        def with_empty_lists() -> Array:
            given = self._given(block.last)
            n_k = tally.n_k.astype(f32) - jnp.where(present, m, 0)
            each = self.factors.topic(n_k + (m - 1) / 2, given) * partner(f32(0), given)
            score = _log2(own(f32(0), given)) + (m - 1) * _log2(own(m / 2, given)) + m * _log2(each)
            is_open = present | (tally.own == 0) & (labels < self.shape.num_topics)
            return jnp.where(is_open, score, -jnp.inf)

        def add_edge(index: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            slot, copies, scores = state
            before, address = get(block.earlier, slot), get(self.side.address, slot)
            # Repeats of an edge are counted up, and all are added with the last of them.
            again = (index + 1 < block.size) & (get(self.side.address, before) == address)
            end = jnp.where(again, 0, lists.end_of(tally.store, address))

            def add_chunk(state: tuple[Array, Array]) -> tuple[Array, Array]:
                place, scores = state
                for label, count in lists.entries(tally.store, place, lists.CHUNK):
                    given, middle = self._given(slot, label), (copies - 1) / 2
                    others = count.astype(f32) - jnp.where(label == block.label, copies, 0)
                    gain = _log2(partner(jnp.maximum(others, 0) + middle, given))
                    scores = bump(scores, label, copies * (gain - _log2(partner(middle, given))))
                return place + 2 * lists.CHUNK, scores

            # The list's header reads as an entry with a count of 0, which adds nothing.
            scores = repeat_while(lambda state: state[0] < end, add_chunk, (address, scores))[1]
            return before, jnp.where(again, copies + 1, 1), scores

        scores = for_each(0, block.size, add_edge, (block.last, f32(1), with_empty_lists()))[-1]
        odds = native(lambda: jnp.where(present, 0, jnp.exp2(scores - get(scores, block.label))))()
        return Binned.of(odds, self.shape)

    def shift(self, block: Block, source: Array, target: Array, tally: Tally) -> Tally:
        """Take a block's edges from one topic to another, and follow the change in the joint."""

        def shift_edge(index: Array, state: tuple[Array, Tally]) -> tuple[Array, Tally]:
            slot, tally = state
            address = get(self.side.address, slot)

            def without_edge(counts: lists.List, label: Array, itself: int) -> tuple[Array, ...]:
                """Return the label's place in the list, the other edges' counts and the weight."""
                place = counts.find(label)
                own, n_k = get(tally.own, label) - itself, get(tally.n_k, label) - itself
                partner = jnp.maximum(counts.count_at(place) - itself, 0)
                ends = (partner, own) if self.by_writer else (own, partner)
                others = Counts(*(n.astype(f32) for n in (*ends, n_k)))
                return place, own, n_k, self.factors.topics(others, self._given(slot, label))

            @native  # all the reading is done in one call, before any writing
            def look() -> tuple[Array, tuple[Array, ...], tuple[Array, ...]]:
                counts = lists.List(tally.store, address, lists.end_of(tally.store, address))
                return counts.end, without_edge(counts, source, 1), without_edge(counts, target, 0)

            end, (old_place, old_own, old_n_k, old), (new_place, new_own, new_n_k, new) = look()
            return get(block.earlier, slot), Tally(
                put(tally.labels, get(self.side.owners.edges, slot), target),
                lists.List(tally.store, address, end).transfer(
                    old_place, new_place, target, i32(1)
                ),
                put(put(tally.n_k, source, old_n_k), target, new_n_k + 1),
                put(put(tally.own, source, old_own), target, new_own + 1),
                tally.joint_ratio.times(new / old),
            )

        return for_each(0, block.size, shift_edge, (block.last, tally))[1]

    @property
    def _parts(self) -> tuple[Part, Part]:
        """The owner's factor, and the partner's."""
        reader, writer = self.factors.reader, self.factors.writer
        return (writer, reader) if self.by_writer else (reader, writer)

    def _given(self, slot: Array, label: Array | None = None) -> Prior:
        """Return the prior with the values of a slot's edge picked out, and a label's if given."""
        shared, topic, reader, writer, own = self.prior
        edge = get(self.side.owners.edges, slot)
        if self.side.reader is not None:
            reader = picked(reader, get(self.side.reader, slot))
        by_edge = picked(writer, edge), picked(own, edge)
        return Prior(shared, picked(topic, label), picked(reader, label), *by_edge)


def move_blocks(
    plan: Pass, labels: Array, n_k: Array, uniforms: Array, side: Side, prior: Prior
) -> tuple[Array, Array, Product]:
    """Offer a move to each block of one side. Return the labels, n_k, and the joint's growth.

    ``uniforms`` has a random number for each slot, and a block uses those of its last two.

    An owner's blocks are taken in the order of their first edges, which no move changes. The order
    of their labels would depend on the state, and the pass would not keep the posterior.
    """
    factors, by_writer, shape, store_size = plan
    mover = Mover(factors, by_writer, shape, side, prior)

    def visit(owner: Array, state: tuple[Tally, _Blocks]) -> tuple[Tally, _Blocks]:
        tally, blocks = state
        number, own, blocks = _find_blocks(side.owners, owner, tally.labels, blocks)

        def offer(index: Array, tally: Tally) -> Tally:
            label = get(blocks.labels, index)
            size, last = peek((tally.own, label), (blocks.last, label))

            def move(tally: Tally) -> Tally:
                two = get(uniforms, last), get(uniforms, get(blocks.earlier, last))
                return mover.move(Block(label, size.astype(u32), last, blocks.earlier), two, tally)

            # A sweep moves single edges, and those on the popularity path.
            is_block = (size > 1) & (size <= _MOST_EDGES) & (label < shape.num_topics)
            return lax.cond(is_block, native(move), lambda tally: tally, tally)

        return for_each(0, number, offer, tally._replace(own=own)), blocks

    store = lists.fill(jnp.zeros(store_size, u32), side.partners, labels, None, shape.width)
    store = fixed_counts.add(store, side.seeds)
    tally = Tally(labels, store, n_k, jnp.zeros(shape.width, i32), Product(f32(1), i32(0)))
    blocks = _Blocks(*(jnp.zeros(n, u32) for n in (shape.width + 1, shape.width, len(uniforms))))
    tally, _ = for_each(0, side.owners.num_lists, visit, (tally, blocks))
    return tally.labels, tally.n_k, tally.joint_ratio


class _Blocks(NamedTuple):
    """One owner's blocks: their labels, each label's last slot, and the slot before each slot."""

    labels: Array
    last: Array
    earlier: Array


_Found = tuple[Array, Array, _Blocks]


def _find_blocks(owners: lists.ListIndex, owner: Array, labels: Array, blocks: _Blocks) -> _Found:
    """Return how many blocks an owner has, the owner's counts, and ``blocks`` written over."""

    def add(slot: Array, found: _Found) -> _Found:
        number, own, blocks = found

        @native  # the label comes out of the call that reads, so that the writes follow the reads
        def look() -> tuple[Array, Array, Array]:
            label = get(labels, get(owners.edges, slot)).astype(u32)
            return label, get(own, label), get(blocks.last, label)

        label, size, before = look()
        blocks = _Blocks(
            put(blocks.labels, number, label),
            put(blocks.last, label, slot),
            put(blocks.earlier, slot, before),
        )
        return number + (size == 0), put(own, label, size + 1), blocks

    slots = get(owners.first_edge, owner), get(owners.first_edge, owner + 1)
    return for_each(*slots, add, (u32(0), jnp.zeros(len(blocks.last), i32), blocks))


def _log2(value: Any) -> Array:
    """Return a number's logarithm to base 2, less at most 0.09, by reading its bits."""
    return lax.bitcast_convert_type(jnp.asarray(value, f32), i32).astype(f32) * 2.0**-23 - 127
