"""The general kernel: sequential collapsed Gibbs for any conditional.

As in the reference sampler, each edge computes the weight of every label. The counts are stored
as the fast kernel stores them, so the writer's list is first unpacked into a dense row.
"""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from retinue.errors import InputError
from retinue.inference.kernel import lists
from retinue.inference.kernel.bins import Binned
from retinue.inference.kernel.edge_range import EdgeRange, Workspace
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
    write,
)
from retinue.inference.kernel.xla import unsupported
from retinue.models.core.conditional import Conditional, Prior
from retinue.models.core.counts import Counts


def resample(conditional: Conditional, edges: EdgeRange, work: Workspace) -> Workspace:
    """Draw a new label for each edge of a run in turn."""
    shape = edges.shape
    num_labels = shape.num_topics + shape.has_path

    def unpadded(given: Prior) -> Prior:
        def cut(values: dict[str, Array]) -> dict[str, Array]:
            return {name: v[: shape.num_topics] if jnp.ndim(v) else v for name, v in values.items()}

        return given._replace(topic=cut(dict(given.topic)), reader=cut(dict(given.reader)))

    def visit(edge: Array, work: Workspace) -> Workspace:
        address, amount = get(edges.layout.address, edge), edges.amount(edge)
        old, end = edges.locate(edge, work)
        n_kw = lists.List(work.n_kw_store, address, end)

        def unpack(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            place, row, old_place = state
            ((label, count),) = lists.entries(work.n_kw_store, place, 1)
            return place + 2, put(row, label, count), jnp.where(label == old, place, old_place)

        start = address + 2, jnp.zeros(shape.width, i32), address
        _, row, old_place = repeat_while(lambda state: state[0] < end, unpack, start)

        @native
        def weigh() -> Array:
            own = jnp.where(lax.iota(u32, num_labels) == old, amount, 0)
            counts = (jnp.maximum(n[:num_labels] - own, 0) for n in (work.n_rk, row, work.n_k))
            weights = conditional(Counts(*map(edges.real, counts)), unpadded(edges.given(edge)))
            return jnp.broadcast_to(weights, num_labels).astype(f32)

        if found := unsupported(weigh):
            raise InputError(
                f"With this JAX, a conditional cannot use {' or '.join(sorted(found))}. Write it "
                "with jnp.where and arithmetic, or use JAX 0.12 on Python 3.12 or newer."
            )
        weights = weigh()
        stay = peek((weights, old))[0]
        padded = native(write)(jnp.zeros(shape.width, f32), u32(0), weights)
        others = Binned.of(
            native(lambda: jnp.where(lax.iota(u32, shape.width) == old, 0, padded))(), shape
        )
        beyond = edges.uniform(edge) * (stay + others.mass) - stay

        def leave() -> tuple[Array, Array, Array, Array]:
            new = others.locate(beyond)
            new = jnp.where(new < num_labels, new, old)  # only rounding leads past the labels
            return new, n_kw.find(new), amount, get(weights, new) / stay

        new, new_place, moved, joint_ratio = lax.cond(
            beyond < 0, lambda: (old, old_place, i32(0), f32(1)), native(leave)
        )

        def shift(counts: Array) -> Array:
            return bump(native(lambda: bump(counts, new, moved))(), old, -moved)

        return Workspace(
            put(work.labels, edge, new),
            n_kw.transfer(old_place, new_place, new, moved),
            shift(work.n_k),
            shift(work.n_rk),
            work.joint_ratio.times(joint_ratio),
        )

    return for_each(edges.first, edges.end, visit, work)
