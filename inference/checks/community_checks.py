"""Checks of `Communities`, the model that LIMTM starts from, against its declared density."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import jax
import numpy as np
from numpyro.infer.util import log_density
from scipy import sparse

from retinue.arrays import Matrix
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.outcome import ROUNDING, Check, judged
from retinue.inference.checks.small_programs import evaluated
from retinue.inference.em.spectral import adjacency
from retinue.models.communities import Communities

_DOCUMENTS, _WORDS, _COMMUNITIES, _AXES = 4, 5, 3, 2


def check_communities(
    checks: Sequence[str], seed: int = 0, kind: type[Communities] = Communities
) -> Iterator[Check]:
    """Compare the conditional and the log joint with the declaration, in every labelling."""
    if not {"conditional", "log_joint"} & {*checks}:
        return
    model = _problem(kind, np.random.default_rng(seed))
    labellings = np.array(list(product(range(_COMMUNITIES), repeat=_DOCUMENTS)))

    def densities(labels: Matrix) -> list[jax.Array]:
        return [jax.vmap(lambda c: log_density(model.declare, (), {}, {"community": c})[0])(labels)]

    with double_precision():
        (declared,) = evaluated(densities, labellings)
    table = declared.reshape((_COMMUNITIES,) * _DOCUMENTS)

    def moves(labels: Matrix) -> Matrix:
        return np.array([table[(*labels[:i], ..., *labels[i + 1 :])] for i in range(_DOCUMENTS)])

    # Each may differ from the declared density by a constant, so what counts is the range.
    gaps = {
        "conditional": max(np.ptp(model.conditional(c) - moves(c), 1).max() for c in labellings),
        "log_joint": np.ptp([model.log_joint(c) for c in labellings] - declared),
    }
    for name in checks:
        if name in gaps:
            subject = f"The start's {name.replace('_', ' ')}"
            agrees = f"{subject} is the declared one in all {len(labellings)} labellings."
            outcome = judged(gaps[name], ROUNDING, agrees, f"{subject} is not the declared one.")
            yield Check("limtm", "communities", name, *outcome)


def _problem(kind: type[Communities], rng: np.random.Generator) -> Communities:
    """The last document has no word, and the prior counts differ, as they do with seeds."""
    holds = np.array([[1, 1, 0, 1, 0], [0, 1, 1, 0, 0], [1, 1, 1, 0, 1], [0, 0, 0, 0, 0]], float)
    links = np.array([[0, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0], [1, 0, 1, 0]])
    root = rng.normal(size=(_AXES, _AXES))
    return kind(
        sparse.csr_array(holds),
        adjacency(sparse.csr_array(links)).astype(float),
        rng.normal(size=(_DOCUMENTS, _AXES)),
        rng.normal(size=(_COMMUNITIES, _AXES)),
        root @ root.T + np.eye(_AXES),
        0.3 + rng.exponential(size=(_WORDS, _COMMUNITIES)),
        1.7,
    )
