"""The words that stand for each topic of a corpus."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.corpus import Corpus
from retinue.errors import require_choice, require_count
from retinue.posterior.interface import Posterior
from retinue.predict import listing

if TYPE_CHECKING:
    import pandas as pd

LISTINGS = ("together", "lift", "probability")  # the first is the default
_CANDIDATES = 20


def leading_words(posterior: Posterior, corpus: Corpus, n: int, by: str) -> pd.DataFrame:
    """Return each topic's ``n`` leading words, ranked in one of the ways of `listing.topics`.

    Or they are ranked ``"together"``. A word that a few documents repeat can have a high lift and
    yet say little about the topic, so the leading words by lift are reordered by their company.
    A topic's own seeds come first, if they are among those words.
    """
    if by != "consensus":  # which `listing` has for chains
        require_choice("by", by, *LISTINGS)
    if by != "together":
        return listing.topics(posterior, n, by)
    table = listing.topics(posterior, max(require_count("n", n), _CANDIDATES), "lift")
    words, probability = corpus.vocabulary.find(table["word"]), table["probability"].to_numpy()
    lift = probability * np.log(probability * corpus.num_tokens / corpus.frequencies[words])
    rank, order = table["rank"].to_numpy(), np.arange(len(table))
    seeds = posterior.seeds.table(corpus.vocabulary, posterior.num_topics).todok()
    seeded = np.array([cell in seeds for cell in zip(table["topic"], words, strict=True)], bool)
    (candidates,) = np.nonzero((rank <= _CANDIDATES) & (lift > 0))
    distinct, column = np.unique(words[candidates], return_inverse=True)
    holds = (corpus.counts[:, distinct] > 0).astype(np.int32).tocsc()
    for some in np.split(np.arange(len(candidates)), np.flatnonzero(rank[candidates] == 1)[1:]):
        rows = candidates[some]
        company = _company(holds[:, column[some]], lift[rows])
        company[seeded[rows]] = np.inf
        order[rows] = rows[np.argsort(-company, kind="stable")]
    return table.iloc[order].assign(rank=rank)[rank <= n].reset_index(drop=True)


def _company(holds: sparse.csc_array, weights: Vector) -> Vector:
    """Return the weighted sum of each word's correlations with the others, over the documents."""
    both = (holds.T @ holds).toarray() / holds.shape[0]
    share = both.diagonal()
    spread = np.sqrt(np.maximum(share * (1 - share), 1e-12))
    correlation = (both - np.outer(share, share)) / np.outer(spread, spread)
    np.fill_diagonal(correlation, 0)
    return (correlation * weights).sum(axis=1)
