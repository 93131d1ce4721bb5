"""The flags that say how to read a file, and reading files as those flags say."""

from __future__ import annotations

import os
import re
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import retinue
from retinue.cli.printing import tell
from retinue.cli.user_code import function_named
from retinue.io.options import FORMATS, Options

if TYPE_CHECKING:
    from retinue.data.corpus import Corpus
    from retinue.data.graph import Graph
    from retinue.predict.new_documents import NewDocuments
    from retinue.results.document_fit import DocumentFit

_WITHOUT_FLAGS = ("known", "prefer", "low_memory", "like")
_SPLITTING = ("stop_words", "token_pattern", "stem", "phrases", "phrase_threshold", "min_documents")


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
    group.add_argument(
        "--references",
        metavar="COLUMN",
        help="the column that lists each document's links (default: references, or the like)",
    )
    group.add_argument(
        "--no-references",
        dest="references",
        action="store_const",
        const=False,
        help="take no links from the table",
    )
    add_tokenizer(group)
    add_reading_options(parser, "links-")
    return group


def add_tokenizer(parser: Any) -> None:
    """Add the option for a tokenizer of one's own, which a fit file cannot hold."""
    parser.add_argument(
        "--tokenizer",
        metavar="FUNCTION",
        help="a function from a text to its tokens, as in jieba.lcut or mine.py:split",
    )


def add_document_options(parser: ArgumentParser) -> None:
    """Add all the options of `read_documents`."""
    add = add_link_options(parser).add_argument
    add(
        "--stop-words",
        metavar="LANGUAGE|FILE",
        help="the words to drop, or none (default: those of --stem's language, or of English)",
    )
    add("--stem", metavar="LANGUAGE", help="count the forms of a word as one")
    add(
        "--phrases",
        metavar="auto|FILE",
        help="count each phrase as one word; a file has one a line",
    )
    add(
        "--phrase-threshold",
        type=float,
        metavar="X",
        help="from 0 to 1: the higher, the fewer phrases are found (default: 0.5)",
    )
    add("--token-pattern", metavar="REGEX", help="a word (default: two characters or more)")
    add("--min-documents", type=int, metavar="N", help="drop rarer words (default: up to 5)")


def new_document_options(options: Namespace) -> dict[str, Any]:
    """Return the keywords of `read_documents` that are not recorded in a fit."""
    given = reading_options(options)
    if given.get("format") in ("table", "documents"):
        del given["format"]
    given |= {name: getattr(options, name) for name in ("links", "labels", "references")}
    return given | {
        "link_options": reading_options(options, "links-"),
        "tokenizer": options.tokenizer,
    }


def read_input(options: Namespace, documents: bool = False, **edge_options: Any) -> Graph | Corpus:
    """Read ``options.file`` as documents if it or an option says so, and otherwise as edges."""
    from retinue.io.columns import DocumentsError
    from retinue.io.files import File

    given = {name: value for name in _SPLITTING if (value := getattr(options, name)) is not None}
    source = options.file
    named = options.links or options.labels or options.references or options.tokenizer
    if not (documents or given or named):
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
    elif options.stop_words and not _names_languages(options.stop_words):
        given["stop_words"] = " ".join(_lines(options.stop_words)).split()
    if options.phrases not in (None, "auto"):
        given["phrases"] = _lines(options.phrases)
    return read_documents(source, **given, **_with_function(new_document_options(options)))


def _names_languages(value: str) -> bool:
    """Return whether a value is meant as one or more languages, and not as a file."""
    is_file = os.path.exists(value) and not os.path.isdir(value)
    return value == "english" or (value.replace(",", "").isalpha() and not is_file)


def _lines(path: str) -> list[str]:
    """Return the entries of a list that has one a line, or commas or the like between them."""
    from retinue.io.files import File

    text = b"".join(File(path, None).parts.values()).decode(errors="replace")
    entries = re.split(r"[\n\t,;]", re.sub(r"(?m)^#\s.*", "", text))
    return list(filter(None, (entry.strip('" ') for entry in entries)))


def _with_function(given: dict[str, Any]) -> dict[str, Any]:
    """Return keywords with the tokenizer itself in the place of its name."""
    name = given.get("tokenizer")
    return given | {"tokenizer": name and function_named(name)}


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
    new = fit.placer.read(path, links, **_with_function(given))
    tell(new.describe())
    return new
