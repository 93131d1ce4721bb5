"""One page from which to decide whether to trust a fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from retinue.archive import FilePath
from retinue.data.atomic import atomic_write, require_writable
from retinue.data.reading import counted
from retinue.diagnostics.graph_report import graph_sections, graph_summary
from retinue.diagnostics.names import Names
from retinue.diagnostics.page import render
from retinue.diagnostics.verdict import Verdict, diagnose
from retinue.result import Fit

if TYPE_CHECKING:
    from retinue.documents.result import DocumentFit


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
    require_writable(path)
    if isinstance(fit, Fit):
        names, verdict = Names(fit.graph.writers, names), diagnose(fit, test)
        subtitle, sections = graph_summary(fit), graph_sections(fit, verdict, names)
    else:
        from retinue.diagnostics.document_report import document_sections, document_summary

        names, verdict = Names(fit.corpus.ids, names), diagnose(fit, test)
        subtitle, sections = document_summary(fit), document_sections(fit, verdict, names)
    title = f"{fit.settings['model']} with {counted(fit.num_topics, 'topic')}"
    page = render(title, subtitle, verdict, sections)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
    return verdict
