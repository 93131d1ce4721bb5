"""One page from which to decide whether to trust a fit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from retinue.diagnostics import sections
from retinue.diagnostics.display_names import Names
from retinue.diagnostics.page import render
from retinue.diagnostics.verdict import Verdict
from retinue.machine.threads import Threads
from retinue.messages import counted
from retinue.posterior.interface import Posterior
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled


def report(
    posterior: Posterior,
    settings: Mapping[str, Any],
    topics: Callable[[int], pd.DataFrame],
    diagnose: Callable[[], Verdict],
    names: Any = None,
    important: pd.DataFrame | None = None,
) -> tuple[str, Verdict]:
    """Return the page as HTML, and its verdict.

    Parameters
    ----------
    topics, diagnose
        They give a table of each topic's leading columns, and the verdict. On a large graph the two
        take about as long, so they run side by side.
    names
        Display names of writers or documents, as `Names` takes them.
    important
        Each topic's most important documents, if the documents have links.
    """
    axes = posterior.axes
    names = Names(axes.columns if axes.links is None else axes.rows, names)
    with Threads(1) as threads:
        listed = threads.submit(topics, sections.depth(posterior.num_topics))
        verdict, checks = diagnose(), sections.predictive_checks(posterior)
        leading = listed.result()
    parts = [
        sections.convergence(posterior, verdict, names),
        sections.held_out(posterior, verdict.scores),
        checks,
        sections.topics(posterior, leading, important, names),
    ]
    if important is not None:
        parts += [sections.link_flow(posterior), sections.most_linked(posterior, important, names)]
    elif isinstance(posterior, Sampled) and axes.links is None:
        parts.append(sections.most_followed(posterior, leading, names))
    parts.append(sections.settings(posterior, settings))
    title = f"{settings['model']} with {counted(posterior.num_topics, 'topic')}"
    return render(title, _summary(posterior), verdict, parts), verdict


def _summary(posterior: Posterior) -> str:
    """Say in one line what was fitted, and for how long."""
    terms, rows, columns, frequencies, links = posterior.axes
    sizes = [
        counted(len(rows), terms.row),
        counted(len(columns), terms.column),
        counted(int(frequencies.sum()), terms.unit),
        *([] if links is None else [counted(links.nnz, "link")]),
    ]
    runs = ""
    if isinstance(posterior, Sampled):
        sweeps = counted(posterior.run.schedule.num_sweeps, "sweep")
        runs = f"{counted(len(posterior.chains), 'chain')} of {sweeps}"
    elif isinstance(posterior, Mode):
        runs = f"{counted(len(posterior.restarts), 'restart')} of EM"
    return f"{', '.join(sizes)} · {runs}"
