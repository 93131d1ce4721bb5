"""Building blocks for loops that XLA compiles to one native function on a CPU.

`retinue.inference.kernel.xla` explains what a native call is. Four rules keep code that uses these
blocks fast, and the tests check the compiled program for breaches:

1. Inside a native call, index with `get`, `put`, `read` and `write`, and with unsigned integers.
   A scatter, a sort, a matrix product or a large reduction breaks the call up.
2. Use the loops here. Newer XLA declines the tag around a body that is not itself one call.
3. A write must depend on every earlier read of the same array, or XLA copies the array. Reading
   through `peek` stops a read from being fused into something that runs after the write.
4. Loops and native calls are the only barriers to fusion, and a loop's turn costs about fifteen
   instructions: unroll scalar work in Python.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from retinue.inference.kernel.xla import loop_body
from retinue.inference.kernel.xla import native as native

T = TypeVar("T")
Index = Array | int
u32, i32, f32 = jnp.uint32, jnp.int32, jnp.float32


def padded(array: Any, dtype: Any, spare: int = 0, place: Any = None) -> Any:
    """Repeat the last row up to a round length, so that graphs of similar size share a kernel.

    ``place`` says where each row goes, if they are to be put in another order.
    """
    size = len(array)
    # JAX shares memory with an array that starts on a 64-byte boundary, and copies any other.
    shape = (round_up(size + spare), *np.shape(array)[1:])
    room = np.empty(int(np.prod(shape)) * np.dtype(dtype).itemsize + 64, np.uint8)
    result = room[-room.ctypes.data % 64 :][: len(room) - 64].view(dtype).reshape(shape)
    result[slice(size) if place is None else place] = array
    result[size:] = array[-1] if size else 0
    return result


def round_up(size: int) -> int:
    """Return a length of at least ``size``, and at most an eighth more if that is large."""
    step = max(1024, 1 << max(int(size).bit_length() - 4, 0))
    return max(1, -(-int(size) // step)) * step


def get(array: Array, index: Index) -> Array:
    """Return ``array[index]``."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def look_up(array: Array, index: Array) -> Array:
    """Return ``array[index]``, or any entry if that is outside, which saves a bounds check."""
    size = len(array)
    return get(array, index if size & (size - 1) else index % size)


def put(array: Array, index: Index, value: Any) -> Array:
    """Return ``array`` with one entry set."""
    value = jnp.asarray(value).astype(array.dtype)
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def bump(array: Array, index: Index, amount: Any) -> Array:
    """Return ``array`` with ``amount`` added to one entry."""
    return put(array, index, get(array, index) + jnp.asarray(amount).astype(array.dtype))


def read(array: Array, start: Index, size: int) -> Array:
    """Return ``array[start : start + size]``, which must lie inside the array."""
    return lax.dynamic_slice(array, (start,), (size,), allow_negative_indices=False)


def write(array: Array, start: Index, values: Array) -> Array:
    """Return ``array`` with a run of entries set."""
    return lax.dynamic_update_slice(array, values, (start,), allow_negative_indices=False)


@native
def peek(*places: tuple[Array, Index]) -> list[Array]:
    """Read entries of arrays that are about to be written to."""
    return [get(array, index) for array, index in places]


def repeat_while(test: Callable[[T], Any], body: Callable[[T], T], state: T) -> T:
    """`lax.while_loop` that stays inside a native call."""
    return lax.while_loop(test, loop_body(body), state)


def for_each(first: Index, end: Index, body: Callable[[Array, T], T], state: T) -> T:
    """`lax.fori_loop` that stays inside a native call.

    Do not make a kernel that is only a loop of a few turns with constant bounds: JAX 0.12 can
    compile that into a loop that never ends. Pass ``end`` as an array instead.
    """
    start = (jnp.asarray(first, u32), state)
    return repeat_while(lambda s: s[0] < end, lambda s: (s[0] + 1, body(*s)), start)[1]


def total(terms: Sequence[Array]) -> Array:
    """Add in pairs, which lets the processor do several additions at once."""
    half = len(terms) // 2
    return total(terms[:half]) + total(terms[half:]) if half else terms[0]


def search(
    chunk: Callable[[Array], Sequence[Array]], first: Array, end: Index, step: int, target: Array
) -> tuple[Array, Array]:
    """Find where a running sum of weights passes ``target``, and return what is left of it there.

    The weights sit ``step`` apart, from ``first`` up to ``end``; ``chunk(i)`` lists a few of them
    from index ``i`` on. Rounding can carry the result into the last chunk's overhang.
    """
    span = step * len(jax.eval_shape(chunk, first))

    def skip(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        index, left, _ = state
        return index + span, left - total(chunk(index)), left

    def place(index: Array, target: Array) -> tuple[Array, Array]:
        running, left = f32(0), target
        for weight in chunk(index)[:-1]:
            running += weight
            index += jnp.where(running <= target, u32(step), u32(0))
            left = jnp.where(running <= target, target - running, left)
        return index, left

    def halve(index: Array, target: Array) -> tuple[Array, Array]:
        left = target - total(chunk(index))
        return jnp.where(left >= 0, index + span, index), jnp.where(left >= 0, left, target)

    target = jnp.maximum(target, 0)
    if isinstance(end, int) and end <= 2 * span:  # no loop, whose end would be mispredicted
        return native(place)(*(native(halve)(first, target) if end > span else (first, target)))
    index, _, left = repeat_while(
        lambda s: (s[1] >= 0) & (s[0] < end), skip, (first, target, target)
    )
    return native(place)(jnp.maximum(index, first + span) - span, left)
