"""What the commands share for input: documents' options, and reading files beside a fit."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

import retinue
from retinue.cli.output import tell
from retinue.errors import InputError
from retinue.io.options import add_reading_options, reading_options

if TYPE_CHECKING:
    from retinue.data.corpus import Corpus
    from retinue.data.graph import Graph
    from retinue.predict.new_documents import NewDocuments
    from retinue.results.document_fit import DocumentFit

# Each flag, the keyword of `retinue.fit` that it sets, its type and its help.
SETTINGS = (
    ("--xi", "xi", float, "the belief in the links, from 0 to 0.99 (default: 0.5)"),
    ("--eta", "eta", float, "each word's prior count in a topic (default: 0.1)"),
    ("--ranking", "ranking", str, "pagerank (the default) or hits"),
    ("--direction", "direction", str, "both (the default) takes links both ways, or directed"),
    ("--damping", "damping", float, "the ranking's lambda: following a link (default: 0.85)"),
    ("--stay", "stay", float, "the ranking's alpha: keeping a topic (default: 0.85)"),
    ("--start", "start", str, "spectral (the default) or random"),
    ("--restarts", "num_restarts", int, "runs of EM, of which the best is kept (default: 4)"),
    ("--rankings", "num_rankings", int, "rounds that rank afresh (default: 5, or all if random)"),
    ("--max-rounds", "max_rounds", int, "the most rounds of one run (default: 500)"),
    ("--tolerance", "tolerance", float, "the change in theta at which EM stops (default: 0.0003)"),
    ("--topic-prior", "a", float, "link-prior: each topic's prior count (default: 1)"),
    ("--document-prior", "b", float, "link-prior: a document's count in a topic (default: 0.01)"),
)
_SPLITTING = ("stop_words", "token_pattern", "min_documents")


def add_link_options(parser: ArgumentParser) -> Any:
    """Add the options for documents' links and labels, and return their group."""
    group = parser.add_argument_group("reading documents")
    group.add_argument(
        "--links",
        metavar="LINKS",
        help="a list of links between documents; its reading options are --links-columns, "
        "--no-links-header and so on",
    )
    group.add_argument("--labels", metavar="COLUMN", help="classes to score by (default: label)")
    add_reading_options(parser, "links-")
    return group


def add_document_options(parser: ArgumentParser) -> None:
    """Add all the options of `read_documents`."""
    add = add_link_options(parser).add_argument
    add("--stop-words", metavar="FILE", help="english (the default), none, or a file of words")
    add("--token-pattern", metavar="REGEX", help="a word (default: two characters or more)")
    add("--min-documents", type=int, metavar="N", help="drop rarer words (default: up to 5)")


def new_document_options(options: Namespace) -> dict[str, Any]:
    """Return the keywords of `read_documents` that do not say how text becomes words."""
    given = reading_options(options)
    if given.get("format") in ("table", "documents"):
        del given["format"]
    link_options = reading_options(options, "links-")
    return given | {"links": options.links, "labels": options.labels, "link_options": link_options}


def read_input(options: Namespace, documents: bool = False, **edge_options: Any) -> Graph | Corpus:
    """Read ``options.file`` as documents if it or an option says so, and otherwise as edges."""
    from retinue.io.columns import DocumentsError
    from retinue.io.files import File

    given = {name: value for name in _SPLITTING if (value := getattr(options, name)) is not None}
    source = options.file
    if not (documents or given or options.links or options.labels or os.path.isdir(source)):
        # A file can be read again, which spares holding it while it is coded. A pipe cannot.
        source = source if os.path.isfile(source) else File(source, options.encoding)
        try:
            return retinue.read_edges(source, **reading_options(options), **edge_options)
        except DocumentsError:
            pass
    from retinue.io.documents import read_documents

    if options.stop_words == "none":
        given["stop_words"] = None
    elif options.stop_words not in (None, "english"):
        given["stop_words"] = File(options.stop_words, None).data.decode(errors="replace").split()
    return read_documents(source, **given, **new_document_options(options))


def read_test_edges(graph: Graph, options: Namespace) -> Graph:
    """Read ``options.test`` as a fit's graph was read, and say how."""
    from retinue.io.held_out_reading import read_like

    test = read_like(graph, options.test, **reading_options(options))
    tell(test.reading)
    return test


def read_new_documents(
    fit: DocumentFit, path: str, links: Any = None, **given: Any
) -> NewDocuments:
    """Read documents as a fit's were read, and say how."""
    from retinue.predict.new_documents import read_new

    new = read_new(fit, path, links, **given)
    tell(new.describe())
    return new


def load_documents(path: str) -> DocumentFit:
    """Open a fit, and refuse one of a graph."""
    fit = retinue.load(path)
    if isinstance(fit, retinue.Fit):
        raise InputError(f"{path} is a fit of a graph, and this command is for documents.")
    return fit
