"""Further reasons to follow: following back, and whom neighbours and similar readers follow.

Reader r chooses a reason for their next follow, and the reason chooses a writer who is new to them:

    weights_c ~ Dirichlet(gamma)            for each kind of reader c
    reason    ~ Categorical(weights_c(r))
    writer    ~ Categorical(q_reason(. | r))

The first reason is the topics, which hold both interest and fame. Its q is the fit's score, scaled
to sum to one over the writers whom r does not yet follow. ``walks.py`` has the others. If a reason
leads r to nobody new, the topics choose in its place.

Each q is made from the other edges of the graph, so the product of these terms over the edges is a
pseudo-likelihood (Besag 1975), not the probability of a graph. With the q's held fixed, the rest is
an ordinary Dirichlet-categorical model. Its data are held-out edges, which no q has seen:

    p(reason = j | weights, w)  proportional to  weights_cj q_j(w | r)
    mode of weights_cj          proportional to  n_cj + gamma_j - 1

where n_cj counts the edges of readers of kind c that have reason j.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from retinue.arrays import Matrix, Vector, rows_to_one
from retinue.models.core.lazy import dist, jnp, numpyro

TOPICS = "topics"
REASONS = ("back", "neighbours", "similar")
_DEGREES = (3, 10, 30)  # the numbers of follows at which a new kind of reader begins
NUM_KINDS = len(_DEGREES) + 1


# The declaration


def declare(kind: Vector, q: Any, writer: Vector) -> None:
    """Tell the story of some edges. ``q`` has shape (edges, reasons, writers)."""
    num_edges, num_reasons, _ = q.shape
    with numpyro.plate("kinds", NUM_KINDS):
        weights = numpyro.sample("weights", dist.Dirichlet(jnp.asarray(gamma(num_reasons))))
    with numpyro.plate("edges", num_edges) as edge:
        reason = numpyro.sample("reason", dist.Categorical(weights[kind]))
        numpyro.sample("writer", dist.Categorical(q[edge, reason]), obs=writer)


# The conditionals


def conditional(weights: Matrix, kind: Vector, q: Matrix) -> Matrix:
    """Return p(reason | weights, writer) for each edge. ``q`` is taken at the edge's own writer."""
    return rows_to_one(weights[kind] * q)


def mode(counts: Matrix) -> Matrix:
    """Return the most probable weights, given the edges of each kind that have each reason."""
    return rows_to_one(counts + gamma(counts.shape[1]) - 1)


# The prior


def gamma(num_reasons: int) -> Vector:
    """Return a prior that is worth ten edges for the topics, and one for each other reason."""
    return np.array([11.0] + [2.0] * (num_reasons - 1))


def kind_of(follows: Vector) -> Vector:
    """Sort readers by their number of follows. The fewer they have, the less their topics say."""
    return np.digitize(follows, _DEGREES)
