"""One Gibbs sweep: a `lax.scan` over the readers, compiled to one native function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from retinue.arrays import Vector, count
from retinue.inference.devices import on_cpu
from retinue.inference.kernel import general, rows, sparse
from retinue.inference.kernel.compiling import compiled
from retinue.inference.kernel.edge_range import BLOCK, EdgeRange, Layout, Product, Shape, Workspace
from retinue.inference.kernel.layout import StoreIndex, celebrities, places, plan
from retinue.inference.kernel.native import (
    f32,
    for_each,
    get,
    i32,
    native,
    padded,
    read,
    repeat_while,
    round_up,
    u32,
    write,
)
from retinue.inference.kernel.readers import Carried, Fresh, carrying_pays
from retinue.inference.kernel.threefry import uniforms
from retinue.models.core.conditional import Conditional, Factors, Prior, Values
from retinue.models.core.counts import Data

_LANES = 8
_EDGES_PER_CALL = 2**23  # about half a second, so that an interrupt is answered soon


class State(NamedTuple):
    """A chain's labels and the counts that follow from them. A sweep overwrites its input.

    n_rk is not kept: it is counted for each reader when the sweep reaches them.
    """

    labels: Array
    n_kw_store: Array
    n_k: Array


class Kernel:
    """The compiled sweep of a conditional on one graph. Chains in threads can share it.

    Parameters
    ----------
    conditional
        `Factors` run on the fast kernel, and any other function on the general one.
    prior
        Its reader, writer and edge values are fixed here. Each sweep is given the rest.
    has_path
        Whether ``data.num_topics`` is a label too.
    celebrity
        Writers with about this many followers or more get a dense row of counts instead of a
        list. By default the number is chosen for speed. The law of the chain is the same.
    carried
        Whether to update the cached weights from one reader to the next (`Carried`) instead of
        recomputing them. By default, whichever is faster. The chain is the same.
    """

    def __init__(
        self,
        conditional: Conditional,
        data: Data,
        prior: Prior,
        has_path: bool,
        celebrity: int | None = None,
        carried: bool | None = None,
    ) -> None:
        shape, self.data, self.place = Shape(data.num_topics, has_path), data, places(data)
        if isinstance(conditional, Factors):
            celebrity = celebrity or rows.fewest_followers(conditional, data, prior, shape.width)
            carried = (carrying_pays(data) if carried is None else carried) and not prior.reader
        else:
            celebrity, carried = None, False
        in_row = celebrities(data, celebrity)
        self.shape = shape._replace(has_rows=bool(in_row.any()), carried=carried)
        layout, index, self._store_size = plan(data, self.place, in_row, shape.width)
        by_edge = partial(padded, dtype=f32, place=self.place)
        constants = Prior(
            reader={n: padded(self._widened(v, v.ndim > 1), f32) for n, v in prior.reader.items()},
            # Looked up once, so that the kernel reads them in order and never misses the cache.
            writer={name: by_edge(v.astype(f32)[data.writer]) for name, v in prior.writer.items()},
            edge={name: by_edge(values) for name, values in prior.edge.items()},
        )
        self._store_index, self._layout, self._constants = on_cpu((index, layout, constants))
        calls = -(-data.num_edges // _EDGES_PER_CALL)
        self._readers_per_call = round_up(-(-data.num_readers // calls))
        self._sweep = compiled_sweep(conditional, self.shape, self._readers_per_call)  # type: ignore[arg-type]
        self._fill = _compiled_fill(self.shape.width)
        self.fixed_n_k = np.zeros(shape.width, np.int32)  # the seeds' part of n_k
        self.fixed_n_k[: data.num_topics + 1] = data.seed_totals / data.unit

    def state(self, labels: Vector) -> State:
        """Return the state that holds these labels and their counts."""
        return self.state_in_order(padded(labels, self.data.label_type, place=self.place))

    def state_in_order(self, labels: Vector) -> State:
        """As `state`, for labels that are already padded and in the kernel's order."""
        amounts, edges = self._layout.amounts, slice(self.data.num_edges)
        weight = None if amounts is None else np.asarray(amounts)[edges]
        n_k = count(labels[edges], self.shape.width, weight).astype(np.int32) + self.fixed_n_k
        return self.rebuilt(State(*map(_owned, (labels, np.zeros(self._store_size, u32), n_k))))

    def rebuilt(self, state: State) -> State:
        """Return the state that counting its labels afresh would give, in the same memory."""
        n_kw_store = self._fill(self._store_index, state.n_kw_store, state.labels, self._layout)
        return state._replace(n_kw_store=n_kw_store)

    def sweep(
        self, key: Vector, state: State, prior: Prior, pause: Callable[[], None] = lambda: None
    ) -> tuple[State, float]:
        """Resample every label once.

        Parameters
        ----------
        key
            Two random 32-bit words.
        pause
            Called about twice a second; it may raise to abandon the sweep.

        Returns
        -------
        The new state, and the sum of ln(new label's weight / old label's weight), which for an
        exact conditional is the change in the log joint.
        """
        log_joint_change = 0.0
        for arguments in self.arguments(key, prior):
            pause()
            state, joint_ratio, _ = self._sweep(state, *arguments)
            log_joint_change += joint_ratio.log()
        return state, log_joint_change

    def compile(self, prior: Prior) -> State:
        """Compile the sweep now, and not when it is first run. Return the types of its state."""
        labels = (round_up(self.data.num_edges),), self.data.label_type
        types = labels, ((self._store_size,), u32), (self.fixed_n_k.shape, i32)
        state = State(*(jax.ShapeDtypeStruct(*each) for each in types))  # type: ignore[arg-type, no-untyped-call]
        self._fill.for_types_of(self._store_index, state.n_kw_store, state.labels, self._layout)
        self._sweep.for_types_of(state, *self.arguments(np.zeros(2, np.uint32), prior)[0])
        return state

    def traced_state(self, labels: Array) -> State:
        """As `state`, for use inside another JAX program. Edges must have no weights."""
        size, dtype = round_up(self.data.num_edges), self.data.label_type
        placed = jnp.zeros(size, dtype).at[self.place].set(labels.astype(dtype))
        n_k = jnp.asarray(self.fixed_n_k).at[labels].add(1)
        store = jnp.zeros(self._store_size, u32)
        return State(
            placed, self._fill.inlined(self._store_index, store, placed, self._layout), n_k
        )

    def traced_sweep(self, key: Any, state: State, prior: Prior) -> tuple[State, Array]:
        """As `sweep`, for use inside another JAX program.

        It returns a number to keep with the state, or the loads that warm the cache are dropped.
        """
        for arguments in self.arguments(key, prior):
            state, _, touched = self._sweep.inlined(state, *arguments)
        return state, touched

    def arguments(self, key: Vector, prior: Prior) -> list[tuple[Any, ...]]:
        """Return the arguments, after the state, of each compiled call that a sweep is cut into."""
        given = self.laid_out(prior)
        firsts = range(0, self.data.num_readers, self._readers_per_call)
        return [(key, np.uint32(first), self._layout, given) for first in firsts]

    def laid_out(self, prior: Prior) -> Prior:
        """Return a prior as compiled code reads it: padded, and in single precision."""
        return self._constants._replace(
            shared=_single(prior.shared),
            topic=_single({name: self._widened(values) for name, values in prior.topic.items()}),
        )

    def labels(self, state: State, edges: Vector | slice = slice(None)) -> Vector:
        """Return a copy of the labels, or of some of them."""
        return np.asarray(state.labels)[self.place[edges]]

    def totals(self, state: State) -> Vector:
        """Return n_k without any seeds, with the popularity path's count last."""
        return (np.asarray(state.n_k) - self.fixed_n_k)[: self.data.num_topics + 1] * self.data.unit

    def _widened(self, values: Vector, over_topics: bool = True) -> Vector:
        if not over_topics:
            return values
        return values.take(np.arange(self.shape.width), axis=-1, mode="clip")


def sweep(
    resample: Callable[[EdgeRange, Workspace], Workspace],
    reader_counts: Fresh | Carried,
    shape: Shape,
    num_readers: int,
    state: State,
    key: Array,
    first_reader: Array,
    layout: Layout,
    prior: Prior,
) -> tuple[State, Product, Array]:
    """Resample the edges of ``num_readers`` readers in order, from ``first_reader`` on.

    For each reader: count n_rk, pass their edges to ``resample`` in runs that stay within one
    block of random numbers, and clear n_rk. Returns the new state, the factor by which the joint
    probability changed, and a number of no meaning (see the last comment).
    """

    @native
    def fetch(block: Array, n_kw_store: Array, fetched: _Fetched) -> _Fetched:
        """Make a block's random numbers, and load its writers' lists into the processor's cache."""

        def draw(half: Array, numbers: Array) -> Array:
            first = half * (BLOCK // 2)
            counters = block * BLOCK + first + lax.iota(u32, BLOCK // 2)
            return write(numbers, first, native(uniforms)(key, counters))

        def touch(index: Array, touched: Array) -> Array:
            addresses = read(layout.address, block * BLOCK + index * _LANES, _LANES)
            return sum((get(n_kw_store, addresses[lane]) for lane in range(_LANES)), touched)

        new = (block != fetched.block).astype(u32)
        numbers = for_each(0, 2 * new, draw, fetched.uniforms)
        return _Fetched(block, numbers, for_each(0, BLOCK // _LANES * new, touch, fetched.touched))

    def visit(carry: _Carry, reader: Array) -> tuple[_Carry, None]:
        work, fetched = carry
        given = prior._replace(reader={name: get(v, reader) for name, v in prior.reader.items()})
        bounds = get(layout.first_edge, reader), get(layout.first_edge, reader + 1)
        # A shard counts all the edges of a reader, but only some of them are due to be resampled.
        own = due = EdgeRange(*bounds, layout, shape, given, fetched.uniforms)
        if layout.span is not None:
            due = replace(own, first=get(layout.span[0], reader), end=get(layout.span[1], reader))

        def advance(carry: tuple[Array, Workspace, _Fetched]) -> tuple[Array, Workspace, _Fetched]:
            start, work, fetched = carry
            block = start // BLOCK
            fetched = fetch(block, work.n_kw_store, fetched)
            stop = jnp.minimum(due.end, (block + 1) * BLOCK)
            edges = replace(due, first=start, end=stop, uniforms=fetched.uniforms)
            return stop, resample(edges, work), fetched

        start = due.first, reader_counts.enter(own, work), fetched
        _, work, fetched = repeat_while(lambda carry: carry[0] < due.end, advance, start)
        if due is not own:  # a shard counts a copy of the labels, which lacks those just drawn
            work = reader_counts.leave(due, work)
        return (reader_counts.leave(own, work), fetched), None

    nothing = _Fetched(u32(2**32 - 1), jnp.zeros(BLOCK, f32), u32(0))
    no_edges = EdgeRange(u32(0), u32(0), layout, shape, prior, nothing.uniforms)
    work = reader_counts.begin(no_edges, Workspace(*state, None, Product(f32(1), i32(0))))  # type: ignore[arg-type]
    everyone = first_reader + lax.iota(u32, num_readers)
    (work, fetched), _ = lax.scan(native(visit), (work, nothing), everyone)
    # The loads that warm the cache would be optimised away if their sum were not returned.
    return State(*work[:3]), work.joint_ratio, fetched.touched


class _Fetched(NamedTuple):
    """The block of edges last prepared, and its random numbers."""

    block: Array
    uniforms: Array
    touched: Array


_Carry = tuple[Workspace, _Fetched]


@cache
def compiled_sweep(conditional: Conditional, shape: Shape, num_readers: int) -> Any:
    """Return `sweep`, compiled with the way of resampling that suits the conditional."""
    resample: Callable[[EdgeRange, Workspace], Workspace] = partial(general.resample, conditional)
    reader_counts: Fresh | Carried = Fresh()
    if isinstance(conditional, Factors):
        resample = partial(sparse.resample, conditional)
        reader_counts = Carried(conditional) if shape.carried else reader_counts
    return compiled(partial(sweep, resample, reader_counts, shape, num_readers), donate=[0])


@cache
def _compiled_fill(width: int) -> Any:
    return compiled(partial(StoreIndex.fill, width=width), donate=[1])


def _owned(array: Vector) -> Array:
    """Return a copy that a kernel may overwrite. A plain `device_put` may share NumPy's memory."""
    return jax.device_put(on_cpu(array), may_alias=False)


def _single(values: Values) -> dict[str, Vector]:
    with np.errstate(over="ignore"):  # a value that the conditional never reads may be huge
        return {name: np.asarray(value, np.float32) for name, value in values.items()}
