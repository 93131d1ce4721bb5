"""Every labelling of a tiny graph, and the exact effect of a Gibbs sweep on their probabilities.

A *law* is a vector with a probability for each labelling. A *table* holds a sampler's conditionals,
with shape (edges, labellings): the probability that resampling an edge, with the other edges as in
that labelling, gives it the label that it has there.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from retinue.arrays import AnyArray, Matrix, Vector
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
        self.turn = places(data)  # when the compiled sweep comes to each edge

    def index(self, labels: AnyArray) -> AnyArray:
        """Return the number of each labelling."""
        return np.ravel_multi_index(tuple(labels.T), self.shape)

    def summed(self, values: Vector, edge: int) -> Vector:
        """Return, for each labelling, the sum of ``values`` over the labels of one edge."""
        grid = values.reshape(self.num_labels**edge, self.num_labels, -1)
        return np.broadcast_to(grid.sum(axis=1, keepdims=True), grid.shape).ravel()

    def table_of_law(self, law: Vector) -> Matrix:
        """Return the conditionals of a law: NaN where the other edges' labels are impossible."""
        with np.errstate(invalid="ignore"):
            return np.stack([law / self.summed(law, edge) for edge in range(len(self.shape))])

    def table_of_rule(self, conditional: Conditional, prior: Prior) -> Matrix:
        """Return the table of a conditional: NaN where no label can be drawn."""
        edges = np.arange(self.data.num_edges)
        shares = probabilities_of_rule(
            conditional, self.data, prior, self.num_labels, edges, self.states
        )
        return np.take_along_axis(shares, self.states.T[..., None], axis=-1)[..., 0]

    def swept(self, law: Vector, table: Matrix, edges: Vector) -> Vector:
        """Return the law of the labels after resampling ``edges`` in turn."""
        for edge in edges:
            law = self.summed(law, edge) * table[edge]
        return law

    def stationary(self, law: Vector, table: Matrix, turn: Vector) -> Vector:
        """Return the law that many sweeps lead to from ``law``, by solving a linear system.

        ``turn`` says when a sweep comes to each edge.
        """
        edges = np.argsort(turn)
        change = LinearOperator((len(law),) * 2, lambda x: x - self.swept(x, table, edges), float)
        shift, _ = gmres(change, -(change @ law), rtol=0, atol=1e-14, restart=100, maxiter=10)
        law = np.maximum(law + shift, 0)
        if not np.abs(change @ law).sum() < _SOLVED or law.sum() < 0.5:
            raise NotApplicable(
                "No stationary distribution was found: the sweep mixes too slowly, or has "
                "invalid weights."
            )
        return law / law.sum()

    def describe(self, edge: int, state: int) -> str:
        """Name an edge and the labels of the others."""
        labels = " ".join("?" if i == edge else str(k) for i, k in enumerate(self.states[state]))
        reader, writer = self.data.reader[edge], self.data.writer[edge]
        return f"edge {edge} (reader {reader}, writer {writer}) in the state [{labels}]"

    def over_labels(self, values: Vector, edge: int, state: Any) -> AnyArray:
        """Return ``values`` at ``state`` with each label in turn for one edge, on a last axis."""
        stride = self.num_labels ** (len(self.shape) - 1 - edge)
        first = state - stride * self.states[state, edge]
        return values[np.add.outer(first, stride * np.arange(self.num_labels))]


def probabilities_of_rule(
    conditional: Conditional,
    data: Data,
    prior: Prior,
    num_labels: int,
    edges: Vector,
    states: Matrix,
) -> AnyArray:
    """Evaluate a conditional as JAX traces it, in double precision, at some edges in some states.

    The result has shape (edges, states, labels), and is NaN where the weights are not valid.
    """
    others = (np.arange(data.num_edges) != edges[:, None]) * (
        1 if data.weight is None else data.weight
    )
    groups, one_hot = (
        (data.reader, data.writer, np.zeros(data.num_edges)),
        np.eye(num_labels)[states],
    )
    counts = Counts(*(((others * (g[edges, None] == g)) @ one_hot).swapaxes(0, 1) for g in groups))
    seeds = (
        0,
        data.seeds_of(data.writer[edges])[:, None, :num_labels],
        data.seed_totals[:num_labels],
    )
    counts = Counts(*(n + s for n, s in zip(counts, seeds, strict=True)))
    given = prior.at(reader=data.reader[edges], writer=data.writer[edges], edge=edges)
    given = Prior(*({name: np.asarray(v, float) for name, v in scope.items()} for scope in given))

    def weigh(counts: Counts, given: Prior) -> Any:
        weights = conditional(counts, given)
        if jnp.shape(weights) not in ((), (num_labels,)):
            raise InputError(
                f"The conditional must return one weight for each of {num_labels} labels, not an "
                f"array of shape {jnp.shape(weights)}."
            )
        return jnp.broadcast_to(weights, num_labels)

    by_edge: Any = Prior(None, None, 0, 0, 0)  # type: ignore[arg-type]
    with double_precision():
        (weights,) = evaluated(jax.vmap(jax.vmap(weigh, (0, None)), (0, by_edge)), counts, given)
    valid = ((weights >= 0) & np.isfinite(weights)).all(axis=-1, keepdims=True)
    weights = np.where(valid, weights, 0)
    with np.errstate(invalid="ignore"):
        return weights / weights.sum(axis=-1, keepdims=True)


def shown(probabilities: Vector) -> str:
    """Spell a short list of probabilities."""
    return "[" + " ".join(f"{p:.6g}" for p in probabilities) + "]"
