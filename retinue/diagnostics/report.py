"""One page from which to decide whether to trust a fit."""

from __future__ import annotations

from typing import Any

from retinue.archive import FilePath
from retinue.data.atomic import atomic_write, require_writable
from retinue.data.reading import counted
from retinue.diagnostics.graph_report import graph_sections
from retinue.diagnostics.names import Names
from retinue.diagnostics.page import render
from retinue.diagnostics.verdict import Verdict, diagnose


def write_report(fit: Any, path: FilePath, *, test: Any = None, names: Any = None) -> Verdict:
    """Write the report of a fit as one HTML file, and return its verdict.

    Parameters
    ----------
    test
        Held-out edges, as a `Graph` or anything that `read_edges` reads.
    names
        Display names of the writers: a mapping or Series from ids, or a table of ids and names.
    """
    require_writable(path)
    graph = fit.graph
    names = Names(graph.writers, names)
    verdict = diagnose(fit, test)
    title = f"{fit.model.name} with {counted(fit.num_topics, 'topic')}"
    subtitle = (
        f"{counted(graph.num_edges, 'edge')} from {counted(graph.num_readers, 'reader')} to "
        f"{counted(graph.num_writers, 'writer')} · {counted(len(fit.chains), 'chain')} of "
        f"{counted(fit.run.schedule.num_sweeps, 'sweep')}"
    )
    page = render(title, subtitle, verdict, graph_sections(fit, verdict, names))
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
    return verdict
