"""Reading a corpus from files or Python objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.cells import as_column, as_text, tidy
from retinue.data.corpus import WORD, Corpus, Intake
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError, require_count
from retinue.io.document_sources import open_documents
from retinue.io.files import TEXT_SUFFIXES
from retinue.io.links import read_links
from retinue.io.options import Options
from retinue.io.tokens import count_words

_TABLE_OPTIONS = ("columns", "separator", "header", "skip", "quotes", "encoding", "sheet")


def read_documents(
    source: Any,
    links: Any = None,
    *,
    ids: Any = None,
    vocabulary: Any = None,
    labels: Any = None,
    stop_words: str | Iterable[str] | None = "english",
    token_pattern: str = WORD,
    min_documents: int | None = None,
    link_options: Mapping[str, Any] | None = None,
    like: Corpus | None = None,
    **options: Any,
) -> Corpus:
    """Read documents and the links between them. ``corpus.describe()`` says what was set aside.

    Parameters
    ----------
    source
        A table of ids and texts (a file or a DataFrame), a folder of text files, a list, dict or
        Series of texts, or a matrix of counts with a row for each document (in a file, Matrix
        Market or LDA-C).
    links
        Pairs of a source's id and a target's, in any form that `read_edges` reads, or a sparse
        matrix whose rows and columns are the documents in the order given. By default, a
        table's column of lists called references or the like.
    ids, vocabulary
        The ids of a list's texts or a matrix's rows, and the words of its columns. By default,
        their numbers from 0.
    labels
        Classes to score a fit against: a list in the documents' order, a dict or Series by id, or
        the name of the table's column. By default, one called label, class, category or section.
    stop_words
        ``"english"``, a list of words to drop, or None.
    token_pattern
        A regular expression for a word, applied to the text in lower case.
    min_documents
        Drop the words that are in fewer documents. By default, 1 for every 100 texts, from 1 up to
        5. A matrix loses only its empty columns.
    link_options
        The options of `read_edges`, for the links.
    like
        A corpus read earlier. These documents are read in the same way: with its columns and
        options where they apply, and always with its stop words and its pattern for a word.
    **options
        ``columns`` (the id's and then one or more of text, or one of text alone), ``separator``,
        ``header``, ``skip``, ``quotes``, ``encoding`` and ``sheet``, as for `read_edges`.

    Returns
    -------
    Corpus
        The counts of words, the links and the labels.

    Examples
    --------
    >>> retinue.read_documents({"a": "Genes and cells", "b": "Cells divide"}, [("a", "b")])
    Corpus(2 documents, 3 words, 4 tokens, 1 link)
    """
    if unknown := [name for name in options if name not in _TABLE_OPTIONS]:
        raise InputError(f"`{unknown[0]}` does not apply to documents.")
    layout = Reading()
    if like is not None:
        earlier = like.intake
        stop_words, token_pattern = earlier.stop_words, earlier.token_pattern
        layout = earlier.table or Reading.from_dict(
            {"columns": [*earlier.columns], "width": earlier.width}
        )
        link_options = {"like": earlier.links, **(link_options or {})}
    if isinstance(source, Corpus):
        if like is not None and source.vocabulary.integers:
            _require_same_columns(source.intake, like)
        order = np.arange(source.num_documents)
        return source if links is None else _linked(source, order, links, link_options)
    column = labels if isinstance(labels, str | int) else None
    rows = open_documents(source, column, Options(**options, like=layout))
    labels = rows.labels if labels is None or column is not None else labels
    listed = stop_words is not None and not isinstance(stop_words, str)
    counts, usual, record = rows.content, 1, rows.record or Reading()
    intake = Intake(
        sources=(rows.said,),
        columns=list(record.columns),
        width=counts.shape[1] if sparse.issparse(counts) else record.width,
        stop_words=sorted({word.lower() for word in stop_words or ()}) if listed else stop_words,  # type: ignore[arg-type]
        token_pattern=token_pattern,
        repeated_documents=rows.repeated,
        other_files=rows.other_files or 0,
        table=rows.record,
    )
    if not sparse.issparse(counts):
        if vocabulary is not None:
            raise InputError("`vocabulary` names the columns of a matrix. Leave it out for texts.")
        counts, vocabulary = count_words(rows.content, intake)
        usual = min(5, max(1, counts.shape[0] // 100)) if like is None else 1
    elif vocabulary is None:
        vocabulary = rows.vocabulary
        if like is not None:
            _require_same_columns(intake, like)
    elif isinstance(vocabulary, Mapping):  # as scikit-learn's `vocabulary_`
        vocabulary = sorted(vocabulary, key=vocabulary.__getitem__)

    size = counts.shape[0]
    documents, codes = _distinct(rows.ids if ids is None else ids, size, "id")
    words, word_codes = _distinct(vocabulary, counts.shape[1], "word")
    order = np.argsort(codes)
    counts = sparse.csr_array(
        (counts.data, word_codes[counts.indices], counts.indptr), counts.shape
    )
    corpus = Corpus(
        documents,
        words,
        counts[order],
        sparse.csr_array((size, size), dtype=np.int8),
        _labels(labels, source, documents, codes),
        intake,
    )
    least = usual if min_documents is None else require_count("min_documents", min_documents)
    corpus, files = corpus.without_rare_words(least), rows.other_files is not None
    if links is None and rows.links is not None:
        return _linked(corpus, codes, rows.links, {"split": False}, required=False)
    return _linked(corpus, codes, links, link_options, files=files)


def _require_same_columns(matrix: Intake, like: Corpus) -> None:
    """Refuse a matrix whose columns have no names, unless they can be those of ``like``."""
    kind, earlier = (intake.table and intake.table.format for intake in (matrix, like.intake))
    if kind != earlier or not (kind or like.vocabulary.integers):
        raise InputError("Name the matrix's columns: pass read_documents(matrix, vocabulary=...).")
    width = like.intake.width or like.num_words + like.intake.rare_words
    if kind != "lda-c" and matrix.width not in (None, width):  # LDA-C does not state its width
        raise InputError(
            f"The matrix has {matrix.width:,} columns, but the fitted one had {width:,}. Give the "
            "same columns, or name them with `vocabulary`."
        )


def _labels(labels: Any, source: Any, ids: Ids, codes: Vector) -> Vector:
    """Return each document's class. ``codes`` has each document's code, in the order given."""
    result = np.full(len(ids), "", object)
    if labels is None:
        return result
    series = hasattr(labels, "iloc")
    if series and _shares_rows(labels, source):
        labels = labels.reindex(source.index)
    elif isinstance(labels, Mapping) or (series and _holds_ids(labels.index, ids)):
        codes, labels = ids.find(list(labels.keys())), [label for _, label in labels.items()]
    classes = as_text(_column(labels, len(codes), "label")).fill_null("").to_numpy()
    result[codes[codes >= 0]] = classes[codes >= 0]
    return result


def _shares_rows(labels: Any, source: Any) -> bool:
    """Return whether a Series is indexed by the rows of the documents' own pandas object."""
    if not hasattr(source, "iloc") or labels.index.names != source.index.names:
        return False
    own = source.ndim == 1 or labels.name in source.columns or labels.index.equals(source.index)
    return own and labels.index.is_unique and labels.index.isin(source.index).any()


def _holds_ids(index: Any, ids: Ids) -> bool:
    """Return whether an index names documents. The one that pandas makes up only counts rows."""
    if index.dtype.kind == "O":
        return True
    if index.name is None and index.tolist() == list(range(len(ids))):
        return False
    found = ids.find(index.tolist()) >= 0
    return index.is_unique and bool(found.all() or found.sum() == len(ids) or index.name)


def _column(values: Any, size: int, noun: str) -> pl.Series:
    column = as_column(values)
    if len(column) != size:
        raise InputError(f"{len(column):,} {noun}s were given, where {size:,} are needed.")
    return column


def _distinct(values: Any, size: int, noun: str) -> tuple[Ids, Vector]:
    column = _column(np.arange(size) if values is None else values, size, noun)
    ids, codes = Ids.encode(column if column.dtype.is_integer() else tidy(as_text(column)))
    if len(ids) < size:
        raise InputError(
            f"The {noun} {str(ids[np.bincount(codes).argmax()])!r} occurs more than once. "
            f"Each {'document' if noun == 'id' else 'column'} needs its own."
        )
    return ids, codes


def _linked(
    corpus: Corpus,
    codes: Vector,
    source: Any,
    options: Mapping[str, Any] | None,
    *,
    files: bool = False,
    required: bool = True,
) -> Corpus:
    """Give a corpus its links. ``codes`` has each document's code, in the order given."""
    size = corpus.num_documents
    if sparse.issparse(source) and source.shape != (size, size):
        raise InputError(f"A matrix of links must have shape {size, size}, not {source.shape}.")

    def find(ids: Ids) -> Vector:
        if sparse.issparse(source):
            return codes[ids[:]]
        found = corpus.ids.find(ids)
        if files:  # links may well name a file with its suffix
            paths = [PurePosixPath(str(name)) for name in ids[found < 0]]
            stems = [p.with_suffix("") if p.suffix in TEXT_SUFFIXES[1:] else p for p in paths]
            found[found < 0] = corpus.ids.find([str(stem) for stem in stems])
        return found

    links = read_links(source, find, options, known=(corpus.ids,), required=required)
    intake = replace(
        corpus.intake,
        sources=tuple(filter(None, (*corpus.intake.sources, links.reading * required))),
        self_links=int((links.known & (links.source == links.target)).sum()),
        unknown_links=int((~links.known).sum()),
        unknown_example=links.unknown_example,
        links=links.record if required else None,
    )
    return replace(corpus, links=links.matrix(size), intake=intake)
