"""One Gibbs sweep: a `lax.scan` over the readers, compiled to one native function."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from retinue.inference import dense, lists, rows, sparse
from retinue.inference.compiling import compiled
from retinue.inference.native import (
    bump,
    f32,
    for_each,
    get,
    i32,
    native,
    on_cpu,
    padded,
    read,
    repeat_while,
    round_up,
    u32,
    write,
)
from retinue.inference.stretch import BLOCK, Layout, Product, Shape, Stretch, Work
from retinue.inference.threefry import uniforms
from retinue.models.conditional import Conditional, Factors, Prior, Values
from retinue.models.counts import Data, Vector, count, regroup, starts

_LANES = 32
_EDGES_PER_CALL = 2**23  # about half a second, so that an interrupt is answered soon


class State(NamedTuple):
    """A chain's labels and the counts that follow from them. A sweep overwrites its input."""

    labels: Array
    words: Array
    totals: Array


class Kernel:
    """A conditional, laid out for one graph. It holds no state, so chains in threads share it.

    Parameters
    ----------
    conditional
        `Factors` run on the fast kernel, and any other function on the general one.
    prior
        Its reader, writer and edge values are fixed here. Each sweep is given the rest.
    has_path
        Whether ``data.num_topics`` is a label too.
    celebrity
        About how many followers earn a row of counts on the fast kernel. By default, as pays.
    """

    def __init__(
        self,
        conditional: Conditional,
        data: Data,
        prior: Prior,
        has_path: bool,
        celebrity: int | None = None,
    ) -> None:
        width = Shape(data.num_topics, has_path, False).width
        celebrity = celebrity or rows.fewest_followers(data, width)
        in_row = np.zeros(data.num_writers, bool)
        if celebrity and isinstance(conditional, Factors):
            in_row = _band(data.followers) >= _band(celebrity)
        self.data, self.shape = data, Shape(data.num_topics, has_path, bool(in_row.any()))
        self.place = places(data)
        shelves, address, end = lists.plan(data, self.place, in_row)
        rack = None
        if self.shape.has_rows:
            rack, address[in_row], end = rows.plan(data, self.place, in_row, end, width)
        self._num_words = round_up(end)
        weighted = data.weight is not None
        layout = Layout(
            padded(starts(data.follows), u32),
            self._laid_out(address[data.writer], u32, BLOCK),
            self._laid_out(data.weight / data.unit, i32) if weighted else None,  # type: ignore[operator, arg-type]
            np.float32(data.unit) if weighted else None,  # type: ignore[arg-type]
        )
        constants = Prior(
            reader={n: padded(self._widened(v, v.ndim > 1), f32) for n, v in prior.reader.items()},
            # Looked up once, so that the kernel reads them in order and never misses the cache.
            writer={
                n: self._laid_out(v.astype(f32)[data.writer], f32) for n, v in prior.writer.items()
            },
            edge={name: self._laid_out(values, f32) for name, values in prior.edge.items()},
        )
        self._shelves, self._layout, self._constants = on_cpu(((shelves, rack), layout, constants))
        calls = -(-data.num_edges // _EDGES_PER_CALL)
        self._readers_per_call = round_up(-(-data.num_readers // calls))
        self._sweep = compiled_sweep(conditional, self.shape, self._readers_per_call)  # type: ignore[arg-type]
        self._fill = _compiled_fill(self.shape.width)

    def state(self, labels: Vector, recycled: State | None = None) -> State:
        """Count a labelling. The result depends on nothing else; ``recycled`` only lends memory."""
        totals = count(labels, self.shape.width, self.data.weight) / self.data.unit
        words = _owned(np.zeros(self._num_words, u32)) if recycled is None else recycled.words
        own = _owned(self._laid_out(labels, self.data.label_type))
        words = self._fill(words, *self._shelves, own, self._layout)
        return State(own, words, _owned(totals.astype(np.int32)))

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
        gain = 0.0
        for arguments in self.arguments(key, prior):
            pause()
            state, product, _ = self._sweep(state, *arguments)
            gain += product.log()
        return state, gain

    def arguments(self, key: Vector, prior: Prior) -> list[tuple[Any, ...]]:
        """Return what follows the state in each of the compiled calls that make up a sweep."""
        given = self._constants._replace(
            shared=_single(prior.shared),
            topic=_single({name: self._widened(values) for name, values in prior.topic.items()}),
        )
        firsts = range(0, self.data.num_readers, self._readers_per_call)
        return [(key, np.uint32(first), self._layout, given) for first in firsts]

    def labels(self, state: State, edges: Vector | slice = slice(None)) -> Vector:
        """Return a copy of the labels, or of some of them."""
        return np.asarray(state.labels)[self.place[edges]]

    def totals(self, state: State) -> Vector:
        """Return n_k, with the popularity path's count last."""
        return np.asarray(state.totals)[: self.data.num_topics + 1] * self.data.unit

    def _laid_out(self, values: Vector, dtype: Any, spare: int = 0) -> Any:
        """Return a value for each edge, in the kernel's order."""
        result = padded(values, dtype, spare)
        result[self.place] = values
        return result

    def _widened(self, values: Vector, over_topics: bool = True) -> Vector:
        if not over_topics:
            return values
        return values.take(np.arange(self.shape.width), axis=-1, mode="clip")


def sweep(
    resample: Callable[[Stretch, Work], Work],
    shape: Shape,
    num_readers: int,
    state: State,
    key: Array,
    first_reader: Array,
    layout: Layout,
    prior: Prior,
) -> tuple[State, Product, Array]:
    """Resample the edges of ``num_readers`` readers in order, and return their gain too."""

    @native
    def fetch(block: Array, words: Array, fetched: _Fetched) -> _Fetched:
        """Make a block's random numbers, and pull its writers' lists into the cache."""

        def draw(half: Array, numbers: Array) -> Array:
            first = half * (BLOCK // 2)
            counters = block * BLOCK + first + lax.iota(u32, BLOCK // 2)
            return write(numbers, first, native(uniforms)(key, counters))

        def touch(index: Array, touched: Array) -> Array:
            addresses = read(layout.address, block * BLOCK + index * _LANES, _LANES)
            return touched + words.at[addresses].get(mode="clip", wrap_negative_indices=False).sum()

        new = (block != fetched.block).astype(u32)
        numbers = for_each(0, 2 * new, draw, fetched.uniforms)
        return _Fetched(block, numbers, for_each(0, BLOCK // _LANES * new, touch, fetched.touched))

    def visit(carry: _Carry, reader: Array) -> tuple[_Carry, None]:
        state, gain, fetched = carry
        own = get(layout.first_edge, reader), get(layout.first_edge, reader + 1)
        first, end = own if layout.span is None else (get(at, reader) for at in layout.span)
        given = prior._replace(reader={name: get(v, reader) for name, v in prior.reader.items()})

        def add(edge: Array, mine: Array) -> Array:
            amount = 1 if layout.amounts is None else get(layout.amounts, edge)
            return bump(mine, get(state.labels, edge).astype(u32), amount)

        def advance(carry: tuple[Array, Work, _Fetched]) -> tuple[Array, Work, _Fetched]:
            start, work, fetched = carry
            block = start // BLOCK
            fetched = fetch(block, work.words, fetched)
            stop = jnp.minimum(end, (block + 1) * BLOCK)
            return (
                stop,
                resample(Stretch(start, stop, layout, shape, given, fetched.uniforms), work),
                fetched,
            )

        work = Work(*state, for_each(*own, add, jnp.zeros(shape.width, i32)), gain)
        _, work, fetched = repeat_while(
            lambda carry: carry[0] < end, advance, (first, work, fetched)
        )
        return (State(*work[:3]), work.gain, fetched), None

    nothing = _Fetched(u32(2**32 - 1), jnp.zeros(BLOCK, f32), u32(0))
    readers = first_reader + lax.iota(u32, num_readers)
    carry = state, Product(f32(1), i32(0)), nothing
    (state, gain, fetched), _ = lax.scan(native(visit), carry, readers)
    # The loads that warm the cache would be optimised away if their sum were not returned.
    return state, gain, fetched.touched


class _Fetched(NamedTuple):
    block: Array
    uniforms: Array
    touched: Array


_Carry = tuple[State, Product, _Fetched]


@cache
def compiled_sweep(conditional: Conditional, shape: Shape, num_readers: int) -> Any:
    resample = sparse.resample if isinstance(conditional, Factors) else dense.resample
    return compiled(partial(sweep, partial(resample, conditional), shape, num_readers), donate=[0])  # type: ignore[arg-type]


@cache
def _compiled_fill(width: int) -> Any:
    return compiled(partial(_fill, width), donate=[0])


def _fill(
    width: int,
    words: Array,
    shelves: lists.Shelves,
    rack: rows.Rack | None,
    labels: Array,
    layout: Layout,
) -> Array:
    words = lists.fill(words, shelves, labels, layout.amounts, width)
    return words if rack is None else rows.fill(words, rack, labels, layout)


def places(data: Data) -> Vector:
    """Return where each edge goes if every reader's are in order of their writers' popularity.

    Neighbouring edges then take like branches, which the processor learns to predict.
    """
    numbers = np.arange(data.num_edges, dtype=np.int32)
    order = regroup(numbers, _band(data.followers)[data.writer], data.follows, 64).tocsc().data
    place = np.empty_like(numbers)
    place[order] = numbers
    return place


def _band(followers: Any) -> Vector:
    """Return a number below 64 that rises by two whenever the followers double."""
    return np.frexp(np.square(followers, dtype=np.float32))[1].astype(np.uint8)


def _owned(array: Vector) -> Array:
    """Return a copy that a kernel may overwrite. JAX's first only borrows NumPy's memory."""
    return jax.device_put(on_cpu(array), may_alias=False)


def _single(values: Values) -> dict[str, Vector]:
    with np.errstate(over="ignore"):  # a value that the conditional never reads may be huge
        return {name: np.asarray(value, np.float32) for name, value in values.items()}
