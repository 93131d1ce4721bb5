"""From tokens to a matrix of counts, with phrases joined and the forms of a stem merged."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from retinue.data.spelling import id_text
from retinue.data.text_rules import GAP, TextRules


class Memo(dict[Any, Any]):
    """A function's results. Looking one up is far quicker than calling even a cached function."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __missing__(self, key: Any) -> Any:
        self[key] = value = self._function(key)
        return value


def count_words(
    documents: Iterable[list[str]], rules: TextRules
) -> tuple[sparse.csr_array, list[str]]:
    """Return the counts of documents' tokens, documents by words, and the words of the columns."""
    columns: dict[str, int] = {}

    def column_of(token: str) -> int:
        word = rules.word_of(token)
        return -1 if word is None else columns.setdefault(word, len(columns))

    column = Memo(column_of).__getitem__
    indices, counts, starts = array("i"), array("i"), array("q", [0])
    for tokens in _with_phrases(documents, rules) if rules.phrases else documents:
        counter = Counter(map(column, tokens))
        counter.pop(-1, None)
        indices.extend(counter)
        counts.extend(counter.values())
        starts.append(len(indices))
    index_type = sparse.get_index_dtype(maxval=len(indices))
    parts = np.asarray(counts), np.asarray(indices), np.asarray(starts, index_type)
    return sparse.csr_array(parts, (len(starts) - 1, len(columns))), list(columns)


def merge_forms(
    counts: sparse.csr_array, words: list[str], rules: TextRules, known: Iterable[Any] = ()
) -> tuple[sparse.csr_array, list[str]]:
    """Add up the columns of the words that have one stem, and name the sum by a real word.

    That is the ``known`` word with the same stem if there is one, and else the commonest form.
    """
    if rules.stem is None:
        return counts, words
    stem, totals = rules.stemmer(), counts.sum(axis=0).tolist()
    stems, known = list(map(stem, words)), set(map(id_text, known))
    names = {stem(word): word for word in sorted(known)}
    for at in sorted(range(len(words)), key=lambda at: (-totals[at], len(words[at]), words[at])):
        names.setdefault(stems[at], words[at])
    columns: dict[str, int] = {}
    # A known word keeps its own column, even if a later stemmer would merge it with another.
    named = (w if w in known else names[stem] for w, stem in zip(words, stems, strict=True))
    column = np.array([columns.setdefault(name, len(columns)) for name in named], np.int32)
    parts = counts.data, column[counts.indices], counts.indptr
    merged = sparse.csr_array(parts, (counts.shape[0], len(columns)), copy=True)
    merged.sum_duplicates()
    return merged, list(columns)


def phrase_of(tokens: Iterable[str]) -> str:
    """Spell a phrase as the vocabulary does."""
    return " ".join(map(id_text, tokens)).replace(GAP, "")


def _with_phrases(documents: Iterable[list[str]], rules: TextRules) -> Iterator[list[str]]:
    """Make one token of each phrase, reading from the left and taking the longest that fits."""
    stem = Memo(rules.stemmer()).__getitem__
    phrases = {tuple(map(stem, phrase)) for phrase in rules.phrases}
    openings = {phrase[:2] for phrase in phrases}
    lengths = sorted(set(map(len, phrases)), reverse=True)
    for tokens in documents:
        stems, joined, done = tuple(map(stem, tokens)), [], 0
        for at, pair in enumerate(pairwise(stems)):
            if pair not in openings or at < done:
                continue
            if length := next((n for n in lengths if stems[at : at + n] in phrases), 0):
                joined += [*tokens[done:at], phrase_of(tokens[at : at + length])]
                done = at + length
        yield joined + tokens[done:]
