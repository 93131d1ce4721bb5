"""Two ways to get n_rk, and the weights that follow from it, as the sweep reaches a reader."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from retinue.inference.kernel import sparse
from retinue.inference.kernel.edge_range import EdgeRange, Workspace
from retinue.inference.kernel.native import bump, for_each, get, i32, native, put, u32
from retinue.models.core.conditional import Factors
from retinue.models.core.counts import Data

_CountsAndWeights = tuple[Array, tuple[Array, ...]]


def carrying_pays(data: Data) -> bool:
    """Return whether `Carried` is faster than `Fresh`."""
    return data.num_topics >= 256 + 16 * data.num_edges / data.num_readers


class Fresh(NamedTuple):
    """Count each reader from zero and recompute all weights, at a cost of K for each reader."""

    def begin(self, edges: EdgeRange, work: Workspace) -> Workspace:
        """Return the workspace as it is between readers."""
        return work

    def enter(self, edges: EdgeRange, work: Workspace) -> Workspace:
        """Count all of a reader's ``edges``."""

        def add(edge: Array, n_rk: Array) -> Array:
            return bump(n_rk, get(work.labels, edge).astype(u32), edges.amount(edge))

        zeros = jnp.zeros(edges.shape.width, i32)
        return work._replace(n_rk=for_each(edges.first, edges.end, add, zeros))

    def leave(self, edges: EdgeRange, work: Workspace) -> Workspace:
        """Forget the reader's counts at the labels of some ``edges``."""
        return work._replace(n_rk=None)  # type: ignore[arg-type]


class Carried(NamedTuple):
    """Start from the weights of a reader with no edges, and update only the labels in use.

    The cost is in proportion to the reader's edges. The result is the same as with `Fresh`,
    provided that the prior has no values that vary by reader.
    """

    factors: Factors

    def begin(self, edges: EdgeRange, work: Workspace) -> Workspace:
        n_rk = jnp.zeros(edges.shape.width, i32)
        weigh = native(lambda *counts: sparse.cached(self.factors, edges, None, *counts))
        return work._replace(n_rk=n_rk, weights=weigh(n_rk, work.n_k))

    def enter(self, edges: EdgeRange, work: Workspace) -> Workspace:
        return self._changed(edges, work, lambda edge, count: count + edges.amount(edge))

    def leave(self, edges: EdgeRange, work: Workspace) -> Workspace:
        return self._changed(edges, work, lambda edge, count: i32(0))

    def _changed(
        self, edges: EdgeRange, work: Workspace, change: Callable[[Array, Array], Array]
    ) -> Workspace:
        def one(edge: Array, state: _CountsAndWeights) -> _CountsAndWeights:
            (n_rk, weights), label = state, get(work.labels, edge).astype(u32)
            count = native(lambda: change(edge, get(n_rk, label)))()
            values = sparse.cached(self.factors, edges, label, count, get(work.n_k, label))
            weights = tuple(put(w, label, value) for w, value in zip(weights, values, strict=True))
            return put(n_rk, label, count), weights

        n_rk, weights = for_each(edges.first, edges.end, one, (work.n_rk, work.weights))
        return work._replace(n_rk=n_rk, weights=weights)
