"""Finding phrases: words that stand side by side far more often than chance would have them."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.text_rules import TextRules
from retinue.data.word_counts import Memo

_LONGEST = 4  # words in a phrase


class TokenStream:
    """All the documents' tokens as numbers, so that a slow tokenizer need run only once.

    Attributes
    ----------
    tokens, codes
        The distinct tokens, and the code of each occurrence, with -1 after each document.
    """

    def __init__(self, documents: Iterable[list[str]]) -> None:
        code: Memo = Memo(lambda token: len(code))
        codes = array("i")
        for tokens in documents:
            codes.extend(map(code.__getitem__, tokens))
            codes.append(-1)
        self.tokens, self.codes = list(code), np.asarray(codes)
        self.ends = np.flatnonzero(self.codes < 0)

    def __iter__(self) -> Iterator[list[str]]:
        for before, end in pairwise([-1, *self.ends.tolist()]):
            yield list(map(self.tokens.__getitem__, self.codes[before + 1 : end].tolist()))


def find_phrases(
    stream: TokenStream, rules: TextRules, threshold: float, min_documents: int
) -> list[tuple[str, ...]]:
    """Return the tokens of each phrase that is in ``min_documents`` or more.

    Two words are a phrase if their normalised pointwise mutual information (Bouma 2009) is at least
    ``threshold``. A longer phrase is a chain of such pairs, if it accounts for at least half of the
    occurrences of its rarest pair. No phrase holds a stop word or reaches over punctuation.
    """
    stems, examples = _stems(stream, rules)
    pair_counts = _bound_pairs(stems, len(examples), threshold, min_documents)
    starts = np.flatnonzero(pair_counts)
    rarest, phrases = pair_counts[starts], []
    for length in range(2, _LONGEST + 1):
        words = {str(at): stems[starts + at] for at in range(length)}
        document = np.searchsorted(stream.ends, starts)
        found = pl.DataFrame({**words, "document": document, "rarest": rarest})
        found = found.group_by(list(words)).agg(
            wanted=(pl.col("document").n_unique() >= min_documents)
            & (2 * pl.len() >= pl.col("rarest").first())
        )
        phrases += [tuple(examples[at] for at in row) for *row, wanted in found.rows() if wanted]
        following = pair_counts[starts + length - 1]
        starts, rarest = starts[following > 0], np.minimum(rarest, following)[following > 0]
    return sorted(phrases, key=str)


def _stems(stream: TokenStream, rules: TextRules) -> tuple[Vector, list[str]]:
    """Return the code of each occurrence's stem, or -1 for no word, and a token of each stem."""
    stem, codes = rules.stemmer(), np.full(len(stream.tokens) + 1, -1, np.int32)
    seen: dict[str, tuple[int, str]] = {}
    # In this order, the token that stands for a stem does not depend on the order of the documents.
    for word, at in sorted(
        (rules.word_of(token) or "", at) for at, token in enumerate(stream.tokens)
    ):
        if any(map(str.isalnum, word)):
            token = stream.tokens[at]
            codes[at] = seen.setdefault(stem(token), (len(seen), token))[0]
    return codes[stream.codes], [token for _, token in seen.values()]


def _bound_pairs(stems: Vector, size: int, threshold: float, least: int) -> Vector:
    """Return how often the pair that starts at each place occurs, or 0 if it is no phrase."""
    result = np.zeros(len(stems), np.int32)
    both = np.append((stems[:-1] >= 0) & (stems[1:] >= 0), False)
    if not both.any():
        return result
    first, second = stems[both], stems[1:][both[:-1]]
    pairs = sparse.csr_array((np.ones(len(first), np.int32), (first, second)), (size, size))
    pairs.data[pairs.data < least] = 0
    pairs.eliminate_zeros()
    frequencies = np.bincount(stems[stems >= 0])
    cells, total = pairs.tocoo(), frequencies.sum()
    joint, words = cells.data / total, frequencies / total
    npmi = np.log(joint / (words[cells.row] * words[cells.col])) / -np.log(joint)
    pairs.data[npmi < threshold - 1e-9] = 0  # words that never part score 1, but for rounding
    pairs.eliminate_zeros()
    result[both] = pairs[first, second]
    return result
