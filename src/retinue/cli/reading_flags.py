"""The flags that say how to read a file, and reading files as those flags say."""

from __future__ import annotations

import os
import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import retinue
from retinue.cli.printing import tell
from retinue.io.options import FORMATS, Options

if TYPE_CHECKING:
    from retinue.data.corpus import Corpus
    from retinue.data.graph import Graph
    from retinue.predict.new_documents import NewDocuments
    from retinue.results.document_fit import DocumentFit

_WITHOUT_FLAGS = ("known", "prefer", "low_memory", "like")
_SPLITTING = ("stop_words", "token_pattern", "min_documents")


def add_reading_options(parser: ArgumentParser, prefix: str = "") -> None:
    """Add the options of `read_edges` to a parser, as one group.

    With a ``prefix`` they are for a second file, and are left out of the help.
    """
    group = parser.add_argument_group("reading the input")

    def add(flag: str, **details: Any) -> None:
        if prefix:
            details["help"] = SUPPRESS
        group.add_argument(re.sub("^--(no-)?", rf"\g<0>{prefix}", flag), **details)

    add(
        "--format",
        choices=FORMATS,
        help="table: one edge a row; adjacency: a reader, then its writers; "
        "baskets: one reader's writers a line; matrix: Matrix Market; documents: ids and texts",
    )
    add("--separator", metavar="TEXT", help="what divides the cells: tab, space, ',', '::', ...")
    add(
        "--header",
        action=BooleanOptionalAction,
        help="whether the first row names the columns",
    )
    add("--columns", metavar="A,B", help="the columns to read, by name or by number from 1")
    add("--skip", type=int, metavar="N", help="ignore the first N lines")
    add("--quotes", action=BooleanOptionalAction, help='whether " encloses cells')
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first with data)")
    dest = f"{prefix}values".replace("-", "_")
    add("--values", metavar="COLUMN", help="the column of ratings, signs, weights or clicks")
    add(
        "--no-values",
        dest=dest,
        action="store_const",
        const=False,
        help="take every row as an edge",
    )
    add(
        "--min-value",
        type=float,
        metavar="X",
        help="set aside the rows with a lower value (default: those of 0 or less)",
    )
    dest = dest.replace("values", "times")
    add("--times", metavar="COLUMN", help="the column that says when each edge was made")
    add("--no-times", dest=dest, action="store_const", const=False, help="read no times")
    add(
        "--undirected",
        action=BooleanOptionalAction,
        help="whether each row is an edge both ways (default: as the file says)",
    )
    dest = dest.replace("times", "split")
    add("--split", metavar="TEXT", help="what divides the writers in a cell that lists several")
    add("--no-split", dest=dest, action="store_const", const=False, help="a cell is one writer")
    add(
        "--keep-repeats",
        action=BooleanOptionalAction,
        help="count an edge each time that it occurs, as for clicks",
    )
    add(
        "--min-follows",
        type=int,
        metavar="N",
        help="keep only the readers who follow at least N writers",
    )


def reading_options(namespace: Namespace, prefix: str = "") -> dict[str, Any]:
    """Return the reading options that were given, as keywords for `read_edges`."""
    prefix = prefix.replace("-", "_")
    flags = [option.name for option in fields(Options) if option.name not in _WITHOUT_FLAGS]
    given = {name: getattr(namespace, prefix + name) for name in flags}
    return {name: value for name, value in given.items() if value is not None}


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
    if not (documents or given or options.links or options.labels):
        # A file can be read again, which spares holding it while it is coded. A pipe cannot.
        source = (
            source
            if os.path.isfile(source) or os.path.isdir(source)
            else File(source, options.encoding)
        )
        try:
            return retinue.read_edges(source, **reading_options(options), **edge_options)
        except DocumentsError:
            pass
    from retinue.io.documents import read_documents

    if options.stop_words == "none":
        given["stop_words"] = None
    elif options.stop_words not in (None, "english"):
        words = File(options.stop_words, None).parts.values()
        given["stop_words"] = b" ".join(words).decode(errors="replace").split()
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
    new = fit.placer.read(path, links, **given)
    tell(new.describe())
    return new
