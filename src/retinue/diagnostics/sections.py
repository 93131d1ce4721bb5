"""The sections of the report on whether to trust a fit."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from retinue.diagnostics import advice, plots, traces
from retinue.diagnostics.canvas import CHAINS, panels
from retinue.diagnostics.display_names import Names
from retinue.diagnostics.evidence import DECISIVE, MOST_R_HAT, beside
from retinue.diagnostics.held_out import LIST_LENGTH, Scores
from retinue.diagnostics.inline_plots import take_apart
from retinue.diagnostics.page import Cell, Listing, Picture, Points, Section
from retinue.diagnostics.resemblance import NUM_COMMONEST, Resemblance
from retinue.diagnostics.verdict import Verdict, on_better_rival
from retinue.posterior.interface import Posterior
from retinue.posterior.sampled import Sampled

_MEASURES = {
    "perplexity": "An even guess among 500 has a perplexity of 500, and lower is better.",
    f"recall@{LIST_LENGTH}": f"Recall is the share of a reader's held-out edges that are among "
    f"their top {LIST_LENGTH} recommendations.",
    f"ndcg@{LIST_LENGTH}": "NDCG is like recall, but rewards a place near the top. For both, "
    "higher is better.",
}


def held_out(posterior: Posterior, scores: Scores | None) -> Section:
    """Show the held-out scores beside the simple rivals', or else say how to get them."""
    terms, name, question = posterior.axes.terms, "Predictions", "Does the fit predict well?"
    if scores is None:
        answer = "This page cannot say, since no data were held out of the fit to test it on."
        return Section(name, question, answer, [advice.hold_out(posterior)])
    table = plots.scores_with_rivals(scores)
    ours, theirs = scores.table["perplexity"]
    rival = on_better_rival(scores) if scores.beats_baseline else ""
    answer = (
        f"{'In part' if rival else 'Yes' if scores.beats_baseline else 'No'}. On data held out of "
        f"the fit, its perplexity (how surprised it is) is {ours:,.0f}, against {theirs:,.0f} for "
        f"{terms.baseline} alone. {rival}"
    ).strip()

    def cell(measure: str, value: float) -> str | Cell:
        text = format(value, ",.0f" if measure == "perplexity" else ".3f")
        return "none" if pd.isna(value) else Cell(text, bar=value / (table[measure].max() or 1))

    rows = [
        [str(label).capitalize(), *map(cell, row.index, row)] for label, row in table.iterrows()
    ]
    headings = [measure.capitalize().replace("Ndcg", "NDCG") for measure in table]
    parts: list[Any] = [
        " ".join(_MEASURES[measure] for measure in table),
        Listing(["Predicted by", *headings], rows),
        scores.note,
    ]
    if len(scores.by_chains) > 1:
        figure, (ax,) = panels(1, 2.6)
        plots.draw_gain_from_chains(ax, scores)
        caption = "Predictions average over the chains. The line shows what each one adds."
        parts.append(Picture(take_apart(figure), caption))
    return Section(name, question, answer, parts)


def convergence(posterior: Posterior, verdict: Verdict, names: Names) -> Section:
    """Give the verdict's reasons, the runs' traces, and ArviZ's figures for chains."""
    evidence, drawn = verdict.evidence, take_apart(plots.traces(posterior, names=names))
    question, unsettled = (
        f"Have the {evidence.run}s settled, and do they agree?",
        evidence.unsettled(),
    )
    if unsettled:
        answer = f"Not yet: {unsettled}."
    elif evidence.num_runs() == 1:
        answer = f"The one {evidence.run} has settled, but there is no other to compare it with."
    elif not evidence.agree():
        answer = "They have settled, but on partly different topics."
    elif evidence.mixed():
        answer = "Yes. They have settled, and on the same topics."
    else:
        answer = "They have found like topics, but do not yet agree on the details."
    reasons = Points(evidence.reasons())
    if not isinstance(posterior, Sampled):
        caption = (
            "A restart improves its topics in rounds, and stops when they no longer change. The "
            "log likelihood says how probable the fit finds its own data: higher is better. With "
            "links it need not rise, and it is not what picks the best restart."
        )
        return Section("Convergence", question, answer, [reasons, Picture(drawn, caption)])
    caption = (
        "A line that still climbs has not settled. Lines that stay apart belong to chains "
        "with different topics. The warm-up is the first sweeps, which are not used. The log "
        "joint says how probable the data and the topics are together, and creeps up long after "
        "predictions have settled. The prior alpha says how readily topics mix, and beta how "
        "widely a topic spreads."
    )
    if len(posterior.chains) > len(CHAINS):
        caption += f" Only {len(CHAINS)} of the chains are drawn."
    parts = [reasons, Picture(drawn, caption), *_arviz_tables(verdict.convergence)]
    return Section("Convergence", question, answer, parts)


def _arviz_tables(table: pd.DataFrame) -> list[Any]:
    """Return ArviZ's figures by kind, and one by one. Predictions are numbered, to name no one."""
    if table.empty:
        return []

    def words(name: str) -> str:
        return DECISIVE.get(name, f"the prior {name.removesuffix('_total')}").capitalize()

    def r_hat(value: float) -> str:
        return "unknown" if np.isnan(value) else beside(value, MOST_R_HAT)

    kinds = [
        [
            words(name),
            *map(r_hat, r["r_hat"].agg(["median", "max"])),
            f"{r['ess_bulk'].median():,.0f}",
        ]
        for name, r in table.groupby("quantity", sort=False)
    ]
    numbers, each = table.groupby("quantity").cumcount() + 1, []
    for number, row in zip(numbers, table.itertuples(), strict=True):
        own = {"predictive": f"Prediction {number}", "topic_share": f"Size of topic {row.which}"}
        figures = (
            f"{row.mean:,.0f}" if abs(row.mean) > 999 else f"{row.mean:.3g}",
            f"{row.mcse:.2g}",
        )
        label = own.get(row.quantity, words(row.quantity))
        each.append([label, *figures, r_hat(row.r_hat), f"{row.ess_bulk:,.0f}"])
    text = (
        "Sweeps that follow one another are alike, so effective draws count how many independent "
        "ones they are worth. The table covers the sweeps after warm-up, and up to "
        f"{traces.MOST_TOPICS} topics."
    )
    headings = ["Quantity", "Mean", "Error of the mean", "R-hat", "Effective draws"]
    return [
        text,
        Listing(["Quantity", "Typical R-hat", "Worst R-hat", "Effective draws"], kinds),
        Listing(headings, each, "Each quantity on its own"),
    ]


def predictive_checks(posterior: Posterior, checks: Resemblance) -> Section:
    """Set the data beside data simulated from the fit."""
    _, row, column, _, baseline = checks.terms
    ours, theirs = map(checks.near, (checks.simulated_together, checks.baseline_together))
    answer = (
        f"{'Yes' if ours >= 0.9 else 'In part' if ours >= 0.5 else 'No'}. For {ours:.0%} of the "
        f"pairs of common {column}s, the number of {row}s that have both is right within a factor "
        f"of two. {baseline.capitalize()} alone would manage {theirs:.0%}."
    )
    text = f"In each simulation, every {row} picks as many {column}s as in the data, by the fit."
    if checks.num_rows < (total := len(posterior.axes.rows)):
        text += f" To save time, this uses a random {checks.num_rows:,} of the {total:,} {row}s."
    caption = (
        "In the first plot the line should pass through the dots. The second has a dot for each "
        f"pair of the {NUM_COMMONEST} commonest {column}s. Above the diagonal, the fit mixes "
        f"{column}s that are really apart; below it, the fit misses a tie."
    )
    parts = text, Picture(take_apart(checks.figure()), caption)
    return Section("Simulation", "Do data simulated from the fit look real?", answer, parts)
