"""Whether to trust a fit, in plain words."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from retinue.diagnostics.evidence import Evidence, OfChains, OfRestarts
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import GRAPH, Posterior
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled

if TYPE_CHECKING:
    import pandas as pd

    from retinue.diagnostics.held_out import Scores


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """What the diagnostics say of a fit.

    Attributes
    ----------
    status
        ``"converged"``, ``"different modes"``, ``"run longer"`` or ``"cannot tell"``.
    headline, advice
        The verdict in a sentence, and what to do next.
    scores
        Held-out scores beside a baseline, if there was a test set.
    """

    status: str
    headline: str
    advice: str
    scores: Scores | None
    _evidence: Evidence

    @property
    def line(self) -> str:
        """The verdict in one line, with the advice if the fit is not yet fit for use."""
        usable = self.status in ("converged", "different modes")
        return self.headline if usable else f"{self.headline} {self.advice}"

    @property
    def reasons(self) -> tuple[str, ...]:
        """The evidence, in sentences."""
        on_scores = [] if self.scores is None else [_on_scores(self.scores)]
        return (*self._evidence.reasons(), *on_scores)

    @property
    def figures(self) -> dict[str, float]:
        """The numbers that decided the verdict."""
        return self._evidence.figures()

    @property
    def convergence(self) -> pd.DataFrame:
        """R-hat, effective sample size and Monte Carlo error of each traced quantity."""
        return self._evidence.convergence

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
    evidence = OfChains(posterior) if isinstance(posterior, Sampled) else OfRestarts(posterior)
    status, headline, advice = _decide(posterior, evidence, scores)
    if scores is not None and not scores.beats_baseline:
        headline += f" The fit predicts no better than {posterior.axes.terms.baseline} alone."
        remedy = "try another number of topics or another model."
        unsure = status in ("run longer", "cannot tell")
        advice = f"{advice} If the scores stay poor, {remedy}" if unsure else remedy.capitalize()
    return Verdict(status, headline, advice, scores, evidence)


def _decide(
    posterior: Posterior, evidence: Evidence, scores: Scores | None
) -> tuple[str, str, str]:
    """Return the status, the headline and the advice of the first rule that applies."""
    run, longer, alone = evidence.run, evidence.how_to_run_longer(), evidence.num_runs() == 1
    if posterior.num_topics == 1 and posterior.sizes[0] == 1:
        advice = "Its one topic is the overall frequencies. Fit more topics to find any groups."
        return "converged", "With one topic there is nothing to choose between.", advice
    # One chain's drift may be noise, but EM knows when it was cut off.
    if (not alone or isinstance(posterior, Mode)) and (unsettled := evidence.unsettled()):
        return "run longer", f"Run longer: {unsettled}.", longer
    if alone:
        advice = f"Fit four {run}s or more: one can settle in a mode that others would not."
        return "cannot tell", f"Cannot tell from one {run}.", advice
    if not evidence.agree():
        return "different modes", *_on_modes(evidence, scores)
    if mixed := evidence.mixed():
        advice = "Use the topics and the predictions."
        if posterior.sizes[posterior.stability < RECURS].sum() > 0.05:
            advice = (
                "Use the predictions. The data leave some topics unclear: use those that recur."
            )
        return "converged", f"The {run}s have converged.", advice
    if mixed is None:
        advice = "Keep five draws or more from each chain, which shows how far a chain moves."
        return "cannot tell", "Cannot tell slow mixing from different modes with one draw.", advice
    advice = f"{longer} The predictions should change little, but topics' sizes may."
    return "run longer", "Run longer: the chains found like topics, but have yet to mix.", advice


def _on_modes(evidence: Evidence, scores: Scores | None) -> tuple[str, str]:
    """Return the headline and advice for runs that disagree. Only a graph's are averaged."""
    run, more = evidence.run, 2 * evidence.num_runs()
    found, trust = f"The {run}s found different modes", "Trust a topic as far as it recurs."
    if evidence.posterior.axes.terms is not GRAPH:
        headline = f"{found}, and the topics are the best {run}'s."
        return headline, f"Running longer will change little. {trust}"
    advice = (
        "Predictions already average over the chains, and more sweeps will gain only a few "
        f"percent. To improve them, add chains: fit again with --resume --chains {more}, or in "
        f"Python with resume=fit, num_chains={more}. {trust}"
    )
    if scores is None:
        advice += " To learn how well the average predicts, give held-out edges."
    if scores is not None and scores.beats_baseline:
        return f"{found}, and their average predicts well.", advice
    return f"{found}, so rely on their average.", advice


def _on_scores(scores: Scores) -> str:
    ours, theirs = scores.table.to_dict("records")
    baseline = scores.table.index[1]
    reason = f"Held-out perplexity is {ours['perplexity']:,.0f}"
    reason += f" against {theirs['perplexity']:,.0f} for {baseline} alone"
    for recall in scores.table.filter(regex="^recall"):
        reason += f", and {recall} is {ours[recall]:.3f} against {theirs[recall]:.3f}"
    return f"{reason}."
