"""How far links deserve to be trusted, judged by the words at their ends and by no labels.

Suppose that a share h of the links join documents on the same topics, and the rest fall at random.
Then a neighbour's topics are on average h times a document's own, both taken from the mean. Words
show topics only with noise, which would shrink a plain regression the more, the shorter the texts.
So the vocabulary is cut in two. One half places the documents, and the other half, whose noise is
independent, is the instrument z of the regression:

    h = cov(z, the neighbours' mean place) / cov(z, the document's own place)
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from retinue.arrays import Matrix
from retinue.inference.em.spectral import leading_axes, shared_words, tf_idf

_AXES, _CUTS = 10, 2
_SAMPLE = 20_000  # documents; more would only sharpen a figure that is known to 0.01
# What links are expected to be like, which decides where the texts are too few or short to tell.
_USUAL, _SPREAD = 0.7, 0.25


def homophily(counts: sparse.csr_array, links: sparse.csr_array) -> float | None:
    """Return h to two decimals, from 0 to 1, or None if the words cannot tell."""
    rng, has_words = np.random.default_rng(0), np.diff(counts.indptr) > 0
    near = links.maximum(links.T).multiply(has_words).tocsr()
    near.eliminate_zeros()
    (linked,) = np.nonzero(has_words & (np.diff(near.indptr) > 0))
    if min(len(linked), counts.shape[1] // 2) <= _AXES:
        return None
    linked = np.sort(rng.permutation(linked)[:_SAMPLE])
    mean_of_neighbours = sparse.coo_array(normalize(near[linked].astype(np.float32), "l1"))
    position, neighbour = mean_of_neighbours.coords

    theirs, own = np.zeros((2, len(linked)))  # each document's term in the two covariances
    with threadpool_limits(1):
        for _ in range(_CUTS):
            cut = np.array_split(rng.permutation(counts.shape[1]), 2)
            halves = [tf_idf(counts[:, np.sort(words)]) for words in cut]
            for placing, other in (halves, halves[::-1]):
                place = _places(rng, placing)
                instrument = _guessed_places(other, place)[linked]
                instrument -= instrument.mean(axis=0)
                theirs += (instrument * (mean_of_neighbours @ place)).sum(axis=1)
                # A neighbour's place is in the instrument too, where its noise would meet itself.
                echo = mean_of_neighbours.data * np.square(place).sum(axis=1)[neighbour]
                shared = shared_words(other, linked[position], neighbour, echo)
                echoes = np.concatenate([batch.sum(axis=1) for batch in shared])
                theirs -= np.bincount(position, echoes, len(linked))
                own += (instrument * place[linked]).sum(axis=1)

    # The posterior mean of h, given that sum(theirs) = h sum(own) + noise.
    surprise = theirs - _USUAL * own
    signal, noise = (_SPREAD * own.sum()) ** 2, len(linked) * surprise.var()
    if signal <= noise / 9 or own.sum() <= 0:
        return None
    share = _USUAL + signal / (signal + noise) * surprise.sum() / own.sum()
    return round(float(np.clip(share, 0, 1)), 2)


def _places(rng: np.random.Generator, words: sparse.csr_array) -> Matrix:
    """Return each document's direction along the leading axes of the words, less the mean."""
    sample = words[np.sort(rng.permutation(words.shape[0])[:_SAMPLE])]
    axes = leading_axes(rng, lambda x: sample.T @ (sample @ x), words.shape[1], _AXES)
    place = normalize(words @ axes)
    return (place - place.mean(axis=0)) * place.any(axis=1, keepdims=True)


def _guessed_places(words: sparse.csr_array, place: Matrix) -> Matrix:
    """Guess each document's place from those of the *other* documents that share its words."""
    # The rows of `words` have length one, so a document adds its own place once.
    return words @ (words.T @ place) - place * (np.diff(words.indptr) > 0)[:, None]
