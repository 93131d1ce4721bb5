"""The fast kernel: sequential collapsed Gibbs for a conditional given as `Factors`.

With c_k = reader(n_rk) topic(n_k) cached for the present reader, a topic's weight is::

    c_k (writer(n_kw) - writer(0))  +  c_k writer(0)  +  reader(n_rk) background
              "listed"                  "smoothing"            "background"

Only the topics on the writer's list have a listed part, and the other two have running sums, so
the total costs a few terms whatever K is. One uniform number is laid along the total in the order
old label, popularity path, listed, smoothing, background. Most edges land on their old label:
`seek` passes over those without writing anything, and `move` does the rest for the others.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from retinue.inference.kernel import lists, rows
from retinue.inference.kernel.bins import Binned
from retinue.inference.kernel.edge_range import EdgeRange, Product, Work
from retinue.inference.kernel.native import f32, get, native, peek, put, repeat_while, u32
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Counts

Caches = tuple[Binned, ...]  # c_k, and reader(n_rk) too if there is a background


class PendingMove(NamedTuple):
    """An edge, and how its uniform number fell. It leaves its label unless ``beyond`` < 0."""

    edge: Array
    beyond: Array  # how far past the old label's weight the number fell
    stay: Array  # the old label's weight
    listed: Array  # the sum of the other topics' listed parts
    here: Array  # the place of the old label in the writer's list
    path: Array | None  # the path's weight, unless the edge is on it


def resample(factors: Factors, stretch: EdgeRange, work: Work) -> Work:
    """Draw a new label for each edge of a stretch in turn."""
    after, caches = resample_cached(factors, stretch, work)
    return after._replace(weights=tuple(c.weights for c in caches)) if work.weights else after


def resample_cached(factors: Factors, stretch: EdgeRange, work: Work) -> tuple[Work, Caches]:
    """As `resample`, also returning the running sums, which `fresh_caches` should reproduce."""

    def run(part: EdgeRange, work: Work, caches: Caches) -> tuple[Work, Caches]:
        def turn(state: tuple[PendingMove, Work, Caches]) -> tuple[PendingMove, Work, Caches]:
            work, caches = move(factors, part, *state)
            return seek(factors, part, state[0].edge + 1, work, caches), work, caches

        state = seek(factors, part, part.first, work, caches), work, caches
        return repeat_while(lambda state: ~(state[0].beyond < 0), turn, state)[1:]

    caches, work = fresh_caches(factors, stretch, work), work._replace(weights=())
    if not stretch.shape.has_rows:
        return run(stretch, work, caches)
    split = lax.while_loop(  # a reader's edges to celebrities come last
        lambda edge: (edge > stretch.first) & rows.is_row(get(stretch.layout.address, edge - 1)),
        lambda edge: edge - 1,
        stretch.end,
    )
    work, caches = run(replace(stretch, end=split), work, caches)
    return run(replace(stretch, first=split, in_rows=True), work, caches)


def fresh_caches(factors: Factors, stretch: EdgeRange, work: Work) -> Caches:
    """Work out the caches from the counts."""
    values = work.weights or native(partial(cached, factors, stretch, None))(work.mine, work.totals)
    return tuple(Binned.of(weights, stretch.shape) for weights in values)


def seek(
    factors: Factors, stretch: EdgeRange, first: Array, work: Work, caches: Caches
) -> PendingMove:
    """Return the first edge from ``first`` on that leaves its label, or else the last edge."""
    path = u32(stretch.shape.num_topics)

    def look(previous: PendingMove) -> PendingMove:
        edge = previous.edge + 1
        address, amount = get(stretch.layout.address, edge), stretch.amount(edge)
        old = get(work.labels, edge).astype(u32)
        given = stretch.given(edge, old)
        held = _held(stretch, work, address, lists.end_of(work.words, address))
        excess = partial(_excess, factors, stretch, given)
        listed, here, on_path = held.survey(caches[0].weights, excess, old, path)

        def others(label: Array, in_list: Array, own: Array) -> Counts:
            mine, everyone = get(work.mine, label) - own, get(work.totals, label) - own
            return Counts(*map(stretch.real, (mine, jnp.maximum(in_list - own, 0), everyone)))

        in_list = get(work.words, here + 1).astype(jnp.int32)
        stay = factors.topics(others(old, in_list, amount), given)
        leave = listed
        for cache, scale in zip(caches, _scales(factors, given), strict=True):
            leave += scale * jnp.maximum(cache.mass - get(cache.weights, old), 0)
        path_weight = None
        if factors.path is not None:
            stay = jnp.where(old == path, 0, stay)
            counts = others(path, on_path, jnp.where(old == path, amount, 0))
            weight = factors.path(counts, given, stay + leave)
            stay, path_weight = (
                jnp.where(old == path, weight, stay),
                jnp.where(old == path, 0, weight),
            )
            leave += path_weight
        beyond = stretch.uniform(edge) * (stay + leave) - stay
        if factors.moves is not None:
            beyond = jnp.where(factors.moves(given), beyond, -1)
        return PendingMove(edge, beyond, stay, listed, here, path_weight)

    before = PendingMove(
        first - 1, f32(-1), f32(0), f32(0), u32(0), f32(0) if factors.path else None
    )
    return repeat_while(lambda m: (m.beyond < 0) & (m.edge + 1 < stretch.end), look, before)


def move(
    factors: Factors, stretch: EdgeRange, mover: PendingMove, work: Work, caches: Caches
) -> tuple[Work, Caches]:
    """Find the new label of an edge that leaves its old one, and update the counts."""
    edge, num_topics = mover.edge, stretch.shape.num_topics
    address, given = get(stretch.layout.address, edge), stretch.given(edge)
    old, end = stretch.locate(edge, work)
    held = _held(stretch, work, address, end)
    caches = native(lambda caches: tuple(cache.set(old, 0.0) for cache in caches))(caches)
    target = mover.beyond if mover.path is None else mover.beyond - mover.path

    def from_list() -> tuple[Array, Array]:
        return held.pick(caches[0].weights, partial(_excess, factors, stretch, given), old, target)

    def from_elsewhere() -> tuple[Array, Array]:
        rest, scales = target - mover.listed, _scales(factors, given)
        smoothing = scales[0] * caches[0].mass

        def from_cache(index: int, rest: Array) -> Array:
            label = caches[index].locate(rest / scales[index])
            return jnp.where(label < num_topics, label, old)  # only rounding leads past the topics

        def topic() -> Array:
            if factors.background is None:
                return from_cache(0, rest)
            return lax.cond(
                rest < smoothing,
                lambda: from_cache(0, rest),
                lambda: from_cache(1, rest - smoothing),
            )

        new = (
            topic() if mover.path is None else lax.cond(target < 0, lambda: u32(num_topics), topic)
        )
        return new, held.find(new)

    new, there = lax.cond(
        (target >= 0) & (target < mover.listed), native(from_list), native(from_elsewhere)
    )

    @native
    def weigh() -> tuple[Product, Array]:
        in_list = held.count_at(there)
        counts = Counts(*map(stretch.real, (get(work.mine, new), in_list, get(work.totals, new))))
        weight = factors.topics(counts, stretch.given(edge, new))
        if mover.path is not None:
            weight = jnp.where(new == num_topics, mover.path, weight)
        gain = work.gain.times(jnp.where(new == old, 1, weight / mover.stay))
        return gain, jnp.where(new == old, 0, stretch.amount(edge))

    def shift(work: Work, caches: Caches, label: Array, amount: Array) -> tuple[Work, Caches]:
        mine, totals = (n + amount for n in peek((work.mine, label), (work.totals, label)))
        values = cached(factors, stretch, label, mine, totals)
        work = work._replace(
            mine=put(work.mine, label, mine), totals=put(work.totals, label, totals)
        )
        return work, tuple(c.set(label, value) for c, value in zip(caches, values, strict=True))

    gain, amount = weigh()
    words = held.transfer(mover.here, there, new, amount)
    work = work._replace(labels=put(work.labels, edge, new), words=words, gain=gain)
    return shift(*native(shift)(work, caches, new, amount), old, -amount)


def _held(stretch: EdgeRange, work: Work, address: Array, end: Array) -> lists.List | rows.Row:
    """Return the counts of the writer at ``address``."""
    if stretch.in_rows:
        return rows.Row(work.words, address, stretch.shape)
    return lists.List(work.words, address, end)


def cached(
    factors: Factors, stretch: EdgeRange, label: Array | None, mine: Array, totals: Array
) -> tuple[Array, ...]:
    """Return each cache's weight for a label, or for all if that is None."""
    given = stretch.given(label=label)
    reader = factors.reader(stretch.real(mine), given)
    values = [reader * factors.topic(stretch.real(totals), given)]
    if factors.background is not None:
        values.append(reader)
    label = lax.iota(u32, stretch.shape.width) if label is None else label
    return tuple(jnp.where(label < stretch.shape.num_topics, value, 0) for value in values)


def _scales(factors: Factors, given: Prior) -> list[Array]:
    """Return what each cache is multiplied by."""
    smoothing = factors.writer(f32(0), given)
    return [smoothing] if factors.background is None else [smoothing, factors.background(given)]


def _excess(factors: Factors, stretch: EdgeRange, given: Prior, count: Array) -> Array:
    return factors.writer(stretch.real(count), given) - factors.writer(f32(0), given)
