"""The compiled sweep and the reference sweep, against the enumerated posterior.

Many short chains start from independent draws of the distribution that they should keep. The bets
of ``betting.py`` test each single draw against its exact conditional given all earlier draws, and
how often the chains visit each kind of state. Slow mixing cannot cause a false alarm in either.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax
import numpy as np

from retinue.arrays import AnyArray, Matrix, Vector
from retinue.inference import reference
from retinue.inference.checks.betting import Evidence, log_winnings, weighed
from retinue.inference.checks.invariants import Invariants
from retinue.inference.checks.labellings import Labellings, shown
from retinue.inference.checks.outcome import Outcome, judged
from retinue.inference.checks.small_programs import quick_jit
from retinue.inference.checks.subject import Subject, Target
from retinue.inference.devices import cpu

NUM_CHAINS, NUM_SWEEPS, NUM_REFERENCE_CHAINS = 250, 20, 10_000
_CHANGE_ROUNDING = 1e-3  # a sweep adds up a few log ratios, each in single precision

# Returns labels of shape (chains, 1 + sweeps, edges), and each sweep's change in the log joint.
Runner = Callable[[Subject, Target], tuple[AnyArray, Matrix]]


def check_chain(subject: Subject) -> Outcome:
    """Check the kernel that a fit runs, with the learned values held still."""
    return _check(subject, _run_kernel, subject.labellings.turn, "compiled sweeps")


def check_reference(subject: Subject) -> Outcome:
    """Check the plain sampler of `retinue.inference.reference`, which visits edges in order."""
    turn = np.arange(subject.data.num_edges)
    return _check(subject, _run_reference, turn, "sweeps of the reference sampler")


def _check(subject: Subject, run: Runner, turn: Vector, sweeps: str) -> Outcome:
    labellings = subject.labellings
    if subject.model.exact or subject.stepwise:
        against = "the enumerated posterior"
        targets = subject.targets if subject.stepwise else subject.targets[:1]
        tables = [np.nan_to_num(labellings.table_of_law(target.law)) for target in targets]
    else:
        against = "the stationary distribution of this rule"
        table, law = subject.long_run(turn)
        targets, tables = [Target(subject.priors[0], law, np.arange(len(table)))], [table]
    evidence, drift, number = [], 0.0, 0
    for target, table in zip(targets, tables, strict=True):
        chains, changes = run(subject, target)
        number += changes.size
        evidence += [_single_draws(labellings, chains, table, target.edges, turn)]
        evidence += [_visits(subject, chains, target)]
        if subject.model.exact:
            with np.errstate(divide="ignore", invalid="ignore"):
                true_changes = np.diff(np.log(target.law[labellings.index(chains).T]))
            drift = np.abs(changes - true_changes).max()
    outcome = weighed(evidence, f"{number:,} {sweeps} agree with {against}.")
    if outcome.error <= outcome.limit and not drift <= _CHANGE_ROUNDING:
        failure = f"A sweep misreports the change in the log joint by {drift:.3g}."
        return judged(drift, _CHANGE_ROUNDING, "", failure)
    return outcome


def _run_kernel(subject: Subject, target: Target) -> tuple[AnyArray, Matrix]:
    rng, kernel = np.random.default_rng(subject.seed), subject.sampler.kernel
    chains = np.empty((NUM_CHAINS, 1 + NUM_SWEEPS, subject.data.num_edges), subject.data.label_type)
    chains[:, 0] = rng.choice(subject.labellings.states, NUM_CHAINS, p=target.law)
    keys = rng.integers(2**32, size=(NUM_CHAINS, NUM_SWEEPS, 2), dtype=np.uint32)
    changes = np.empty((NUM_CHAINS, NUM_SWEEPS))
    for chain in range(NUM_CHAINS):
        state = kernel.state(chains[chain, 0])
        for sweep in range(NUM_SWEEPS):
            state, changes[chain, sweep] = kernel.sweep(keys[chain, sweep], state, target.prior)
            chains[chain, sweep + 1] = kernel.labels(state)
    return chains, changes


def _run_reference(subject: Subject, target: Target) -> tuple[AnyArray, Matrix]:
    rng = np.random.default_rng(subject.seed)
    starts = rng.choice(subject.labellings.states, NUM_REFERENCE_CHAINS, p=target.law)
    sweep = partial(reference.sweep, subject.model, subject.data, target.prior)
    with jax.default_device(cpu()):
        keys = jax.random.split(jax.random.key(rng.integers(2**31)), len(starts))
        ends, changes = jax.device_get(quick_jit(jax.vmap(sweep))(keys, starts))
    return np.stack([starts, ends], axis=1), changes[:, None]


def _single_draws(
    labellings: Labellings, chains: AnyArray, table: Matrix, moving: Vector, turn: Vector
) -> Evidence:
    """Bet on each label of each edge, separately for each label that some other edge had."""
    num_edges, num_labels = len(table), labellings.num_labels
    before, after = (part.reshape(-1, num_edges) for part in (chains[:, :-1], chains[:, 1:]))
    best = Evidence(-np.inf, 0, "")
    for edge in range(num_edges):
        met = labellings.index(np.where(turn < turn[edge], after, before))
        states, which, trials = np.unique(met, return_inverse=True, return_counts=True)
        hits = np.zeros((len(states), num_labels))
        np.add.at(hits, (which, after[:, edge]), 1)
        one_hot = np.eye(num_labels)[labellings.states[states]]
        expected = (
            labellings.over_labels(table[edge], edge, states)
            if edge in moving
            else one_hot[:, edge]
        )
        bets = log_winnings(hits, trials[:, None], expected)
        bets[(hits > 0) & (expected == 0)] = 1e6  # a draw that cannot happen settles the matter
        pooled = np.tensordot(one_hot.reshape(len(states), -1), bets, (0, 0))
        if pooled.max() > best.log:
            at = bets.max(axis=(1, 2)).argmax()
            detail = (
                f"At {labellings.describe(edge, states[at])}: expected {shown(expected[at])}, "
                f"actual {shown(hits[at] / trials[at])} in {trials[at]} draws."
            )
            best = Evidence(pooled.max(), num_edges * pooled.size, detail)
    return best


def _visits(subject: Subject, chains: AnyArray, target: Target) -> Evidence:
    """Bet on long-run frequencies. A chain's mean varies no more than a single draw would."""
    invariants, one_hot = Invariants(subject.data, subject.num_labels), np.eye(subject.num_labels)
    expected = np.minimum(target.law @ invariants.of(one_hot[subject.labellings.states]), 1)
    actual = invariants.of(one_hot[chains[:, 1:]]).mean(axis=(0, 1))
    bets = log_winnings(actual * len(chains), len(chains), expected)
    worst = bets.max(axis=1).argmax()
    detail = (
        f"The probability that {invariants.names[worst]}: expected {expected[worst]:.3f}, actual "
        f"{actual[worst]:.3f}."
    )
    return Evidence(bets.max(), bets.size, detail)
