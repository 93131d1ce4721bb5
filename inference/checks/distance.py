"""How far the law that a rule converges to lies from the declared posterior."""

from __future__ import annotations

import jax
import numpy as np
from scipy.special import logsumexp

from retinue.inference.checks.compiling import evaluated
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.result import ROUNDING, NotApplicable, Outcome, finding, judged
from retinue.inference.checks.subject import Subject
from retinue.models.counts import Vector

_PRIOR_DRAWS = 50_000


def check_distance(subject: Subject) -> Outcome:
    """Return the total variation between the sweep's exact stationary law and the posterior."""
    if subject.stepwise:
        raise NotApplicable("No joint exists, so there is no posterior to be distant from.")
    text = "Total variation between the sweep's stationary law and the declared posterior"
    try:
        posterior = subject.targets[0].law
    except NotApplicable:
        if subject.model.exact:
            raise
        halves = _estimated_posteriors(subject)
        posterior = np.mean(halves, axis=0)
        text += f", which is not conjugate and is estimated to about {_apart(*halves) / 2:.1g}"
    _, law = long_run(subject)
    error = _apart(law, posterior)
    if subject.model.exact:
        return judged(error, ROUNDING, f"{text}.", f"{text} is {error:.3g}.")
    return finding(error, f"{text}.")


def long_run(subject: Subject) -> tuple[Vector, Vector]:
    """Return the table of the model's own conditional, and the law that its sweeps converge to."""
    labellings, prior = subject.labellings, subject.priors[0]
    table = np.nan_to_num(labellings.table_of_rule(subject.model.conditional(), prior))
    start = np.zeros(len(labellings.states))
    start[labellings.index(subject.model.start(np.random.default_rng(0), subject.data, prior))] = 1
    return table, labellings.stationary(start, table)


def _apart(first: Vector, second: Vector) -> float:
    return float(np.abs(first - second).sum() / 2)


def _estimated_posteriors(subject: Subject) -> list[Vector]:
    """Average each labelling's likelihood over draws from the prior, in two independent halves."""
    declared = subject.declared
    draws = declared.simulate(subject.seed, _PRIOR_DRAWS, subject.settings[0])
    with double_precision():
        _, terms = evaluated(jax.vmap(declared.by_label), {n: draws[n] for n in declared.latent})
    halves = []
    for half in np.array_split(np.exp(terms - logsumexp(terms)), 2):
        by_edge = [
            x for edge in range(declared.num_edges) for x in (half[..., edge], [0, edge + 1])
        ]
        law = np.einsum(
            *by_edge, range(1, declared.num_edges + 1), optimize=("greedy", 1e7)
        ).ravel()
        halves.append(law / law.sum())
    return halves
