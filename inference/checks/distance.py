"""How far the law that a rule converges to lies from the declared posterior."""

from __future__ import annotations

import numpy as np

from retinue.arrays import Vector
from retinue.inference.checks.outcome import ROUNDING, NotApplicable, Outcome, finding, judged
from retinue.inference.checks.subject import Subject


def check_distance(subject: Subject) -> Outcome:
    """Return the total variation between the sweep's exact stationary law and the posterior."""
    if subject.stepwise:
        raise NotApplicable("No joint exists, so there is no posterior to be distant from.")
    posterior = subject.targets[0].law
    error = np.abs(long_run(subject)[1] - posterior).sum() / 2
    text = "The total variation from the sweep's stationary law to the declared posterior"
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
