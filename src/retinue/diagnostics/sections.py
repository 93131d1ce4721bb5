"""What each section of the report says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from retinue.diagnostics import document_plots, plots, traces
from retinue.diagnostics.canvas import CHAINS, short
from retinue.diagnostics.celebrities import NUM_CELEBRITIES, celebrity_table
from retinue.diagnostics.display_names import Names
from retinue.diagnostics.held_out import Scores
from retinue.diagnostics.page import Browser, Listing, Picture, Section, Topic
from retinue.diagnostics.verdict import Verdict
from retinue.models.paths import Paths
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import Posterior
from retinue.posterior.sampled import Sampled
from retinue.posterior.settings import shown
from retinue.predict.popularity_path import PathResults

_MOST_NAMES = 40_000  # in the table of topics, which keeps the page to a few megabytes
_LONGEST_NAME = 60


def depth(num_topics: int) -> int:
    """Return how many names of each topic the page has room for."""
    return int(np.clip(_MOST_NAMES // num_topics, 10, 30))


def convergence(posterior: Posterior, verdict: Verdict, names: Names) -> Section:
    """Show the runs' traces, and ArviZ's figures for chains."""
    figure, table = plots.traces(posterior, names=names), verdict.convergence
    if not isinstance(posterior, Sampled):
        caption = (
            "A line for each restart. A run stops when its documents' topics stop changing. With "
            "links the likelihood need not rise, since the published update does not maximise it."
        )
        return Section("Convergence", [Picture(figure, caption)])
    few = len(posterior.chains) <= len(CHAINS)
    caption = (
        f"A line for {'each chain' if few else f'the first {len(CHAINS)} chains'}, with warm-up "
        "shaded and topics matched across chains. A steep log joint calls for more sweeps; on "
        "real data it creeps up long after predictions have settled. Lines that stay apart are in "
        "different modes."
    )
    if table.empty:
        return Section("Convergence", [Picture(figure, caption)])
    summary = table.groupby("quantity", sort=False, as_index=False).agg(
        **{
            "Traced": ("mean", "size"),
            "Median R-hat": ("r_hat", "median"),
            "Worst R-hat": ("r_hat", "max"),
            "Median bulk ESS": ("ess_bulk", "median"),
            "Median tail ESS": ("ess_tail", "median"),
        }
    )
    formats = {name: ".2f" if "R-hat" in name else ",.0f" for name in summary.columns[1:]}
    full = table.assign(which=table["which"].map(lambda text: short(text, _LONGEST_NAME)))
    every = {"mean": ".6g", "mcse": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".2f"}
    parts = (
        Picture(figure, caption),
        "ArviZ's figures for every sweep after warm-up. The predictions are those of a few pairs "
        f"that were not fitted, and the topics are the largest, {traces.MOST_TOPICS} at most.",
        Listing(summary.rename(columns={"quantity": "Quantity"}), formats),
        Listing(full, every, "Each quantity, with its Monte Carlo error"),
    )
    return Section("Convergence", parts)


def held_out(posterior: Posterior, scores: Scores | None) -> Section:
    """Show the held-out scores beside the baseline's, or else say how to get them."""
    if scores is not None:
        return Section("Held-out scores", [Picture(plots.held_out(posterior, scores), scores.note)])
    how = (
        "No held-out data were given. For these scores, split the data with train, test = "
        f"{posterior.axes.terms.whole}.split(0.1) and fit the first part. Then call "
        "fit.report(path, test=test), or run retinue report with --test FILE."
    )
    return Section("Held-out scores", [how])


def predictive_checks(posterior: Posterior) -> Section:
    """Set the data beside data simulated from the fit."""
    _, row, column, *_ = posterior.axes.terms
    caption = (
        f"In several simulations, each {row} picks as many different {column}s as in the data, by "
        "the fit's probabilities. Left: the line should pass through the dots. Right: a dot for "
        f"each pair of the commonest {column}s. Above the diagonal, the fit mixes {column}s that "
        "are really apart; below it, the fit misses a tie."
    )
    return Section("Predictive checks", [Picture(plots.predictive_checks(posterior), caption)])


def topics(
    posterior: Posterior, leading: pd.DataFrame, important: pd.DataFrame | None, names: Names
) -> Section:
    """List the topics with their ``leading`` columns, and plot their stability."""
    terms, rows, columns, _, links = posterior.axes
    ids, tips = leading[terms.column], leading["probability"].map("{:.2%}".format)
    if links is None:
        text = (
            "Each topic leads with its best-known writers, then those who are followed there and "
            "little elsewhere."
        )
        leading = leading.assign(name=names(columns.find(ids)), tip=tips + " · " + ids.astype(str))
    else:
        text = (
            "Words are ranked by lift, so a common word is listed only where it is commoner still."
        )
        leading = leading.assign(name=ids, tip=tips)
    text += f" The search covers each topic's first {depth(posterior.num_topics)}."
    lists = {f"Leading {terms.column}s": (leading, 10)}
    if important is not None:
        titles = names(rows.find(important["id"]))
        lists["Important documents"] = important.assign(name=titles, tip=important["id"]), 4
        text += " A topic's own documents are ranked by the links that reach them within it."
    browser = _browser(posterior, lists)
    if left_out := posterior.num_topics - len(browser.topics):
        text += f" {left_out:,} of the topics are empty or too small to list."
    parts: list[Any] = [text, browser]
    if np.isfinite(posterior.stability).any() and posterior.num_topics > 1:
        held, run = (
            (terms.unit, "chain") if isinstance(posterior, Sampled) else (terms.row, "restart")
        )
        caption = (
            f"Stability is the share of a topic's {held}s that its match in another {run} holds "
            f"too. From {RECURS}, the dashed line, a topic is said to recur."
        )
        parts.append(Picture(plots.stability(posterior), caption))
    return Section("Topics", parts)


def most_followed(posterior: Sampled, leading: pd.DataFrame, names: Names) -> Section:
    """Show where a graph's most followed writers went."""
    caption = (
        "The most followed writers, with their followers. Left: how many of the lists above hold "
        "them, and would if ranked by probability. Right: their main topic is numbered."
    )
    table = celebrity_table(posterior, names, leading)
    parts: list[Any] = [Picture(plots.celebrities(posterior, table=table), caption)]
    if isinstance(posterior.problem.model, Paths):
        statistics = PathResults(posterior).statistics().drop(columns="edges")
        parts += [
            "How the edges on the popularity path differ from those in topics:",
            Listing(statistics, dict.fromkeys(statistics.columns[1:], ",.2f")),
        ]
    return Section("Celebrities", parts)


def most_linked(posterior: Posterior, important: pd.DataFrame, names: Names) -> Section:
    """Show where the documents with the most links went."""
    axes, theta = posterior.axes, posterior.mean_theta
    assert axes.links is not None
    inward = axes.links.sum(axis=0)
    codes = np.argsort(-inward, kind="stable")[: min(NUM_CELEBRITIES, np.count_nonzero(inward))]
    columns = {
        "Links in": inward[codes],
        "Main topic": theta[codes].argmax(axis=1),
        "Its share": theta[codes].max(axis=1),
        "Top tens": [(important["id"] == id_).sum() for id_ in axes.rows[codes]],
    }
    table = pd.DataFrame({"Document": [short(name, 80) for name in names(codes)], **columns})
    text = (
        "The most linked documents, and how many topics count each among their ten most important."
    )
    formats = dict.fromkeys(columns, ",.0f") | {"Its share": ".0%"}
    return Section("Celebrities", [text, Listing(table, formats)])


def link_flow(posterior: Posterior) -> Section:
    """Show where the links of each topic's documents go."""
    caption = (
        "Each link is shared out by the topics at its two ends. A number is the share of the row's "
        "links that go to the column, from 5% up. Blue is more than the topics' sizes would give."
    )
    if posterior.num_topics > document_plots.MOST_TOPICS:
        caption += f" The {document_plots.MOST_TOPICS} largest topics are shown."
    return Section("Topic flow", [Picture(plots.flow_map(posterior), caption)])


def settings(posterior: Posterior, given: Mapping[str, Any]) -> Section:
    """Say what was fitted, and how the sampler relates to the model."""
    notes = [posterior.run.note] if isinstance(posterior, Sampled) else []
    return Section("Settings", [", ".join(shown(given)), *notes])


def _browser(posterior: Posterior, lists: Mapping[str, tuple[pd.DataFrame, int]]) -> Browser:
    """Return a row for each topic that has entries, the largest first.

    ``lists`` maps a heading to a table of ``topic``, ``name`` and ``tip``, and how many to show.
    """
    entries: dict[int, list[list[tuple[str, str]]]] = {}
    for index, (table, _) in enumerate(lists.values()):
        table = table[table["topic"] < _MOST_NAMES // 10]
        for topic, name, tip in table[["topic", "name", "tip"]].itertuples(index=False):
            row = entries.setdefault(topic, [[] for _ in lists])
            row[index].append((short(name, _LONGEST_NAME), short(tip, _LONGEST_NAME)))
    sizes, stability = posterior.sizes, posterior.stability
    rows = [Topic(k, sizes[k], stability[k], entries[k]) for k in sorted(entries)]
    return Browser(rows, list(lists), [number for _, number in lists.values()])
