"""Every labelling of a tiny graph, and the exact law of a Gibbs sweep over them.

A *table* has shape (edges, labellings): the chance that resampling an edge, with the others as in a
labelling, gives it the label that it has there.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.outcome import NotApplicable
from retinue.inference.checks.small_programs import evaluated
from retinue.inference.kernel.layout import places
from retinue.models.core.conditional import Conditional, Prior
from retinue.models.core.counts import Counts, Data

_MOST = 20_000
_SOLVED = 1e-9  # the most that one more sweep may change a stationary law


class Labellings:
    """All ways to give each edge of ``data`` one of ``num_labels`` labels, in a fixed order."""

    def __init__(self, data: Data, num_labels: int) -> None:
        if num_labels**data.num_edges > _MOST:
            raise InputError(
                f"{data.num_edges} edges with {num_labels} labels are too many to enumerate."
            )
        self.data, self.num_labels = data, num_labels
        self.shape = (num_labels,) * data.num_edges
        self.states = np.indices(self.shape).reshape(data.num_edges, -1).T
        self.turn = places(data)  # when a sweep comes to each edge

    def index(self, labels: Vector) -> Vector:
        """Return the number of each labelling."""
        return np.ravel_multi_index(tuple(labels.T), self.shape)

    def summed(self, values: Vector, edge: int) -> Vector:
        """Return, for each labelling, the sum of ``values`` over the labels of one edge."""
        grid = values.reshape(self.num_labels**edge, self.num_labels, -1)
        return np.broadcast_to(grid.sum(axis=1, keepdims=True), grid.shape).ravel()

    def table_of_law(self, law: Vector) -> Vector:
        """Return the conditionals of a law: NaN where the other edges' labels are impossible."""
        with np.errstate(invalid="ignore"):
            return np.stack([law / self.summed(law, edge) for edge in range(len(self.shape))])

    def table_of_rule(self, conditional: Conditional, prior: Prior) -> Vector:
        """Return what a conditional gives when JAX traces it: NaN where no label can be drawn."""
        data, edges = self.data, np.arange(self.data.num_edges)
        given = prior.at(reader=data.reader, writer=data.writer, edge=edges)
        given = Prior(*({n: np.asarray(v, float) for n, v in scope.items()} for scope in given))

        def of_edge(counts: Counts, given: Prior) -> Any:
            def weigh(counts: Counts) -> Any:
                weights = conditional(counts, given)
                if jnp.shape(weights) not in ((), (self.num_labels,)):
                    raise InputError(
                        f"The conditional must return one weight for each of {self.num_labels} "
                        f"labels, not an array of shape {jnp.shape(weights)}."
                    )
                return jnp.broadcast_to(weights, self.num_labels)

            return jax.vmap(weigh)(counts)

        with double_precision():
            every = jax.vmap(of_edge, (0, Prior(None, None, 0, 0, 0)))  # type: ignore[arg-type]
            (weights,) = evaluated(every, self._counts, given)
        valid = ((weights >= 0) & np.isfinite(weights)).all(axis=-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            chances = np.where(valid, weights, 0) / np.where(valid, weights, 0).sum(-1)[..., None]
        return np.take_along_axis(chances, self.states.T[..., None], axis=-1)[..., 0]

    def swept(self, law: Vector, table: Vector, edges: Vector) -> Vector:
        """Return the law of the labels after resampling ``edges`` in turn."""
        for edge in edges:
            law = self.summed(law, edge) * table[edge]
        return law

    def stationary(self, law: Vector, table: Vector) -> Vector:
        """Return the law that sweeps lead to from ``law``, by solving for the change."""
        edges = np.argsort(self.turn)
        change = LinearOperator((len(law),) * 2, lambda x: x - self.swept(x, table, edges), float)
        shift, _ = gmres(change, -(change @ law), rtol=0, atol=1e-14, restart=100, maxiter=10)
        law = np.maximum(law + shift, 0)
        if not np.abs(change @ law).sum() < _SOLVED or law.sum() < 0.5:
            raise NotApplicable(
                "No stationary law was found: the sweep mixes too slowly, or has invalid weights."
            )
        return law / law.sum()

    def describe(self, edge: int, state: int) -> str:
        """Name an edge and the labels of the others."""
        labels = " ".join("?" if i == edge else str(k) for i, k in enumerate(self.states[state]))
        reader, writer = self.data.reader[edge], self.data.writer[edge]
        return f"edge {edge} (reader {reader}, writer {writer}) in the state [{labels}]"

    def chances(self, values: Vector, edge: int, state: Any) -> Vector:
        """Return ``values`` at ``state`` with each label in turn for one edge, on a last axis."""
        stride = self.num_labels ** (len(self.shape) - 1 - edge)
        first = state - stride * self.states[state, edge]
        return values[np.add.outer(first, stride * np.arange(self.num_labels))]

    @cached_property
    def _counts(self) -> Counts:
        """The other edges' counts, each of shape (edges, labellings, labels)."""
        data = self.data
        others = (1 - np.eye(data.num_edges)) * (1 if data.weight is None else data.weight)
        groups = data.reader, data.writer, np.zeros(data.num_edges)
        marks = np.eye(self.num_labels)[self.states]
        return Counts(*(((others * (g[:, None] == g)) @ marks).swapaxes(0, 1) for g in groups))


def shown(chances: Vector) -> str:
    """Spell a short list of probabilities."""
    return "[" + " ".join(f"{chance:.6g}" for chance in chances) + "]"
