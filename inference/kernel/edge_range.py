"""What a sweep passes to `sparse` or `general`: a run of one reader's edges, and the counts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from retinue.inference.kernel.lists import end_of
from retinue.inference.kernel.native import f32, get, i32, native, u32
from retinue.models.core.conditional import Prior, Values

BLOCK = 256  # edges whose random numbers are made together; no run crosses a multiple of it


class Product(NamedTuple):
    """A long product, kept as a mantissa and a power of two: far cheaper than summing logs."""

    mantissa: Array
    exponent: Array

    def times(self, factor: Array) -> Product:
        """Multiply by ``factor``. One that is negative or not a number makes the product NaN."""
        bits = lax.bitcast_convert_type(self.mantissa * factor, i32)
        mantissa = lax.bitcast_convert_type(bits & 0x007FFFFF | 0x3F800000, f32)
        valid = self.mantissa * factor >= 0
        return Product(jnp.where(valid, mantissa, jnp.nan), self.exponent + (bits >> 23) - 127)

    def is_below(self, other: Product) -> Array:
        """Return whether this product is less than another."""
        tied = self.exponent == other.exponent
        return jnp.where(tied, self.mantissa < other.mantissa, self.exponent < other.exponent)

    def log(self) -> float:
        """Return the natural logarithm of a finished product, in double precision."""
        return math.log(self.mantissa) + int(self.exponent) * math.log(2)


class Workspace(NamedTuple):
    """Everything that resampling an edge changes.

    Attributes
    ----------
    labels
        One for each edge.
    n_kw_store
        The counts n_kw of all writers, laid out as in `lists` and `rows`.
    n_k, n_rk
        The count of each label among all edges, and among the present reader's.
    joint_ratio
        The product of (weight of the new label / weight of the old) over the edges so far. For an
        exact conditional, this is the factor by which the joint probability has changed.
    weights
        The fast kernel's cached weights, if they are carried from one run of edges to the next.
    """

    labels: Array
    n_kw_store: Array
    n_k: Array
    n_rk: Array
    joint_ratio: Product
    weights: tuple[Array, ...] = ()


class Layout(NamedTuple):
    """The graph as the kernel reads it.

    Attributes
    ----------
    first_edge
        Where each reader's edges start.
    address
        For each edge, where its writer's list starts.
    amounts, unit
        If edges have weights: each as an integer, and the weight that 1 stands for.
    span
        If only some of each reader's edges are to be resampled: where those start, and end.
    """

    first_edge: Array
    address: Array
    amounts: Array | None
    unit: Array | None
    span: tuple[Array, Array] | None = None


class Shape(NamedTuple):
    """The sizes that a kernel is compiled for.

    Vectors over labels are padded to ``width`` entries, and label k belongs to bin k mod ``bins``.
    A label is drawn by searching the sums of the bins, and then the labels of one bin.
    """

    num_topics: int
    has_path: bool
    has_rows: bool = False
    carried: bool = False

    @property
    def bins(self) -> int:
        return 16 if self.num_topics < 256 else 32 if self.num_topics < 2048 else 64

    @property
    def width(self) -> int:
        return self.bins * CHUNK * (self.num_topics // (self.bins * CHUNK) + 1)


CHUNK = 8  # weights that a search through bins takes at a time


@dataclass(frozen=True)
class EdgeRange:
    """The edges from ``first`` up to ``end``. The reader's values in ``prior`` are picked out.

    ``in_rows`` says that all of their writers have rows, and not lists.
    """

    first: Array
    end: Array
    layout: Layout
    shape: Shape
    prior: Prior
    uniforms: Array
    in_rows: bool = False

    def uniform(self, edge: Array) -> Array:
        """Return the random number of an edge."""
        return get(self.uniforms, edge % BLOCK)

    def amount(self, edge: Array) -> Array:
        """Return what an edge adds to a count."""
        return i32(1) if self.layout.amounts is None else get(self.layout.amounts, edge)

    def locate(self, edge: Array, work: Workspace) -> tuple[Array, Array]:
        """Return an edge's label and the end of its writer's list, both about to change."""
        address = get(self.layout.address, edge)
        return native(
            lambda: (get(work.labels, edge).astype(u32), end_of(work.n_kw_store, address))
        )()

    def real(self, count: Array) -> Array:
        """Turn a stored count, a whole number of units, into the count that it stands for."""
        count = count.astype(i32).astype(f32)
        return count if self.layout.unit is None else count * self.layout.unit

    def given(self, edge: Array | None = None, label: Array | None = None) -> Prior:
        """Return the prior with an edge's and a label's values picked out, where they are given."""
        shared, topic, reader, writer, own = self.prior
        by_edge = () if edge is None else (picked(writer, edge), picked(own, edge))
        return Prior(shared, picked(topic, label), picked(reader, label), *by_edge)


def picked(values: Values, index: Array | None) -> dict[str, Array]:
    """Return one entry of each value that has an axis, or the values whole if there is no index."""
    return {
        name: value if index is None or not jnp.ndim(value) else get(value, index)
        for name, value in values.items()
    }
