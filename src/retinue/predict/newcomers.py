"""The topics of readers whom a fit has not seen."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.models.core.predictive import Table
from retinue.predict.scoring import Scorer

_ROUNDS = 30
_LEAST_PRIOR = 1e-6  # lets a follow take the popularity path, which has no alpha
_LEAST_COUNT = 0.25  # that a chain's draws could show; a power must not inflate smaller ones


def fold_in(scorer: Scorer, degrees: Vector, follows: Sequence[Vector], power: float) -> Table:
    """Return theta, laid out as the scorer's, for new readers who follow some writers' codes.

    The topics stay as they are. A model's prior knows a reader only by their number of follows, so
    each newcomer takes the prior of the fitted reader whose entry in ``degrees`` is nearest.
    ``power`` is that of the scorer's `Ranking`.
    """
    writers = np.unique(np.concatenate(follows))
    phi = scorer.phi(writers).cells.tocsc()
    left = scorer.theta.left[[np.abs(degrees - len(own)).argmin() for own in follows]]
    rows = []
    for own, terms in zip(follows, left, strict=True):
        prior = (terms[:, None] * scorer.theta.right).sum(axis=0, dtype=float)
        free = 1 - prior.sum()
        alpha = np.maximum(prior * scorer.num_draws * len(own) / max(free, 1e-6), _LEAST_PRIOR)
        counts = _expected_counts(phi[:, np.searchsorted(writers, own)], alpha, scorer.num_draws)
        counts *= np.maximum(counts, _LEAST_COUNT) ** (power - 1)
        rows.append(sparse.csr_array(counts[None] * (free / counts.sum())))
    return Table(sparse.vstack(rows, "csr"), left, scorer.theta.right)


def _expected_counts(phi: sparse.csc_array, alpha: Vector, num_draws: int) -> Vector:
    """Share each follow among its writer's topics, in every draw at once.

    This is Gibbs sampling with each label replaced by its mean, so it needs no seed. Steps are
    halved, since two follows that move together could swap topics for ever.
    """
    cells, size = phi.tocoo(), len(alpha)
    topic, follow = cells.row, cells.col * num_draws + cells.row // (size // num_draws)

    def shares(weights: Vector) -> Vector:
        return weights / np.bincount(follow, weights)[follow]

    share = shares(cells.data * alpha[topic] + 1e-300)
    for _ in range(_ROUNDS):
        others = np.bincount(topic, share, size)[topic] - share
        share = (share + shares(cells.data * (others + alpha[topic]) + 1e-300)) / 2
    counts = np.bincount(topic, share, size)
    return counts if counts.any() else alpha  # a model may drop a writer from every topic
