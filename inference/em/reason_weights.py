"""EM for the weights of `retinue.models.reasons`."""

from __future__ import annotations

import numpy as np

from retinue.arrays import Matrix, Vector, marks
from retinue.models import reasons

_TOLERANCE = 1e-7  # on the change of any weight in a step
_MOST_STEPS = 2000


def learn_weights(kind: Vector, q: Matrix) -> Matrix:
    """Return the posterior mode of the weights, of shape (kinds, reasons).

    ``q`` holds the probability of each edge's writer under each reason. The log posterior is
    concave, so there is one mode, and the start does not matter.
    """
    of_kind = marks(kind, np.arange(len(kind)), (reasons.NUM_KINDS, len(kind)))
    weights = reasons.mode(np.zeros((reasons.NUM_KINDS, q.shape[1])))
    for _ in range(_MOST_STEPS):
        before, weights = weights, reasons.mode(of_kind @ reasons.conditional(weights, kind, q))
        if np.abs(weights - before).max() < _TOLERANCE:
            break
    return weights
