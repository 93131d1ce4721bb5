"""The checks that have no Monte Carlo error: a model's formulas against its declaration."""

from __future__ import annotations

from functools import partial

import jax
import numpy as np

from retinue.arrays import Vector
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.labellings import shown
from retinue.inference.checks.outcome import (
    ROUNDING,
    NotApplicable,
    Outcome,
    broken,
    finding,
    judged,
)
from retinue.inference.checks.small_programs import evaluated
from retinue.inference.checks.subject import LATE, Subject
from retinue.models.core.counts import CountTables

_SAMPLED = 12  # labellings, for formulas that take one at a time


def check_conditional(subject: Subject) -> Outcome:
    """Compare the conditional with the declared model's, for every edge in every state."""
    model, labellings = subject.model, subject.labellings
    error, where = -1.0, ""
    if (edge := _stuck_edge(subject)) is not None:
        return broken(f"Edge {edge} starts with a label that it cannot have, and is not resampled.")
    for target in subject.targets:
        if not np.array_equal(moving := subject.moving(target.prior), target.edges):
            return broken(f"It resamples the edges {moving}, not {target.edges}.")
        expected = labellings.table_of_law(target.law)
        actual = labellings.table_of_rule(model.conditional(), target.prior)
        gaps = np.nan_to_num(np.abs(actual - expected), nan=1.0)
        gaps[np.isnan(expected) | ~np.isin(np.arange(len(gaps)), moving)[:, None]] = 0
        edge, state = map(int, np.unravel_index(gaps.argmax(), gaps.shape))
        if gaps[edge, state] > error:
            both = [shown(labellings.over_labels(t[edge], edge, state)) for t in (expected, actual)]
            error = gaps[edge, state]
            where = f"At {labellings.describe(edge, state)}: expected {both[0]}, actual {both[1]}."
        if np.isnan(actual[edge, state]) and gaps[edge, state]:
            return broken(
                f"At {labellings.describe(edge, state)}: expected "
                f"{shown(labellings.over_labels(expected[edge], edge, state))}, but the "
                "weights are negative, all zero or not numbers."
            )
    if not (model.exact or subject.stepwise):
        return finding(error, f"{model.note} {where}")
    return judged(error, ROUNDING, f"{model.note} {_coverage(subject)}", where)


def check_log_joint(subject: Subject) -> Outcome:
    """Compare `Model.log_joint`, and the changes that updates report, with the declared density."""
    subject.require_exact("so no log joint is traced")
    model, rng, rows = subject.model, np.random.default_rng(subject.seed), []
    for prior, collapsed in zip(subject.priors, subject.collapsed, strict=True):
        for state in _some(subject, np.isfinite(collapsed.log_joint)):
            tables = _tables(subject, state)
            actual = model.log_joint(tables, prior)
            rows.append(("The log joint", tables.labels, collapsed.log_joint[state], actual))
            update = model.learn(rng, tables, prior, LATE)
            if update and (reported := update.log_joint_change) is not None:
                after = model.log_joint(tables, model.settle(subject.data, prior, update.values))
                rows.append(
                    ("An update's log_joint_change", tables.labels, after - actual, reported)
                )
    gaps = np.nan_to_num([abs(actual - expected) for *_, expected, actual in rows], nan=np.inf)
    what, labels, expected, actual = rows[gaps.argmax()]
    return judged(
        gaps.max(),
        ROUNDING,
        "It is the declared density with the parameters integrated out.",
        f"{what} in the state {labels}: expected {expected:.6g}, actual {actual:.6g}.",
    )


def check_predictive(subject: Subject) -> Outcome:
    """Compare p(w | r) with the declared model's at the posterior mean of its parameters."""
    model, data, states = subject.model, subject.data, subject.labellings.states
    # States with an empty topic are left out: there `simple` conditions on a writer that is unseen.
    allowed = np.all([(states == topic).any(axis=1) for topic in range(data.num_topics)], axis=0)
    if model.exact:
        allowed &= np.isfinite(subject.collapsed[0].log_joint)
    chosen = _some(subject, allowed)
    prior = subject.priors[0] if model.exact else subject.prior
    mixtures = (model.predictive(_tables(subject, state), prior).mixture() for state in chosen)
    actual = np.stack([theta.rows(data.reader) @ phi.rows(slice(None)) for theta, phi in mixtures])
    if model.exact:
        means = {name: mean[chosen] for name, mean in subject.collapsed[0].means.items()}
        predict = partial(subject.declared.predictive, num_writers=data.num_writers)
        with double_precision():
            (expected,) = evaluated(jax.vmap(predict, axis_size=len(chosen)), means)
        summary = "It sums to one, and is the declared model's at the posterior mean."
    else:
        expected = np.maximum(actual, 0) / np.maximum(actual, 0).sum(axis=-1, keepdims=True)
        summary = "It is a distribution over writers. No declared model says which it should be."
    gaps = np.nan_to_num(np.abs(actual - expected), nan=1.0).max(axis=-1)
    index, edge = np.unravel_index(gaps.argmax(), gaps.shape)
    return judged(
        gaps.max(),
        ROUNDING,
        summary,
        f"For reader {data.reader[edge]} in the state {states[chosen[index]]}: expected "
        f"{shown(expected[index, edge])}, actual {shown(actual[index, edge])}.",
    )


def check_distance(subject: Subject) -> Outcome:
    """Measure how far the distribution that the sweep converges to is from the posterior."""
    if subject.stepwise:
        raise NotApplicable("No joint exists, so there is no posterior to be distant from.")
    posterior = subject.targets[0].law
    error = np.abs(subject.long_run(subject.labellings.turn)[1] - posterior).sum() / 2
    text = "The total variation from the sweep's stationary distribution to the declared posterior"
    if subject.model.exact:
        return judged(error, ROUNDING, f"{text}.", f"{text} is {error:.3g}.")
    return finding(error, f"{text}.")


def _stuck_edge(subject: Subject) -> int | None:
    """Return an edge that a chain's first sweeps would leave under an impossible label, if any."""
    (_, law, moving), states = subject.targets[0], subject.labellings.states
    start = subject.model.start(np.random.default_rng(subject.seed), subject.data, subject.prior)
    possible = law @ (states == start) > 0
    return next((e for e in range(len(start)) if e not in moving and not possible[e]), None)


def _coverage(subject: Subject) -> str:
    states, num_topics = subject.labellings.states, subject.data.num_topics
    text = f"Checked at {states.shape[1]} edges and {num_topics} topics, in {len(states):,} states"
    if subject.stepwise or not subject.model.has_path:
        return f"{text}."
    share = subject.targets[0].law @ (states == num_topics).mean(axis=1)
    if not share:
        return (
            f"{text}, but not on the popularity path, which these settings close on so few edges."
        )
    return f"{text}, with {share:.0%} of the edges on the popularity path."


def _some(subject: Subject, allowed: Vector) -> Vector:
    """Choose some allowed labellings, among them the two ends, which leave labels unused."""
    (states,) = np.nonzero(allowed)
    others = np.random.default_rng(subject.seed).choice(states, _SAMPLED - 2)
    return np.array([states[0], states[-1], *others])


def _tables(subject: Subject, state: int) -> CountTables:
    return CountTables(
        subject.data, subject.labellings.states[state].astype(subject.data.label_type)
    )
