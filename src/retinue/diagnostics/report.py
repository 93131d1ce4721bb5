"""One page on which to explore a fit, and to decide whether to trust it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from retinue.diagnostics import advice, flooding, sections, topic_sections
from retinue.diagnostics.directory import NUM_SIMILAR, PLAIN_LETTERS, Directory
from retinue.diagnostics.display_names import display_names
from retinue.diagnostics.page import (
    Listing,
    Section,
    pack,
    render_report,
    size_text,
    stability_text,
)
from retinue.diagnostics.resemblance import Resemblance
from retinue.diagnostics.topic_views import Topics
from retinue.diagnostics.verdict import Verdict
from retinue.machine.threads import Threads
from retinue.messages import counted
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import GRAPH, Posterior
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled, SampledCorpus
from retinue.posterior.settings import shown
from retinue.predict.blending import reason_shares
from retinue.predict.link_summaries import link_flow
from retinue.predict.recommending import Exclusions

_MOST_ENTRIES = 200_000  # of each directory. The script searches so many in 50 ms
_MOST_BYTES = 11_000_000  # of the script's data


def report(
    posterior: Posterior,
    settings: Mapping[str, Any],
    diagnose: Callable[[], Verdict],
    important: Callable[[bool], pd.DataFrame | None],
    link_trust: str,
    names: Any,
    readers: bool,
    title: str | None,
) -> tuple[str, Verdict]:
    """Return the page as HTML, and its verdict.

    Parameters
    ----------
    diagnose
        It gives the verdict. On a large graph that is slow, so it runs beside the rest.
    important
        It gives each topic's most important documents, with its own members first or not, or None
        if there are no links.
    link_trust
        A sentence on how far the links were trusted, or none.
    names, readers, title
        As in `Fit.report`.
    """
    terms, _, _, _, links = posterior.axes
    row_names, column_names = display_names(posterior, names, readers)
    columns = Directory.of_columns(posterior, column_names)
    rows = Directory.of_rows(posterior, row_names) if readers or terms is not GRAPH else None
    with Threads(1) as threads:
        judging = threads.submit(lambda: (diagnose(), Resemblance.of(posterior)))
        leaders = important(True)
        flow = None if leaders is None else link_flow(links, posterior.mean_theta)
        usual = "consensus" if terms is GRAPH else settings.get("listing", "lift")
        topics = Topics(posterior, usual, leaders, flow)
        data, held = _script_data(topics, columns, rows)
        parts = _findings(topics, columns, rows, important(False), link_trust)
        verdict, checks = judging.result()
    parts += [
        sections.held_out(posterior, verdict.scores),
        sections.convergence(posterior, verdict, columns.names),
        sections.predictive_checks(posterior, checks),
        _about(topics, settings, held),
    ]
    page = render_report(
        title=title or f"{counted(posterior.num_topics, 'topic')} in {_source(posterior)}",
        introduction=_introduction(posterior, settings["model"]),
        terms=terms,
        verdict=verdict,
        run=verdict.evidence.run,
        sections=parts,
        held=held,
        on_fame=flooding.on_fame(posterior),
        has_path=isinstance(posterior, Sampled) and posterior.problem.model.has_path,
        advice=advice,
        more_members=advice.list_topics(int(topics.num_members.max(initial=1))),
        data=data,
    )
    return page, verdict


def _findings(
    topics: Topics,
    columns: Directory,
    rows: Directory | None,
    by_importance: pd.DataFrame | None,
    link_trust: str,
) -> list[Section]:
    """Return the sections on what the fit found."""
    found = [topic_sections.all_topics(topics, columns, rows)]
    if len(topics.numbers):
        found.append(flooding.common_columns(topics, columns))
    if (shares := reason_shares(topics.posterior)) is not None:
        found.append(topic_sections.reasons(shares))
    if rows is not None and by_importance is not None:
        found.append(topic_sections.link_flow(topics, columns, link_trust))
        found.append(flooding.most_linked(topics, rows, by_importance))
    return found


def _script_data(
    topics: Topics, columns: Directory, rows: Directory | None
) -> tuple[str, dict[Directory, int]]:
    """Pack what the script shows, and say how many entries of each directory that holds."""
    needed = {columns: topics.needed_columns()} | ({rows: topics.needed_rows()} if rows else {})
    # Fewer entries are tried until they fit. The lists of similar ones are made only once.
    most, posterior = _MOST_ENTRIES, topics.posterior
    similar = {side: side.similar(side.choose(most, np.zeros(0))) for side in needed}
    while True:
        lists = {side: tuple(part[:most] for part in similar[side]) for side in needed}
        codes = {
            side: side.choose(most, np.append(needed[side], lists[side][0])) for side in needed
        }
        views = topics.views(
            columns.places(codes[columns]), rows.places(codes[rows]) if rows else None
        )
        for number, view in views.items():
            stability = posterior.stability[number]
            view |= {"name": posterior.topic_names[number], "recurs": bool(stability >= RECURS)}
            view |= {"size": size_text(posterior.sizes[number])}
            view |= {"stability": stability_text(stability)}
        sides = {side.noun: side.entries(codes[side], *lists[side]) for side in needed}
        data = pack(
            {"sides": sides, "topics": views, "letters": PLAIN_LETTERS, "numSimilar": NUM_SIMILAR}
        )
        if len(data) <= _MOST_BYTES or not most:
            return data, {side: len(chosen) for side, chosen in codes.items()}
        most = int(0.8 * min(most, max(map(len, codes.values()))) * _MOST_BYTES / len(data))


def _source(posterior: Posterior) -> str:
    """Name the data. A file's folders are left out, since the page gets passed on."""
    if posterior.axes.terms is GRAPH:
        assert isinstance(posterior, Sampled)
        source = posterior.problem.graph.reading.source
    else:
        assert isinstance(posterior, Mode | SampledCorpus)
        said = "".join(posterior.corpus.intake.sources[:1])
        found = re.search(r"(?:^The| from) ([^(]+?)(?:, numbered| \(|\.(?: |$))", said)
        size = counted(posterior.corpus.num_documents, "document")
        source = "the " * said.startswith("The") + found[1] if found else size
    return re.sub(r"^((?:the \w+ part of )*).*[/\\](?=.)", r"\1", source)


def _introduction(posterior: Posterior, model: str) -> str:
    """Say what was fitted and how, and so explain the words that the page uses."""
    terms, rows, columns, frequencies, links = posterior.axes
    row, column = counted(len(rows), terms.row), counted(len(columns), terms.column)
    units = counted(int(frequencies.sum()), terms.unit)
    if links is None:
        data = (
            f"The data are {units}. In each, one of {row} follows (or buys, plays or cites) one "
            f"of {column}."
        )
    else:
        data = f"The data are {row} with {counted(links.nnz, 'link')} between them, and {units}: "
        data += f"single uses of {column}."
    if isinstance(posterior, Mode):
        runs = f"{counted(len(posterior.restarts), 'time')}, in runs called restarts"
    else:
        assert isinstance(posterior, Sampled)
        sweeps = counted(posterior.run.schedule.num_sweeps, "sweep")
        runs = (
            f"{counted(len(posterior.chains), 'time')}, in runs called chains. Each began at "
            f"random and made {sweeps} through the data"
        )
    return f"{data} The topic model {model} was fitted {runs}. The best one's topics are reported."


def _about(topics: Topics, settings: Mapping[str, Any], held: Mapping[Directory, int]) -> Section:
    """Say whom the page holds and leaves out, and list the settings."""
    posterior, amounts = topics.posterior, []
    parts: list[Any] = []
    for side, size in held.items():
        whole = counted(len(side.ids), side.noun)
        amounts.append(f"all {whole}" if size == len(side.ids) else f"{size:,} of the {whole}")
        if size < len(side.ids):
            parts += [
                f"To stay small, it keeps the {side.noun}s with the most {side.counted_noun}s, and "
                f"any that a topic lists. It leaves out the other {len(side.ids) - size:,}, but a "
                "search for a whole name or id still tells whether that is in the data.",
                advice.look_up(side.noun),
            ]
    answer = f"It holds {' and '.join(amounts)}"
    if len(held) == 1:
        answer += ", and no readers"
        text = "A report gets passed on, so it does not say who the readers are or what each likes."
        assert isinstance(posterior, Sampled)
        if Exclusions(posterior.problem.graph).same_accounts:
            text += (
                " Here readers and writers are the same accounts. An account is shown only as a "
                "writer: its topics are those of its followers, not of whom it follows. But where "
                "follows are returned, the two are much alike."
            )
        parts += [text, advice.include_readers()]
    if isinstance(posterior, Sampled):
        parts.append(posterior.run.note)
    rows = [
        [name, value or "yes"] for name, _, value in (s.partition(" ") for s in shown(settings))
    ]
    parts.append(Listing(["Setting", "Value"], rows, "The settings of the fit", num_labels=2))
    return Section("About", "Who is in this page?", f"{answer}.", parts)
