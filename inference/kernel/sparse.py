"""The fast kernel: sequential collapsed Gibbs for a conditional given as `Factors`.

The reference sampler computes K weights for each edge. This one splits them, much as SparseLDA
does (Yao, Mimno and McCallum 2009). With c_k = reader(n_rk) topic(n_k), topic k has the weight::

    c_k (writer(n_kw) - writer(0))  +  c_k writer(0)  +  reader(n_rk) background
              "listed"                  "smoothing"            "background"

For LDA, c_k = (n_rk + alpha_k) / (n_k + J beta), and the parts are c_k n_kw, c_k beta and zero.

The listed part is zero except for the few topics on the writer's list, those with n_kw > 0. The
other two parts have sums over k that are cached for the present reader, and updated when a label
changes. So the total weight costs a few terms, whatever K is.

A label is drawn by inverting the cumulative weights with one uniform number, in the order: old
label, popularity path, listed, smoothing, background. Most edges draw their old label again.
`seek` passes over those without writing anything, and `move` finishes the draw for the others.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from retinue.inference.kernel import lists, rows
from retinue.inference.kernel.bins import Binned
from retinue.inference.kernel.edge_range import EdgeRange, Product, Workspace
from retinue.inference.kernel.native import f32, get, native, peek, put, repeat_while, u32
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Counts

Caches = tuple[Binned, ...]  # c_k, and reader(n_rk) too if there is a background


class PendingMove(NamedTuple):
    """A draw that has been begun. The edge keeps its label if ``beyond`` < 0."""

    edge: Array
    beyond: Array  # uniform * total weight - the old label's weight
    stay: Array  # the old label's weight
    listed: Array  # the sum of the other topics' listed parts
    old_place: Array  # the place of the old label in the writer's list
    path: Array | None  # the path's weight, unless the edge is on it


def resample(factors: Factors, edges: EdgeRange, work: Workspace) -> Workspace:
    """Draw a new label for each edge of a run in turn."""
    after, caches = resample_cached(factors, edges, work)
    return after._replace(weights=tuple(c.weights for c in caches)) if work.weights else after


def resample_cached(
    factors: Factors, edges: EdgeRange, work: Workspace
) -> tuple[Workspace, Caches]:
    """As `resample`, also returning the running sums, which `fresh_caches` should reproduce."""

    def run(part: EdgeRange, work: Workspace, caches: Caches) -> tuple[Workspace, Caches]:
        def move_and_seek(
            state: tuple[PendingMove, Workspace, Caches],
        ) -> tuple[PendingMove, Workspace, Caches]:
            work, caches = move(factors, part, *state)
            return seek(factors, part, state[0].edge + 1, work, caches), work, caches

        state = seek(factors, part, part.first, work, caches), work, caches
        return repeat_while(lambda state: ~(state[0].beyond < 0), move_and_seek, state)[1:]

    caches, work = fresh_caches(factors, edges, work), work._replace(weights=())
    if not edges.shape.has_rows:
        return run(edges, work, caches)
    split = lax.while_loop(  # a reader's edges to celebrities come last
        lambda edge: (edge > edges.first) & rows.is_row(get(edges.layout.address, edge - 1)),
        lambda edge: edge - 1,
        edges.end,
    )
    work, caches = run(replace(edges, end=split), work, caches)
    return run(replace(edges, first=split, in_rows=True), work, caches)


def fresh_caches(factors: Factors, edges: EdgeRange, work: Workspace) -> Caches:
    """Compute the cached weights and their sums from the counts."""
    values = work.weights or native(partial(cached, factors, edges, None))(work.n_rk, work.n_k)
    return tuple(Binned.of(weights, edges.shape) for weights in values)


def seek(
    factors: Factors, edges: EdgeRange, first: Array, work: Workspace, caches: Caches
) -> PendingMove:
    """Return the first edge from ``first`` on that leaves its label, or else the last edge."""
    path = u32(edges.shape.num_topics)

    def look(previous: PendingMove) -> PendingMove:
        edge = previous.edge + 1
        address, amount = get(edges.layout.address, edge), edges.amount(edge)
        old = get(work.labels, edge).astype(u32)
        given = edges.given(edge, old)
        n_kw = _writer_counts(edges, work, address, lists.end_of(work.n_kw_store, address))
        excess = partial(_excess, factors, edges, given)
        listed, old_place, on_path = n_kw.survey(caches[0].weights, excess, old, path)

        def others(label: Array, count: Array, own: Array) -> Counts:
            """Return the counts of a label, less what this edge adds to them."""
            n_rk, n_k = get(work.n_rk, label) - own, get(work.n_k, label) - own
            return Counts(*map(edges.real, (n_rk, jnp.maximum(count - own, 0), n_k)))

        count = get(work.n_kw_store, old_place + 1).astype(jnp.int32)
        stay = factors.topics(others(old, count, amount), given)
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
        beyond = edges.uniform(edge) * (stay + leave) - stay
        if factors.moves is not None:
            beyond = jnp.where(factors.moves(given), beyond, -1)
        return PendingMove(edge, beyond, stay, listed, old_place, path_weight)

    before = PendingMove(
        first - 1, f32(-1), f32(0), f32(0), u32(0), f32(0) if factors.path else None
    )
    return repeat_while(lambda m: (m.beyond < 0) & (m.edge + 1 < edges.end), look, before)


def move(
    factors: Factors, edges: EdgeRange, pending: PendingMove, work: Workspace, caches: Caches
) -> tuple[Workspace, Caches]:
    """Find the new label of an edge that leaves its old one, and update the counts."""
    edge, num_topics = pending.edge, edges.shape.num_topics
    address, given = get(edges.layout.address, edge), edges.given(edge)
    old, end = edges.locate(edge, work)
    n_kw = _writer_counts(edges, work, address, end)
    caches = native(lambda caches: tuple(cache.set(old, 0.0) for cache in caches))(caches)
    target = pending.beyond if pending.path is None else pending.beyond - pending.path

    def from_list() -> tuple[Array, Array]:
        return n_kw.pick(caches[0].weights, partial(_excess, factors, edges, given), old, target)

    def from_elsewhere() -> tuple[Array, Array]:
        """Draw from the popularity path, the smoothing or the background."""
        rest, scales = target - pending.listed, _scales(factors, given)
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
            topic()
            if pending.path is None
            else lax.cond(target < 0, lambda: u32(num_topics), topic)
        )
        return new, n_kw.find(new)

    new, new_place = lax.cond(
        (target >= 0) & (target < pending.listed), native(from_list), native(from_elsewhere)
    )

    @native
    def weigh() -> tuple[Product, Array]:
        """Multiply the joint by the ratio of the two weights. Also return the amount to move."""
        count = n_kw.count_at(new_place)
        counts = Counts(*map(edges.real, (get(work.n_rk, new), count, get(work.n_k, new))))
        weight = factors.topics(counts, edges.given(edge, new))
        if pending.path is not None:
            weight = jnp.where(new == num_topics, pending.path, weight)
        joint_ratio = work.joint_ratio.times(jnp.where(new == old, 1, weight / pending.stay))
        return joint_ratio, jnp.where(new == old, 0, edges.amount(edge))

    def shift(
        work: Workspace, caches: Caches, label: Array, amount: Array
    ) -> tuple[Workspace, Caches]:
        n_rk, n_k = (n + amount for n in peek((work.n_rk, label), (work.n_k, label)))
        values = cached(factors, edges, label, n_rk, n_k)
        work = work._replace(n_rk=put(work.n_rk, label, n_rk), n_k=put(work.n_k, label, n_k))
        return work, tuple(c.set(label, value) for c, value in zip(caches, values, strict=True))

    joint_ratio, amount = weigh()
    n_kw_store = n_kw.transfer(pending.old_place, new_place, new, amount)
    work = work._replace(
        labels=put(work.labels, edge, new), n_kw_store=n_kw_store, joint_ratio=joint_ratio
    )
    return shift(*native(shift)(work, caches, new, amount), old, -amount)


def _writer_counts(
    edges: EdgeRange, work: Workspace, address: Array, end: Array
) -> lists.List | rows.Row:
    """Return the counts of the writer at ``address``."""
    if edges.in_rows:
        return rows.Row(work.n_kw_store, address, edges.shape)
    return lists.List(work.n_kw_store, address, end)


def cached(
    factors: Factors, edges: EdgeRange, label: Array | None, n_rk: Array, n_k: Array
) -> tuple[Array, ...]:
    """Return each cache's weight for a label, or for all if that is None."""
    given = edges.given(label=label)
    reader = factors.reader(edges.real(n_rk), given)
    values = [reader * factors.topic(edges.real(n_k), given)]
    if factors.background is not None:
        values.append(reader)
    label = lax.iota(u32, edges.shape.width) if label is None else label
    return tuple(jnp.where(label < edges.shape.num_topics, value, 0) for value in values)


def _scales(factors: Factors, given: Prior) -> list[Array]:
    """Return what each cache is multiplied by."""
    smoothing = factors.writer(f32(0), given)
    return [smoothing] if factors.background is None else [smoothing, factors.background(given)]


def _excess(factors: Factors, edges: EdgeRange, given: Prior, count: Array) -> Array:
    """Return writer(n_kw) - writer(0)."""
    return factors.writer(edges.real(count), given) - factors.writer(f32(0), given)
