"""Reading a corpus from files or Python objects."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.cells import as_column, as_text, tidy
from retinue.data.corpus import WORD, Corpus, Intake
from retinue.data.ids import Ids
from retinue.errors import InputError, require_count
from retinue.io.document_sources import TEXT_SUFFIXES, is_folder, read_rows
from retinue.io.links import read_links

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
        Series of texts, or a matrix of counts with a row for each document.
    links
        Pairs of a source's id and a target's, in any form that `read_edges` reads, or a sparse
        matrix whose rows and columns are the documents in the order given.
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
        A corpus read earlier, whose columns are used if the table has them.
    **options
        ``columns`` (the id's and then one or more of text, or one of text alone), ``separator``,
        ``header``, ``skip``, ``quotes``, ``encoding`` and ``sheet``, as for `read_edges`.
    """
    if unknown := [name for name in options if name not in _TABLE_OPTIONS]:
        raise InputError(f"--{unknown[0].replace('_', '-')} does not apply to documents.")
    if isinstance(source, Corpus):
        order = np.arange(source.num_documents)
        return source if links is None else _linked(source, order, links, link_options, False)
    column = labels if isinstance(labels, str | int) else None
    rows = read_rows(source, column, options, like.intake if like else Intake())
    labels = rows.labels if labels is None or column is not None else labels
    listed = stop_words is not None and not isinstance(stop_words, str)
    intake = Intake(
        sources=(rows.reading,),
        columns=list(rows.columns),
        width=rows.width,
        stop_words=sorted({word.lower() for word in stop_words or ()}) if listed else stop_words,  # type: ignore[arg-type]
        token_pattern=token_pattern,
        repeated_documents=rows.repeated,
        other_files=rows.other_files,
    )
    counts, usual = rows.content, 1
    if not sparse.issparse(counts):
        if vocabulary is not None:
            raise InputError("vocabulary names the columns of a matrix. Leave it out for texts.")
        counts, vocabulary = _count_words(rows.content, intake)
        usual = min(5, max(1, counts.shape[0] // 100))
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
    return _linked(corpus.without_rare_words(least), codes, links, link_options, is_folder(source))


def _count_words(texts: Iterable[str], intake: Intake) -> tuple[sparse.csr_array, Sequence[str]]:
    from sklearn.feature_extraction.text import CountVectorizer

    if isinstance(intake.stop_words, str) and intake.stop_words != "english":
        raise InputError(
            f"stop_words must be 'english', a list of words or None, not {intake.stop_words!r}."
        )
    counter = CountVectorizer(
        preprocessor=lambda text: unicodedata.normalize("NFC", text.lower()),
        stop_words=intake.stop_words,
        token_pattern=_word() if intake.token_pattern == WORD else intake.token_pattern,
    )
    try:
        split = counter.build_analyzer()
    except (re.error, ValueError) as error:
        raise InputError(f"token_pattern {intake.token_pattern!r} is no use: {error}.") from error
    if not any(map(split, texts)):  # which scikit-learn would refuse, though links may place them
        return sparse.csr_array((len(list(texts)), 0), dtype=np.int32), []
    counter = CountVectorizer(analyzer=split, token_pattern=None, dtype=np.int32)
    return sparse.csr_array(counter.fit_transform(texts)), counter.get_feature_names_out().tolist()


@cache
def _word() -> str:
    """Return `WORD`, letting a word hold the marks (vowel signs, say) that `re` leaves out."""

    def is_mark(code: int) -> bool:
        joiner, styles_emoji = code in (0x200C, 0x200D), 0xFE00 <= code <= 0xFE0F
        return joiner or (unicodedata.category(chr(code))[0] == "M" and not styles_emoji)

    runs = (list(run) for marked, run in groupby(range(0x20000), is_mark) if marked)
    marks = "".join(f"{chr(run[0])}-{chr(run[-1])}" for run in runs)
    return rf"\b(?=[^\W\d_])(?<!\w[{marks}])\w[\w{marks}]+"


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
    corpus: Corpus, codes: Vector, source: Any, options: Mapping[str, Any] | None, files: bool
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

    links = read_links(source, find, options, known=(corpus.ids,))
    intake = replace(
        corpus.intake,
        sources=tuple(filter(None, (*corpus.intake.sources, links.reading))),
        self_links=int((links.known & (links.source == links.target)).sum()),
        unknown_links=int((~links.known).sum()),
        unknown_example=links.unknown_example,
    )
    return replace(corpus, links=links.matrix(size), intake=intake)
