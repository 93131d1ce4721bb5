"""Whether to trust a fit, in plain words. docs/diagnostics.md gives the reasons for each limit."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from retinue.data.reading import counted
from retinue.diagnostics import progress
from retinue.diagnostics.held_out import LIST_LENGTH, Scores, held_out_scores
from retinue.diagnostics.traces import convergence, to_arviz

if TYPE_CHECKING:
    from retinue.result import Fit

FEWEST_SWEEPS = 10  # after warm-up
MOST_DRIFT = 0.04  # nats an edge for each doubling of sweeps
LEAST_AGREEMENT = 0.95  # overlap between chains, over overlap within one
MOST_R_HAT = 1.1
RECURS = 0.4  # the stability at which matched topics share about half of their top tens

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


def diagnose(fit: Fit, test: Any = None) -> Verdict:
    """Judge whether a fit has run long enough, and whether its chains agree.

    With ``test``, held-out edges, the verdict also says whether it predicts better than popularity.
    """
    scores = None if test is None else held_out_scores(fit, test)
    table = convergence(to_arviz(fit))
    # One of dozens of R-hats passes any limit by chance, so each kind is judged by its median.
    r_hats = table.groupby("quantity", sort=False)["r_hat"].median().dropna().to_dict()
    rates = progress.drift(fit)
    figures = {
        "drift": float(rates.mean()),
        "drift_error": float(rates.std(ddof=1) / len(rates) ** 0.5) if len(rates) > 1 else 0.0,
        "overlap_between": float(fit.stability @ fit.sizes / (fit.sizes.sum() or 1)),
        "overlap_within": progress.persistence(fit),
        "r_hat": max((r_hats[name] for name in _DECISIVE if name in r_hats), default=np.nan),
    }
    status, headline, advice = _decide(fit, figures)
    reasons = [*_on_drift(figures), *_on_topics(fit, figures), *_on_r_hats(r_hats)]
    if scores is not None:
        ours, baseline = scores.table["perplexity"]
        reasons.append(_on_scores(scores))
        if ours >= 0.99 * baseline:
            headline += " It predicts no better than popularity alone."
            advice += " Try another number of topics or another model before you use its lists."
        elif status == "different modes":
            headline = "The chains found different modes, and their average predicts well."
    elif status == "different modes":
        advice += " To learn how well the average predicts, give held-out edges."
    return Verdict(status, headline, advice, tuple(reasons), figures, table, scores)


def _decide(fit: Fit, figures: dict[str, float]) -> tuple[str, str, str]:
    sweeps, warmup, _ = fit.run.schedule
    longer = f"Go on to {max(2 * sweeps, 100):,} sweeps with --resume and --sweeps."
    short, drifting = sweeps - warmup < FEWEST_SWEEPS, _drifting(figures)
    if fit.num_topics == 1 and not fit.model.has_path:
        advice = "Every reader gets the same list. Fit more topics to tell them apart."
        return "converged", "With one topic there are no labels to sample.", advice
    if len(fit.chains) == 1:
        advice = "Fit four chains or more: one can look settled in a mode that others would leave."
        if short or drifting:
            advice += f" This one also needs longer: give each {max(2 * sweeps, 100):,} sweeps."
        return "cannot tell", "Cannot tell from one chain.", advice
    if short:
        few = f"{counted(sweeps - warmup, 'sweep')} after warm-up"
        return "run longer", f"Run longer: {few} cannot show convergence.", longer
    if drifting:
        return "run longer", "Run longer: the chains are still on the move.", longer
    if figures["overlap_between"] < LEAST_AGREEMENT * figures["overlap_within"]:
        return (
            "different modes",
            "The chains found different modes, so rely on their average.",
            "Predictions already average over the chains, and will gain little from more sweeps: "
            "add chains to improve them. Quote only the topics that recur.",
        )
    if not figures["r_hat"] > MOST_R_HAT:
        return "converged", "The chains have converged.", "Use the topics and the predictions."
    if np.isnan(figures["overlap_within"]):
        advice = "Keep five draws or more from each chain, which shows how far a chain moves."
        return "cannot tell", "Cannot tell slow mixing from different modes with one draw.", advice
    advice = f"{longer} The predictions should change little, but topics' sizes may."
    return "run longer", "Run longer: the chains found like topics, but have yet to mix.", advice


def _drifting(figures: dict[str, float]) -> bool:
    return abs(figures["drift"]) > max(MOST_DRIFT, 2 * figures["drift_error"])


def _on_drift(figures: dict[str, float]) -> list[str]:
    drift = figures["drift"]
    if np.isnan(drift):
        return []
    noisy = abs(drift) > MOST_DRIFT and not _drifting(figures)
    return [
        f"The fit to the training edges {'loses' if drift < 0 else 'gains'} {abs(drift):.3f} nats "
        f"an edge for each doubling of sweeps; under {MOST_DRIFT} counts as settled"
        + (", and so does a change within the chains' noise, as here." if noisy else ".")
    ]


def _on_topics(fit: Fit, figures: dict[str, float]) -> list[str]:
    if len(fit.chains) == 1 or fit.num_topics == 1:
        return []
    recurring = fit.stability >= RECURS
    between, within = figures["overlap_between"], figures["overlap_within"]
    own = "" if np.isnan(within) else f", and {within:.0%} between one chain's first and last draws"
    return [
        f"Matched topics share {between:.0%} of their edges between chains{own}.",
        f"{recurring.sum():,} of {fit.num_topics:,} topics recur across chains (stability {RECURS} "
        f"or more). They hold {fit.sizes[recurring].sum():.0%} of the edges.",
    ]


def _on_r_hats(r_hats: dict[str, float]) -> list[str]:
    decisive = [
        f"{r_hats[name]:.2f} for {words}" for name, words in _DECISIVE.items() if name in r_hats
    ]
    slow = [f"{n} ({r:.2f})" for n, r in r_hats.items() if n not in _DECISIVE and r > MOST_R_HAT]
    if not decisive:
        return []
    sentence = f"R-hat is {', '.join(decisive)}; up to {MOST_R_HAT} counts as mixed."
    return [sentence + (f" Do not quote the learned {' or '.join(slow)}." if slow else "")]


def _on_scores(scores: Scores) -> str:
    ours, baseline = scores.table.to_dict("records")
    recall = f"recall@{LIST_LENGTH}"
    return (
        f"Held-out perplexity is {ours['perplexity']:,.0f} against {baseline['perplexity']:,.0f} "
        f"for popularity alone, and {recall} is {ours[recall]:.3f} against {baseline[recall]:.3f}."
    )
