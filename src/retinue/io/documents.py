"""Reading a corpus from files or Python objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.cells import as_column, as_text, tidy
from retinue.data.corpus import Corpus
from retinue.data.ids import Ids
from retinue.data.intake import Intake
from retinue.data.listed_ids import in_order
from retinue.data.reading import Reading
from retinue.data.text_rules import WORD, Tokenizer
from retinue.data.word_counts import merge_forms, phrase_of
from retinue.errors import InputError, require_count
from retinue.io.document_sources import Documents, Named, open_documents
from retinue.io.files import TEXT_SUFFIXES
from retinue.io.links import read_links
from retinue.io.options import Options
from retinue.io.tokens import TextOptions, check_spaces, count_documents, read_alike
from retinue.messages import counted

_TABLE_OPTIONS = ("columns", "separator", "header", "skip", "quotes", "encoding", "sheet")


def read_documents(
    source: Any,
    links: Any = None,
    *,
    ids: Any = None,
    vocabulary: Any = None,
    labels: Any = None,
    references: str | int | bool | None = None,
    stop_words: str | Iterable[str] | None = "auto",
    token_pattern: str = WORD,
    tokenizer: Tokenizer | None = None,
    stem: str | bool | None = None,
    phrases: str | bool | Iterable[str] | None = None,
    phrase_threshold: float | None = None,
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
        Market or LDA-C). A list of tokens may stand for each text, and is taken as it is.
    links
        Pairs of a source's id and a target's, in any form that `read_edges` reads, or a sparse
        matrix whose rows and columns are the documents in the order given. By default, those
        of ``references``.
    ids, vocabulary
        The ids of a list's texts or a matrix's rows, and the words of its columns. By default,
        their numbers from 0.
    labels
        Classes to score a fit against: a list in the documents' order, a dict or Series by id, or
        the name of the table's column. By default, one called label, class, category or section.
    references
        The table's column that lists each document's links, or False for none. By default, one
        called references, referenced_works or the like.
    stop_words
        The words to drop: a language such as ``"french"`` or ``"fr"``, several with commas between
        them, a list of words, or None. By default, those of the language of ``stem`` or else of
        English, and none for your own tokens.
    token_pattern
        A regular expression for a word, applied to the text in lower case.
    tokenizer
        A function from a text to its list of tokens, in the place of ``token_pattern``.
    stem
        A language, for its Snowball stemmer. The forms of a stem count as one word, which is shown
        as the commonest of them. True means the language of ``stop_words``, or else English.
    phrases
        Phrases that count as one word each: a list, or ``"auto"`` to find them in the documents.
    phrase_threshold
        From 0 to 1: how strongly two words must go together (their NPMI) for ``"auto"`` to join
        them. By default, 0.5.
    min_documents
        Drop the words that are in fewer documents. By default, 1 for every 100 texts, from 1 up to
        5. A matrix loses only its empty columns.
    link_options
        The options of `read_edges`, for the links.
    like
        A corpus read earlier. These documents are read in the same way: with its columns and
        options where they apply, and always with its rules for words. Only ``tokenizer`` may be
        given again.
    **options
        ``columns`` (the id's and then one or more of text, or one of text alone), ``separator``,
        ``header``, ``skip``, ``quotes``, ``encoding`` and ``sheet``, as for `read_edges`.

    Returns
    -------
    Corpus
        The counts of words, the links and the labels, with the documents in the order given.

    Examples
    --------
    >>> retinue.read_documents({"a": "Genes and cells", "b": "Cells divide"}, [("a", "b")])
    Corpus(2 documents, 3 words, 4 tokens, 1 link)
    """
    if unknown := [name for name in options if name not in _TABLE_OPTIONS]:
        raise InputError(f"`{unknown[0]}` does not apply to documents.")
    text = TextOptions(stop_words, token_pattern, tokenizer, stem, phrases, phrase_threshold)
    least = None if min_documents is None else require_count("min_documents", min_documents)
    layout, earlier = Reading(), Intake() if like is None else like.intake
    if like is not None:
        layout = earlier.table or Reading.from_dict(
            {"columns": [*earlier.columns], "width": earlier.width}
        )
        link_options = {"like": earlier.links, **(link_options or {})}
    if isinstance(source, Corpus):
        text.require_none("a corpus has been split into words already", "tokenizer")
        if like is not None and source.vocabulary.integers:
            _require_same_columns(source.intake, like)
        elif like is not None:
            source = read_alike(source, like)
        return source if links is None else _linked(source, links, link_options)
    if links is not None and references not in (None, False):
        raise InputError("Give the links by `links` or by `references`, not by both.")

    column = labels if isinstance(labels, str | int) else None
    named = Named(column, references if links is None else False, earlier)
    rows = open_documents(source, named, Options(**options, like=layout))
    labels = rows.labels if labels is None or column is not None else labels
    record, is_matrix = rows.record or Reading(), rows.given_as == "counts"
    size = rows.content.shape[0] if is_matrix else len(rows.content)
    least = least or (1 if is_matrix or like is not None else min(5, max(1, size // 100)))
    intake = Intake(
        sources=(rows.said,),
        columns=list(record.columns),
        width=rows.content.shape[1] if is_matrix else record.width,
        rules=text.rules(rows.given_as, like),
        references=rows.references,
        repeated_documents=rows.repeated,
        other_files=rows.other_files or 0,
        table=rows.record,
    )
    documents = in_order(*_distinct(rows.ids if ids is None else ids, size, "id"))
    counts, words, intake = _counted(rows, vocabulary, intake, text, least, like)
    words, codes = _distinct(words, counts.shape[1], "word")
    counts = sparse.csr_array((counts.data, codes[counts.indices], counts.indptr), counts.shape)
    no_links = sparse.csr_array((size, size), dtype=np.int8)
    corpus = Corpus(documents, words, counts, no_links, _labels(labels, source, documents), intake)
    corpus = corpus.without_rare_words(least)
    if like is None:
        corpus = _noting(corpus, *_on_words(corpus, text))
    if rows.links is None:
        return _linked(corpus, links, link_options, files=rows.other_files is not None)
    own = rows.links
    if like is not None:  # a link to an earlier document is for the fit to use, and is not unknown
        corpus, targets = replace(corpus, references=own), own["target"]
        own = own.filter((like.ids.find(targets) < 0) | (documents.find(targets) >= 0))
    return _linked(corpus, own, {"split": False}, required=False)


def _counted(
    rows: Documents, words: Any, intake: Intake, text: TextOptions, least: int, like: Corpus | None
) -> tuple[sparse.csr_array, Any, Intake]:
    """Return the counts of documents in any form, the words of the columns, and the record."""
    counts, rules = rows.content, intake.rules
    if rows.given_as != "counts":
        if words is not None:
            raise InputError("`vocabulary` names the columns of a matrix. Leave it out for texts.")
        counts, words, rules = count_documents(rows.content, rules, text, least)
        intake = replace(intake, rules=rules)
        if rules.given_as != "tokens" and rules.token_pattern == WORD:
            note = check_spaces(counts, words, like)
            intake = replace(intake, sources=tuple(filter(None, (*intake.sources, note))))
    elif words is None:
        if like is not None:
            _require_same_columns(intake, like)
        if rules.stem:
            raise InputError("`stem` needs the words of the matrix's columns. Give `vocabulary`.")
        return counts, rows.vocabulary, intake
    elif isinstance(words, Mapping):  # as scikit-learn's `vocabulary_`
        words = sorted(words, key=words.__getitem__)
    if rules.stem:
        words = as_text(_column(words, counts.shape[1], "word")).to_list()
        counts, words = merge_forms(counts, words, rules, () if like is None else like.vocabulary)
    return counts, words, intake


def _on_words(corpus: Corpus, text: TextOptions) -> Iterator[str]:
    """Say what stemming and phrases did."""
    rules = corpus.intake.rules
    if rules.stem:
        yield f"Merged the forms of each word with the {rules.stem} stemmer."
        if text.stop_words is not None and rules.stop_words is None and rules.given_as == "texts":
            yield "There is no list of stop words for that language: give one as `stop_words`."
    if text.finds_phrases or rules.phrases:
        phrases = corpus.phrases
        examples = f", such as {', '.join(map(repr, phrases[:3]))}" if phrases else ""
        yield f"Found {counted(len(phrases), 'phrase')}{examples}."
    if rules.phrases and not text.finds_phrases:
        listed = np.array(list(map(phrase_of, rules.phrases)))
        if len(absent := listed[corpus.find_words(listed.tolist()) < 0]):
            yield (
                f"{len(absent):,} of those listed, such as {str(absent[0])!r}, occurred in no "
                "document or in fewer than `min_documents`."
            )


def _noting(corpus: Corpus, *sentences: str) -> Corpus:
    """Return a corpus whose record has one more line, unless there is nothing to say."""
    sources = tuple(filter(None, (*corpus.intake.sources, " ".join(sentences))))
    return replace(corpus, intake=replace(corpus.intake, sources=sources))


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


def _labels(labels: Any, source: Any, ids: Ids) -> Vector:
    """Return each document's class."""
    result = np.full(len(ids), "", object)
    codes: Vector = np.arange(len(ids))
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
    source: Any,
    options: Mapping[str, Any] | None,
    *,
    files: bool = False,
    required: bool = True,
) -> Corpus:
    """Give a corpus its links."""
    size = corpus.num_documents
    if sparse.issparse(source) and source.shape != (size, size):
        raise InputError(f"A matrix of links must have shape {size, size}, not {source.shape}.")

    def find(ids: Ids) -> Vector:
        if sparse.issparse(source):
            return ids[:].astype(np.int32)
        found = corpus.ids.find(ids)
        if files:  # links may well name a file with its suffix
            paths = [PurePosixPath(str(name)) for name in ids[found < 0]]
            stems = [p.with_suffix("") if p.suffix in TEXT_SUFFIXES[1:] else p for p in paths]
            found[found < 0] = corpus.ids.find([str(stem) for stem in stems])
        return found

    links = read_links(source, find, options, known=(corpus.ids,), required=required)
    intake = replace(
        corpus.intake,
        self_links=int((links.known & (links.source == links.target)).sum()),
        unknown_links=int((~links.known).sum()),
        unknown_example=links.unknown_example,
        links=links.record if required else None,
    )
    return _noting(
        replace(corpus, links=links.matrix(size), intake=intake), links.reading * required
    )
