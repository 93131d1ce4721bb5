"""Collapsed Gibbs sampling as a textbook gives it. Read this file first.

Every edge has a label. With theta and phi integrated out, the probability of one edge's label
given all the others depends only on three tables of counts. A sweep visits each edge in turn,
takes it out of the counts, draws its label from the model's conditional, and puts it back.

This version keeps the tables dense and weighs every label at every edge. `retinue.fit` runs
`retinue.inference.kernel`, which samples the same conditional faster, and is tested against it.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random

from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Counts, Data
from retinue.models.model import Model


def sweep(model: Model, data: Data, prior: Prior, key: Array, labels: Any) -> tuple[Array, Array]:
    """Resample the label of every edge once, in order.

    Parameters
    ----------
    model, data, prior
        The model, the edges as ``model.weigh`` returns them, and the hyperparameters.
    key
        A JAX random key.
    labels
        Shape (edges,). A topic, or ``data.num_topics`` for the popularity path.

    Returns
    -------
    labels
        The new labels.
    log_joint_change
        The sum of ln(weight of the new label / weight of the old one). For an exact conditional,
        this is the change in ln p(labels, edges).

    Examples
    --------
    >>> import jax
    >>> from retinue.inference import reference
    >>> from retinue.inference.checks.fixtures import SMALL
    >>> from retinue.models import LDA
    >>> model, labels = LDA(alpha=0.5, beta=0.1), [0] * SMALL.num_edges
    >>> labels, _ = reference.sweep(model, SMALL, model.prior(SMALL), jax.random.key(0), labels)
    >>> labels.shape
    (7,)
    """
    conditional, num_labels = model.conditional(), data.num_topics + model.has_path
    moves = conditional.moves if isinstance(conditional, Factors) else None
    prior, labels = jax.tree.map(jnp.asarray, prior), jnp.asarray(labels, int)
    reader, writer = jnp.asarray(data.reader), jnp.asarray(data.writer)
    # An edge's weight is a whole number of units, so that counts never drift by rounding.
    units = jnp.ones_like(labels) if data.amounts is None else jnp.int32(data.amounts)

    def add(counts: Counts, edge: Array, label: Array, sign: int) -> Counts:
        n_rk, n_kw, n_k = counts
        return Counts(
            n_rk.at[reader[edge], label].add(sign * units[edge]),
            n_kw.at[writer[edge], label].add(sign * units[edge]),
            n_k.at[label].add(sign * units[edge]),
        )

    def resample(counts: Counts, visit: tuple[Array, Array, Array]) -> tuple[Counts, Any]:
        edge, old, key = visit
        n_rk, n_kw, n_k = others = add(counts, edge, old, -1)
        seen = Counts(*(n * data.unit for n in (n_rk[reader[edge]], n_kw[writer[edge]], n_k)))
        given = prior.at(reader=reader[edge], writer=writer[edge], edge=edge)
        log_weights = jnp.log(jnp.broadcast_to(conditional(seen, given), num_labels))
        new = random.categorical(key, log_weights)
        if moves is not None:
            new = jnp.where(moves(given), new, old)
        change = jnp.where(new == old, 0, log_weights[new] - log_weights[old])
        return add(others, edge, new, +1), (new, change)

    edges = jnp.arange(data.num_edges)
    seeds = jnp.asarray(data.seeds_of()[:, :num_labels] / data.unit, int)  # counts that never move
    empty = Counts(jnp.zeros((data.num_readers, num_labels), int), seeds, seeds.sum(axis=0))
    counts = add(empty, edges, labels, +1)
    _, (labels, changes) = lax.scan(
        resample, counts, (edges, labels, random.split(key, len(edges)))
    )
    return labels, changes.sum()
