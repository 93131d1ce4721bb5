"""Drawing a label from K weights in about sqrt(K) steps: first a bin, then a label in that bin.

Label k belongs to bin k mod the number of bins. Changing one weight changes only one bin's sum.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from retinue.inference.kernel.edge_range import CHUNK, Shape
from retinue.inference.kernel.native import (
    bump,
    f32,
    for_each,
    get,
    native,
    put,
    read,
    search,
    total,
    u32,
)


class Binned(NamedTuple):
    """A weight for each label, the sum of each bin, and the sum of all."""

    weights: Array
    sums: Array
    mass: Array

    @classmethod
    def of(cls, weights: Array, shape: Shape) -> Binned:
        """Sum ``weights``. They must come from a native call, or XLA computes them twice."""
        rows = shape.width // shape.bins

        @native
        def add_rows(weights: Array) -> Array:
            if rows > 200:  # written out, so many additions would not be vectorised
                return bin_sums(partial(read, weights), shape)
            # Only the reduction is vectorised over 16 bins, and XLA breaks up any longer one.
            narrow = shape.bins == 16
            return weights.reshape(rows, -1).sum(0) if narrow else total(jnp.split(weights, rows))

        sums = add_rows(weights)
        return cls(weights, sums, total([sums[i] for i in range(shape.bins)]))

    def set(self, label: Array, weight: Array | float) -> Binned:
        """Change one weight. Rounding builds up in the sums, so they are made afresh often."""

        @native  # the label comes out of the call that reads, so that the write follows the read
        def compare(weights: Array) -> tuple[Array, Array]:
            return weight - get(weights, label), jnp.minimum(label, len(weights) - 1)

        change, label = compare(self.weights)
        sums = bump(self.sums, label % len(self.sums), change)
        return Binned(put(self.weights, label, weight), sums, self.mass + change)

    def locate(self, target: Array) -> Array:
        """Return the label at which the running sum of the weights passes ``target``."""
        bins = len(self.sums)

        def down(label: Array) -> list[Array]:
            run = read(self.weights, label, (CHUNK - 1) * bins + 1)
            return [run[i * bins] for i in range(CHUNK)]

        return locate(self.sums, down, len(self.weights), target)


def bin_sums(run: Callable[[Array, int], Array], shape: Shape) -> Array:
    """Return each bin's sum, where ``run(label, size)`` gives some weights from a label on."""
    size = CHUNK * shape.bins

    def part(first: Array) -> Array:
        return total(jnp.split(run(first, size), CHUNK))

    if shape.width == size:
        return native(part)(u32(0))
    zeros = jnp.zeros(shape.bins, f32)
    return for_each(0, shape.width // size, lambda i, sums: sums + part(i * size), zeros)


def locate(sums: Array, down: Callable[[Array], list[Array]], width: int, target: Array) -> Array:
    """Search the bins' sums and then one bin, of which ``down`` lists a chunk from a label on."""

    def across(index: Array) -> list[Array]:
        run = read(sums, index, CHUNK)
        return [run[i] for i in range(CHUNK)]

    chosen, left = search(across, u32(0), len(sums), 1, target)
    return search(down, chosen, width, len(sums), left)[0]
