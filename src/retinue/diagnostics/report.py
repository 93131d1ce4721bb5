"""One page from which to decide whether to trust a fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from retinue.diagnostics.display_names import Names
from retinue.diagnostics.graph_report import graph_report, graph_summary
from retinue.diagnostics.page import render
from retinue.diagnostics.verdict import Verdict
from retinue.io.archive import FilePath
from retinue.io.atomic import atomic_write, require_replaceable
from retinue.messages import counted
from retinue.results.graph_fit import Fit

if TYPE_CHECKING:
    from retinue.results.document_fit import DocumentFit


def write_report(
    fit: Fit | DocumentFit, path: FilePath, *, test: Any = None, names: Any = None
) -> Verdict:
    """Write the report of a fit as one HTML file, and return its verdict.

    Parameters
    ----------
    test
        Held-out edges, as anything that `read_edges` reads; or documents, for `read_documents`.
    names
        Display names of writers or documents: a mapping, a Series, or a table of ids and names.
    """
    require_replaceable(path, "report")
    if isinstance(fit, Fit):
        subtitle = graph_summary(fit)
        verdict, sections = graph_report(fit, test, Names(fit.graph.writers, names))
    else:
        from retinue.diagnostics.document_report import document_report, document_summary

        subtitle = document_summary(fit)
        verdict, sections = document_report(fit, test, Names(fit.corpus.ids, names))
    title = f"{fit.settings['model']} with {counted(fit.num_topics, 'topic')}"
    page = render(title, subtitle, verdict, sections)
    with atomic_write(path, "report") as file:
        file.write(page.encode(errors="replace"))
    return verdict
