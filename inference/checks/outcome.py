"""What a check reports."""

from __future__ import annotations

import math
from typing import NamedTuple

CHECKS = (
    "conditional",
    "derived",
    "by_hand",
    "log_joint",
    "predictive",
    "distance",
    "reference",
    "chain",
    "replay",
    "blocks",
    "updates",
    "geweke",
    "seeds",
    "results",
    "gpu",
    "nuts",
    "svi",
)
PASSED, FAILED, FINDING, NOT_APPLICABLE = "passed", "failed", "finding", "not applicable"

# The probability that one statistical check fails a correct sampler.
FALSE_ALARM = 1e-5
# The kernel works in single precision, so a smaller gap than this cannot reach a fit.
ROUNDING = 1e-6


class Outcome(NamedTuple):
    """The result of a check, before it is told which model and which check it belongs to."""

    status: str
    error: float
    limit: float
    detail: str


class Check(NamedTuple):
    """One check of one model. Make it as ``Check(model, rule, check, *outcome)``.

    Attributes
    ----------
    status
        ``"passed"`` or ``"failed"``, by whether ``error`` is within ``limit``; ``"finding"`` for a
        measurement that is not judged; or ``"not applicable"``, with the reason in ``detail``.
    """

    model: str
    rule: str
    check: str
    status: str
    error: float
    limit: float
    detail: str

    @property
    def passed(self) -> bool:
        """False only if the check failed."""
        return self.status != FAILED


class NotApplicable(Exception):
    """Raised by a check that cannot be made, with the reason."""


def judged(error: float, limit: float, summary: str, failure: str) -> Outcome:
    """Pass with ``summary`` if ``error`` is within ``limit``, and else fail with ``failure``."""
    if error <= limit:
        return Outcome(PASSED, float(error), float(limit), summary)
    return Outcome(FAILED, float(error), float(limit), failure)


def broken(failure: str) -> Outcome:
    """Fail for a reason that has no size."""
    return Outcome(FAILED, math.inf, math.nan, failure)


def finding(error: float, detail: str) -> Outcome:
    """Report a measurement without judging it."""
    return Outcome(FINDING, float(error), math.nan, detail)


def not_applicable(reason: str) -> Outcome:
    """Report that a check was not made, and why."""
    return Outcome(NOT_APPLICABLE, math.nan, math.nan, reason)
