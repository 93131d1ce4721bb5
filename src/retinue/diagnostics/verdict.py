"""Whether to trust a fit, in plain words. docs/diagnostics.md gives the reasons for each limit."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field, replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from retinue.diagnostics import drift
from retinue.diagnostics.held_out import LIST_LENGTH, Scores, held_out_scores
from retinue.diagnostics.traces import convergence, to_arviz
from retinue.messages import counted
from retinue.posterior.alignment import RECURS
from retinue.results.graph_fit import Fit

if TYPE_CHECKING:
    from retinue.results.document_fit import DocumentFit

FEWEST_SWEEPS = 20  # after warm-up
MOST_DRIFT = 0.02  # nats an edge for each doubling of sweeps
LEAST_AGREEMENT = 0.95  # overlap between chains, over overlap within one
MOST_R_HAT = 1.1

_DECISIVE = {
    "log_joint": "the log joint",
    "predictive": "the watched predictions",
    "topic_share": "the largest topics' sizes",
    "path_share": "the popularity path's share",
}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """What the diagnostics say of a fit.

    Attributes
    ----------
    status
        ``"converged"``, ``"different modes"``, ``"run longer"`` or ``"cannot tell"``.
    headline, advice, reasons
        The verdict, what to do next, and the evidence, in sentences.
    figures
        The numbers that decided it.
    convergence
        R-hat, effective sample size and Monte Carlo error of each traced quantity.
    scores
        Held-out scores beside a baseline, if there was a test set.
    """

    status: str
    headline: str
    advice: str
    reasons: tuple[str, ...]
    figures: dict[str, float]
    convergence: pd.DataFrame = field(default_factory=pd.DataFrame)
    scores: Scores | None = None

    def __repr__(self) -> str:
        fill = partial(textwrap.fill, width=100, break_on_hyphens=False)
        reasons = (fill(f"- {r}", subsequent_indent="  ") for r in self.reasons)
        return "\n".join([self.headline, fill(self.advice), *reasons])

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        return f"<p><b>{escape(self.headline)}</b> {escape(self.advice)}</p><ul>{reasons}</ul>"


def diagnose(fit: Fit | DocumentFit, test: Any = None) -> Verdict:
    """Judge whether a fit has run long enough, and whether its chains or restarts agree.

    With held-out data as ``test``, the verdict also says whether the fit beats a baseline.
    """
    if not isinstance(fit, Fit):
        from retinue.diagnostics.document_verdict import diagnose_documents

        return diagnose_documents(fit, test)
    scores = None if test is None else held_out_scores(fit, test)
    verdict = judge_chains(fit, "edge")
    if verdict.status == "different modes" and scores is None:
        hint = "To learn how well the average predicts, give held-out edges."
        return replace(verdict, advice=f"{verdict.advice} {hint}")
    if verdict.status == "different modes" and scores and scores.beats_baseline:
        headline = "The chains found different modes, and their average predicts well."
        verdict = replace(verdict, headline=headline)
    return with_scores(verdict, scores)


def with_scores(verdict: Verdict, scores: Scores | None) -> Verdict:
    """Add held-out scores to a verdict, and say so at the top if they are poor."""
    if scores is None:
        return verdict
    ours, theirs = scores.table.to_dict("records")
    baseline, recall = scores.table.index[1], f"recall@{LIST_LENGTH}"
    reason = f"Held-out perplexity is {ours['perplexity']:,.0f}"
    reason += f" against {theirs['perplexity']:,.0f} for {baseline} alone"
    if recall in ours:
        reason += f", and {recall} is {ours[recall]:.3f} against {theirs[recall]:.3f}"
    verdict = replace(verdict, reasons=(*verdict.reasons, f"{reason}."), scores=scores)
    if scores.beats_baseline:
        return verdict
    headline = f"{verdict.headline} The fit predicts no better than {baseline} alone."
    advice = "Try another number of topics or another model."
    if verdict.status in ("run longer", "cannot tell"):
        advice = f"{verdict.advice} If the scores stay poor, {advice.lower()}"
    return replace(verdict, headline=headline, advice=advice)


def judge_chains(fit: Fit, unit: str) -> Verdict:
    """Return the verdict on the chains alone. ``unit`` is the word for what carries a label."""
    table = convergence(to_arviz(fit))
    # One of dozens of R-hats passes any limit by chance, so each kind is judged by its median.
    r_hats = table.groupby("quantity", sort=False)["r_hat"].median().dropna().to_dict()
    rates = drift.drift(fit)
    figures = {
        "drift": float(rates.mean()),
        "drift_error": float(rates.std(ddof=1) / len(rates) ** 0.5) if len(rates) > 1 else 0.0,
        "overlap_between": float(fit.stability @ fit.sizes / (fit.sizes.sum() or 1)),
        "overlap_within": drift.persistence(fit),
        "r_hat": max((r_hats[name] for name in _DECISIVE if name in r_hats), default=np.nan),
    }
    status, headline, advice = _decide(fit, figures)
    reasons = _on_drift(figures, unit)
    if len(fit.chains) > 1 and fit.num_topics > 1:
        reasons += [_on_overlap(figures, unit), on_recurrence(fit, "chains", unit)]
    return Verdict(status, headline, advice, (*reasons, *_on_r_hats(r_hats)), figures, table)


def on_recurrence(fit: Fit | DocumentFit, runs: str, unit: str) -> str:
    """Say how many topics recur."""
    recurring = fit.stability >= RECURS
    return (
        f"Topics that recur across {runs} (stability {RECURS} or more): {recurring.sum():,} of "
        f"{fit.num_topics:,}, holding {fit.sizes[recurring].sum():.0%} of the {unit}s."
    )


def _decide(fit: Fit, figures: dict[str, float]) -> tuple[str, str, str]:
    sweeps, warmup, _ = fit.run.schedule
    more = max(2 * sweeps, 100)
    longer = (
        f"Go on to {more:,} sweeps: fit again with --resume --sweeps {more}, or in Python with "
        f"resume=fit, num_sweeps={more}."
    )
    short, drifting = sweeps - warmup < FEWEST_SWEEPS, _drifting(figures)
    if fit.num_topics == 1 and not fit.model.has_path:
        advice = "Its one topic is the overall frequencies. Fit more topics to find any groups."
        return "converged", "With one topic there are no labels to sample.", advice
    if len(fit.chains) == 1:
        advice = "Fit four chains or more: one can look settled in a mode that others would leave."
        if short or drifting:
            advice += f" This one also needs longer: give each {more:,} sweeps."
        return "cannot tell", "Cannot tell from one chain.", advice
    if drifting:
        return "run longer", "Run longer: the chains are still on the move.", longer
    if short:
        few = f"{counted(sweeps - warmup, 'sweep')} after warm-up"
        return "run longer", f"Run longer: {few} cannot show convergence.", longer
    if figures["overlap_between"] < LEAST_AGREEMENT * figures["overlap_within"]:
        return (
            "different modes",
            "The chains found different modes, so rely on their average.",
            "Predictions already average over the chains, and more sweeps will gain only a few "
            "percent: add chains to improve them. Trust a topic as far as it recurs.",
        )
    if not figures["r_hat"] > MOST_R_HAT:
        advice = "Use the topics and the predictions."
        if fit.sizes[fit.stability < RECURS].sum() > 0.05:
            advice = (
                "Use the predictions. The data leave some topics unclear: use those that recur."
            )
        return "converged", "The chains have converged.", advice
    if np.isnan(figures["overlap_within"]):
        advice = "Keep five draws or more from each chain, which shows how far a chain moves."
        return "cannot tell", "Cannot tell slow mixing from different modes with one draw.", advice
    advice = f"{longer} The predictions should change little, but topics' sizes may."
    return "run longer", "Run longer: the chains found like topics, but have yet to mix.", advice


def _drifting(figures: dict[str, float]) -> bool:
    return abs(figures["drift"]) > max(MOST_DRIFT, 2 * figures["drift_error"])


def _on_drift(figures: dict[str, float], unit: str) -> list[str]:
    drift = figures["drift"]
    if np.isnan(drift):
        return []
    noisy = abs(drift) > MOST_DRIFT and not _drifting(figures)
    return [
        f"The fit to the training data {'loses' if drift < 0 else 'gains'} {abs(drift):.3f} nats "
        f"per {unit} for each doubling of sweeps; under {MOST_DRIFT} counts as settled"
        + (", and so does a change within the chains' noise, as here." if noisy else ".")
    ]


def _on_overlap(figures: dict[str, float], unit: str) -> str:
    between, within = figures["overlap_between"], figures["overlap_within"]
    own = "" if np.isnan(within) else f", and {within:.0%} between one chain's first and last draws"
    return f"Matched topics share {between:.0%} of their {unit}s between chains{own}."


def _on_r_hats(r_hats: dict[str, float]) -> list[str]:
    decisive = [
        f"{r_hats[name]:.2f} for {words}" for name, words in _DECISIVE.items() if name in r_hats
    ]
    slow = [
        f"{name.removesuffix('_total')} ({value:.2f})"
        for name, value in r_hats.items()
        if name not in _DECISIVE and value > MOST_R_HAT
    ]
    if not decisive:
        return []
    sentence = f"R-hat is {', '.join(decisive)}; up to {MOST_R_HAT} counts as mixed."
    return [sentence + (f" Do not quote the learned {' or '.join(slow)}." if slow else "")]
