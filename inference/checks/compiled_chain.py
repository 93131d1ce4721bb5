"""The compiled sweep, as a fit runs it, against the enumerated posterior.

The chain runs in short legs, each from an independent draw of the law that it should keep. Two
things are tested: how often the legs visit each kind of state, and each single draw against its
exact conditional given all that came before. Legs are independent, and the draws' surprises form a
martingale, so autocorrelation cannot cause a false alarm however slowly the chain mixes.
"""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import numpy as np

from retinue.arrays import Vector
from retinue.inference.checks.distance import long_run
from retinue.inference.checks.invariants import Invariants
from retinue.inference.checks.labellings import Labellings, shown
from retinue.inference.checks.outcome import FALSE_ALARM, Outcome, judged
from retinue.inference.checks.subject import Subject, Target
from retinue.inference.gibbs import Sweeper
from retinue.inference.kernel.sweep import Kernel
from retinue.models.core.conditional import Factors

NUM_LEGS, SEGMENT = 250, 20
# Bets on a shift in log odds. The best of them is nearly as strong as any.
_BETS = np.outer([-1, 1], 2.0 ** np.arange(-5, 4)).ravel()
# Each of a sweep's few log ratios is rounded to single precision.
_GAIN_ROUNDING = 1e-3


class _Evidence(NamedTuple):
    """The log of the largest of ``number`` variables whose means are at most 1 if all is well."""

    log: float
    number: int
    detail: str


def check_chain(subject: Subject) -> Outcome:
    """Run the kernel with the learned values held still."""
    labellings, evidence = subject.labellings, []
    if subject.model.exact or subject.stepwise:
        against = "the enumerated posterior"
        targets = subject.targets if subject.stepwise else subject.targets[:1]
        tables = [np.nan_to_num(labellings.table_of_law(target.law)) for target in targets]
    else:
        against = "the stationary law of this rule"
        table, law = long_run(subject)
        targets, tables = [Target(subject.priors[0], law, np.arange(len(table)))], [table]
    drift = 0.0
    cases = list(product(_kernels(subject), zip(targets, tables, strict=True)))
    for kernel, (target, table) in cases:
        legs, gains = _run(kernel, subject, target)
        evidence += [_draws(labellings, legs, table, target.edges), _visits(subject, legs, target)]
        if subject.model.exact:
            with np.errstate(divide="ignore", invalid="ignore"):
                change = np.diff(np.log(target.law[labellings.index(legs).T]))
            drift = np.maximum(drift, np.abs(gains - change).max())

    # By Markov's inequality and a union bound. The root puts it on the scale of standard errors.
    error = np.sqrt(2 * max(max(evidence).log, 0))
    limit = np.sqrt(2 * np.log(sum(each.number for each in evidence) / FALSE_ALARM))
    if error <= limit and not drift <= _GAIN_ROUNDING:
        failure = f"A sweep misreports the change in the log joint by {drift:.3g}."
        return judged(drift, _GAIN_ROUNDING, "", failure)
    summary = f"{len(cases) * NUM_LEGS * SEGMENT:,} compiled sweeps agree with {against}."
    failures = (each.detail for each in evidence if each.log > limit**2 / 2)
    return judged(error, limit, summary, " ".join(failures))


def _kernels(subject: Subject) -> list[Sweeper]:
    """Return the kernel as it is on a small graph, and as with celebrities and many topics."""
    conditional, data = subject.model.conditional(), subject.data
    if not isinstance(conditional, Factors):
        return [subject.sampler.kernel]
    most = int(data.followers.max())
    large = Kernel(conditional, data, subject.prior, subject.model.has_path, most, carried=True)
    return [subject.sampler.kernel, large]


def _run(kernel: Sweeper, subject: Subject, target: Target) -> tuple[Vector, Vector]:
    """Return labels of shape (legs, 1 + sweeps, edges), and the gain that each sweep reported."""
    rng = np.random.default_rng(subject.seed)
    legs = np.empty((NUM_LEGS, 1 + SEGMENT, subject.data.num_edges), subject.data.label_type)
    legs[:, 0] = rng.choice(subject.labellings.states, NUM_LEGS, p=target.law)
    keys = rng.integers(2**32, size=(NUM_LEGS, SEGMENT, 2), dtype=np.uint32)
    gains = np.empty((NUM_LEGS, SEGMENT))
    for leg in range(NUM_LEGS):
        state = kernel.state(legs[leg, 0])
        for sweep in range(SEGMENT):
            state, gains[leg, sweep] = kernel.sweep(keys[leg, sweep], state, target.prior)
            legs[leg, sweep + 1] = kernel.labels(state)
    return legs, gains


def _log_bets(hits: Vector, trials: Vector, chance: Vector) -> Vector:
    """Return the log of each bet's winnings, on a new last axis. Each has a mean of at most 1."""
    cost = np.log1p(chance[..., None] * np.expm1(_BETS))
    return hits[..., None] * _BETS - trials[..., None] * cost


def _draws(labellings: Labellings, legs: Vector, table: Vector, edges: Vector) -> _Evidence:
    """Test the chance of each label at each edge, among draws that agree on one edge's label."""
    num_edges, num_labels = len(table), labellings.num_labels
    before, after = (part.reshape(-1, num_edges) for part in (legs[:, :-1], legs[:, 1:]))
    best = _Evidence(-np.inf, 0, "")
    for edge in range(num_edges):
        met = labellings.index(np.where(labellings.turn < labellings.turn[edge], after, before))
        states, which, trials = np.unique(met, return_inverse=True, return_counts=True)
        hits = np.zeros((len(states), num_labels))
        np.add.at(hits, (which, after[:, edge]), 1)
        marks = np.eye(num_labels)[labellings.states[states]]
        chances = labellings.chances(table[edge], edge, states) if edge in edges else marks[:, edge]
        bets = _log_bets(hits, trials[:, None], chances)
        bets[(hits > 0) & (chances == 0)] = 1e6  # a draw that cannot happen settles the matter
        pooled = np.tensordot(marks.reshape(len(states), -1), bets, (0, 0))
        if pooled.max() > best.log:
            at = bets.max(axis=(1, 2)).argmax()
            detail = (
                f"At {labellings.describe(edge, states[at])}: expected {shown(chances[at])}, "
                f"actual {shown(hits[at] / trials[at])} in {trials[at]} draws."
            )
            best = _Evidence(pooled.max(), num_edges * pooled.size, detail)
    return best


def _visits(subject: Subject, legs: Vector, target: Target) -> _Evidence:
    """Test long-run frequencies. A leg's mean varies no more than a single draw would."""
    invariants, one_hot = Invariants(subject.data, subject.num_labels), np.eye(subject.num_labels)
    expected = target.law @ invariants.of(one_hot[subject.labellings.states])
    actual = invariants.of(one_hot[legs[:, 1:]]).mean(axis=(0, 1))
    bets = _log_bets(actual * NUM_LEGS, np.array(NUM_LEGS), expected)
    worst = bets.max(axis=1).argmax()
    detail = (
        f"The chance that {invariants.names[worst]}: expected {expected[worst]:.3f}, actual "
        f"{actual[worst]:.3f}."
    )
    return _Evidence(bets.max(), bets.size, detail)
