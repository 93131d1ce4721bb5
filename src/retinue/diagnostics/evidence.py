"""What chains, or restarts of EM, show about a fit. docs/diagnostics.md explains each limit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from retinue.diagnostics.drift import drift, persistence
from retinue.diagnostics.traces import convergence, to_arviz
from retinue.messages import counted
from retinue.posterior.alignment import RECURS
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled, SampledCorpus

FEWEST_SWEEPS = 20  # after warm-up
MOST_DRIFT = 0.02  # the gain in ln p(w | r) for each doubling of sweeps
LEAST_AGREEMENT = 0.95  # the overlap between runs, as a share of the overlap within one
MOST_R_HAT = 1.1

_DECISIVE = {
    "log_joint": "the log joint",
    "predictive": "the traced predictions",
    "topic_share": "the largest topics' sizes",
    "path_share": "the popularity path's share",
}


class Evidence(NamedTuple):
    """The answers to the questions that decide a verdict.

    Attributes
    ----------
    run, num_runs
        The word for one run, ``"chain"`` or ``"restart"``, and how many there are.
    unsettled
        Why the runs have not yet settled, or ``""`` if they have.
    longer
        How to run them for longer.
    agree
        Whether the runs found the same topics.
    mixed
        Whether runs that agree also give the same estimates. None if that cannot be told.
    reasons, figures, convergence
        See `Verdict`.
    """

    run: str
    num_runs: int
    unsettled: str
    longer: str
    agree: bool
    mixed: bool | None
    reasons: list[str]
    figures: dict[str, float]
    convergence: pd.DataFrame


def of_chains(posterior: Sampled) -> Evidence:
    """Measure the chains' drift, their overlap and their R-hat."""
    table, rates = convergence(to_arviz(posterior)), drift(posterior)
    # One of dozens of R-hats passes any limit by chance, so each kind is judged by its median.
    r_hats = table.groupby("quantity", sort=False)["r_hat"].median().dropna().to_dict()
    rate, between, within = float(rates.mean()), _overlap(posterior), persistence(posterior)
    error = float(rates.std(ddof=1) / len(rates) ** 0.5) if len(rates) > 1 else 0.0
    r_hat = max((r_hats[name] for name in _DECISIVE if name in r_hats), default=np.nan)

    sweeps, warmup, _ = posterior.run.schedule
    unit, unsettled, reasons = posterior.axes.terms.unit, "", []
    if drifting := abs(rate) > max(MOST_DRIFT, 2 * error):
        unsettled = "the chains are still on the move"
    elif sweeps - warmup < FEWEST_SWEEPS:
        unsettled = f"{counted(sweeps - warmup, 'sweep')} after warm-up cannot show convergence"
    if not np.isnan(rate):
        noisy = abs(rate) > MOST_DRIFT and not drifting
        reasons.append(
            f"The fit to the training data {'loses' if rate < 0 else 'gains'} {abs(rate):.3f} in "
            f"log probability per {unit} for each doubling of sweeps; under {MOST_DRIFT} counts as "
            f"settled{', and so does a change within the noise between chains, as here' * noisy}."
        )
    if len(posterior.chains) > 1 and posterior.num_topics > 1:
        own = f", and {within:.0%} between one chain's first and last draws"
        reasons += [
            f"Matched topics share {between:.0%} of their {unit}s between chains"
            f"{'' if np.isnan(within) else own}.",
            _on_recurrence(posterior, "chains"),
        ]
    reasons += _on_r_hats(r_hats)
    if isinstance(posterior, SampledCorpus) and posterior.restarts:
        reasons.append("All chains share one ranking from EM, so their agreement does not test it.")

    more = max(2 * sweeps, 100)
    return Evidence(
        run="chain",
        num_runs=len(posterior.chains),
        unsettled=unsettled,
        longer=f"Go on to {more:,} sweeps: fit again with --resume --sweeps {more}, or in Python "
        f"with resume=fit, num_sweeps={more}.",
        agree=not between < LEAST_AGREEMENT * within,
        mixed=True if not r_hat > MOST_R_HAT else None if np.isnan(within) else False,
        reasons=reasons,
        figures={
            "drift": rate,
            "drift_error": error,
            "overlap_between": between,
            "overlap_within": within,
            "r_hat": r_hat,
        },
        convergence=table,
    )


def of_restarts(posterior: Mode) -> Evidence:
    """Measure the last step of the restart that was kept, and its overlap with the others."""
    steps, between = posterior.restarts[0].change, _overlap(posterior)
    reasons = [
        f"In its last round of {len(steps):,}, the kept restart moved the mean document's topics "
        f"by {steps[-1]:.2g}; under {posterior.search.tolerance:g} counts as settled."
    ]
    if len(posterior.restarts) > 1:
        reasons += [
            f"Matched topics share {between:.0%} of the documents that they lead between "
            f"restarts; from {LEAST_AGREEMENT:.0%} they count as the same.",
            _on_recurrence(posterior, "restarts"),
        ]
        if posterior.search.start == "spectral":
            reasons.append("Spectral starts are alike, so random ones would agree less.")
    settled = steps[-1] < posterior.search.tolerance
    return Evidence(
        run="restart",
        num_runs=len(posterior.restarts),
        unsettled="" if settled else f"EM was cut off at round {len(steps):,}",
        longer=f"Fit again with max_rounds of {max(2 * len(steps), 500):,}.",
        agree=between >= LEAST_AGREEMENT,
        mixed=True,
        reasons=reasons,
        figures={"change": float(steps[-1]), "overlap_between": between},
        convergence=pd.DataFrame(),
    )


def _overlap(posterior: Sampled | Mode) -> float:
    """Return the mean stability of the topics, weighted by their sizes."""
    return float(posterior.stability @ posterior.sizes / (posterior.sizes.sum() or 1))


def _on_recurrence(posterior: Sampled | Mode, runs: str) -> str:
    recurring = posterior.stability >= RECURS
    return (
        f"Topics that recur across {runs} (stability {RECURS} or more): {recurring.sum():,} of "
        f"{posterior.num_topics:,}, holding {posterior.sizes[recurring].sum():.0%} of the "
        f"{posterior.axes.terms.unit}s."
    )


def _on_r_hats(r_hats: dict[str, float]) -> list[str]:
    decisive = [
        f"{r_hats[name]:.2f} for {words}" for name, words in _DECISIVE.items() if name in r_hats
    ]
    slow = [
        f"{name.removesuffix('_total')} (R-hat {value:.2f})"
        for name, value in r_hats.items()
        if name not in _DECISIVE and value > MOST_R_HAT
    ]
    if not decisive:
        return []
    sentence = f"R-hat is {', '.join(decisive)}; up to {MOST_R_HAT} counts as mixed."
    return [sentence + (f" Do not quote the learned {' or '.join(slow)}." if slow else "")]
