"""What the report of a graph's fit says."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from retinue.diagnostics import plots, sections
from retinue.diagnostics.canvas import CHAINS
from retinue.diagnostics.celebrities import celebrity_table
from retinue.diagnostics.display_names import Names
from retinue.diagnostics.held_out import Scores
from retinue.diagnostics.page import Listing, Picture, Section
from retinue.diagnostics.traces import MOST_TOPICS
from retinue.diagnostics.verdict import Verdict, diagnose
from retinue.messages import counted
from retinue.models.paths import Paths

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from retinue.results.graph_fit import Fit


def graph_summary(fit: Fit) -> str:
    """Say in one line what was fitted, and for how long."""
    graph = fit.graph
    return (
        f"{counted(graph.num_edges, 'edge')} from {counted(graph.num_readers, 'reader')} to "
        f"{counted(graph.num_writers, 'writer')} · {run_length(fit)}"
    )


def run_length(fit: Fit) -> str:
    """Say how many chains and sweeps there were."""
    return f"{counted(len(fit.chains), 'chain')} of {counted(fit.run.schedule.num_sweeps, 'sweep')}"


def graph_report(fit: Fit, test: Any, names: Names) -> tuple[Verdict, list[Section]]:
    """Return the verdict, and all that follows it."""

    def listings() -> tuple[pd.DataFrame, pd.DataFrame]:
        topics = fit.topics(sections.depth(fit.num_topics))
        return topics, celebrity_table(fit, names, topics)

    # On a large graph the listings take as long as all the rest, so they get a core of their own.
    with ThreadPoolExecutor(1) as pool:
        listed = pool.submit(listings)
        verdict, checks = diagnose(fit, test), _checks(fit)
        topics, celebrities = listed.result()
    return verdict, [
        chains_section(fit, verdict, plots.traces(fit, names=names)),
        _held_out(fit, verdict.scores),
        checks,
        _topics(fit, topics, names),
        _celebrities(fit, celebrities),
        sections.settings_section(fit.settings, [fit.run.note]),
    ]


def chains_section(fit: Fit, verdict: Verdict, traces: Figure) -> Section:
    """Return the traces, and ArviZ's figures for them."""
    which = "each chain" if len(fit.chains) <= len(CHAINS) else f"the first {len(CHAINS)} chains"
    caption = (
        f"A line for {which}, with warm-up shaded and topics matched across chains. A steep log "
        "joint calls for more sweeps; on a real graph it creeps up long after predictions have "
        "settled. Lines that stay apart are in different modes."
    )
    parts: list[Any] = [Picture(traces, caption)]
    if tables := sections.convergence_tables(verdict.convergence):
        parts += [
            "ArviZ's figures for every sweep after warm-up. The predictions are those of a few "
            f"pairs that were not fitted, and the topics are the largest, {MOST_TOPICS} at most.",
            *tables,
        ]
    return Section("Convergence", parts)


def _held_out(fit: Fit, scores: Scores | None) -> Section:
    if scores is None:
        return sections.no_scores("edges", "graph")
    counts = scores.counts
    caption = (
        f"{counts['scored']:,} held-out edges. Popularity gives everyone the most followed writers "
        "whom they do not yet follow, and is scored in the same way."
    )
    if counts["skipped"]:
        caption += f" Another {counts['skipped']:,} name a reader or writer that the fit never saw."
    if counts["in_training"]:
        caption += f" {counts['in_training']:,} that were also fitted are left out."
    savings = [
        phrase.format(f"{counts[used]:,} of the {counts[whole]:,}")
        for phrase, used, whole in (
            ("perplexity uses a random {} edges", "edges_used", "scored"),
            ("recall and NDCG use a random {} readers", "rankers_used", "rankers"),
        )
        if counts[used] < counts[whole]
    ]
    if savings:
        caption += f" To save time, {', and '.join(savings)}. retinue evaluate leaves nothing out."
    return Section("Held-out scores", [Picture(plots.held_out(fit, scores), caption)])


def _checks(fit: Fit) -> Section:
    caption = (
        "Each reader picks as many writers as they follow, by the fit's probabilities, in several "
        "simulations. Left: the line should pass through the dots. Right: a dot for each pair of "
        "the most followed writers. Above the diagonal, the fit mixes audiences that are really "
        "apart; below it, the fit misses a tie."
    )
    return Section("Predictive checks", [Picture(plots.predictive_checks(fit), caption)])


def _topics(fit: Fit, topics: pd.DataFrame, names: Names) -> Section:
    tips = [f"{p:.2%} · {writer}" for writer, p in topics[["writer", "probability"]].values]
    table = topics.assign(name=names(fit.graph.writers.find(topics["writer"])), tip=tips)
    return sections.topics_section(
        fit,
        "Each topic leads with its best-known writers, then those who are followed there and "
        f"little elsewhere. The search covers each topic's first {sections.depth(fit.num_topics)}.",
        sections.browser(fit, {"Leading writers": (table, 10)}),
        "Stability is the share of a topic's edges that its match in another chain holds too.",
    )


def _celebrities(fit: Fit, table: pd.DataFrame) -> Section:
    caption = (
        "The most followed writers, with their followers. Left: how many of the lists above hold "
        "them, and would if ranked by probability. Right: their main topic is numbered."
    )
    parts: list[Any] = [Picture(plots.celebrities(fit, table=table), caption)]
    if isinstance(fit.model, Paths):
        statistics = fit.paths().statistics().drop(columns="edges")
        parts += [
            "How the edges on the popularity path differ from those in topics:",
            Listing(statistics, dict.fromkeys(statistics.columns[1:], ",.2f")),
        ]
    return Section("Celebrities", parts)
