"""Whether to trust a fit, in plain words."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING

from retinue.diagnostics.advice import PLACEHOLDERS, Step, choose_topics
from retinue.diagnostics.evidence import Evidence, OfChains, OfRestarts
from retinue.limits import MAX_CHAINS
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
    headline, meaning
        The verdict in a sentence, and what it means for using the fit.
    steps
        What to do next. Each has a ``purpose``, a ``shell`` command and a ``python`` one.
    scores
        Held-out scores beside a baseline, if there was a test set.
    evidence
        The questions that decided it.
    """

    status: str
    headline: str
    meaning: str
    steps: tuple[Step, ...]
    scores: Scores | None
    evidence: Evidence

    @property
    def advice(self) -> str:
        """The meaning and the steps, as one paragraph."""
        return " ".join(map(str, (self.meaning, *self.steps)))

    @property
    def line(self) -> str:
        """The verdict in one line, with the advice if the fit is not yet fit for use."""
        usable = self.status in ("converged", "different modes")
        return " ".join(map(str, (self.headline, *(() if usable else self.steps))))

    @property
    def reasons(self) -> tuple[str, ...]:
        """The evidence, in sentences."""
        on_scores = [] if self.scores is None else [_on_scores(self.scores)]
        return (*self.evidence.reasons(), *on_scores)

    @property
    def figures(self) -> dict[str, float]:
        """The numbers that decided the verdict."""
        return self.evidence.figures()

    @property
    def convergence(self) -> pd.DataFrame:
        """R-hat, effective sample size and Monte Carlo error of each traced quantity."""
        return self.evidence.convergence

    def __repr__(self) -> str:
        fill = partial(textwrap.fill, width=100, break_on_hyphens=False)
        reasons = (fill(f"- {r}", subsequent_indent="  ") for r in self.reasons)
        steps = [f"{step.purpose}:\n    {step.shell}\n    {step.python}" for step in self.steps]
        steps += [PLACEHOLDERS] * bool(steps)
        return "\n".join([self.headline, fill(self.meaning), *reasons, *steps])

    def _repr_html_(self) -> str:
        reasons = "".join(f"<li>{escape(reason)}</li>" for reason in self.reasons)
        steps = "".join(
            f"<p>{escape(step.purpose)}: <code>{escape(step.python)}</code></p>"
            for step in self.steps
        )
        opening = f"<p><b>{escape(self.headline)}</b> {escape(self.meaning)}</p>"
        return f"{opening}<ul>{reasons}</ul>{steps}"


def diagnose(posterior: Posterior, scores: Scores | None = None) -> Verdict:
    """Judge whether a fit has run long enough, whether its runs agree, and its held-out scores."""
    assert isinstance(posterior, Sampled | Mode)
    evidence = OfChains(posterior) if isinstance(posterior, Sampled) else OfRestarts(posterior)
    verdict, terms = _decide(posterior, evidence, scores), posterior.axes.terms
    if scores is None:
        return verdict
    if scores.beats_baseline:
        if not (rival := on_better_rival(scores)):
            return verdict
        steps = (*verdict.steps, choose_topics(terms))
        return replace(verdict, meaning=f"{verdict.meaning} {rival}", steps=steps)
    headline = f"{verdict.headline} The fit predicts no better than {terms.baseline} alone."
    doubt = "Its topics may be noise, or there may be too many or too few."
    unsure = verdict.status in ("run longer", "cannot tell")
    meaning = f"{verdict.meaning} {doubt}" if unsure else doubt
    steps = (*(verdict.steps if unsure else ()), choose_topics(terms))
    return replace(verdict, headline=headline, meaning=meaning, steps=steps)


def _decide(posterior: Posterior, evidence: Evidence, scores: Scores | None) -> Verdict:
    """Return the verdict of the first rule that applies."""
    run, terms, alone = evidence.run, posterior.axes.terms, evidence.num_runs() == 1

    def verdict(status: str, headline: str, meaning: str, *steps: Step) -> Verdict:
        return Verdict(status, headline, meaning, steps, scores, evidence)

    if posterior.num_topics == 1 and posterior.sizes[0] == 1:
        headline = "With one topic there is nothing to choose between."
        meaning = "Its one topic is the overall frequencies, so it finds no groups."
        return verdict("converged", headline, meaning, choose_topics(terms))
    # One chain's drift may be noise, but EM knows when it was cut off.
    if (not alone or isinstance(posterior, Mode)) and (unsettled := evidence.unsettled()):
        meaning = "The topics and the predictions may still change, so do not rely on them yet."
        return verdict("run longer", f"Run longer: {unsettled}.", meaning, evidence.longer())
    if alone:
        meaning = f"One {run} can settle on topics that others would not find."
        step = evidence.more_runs(f"Fit four {run}s", 4)
        return verdict("cannot tell", f"Cannot tell from one {run}.", meaning, step)
    if not evidence.agree():
        found = f"The {run}s found partly different topics"
        trust = f"Trust the topics that recur: those that other {run}s found too."
        if terms is not GRAPH:  # only a graph's runs are averaged
            meaning = f"That is usual on real data, and running longer will change little. {trust}"
            return verdict("different modes", f"{found}. These are the best {run}'s.", meaning)
        tested = scores is not None and scores.beats_baseline
        outcome = "and their average predicts well" if tested else "so rely on their average"
        meaning = (
            "That is usual on real data. Predictions already average over the chains, and running "
            f"longer would gain only a few percent. {trust}"
        )
        more = 2 * evidence.num_runs()
        steps = [evidence.more_runs("For better predictions, add chains", more)] * (
            more <= MAX_CHAINS
        )
        return verdict("different modes", f"{found}, {outcome}.", meaning, *steps)
    if mixed := evidence.mixed():
        meaning = "They found the same topics. Use the topics and the predictions."
        if posterior.sizes[posterior.stability < RECURS].sum() > 0.05:
            meaning = (
                "Use the predictions. The data leave some topics unclear, so trust the topics "
                f"that recur: those that other {run}s found too."
            )
        return verdict("converged", f"The {run}s have converged.", meaning)
    if mixed is None:
        assert isinstance(evidence, OfChains)
        meaning = "Each chain kept one draw, or snapshot, which cannot show how far it moves."
        sweeps = 2 * evidence.posterior.run.schedule.num_sweeps
        step = evidence.go_on("Go on, and keep five draws", sweeps=sweeps, draws=5)
        return verdict("cannot tell", "Cannot tell whether the chains will agree.", meaning, step)
    headline = "Run longer: the chains found like topics, but differ on the details."
    meaning = "The predictions should change little, but the topics' sizes may."
    return verdict("run longer", headline, meaning, evidence.longer())


def on_better_rival(scores: Scores) -> str:
    """Name the simple rule whose recall is best, if that is above the fit's."""
    for recall in scores.table.filter(regex="^recall"):
        own, others = scores.table[recall].iloc[0], scores.table[recall].iloc[1:].to_dict()
        rule, best = max((others | scores.rivals[recall].to_dict()).items(), key=lambda r: r[1])
        if round(best, 3) > round(own, 3):
            return (
                f"But the simple rule of {rule} recommends better: it finds {best:.1%} of the "
                f"held-out edges, and the fit finds {own:.1%}."
            )
    return ""


def _on_scores(scores: Scores) -> str:
    ours, theirs = scores.table.to_dict("records")
    baseline = scores.table.index[1]
    reason = (
        "On data that the fit never saw, its perplexity (how surprised it is; lower is better) is "
        f"{ours['perplexity']:,.0f} against {theirs['perplexity']:,.0f} for {baseline} alone"
    )
    for recall in scores.table.filter(regex="^recall"):
        reason += f", and {recall} (the share found in a reader's top {recall.partition('@')[2]})"
        reason += f" is {ours[recall]:.3f} against {theirs[recall]:.3f}"
    return f"{reason}."
