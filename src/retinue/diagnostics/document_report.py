"""What the report of a fit of documents says."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from retinue.diagnostics import plots, sections
from retinue.diagnostics.canvas import short
from retinue.diagnostics.celebrities import NUM_CELEBRITIES
from retinue.diagnostics.display_names import Names
from retinue.diagnostics.document_plots import MOST_TOPICS
from retinue.diagnostics.graph_report import chains_section, run_length
from retinue.diagnostics.held_out import Scores
from retinue.diagnostics.page import Listing, Picture, Section
from retinue.diagnostics.verdict import Verdict, diagnose
from retinue.messages import counted
from retinue.results.document_fit import DocumentFit


def document_summary(fit: DocumentFit) -> str:
    """Say in one line what was fitted, and for how long."""
    corpus = fit.corpus
    runs = run_length(fit.gibbs) if fit.gibbs else f"{counted(len(fit.restarts), 'restart')} of EM"
    return (
        f"{counted(corpus.num_documents, 'document')}, {counted(corpus.num_tokens, 'token')} of "
        f"{counted(corpus.num_words, 'word')}, {counted(corpus.num_links, 'link')} · {runs}"
    )


def document_report(fit: DocumentFit, test: Any, names: Names) -> tuple[Verdict, list[Section]]:
    """Return the verdict, and all that follows it."""
    verdict = diagnose(fit, test)
    important = fit.important(10) if fit.corpus.num_links else None
    return verdict, [
        chains_section(fit.gibbs, verdict, plots.traces(fit)) if fit.gibbs else _restarts(fit),
        _held_out(verdict.scores),
        _checks(fit),
        _topics(fit, important, names),
        *([] if important is None else [_flow(fit), _celebrities(fit, important, names)]),
        sections.settings_section(fit.settings, []),
    ]


def _restarts(fit: DocumentFit) -> Section:
    caption = (
        "A line for each restart. A run stops when its documents' topics stop changing. With links "
        "the likelihood need not rise, since the published update does not maximise it."
    )
    return Section("Convergence", [Picture(plots.traces(fit), caption)])


def _held_out(scores: Scores | None) -> Section:
    if scores is None:
        return sections.no_scores("documents", "corpus")
    counts = scores.counts
    text = (
        f"Half of the words of each of {counted(counts['documents'], 'held-out document')} give "
        f"its topics, without its links, and the other {counts['scored']:,} are predicted. "
        "Lower is better."
    )
    if counts["skipped"]:
        text += f" Unknown words, with {counted(counts['skipped'], 'token')}, are left out."
    if counts["in_training"]:
        text += f" {counts['in_training']:,} of the documents have the id of a fitted one."
    table = scores.table.rename(columns=str.capitalize).reset_index(names="Predicted by")
    return Section("Held-out scores", [text, Listing(table, {"Perplexity": ",.1f"})])


def _checks(fit: DocumentFit) -> Section:
    caption = (
        "Each document picks as many different words as it has, by the fit's probabilities, in "
        "several simulations. Left: the line should pass through the dots. Right: a dot for each "
        "pair of the commonest words. Above the diagonal, the fit mixes words that are really "
        "apart; below it, the fit misses a tie."
    )
    return Section("Predictive checks", [Picture(plots.predictive_checks(fit), caption)])


def _topics(fit: DocumentFit, important: pd.DataFrame | None, names: Names) -> Section:
    words = fit.topics(sections.depth(fit.num_topics))
    tips = words["probability"].map("{:.2%}".format)
    lists: dict[str, Any] = {"Leading words": (words.assign(name=words["word"], tip=tips), 8)}
    text = "Words are ranked by lift, so a common word is listed only where it is commoner still."
    if important is not None:
        titles = names(fit.corpus.ids.find(important["id"]))
        lists["Important documents"] = important.assign(name=titles, tip=important["id"]), 4
        text += " A topic's own documents are ranked by the links that reach them within it."
    held = "tokens that its match in another chain" if fit.gibbs else "documents that its match"
    stability = f"Stability is the share of a topic's {held} holds too."
    return sections.topics_section(fit, text, sections.browser(fit, lists), stability)


def _flow(fit: DocumentFit) -> Section:
    caption = (
        "Each link is shared out by the topics at its two ends. A number is the share of the row's "
        "links that go to the column, from 5% up. Blue is more than the topics' sizes would give."
    )
    if fit.num_topics > MOST_TOPICS:
        caption += f" The {MOST_TOPICS} largest topics are shown."
    return Section("Topic flow", [Picture(plots.flow_map(fit), caption)])


def _celebrities(fit: DocumentFit, important: pd.DataFrame, names: Names) -> Section:
    inward = fit.corpus.links.sum(axis=0)
    codes = np.argsort(-inward, kind="stable")[: min(NUM_CELEBRITIES, np.count_nonzero(inward))]
    columns = {
        "Links in": inward[codes],
        "Main topic": fit.shares[codes].argmax(axis=1),
        "Its share": fit.shares[codes].max(axis=1),
        "Top tens": [(important["id"] == id_).sum() for id_ in fit.corpus.ids[codes]],
    }
    table = pd.DataFrame({"Document": [short(name, 80) for name in names(codes)], **columns})
    text = (
        "The most linked documents, and how many topics count each among their ten most important."
    )
    formats = dict.fromkeys(columns, ",.0f") | {"Its share": ".0%"}
    return Section("Celebrities", [text, Listing(table, formats)])
