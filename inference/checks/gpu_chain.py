"""The GPU's sampler, run on the CPU, against the enumerated posterior.

Many chains start from independent draws of the posterior, and a correct sampler leaves them so.
The number that end in any set of states is then exactly binomial.
"""

from __future__ import annotations

import jax
import numpy as np
from scipy.stats import binom, norm

from retinue.arrays import Matrix
from retinue.inference.checks.invariants import Invariants
from retinue.inference.checks.outcome import FALSE_ALARM, NotApplicable, Outcome, broken, judged
from retinue.inference.checks.subject import Subject, Target
from retinue.inference.devices import cpu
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
    hits, expected = (np.append(x, x @ events) for x in (visits, target.law))
    tails = np.minimum(
        binom.cdf(hits, NUM_CHAINS, expected), binom.sf(hits - 1, NUM_CHAINS, expected)
    )
    worst = tails.argmin()
    names = [f"the labels are {state}" for state in states] + invariants.names
    return judged(
        norm.isf(tails[worst]),
        norm.isf(FALSE_ALARM / 2 / len(tails)),
        f"{NUM_CHAINS:,} chains of the uncollapsed sampler, on the CPU, keep the posterior.",
        f"The probability that {names[worst]}: expected {expected[worst]:.4f}, actual "
        f"{hits[worst] / NUM_CHAINS:.4f}.",
    )


def _run(subject: Subject, target: Target) -> tuple[Matrix, Matrix]:
    """Return each chain's labels at the start and at the end."""
    data, rng = subject.data, np.random.default_rng(subject.seed)
    # Two writers to a chunk and two edges to a batch, so that the joins between them are tested.
    kernel = UncollapsedKernel(subject.model, data, target.prior, cpu(), cells=2 * data.num_topics)

    def chain(state: State, keys: Matrix) -> State:
        return jax.lax.scan(lambda now, key: kernel.sweep(key, now, target.prior), state, keys)[0]

    starts = rng.choice(subject.labellings.states, NUM_CHAINS, p=target.law)
    distinct, which = np.unique(starts, axis=0, return_inverse=True)
    begun = jax.tree.map(lambda *rows: np.stack(rows)[which.ravel()], *map(kernel.state, distinct))
    keys = rng.integers(2**32, size=(NUM_CHAINS, NUM_SWEEPS, 2), dtype=np.uint32)
    ended = jax.device_get(jax.lax.map(lambda given: chain(*given), (begun, keys)))
    return starts, np.array([kernel.labels(State(*own)) for own in zip(*ended, strict=True)])
