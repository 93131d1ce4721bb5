"""Whether to trust a fit, in plain words."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from functools import partial
from html import escape

import pandas as pd

from retinue.diagnostics.evidence import Evidence, of_chains, of_restarts
from retinue.diagnostics.held_out import LIST_LENGTH, Scores
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import GRAPH, Posterior
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled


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
    convergence: pd.DataFrame
    scores: Scores | None = None

    def __repr__(self) -> str:
        fill = partial(textwrap.fill, width=100, break_on_hyphens=False)
        reasons = (fill(f"- {r}", subsequent_indent="  ") for r in self.reasons)
        return "\n".join([self.headline, fill(self.advice), *reasons])

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        return f"<p><b>{escape(self.headline)}</b> {escape(self.advice)}</p><ul>{reasons}</ul>"


def diagnose(posterior: Posterior, scores: Scores | None = None) -> Verdict:
    """Judge whether a fit has run long enough, whether its runs agree, and its held-out scores."""
    assert isinstance(posterior, Sampled | Mode)
    evidence = of_chains(posterior) if isinstance(posterior, Sampled) else of_restarts(posterior)
    status, headline, advice = _decide(posterior, evidence, scores)
    reasons = tuple(evidence.reasons)
    if scores is not None:
        reasons += (_on_scores(scores),)
    if scores is not None and not scores.beats_baseline:
        headline += f" The fit predicts no better than {posterior.axes.terms.baseline} alone."
        remedy = "try another number of topics or another model."
        unsure = status in ("run longer", "cannot tell")
        advice = f"{advice} If the scores stay poor, {remedy}" if unsure else remedy.capitalize()
    return Verdict(
        status, headline, advice, reasons, evidence.figures, evidence.convergence, scores
    )


def _decide(
    posterior: Posterior, evidence: Evidence, scores: Scores | None
) -> tuple[str, str, str]:
    """Return the status, the headline and the advice of the first rule that applies."""
    run, unsettled, longer = evidence.run, evidence.unsettled, evidence.longer
    if posterior.num_topics == 1 and posterior.sizes[0] == 1:
        advice = "Its one topic is the overall frequencies. Fit more topics to find any groups."
        return "converged", "With one topic there is nothing to choose between.", advice
    # One chain's drift may be noise, but EM knows when it was cut off.
    if unsettled and (evidence.num_runs > 1 or isinstance(posterior, Mode)):
        return "run longer", f"Run longer: {unsettled}.", longer
    if evidence.num_runs == 1:
        advice = f"Fit four {run}s or more: one can settle in a mode that others would not."
        advice += f" This one also needs longer. {longer}" if unsettled else ""
        return "cannot tell", f"Cannot tell from one {run}.", advice
    if not evidence.agree:
        return "different modes", *_on_modes(posterior, run, scores)
    if evidence.mixed:
        advice = "Use the topics and the predictions."
        if posterior.sizes[posterior.stability < RECURS].sum() > 0.05:
            advice = (
                "Use the predictions. The data leave some topics unclear: use those that recur."
            )
        return "converged", f"The {run}s have converged.", advice
    if evidence.mixed is None:
        advice = "Keep five draws or more from each chain, which shows how far a chain moves."
        return "cannot tell", "Cannot tell slow mixing from different modes with one draw.", advice
    advice = f"{longer} The predictions should change little, but topics' sizes may."
    return "run longer", "Run longer: the chains found like topics, but have yet to mix.", advice


def _on_modes(posterior: Posterior, run: str, scores: Scores | None) -> tuple[str, str]:
    """Return the headline and advice for runs that disagree. Only a graph's are averaged."""
    found, trust = f"The {run}s found different modes", "Trust a topic as far as it recurs."
    if posterior.axes.terms is not GRAPH:
        headline = f"{found}, and the topics are the best {run}'s."
        return headline, f"Running longer will change little. {trust}"
    advice = (
        "Predictions already average over the chains, and more sweeps will gain only a few "
        f"percent: add chains to improve them. {trust}"
    )
    if scores is None:
        advice += " To learn how well the average predicts, give held-out edges."
    if scores is not None and scores.beats_baseline:
        return f"{found}, and their average predicts well.", advice
    return f"{found}, so rely on their average.", advice


def _on_scores(scores: Scores) -> str:
    ours, theirs = scores.table.to_dict("records")
    baseline, recall = scores.table.index[1], f"recall@{LIST_LENGTH}"
    reason = f"Held-out perplexity is {ours['perplexity']:,.0f}"
    reason += f" against {theirs['perplexity']:,.0f} for {baseline} alone"
    if recall in ours:
        reason += f", and {recall} is {ours[recall]:.3f} against {theirs[recall]:.3f}"
    return f"{reason}."
