"""The GPU's sampler, run on the CPU, against the enumerated posterior.

Many chains start from independent draws of the posterior, and a correct sampler leaves them so.
The number that end in any set of states is then exactly binomial.
"""

from __future__ import annotations

import jax
import numpy as np
from scipy.stats import binom, norm

from retinue.arrays import Vector
from retinue.inference.checks.invariants import Invariants
from retinue.inference.checks.outcome import FALSE_ALARM, NotApplicable, Outcome, broken, judged
from retinue.inference.checks.subject import Subject, Target
from retinue.inference.uncollapsed import State, UncollapsedKernel, can_run

NUM_CHAINS, NUM_SWEEPS = 5000, 3


def check_uncollapsed(subject: Subject) -> Outcome:
    """Test how often the chains end in each state, and with each pair of labels equal."""
    if not can_run(subject.model):
        raise NotApplicable("This model runs on the CPU only.")
    labellings, target = subject.labellings, subject.targets[0]
    starts, ends = _run(subject, target)
    if (starts == ends).all(axis=0).any():
        return broken("The uncollapsed sampler never changes the label of some edge.")

    invariants, states = Invariants(subject.data, subject.num_labels), labellings.states
    events = invariants.of(np.eye(subject.num_labels)[states])
    visits = np.bincount(labellings.index(ends), minlength=len(states))
    hits, chances = (np.append(x, x @ events) for x in (visits, target.law))
    tails = np.minimum(
        binom.cdf(hits, NUM_CHAINS, chances), binom.sf(hits - 1, NUM_CHAINS, chances)
    )
    worst = tails.argmin()
    names = [f"the labels are {state}" for state in states] + invariants.names
    return judged(
        norm.isf(tails[worst]),
        norm.isf(FALSE_ALARM / 2 / len(tails)),
        f"{NUM_CHAINS:,} chains of the uncollapsed sampler, on the CPU, keep the posterior.",
        f"The chance that {names[worst]}: expected {chances[worst]:.4f}, actual "
        f"{hits[worst] / NUM_CHAINS:.4f}.",
    )


def _run(subject: Subject, target: Target) -> tuple[Vector, Vector]:
    """Return each chain's labels at the start and at the end."""
    data, rng, cpu = (
        subject.data,
        np.random.default_rng(subject.seed),
        jax.local_devices(backend="cpu")[0],
    )
    # Two writers to a chunk and two edges to a batch, so that every seam is crossed.
    kernel = UncollapsedKernel(subject.model, data, target.prior, cpu, cells=2 * data.num_topics)

    def chain(state: State, keys: Vector) -> State:
        return jax.lax.scan(lambda now, key: kernel.sweep(key, now, target.prior), state, keys)[0]

    states = subject.labellings.states
    drawn = rng.choice(len(states), NUM_CHAINS, p=target.law)
    begun = jax.tree.map(lambda *rows: np.stack(rows)[drawn], *map(kernel.state, states))
    keys = rng.integers(2**32, size=(NUM_CHAINS, NUM_SWEEPS, 2), dtype=np.uint32)
    ended = jax.device_get(jax.lax.map(lambda given: chain(*given), (begun, keys)))
    return states[drawn], np.array([kernel.labels(State(*own)) for own in zip(*ended, strict=True)])
