"""A test of predicted probabilities whose false-alarm rate is a bound, however the draws depend.

Suppose that an event was predicted to have probability p, given all that came before. A bet that
its log odds are really higher by b multiplies one's money by exp(b hit) / (1 + p (exp(b) - 1)),
which has mean 1 if p is right. So does the product over many events. By Markov's inequality, the
best of n such bets then wins more than n / rate with probability at most ``rate``.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retinue.arrays import AnyArray
from retinue.inference.checks.outcome import FALSE_ALARM, Outcome, judged

# The shifts b. Whatever the true shift is, one of these wins nearly as much as it would.
SHIFTS = np.outer([-1, 1], 2.0 ** np.arange(-5, 4)).ravel()


class Evidence(NamedTuple):
    """The log winnings of the best of ``number`` bets, and what that bet was about."""

    log: float
    number: int
    detail: str


def log_winnings(hits: AnyArray, trials: AnyArray | int, probability: AnyArray) -> AnyArray:
    """Return the log of what each bet wins on ``hits`` out of ``trials``, along a new last axis."""
    cost = np.log1p(probability[..., None] * np.expm1(SHIFTS))
    return hits[..., None] * SHIFTS - np.asarray(trials)[..., None] * cost


def weighed(evidence: Sequence[Evidence], summary: str) -> Outcome:
    """Fail if some bet won too much. The square root gives about a number of standard errors."""
    error = np.sqrt(2 * max(max(evidence).log, 0))
    limit = np.sqrt(2 * np.log(sum(each.number for each in evidence) / FALSE_ALARM))
    worst_first = sorted(evidence, reverse=True)
    failures = [each.detail for each in worst_first[:2] if each.log > limit**2 / 2]
    return judged(error, limit, summary, " ".join(failures))
