"""Where EM starts: clusters of documents whose words, pooled with their neighbours', are alike."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from retinue.arrays import Matrix, Vector, marks

_POWER_STEPS, _SPARE_COLUMNS, _TRIES = 3, 10, 3
_EXTRA_AXES = 14  # beyond two for each topic
_PROBES = 32  # random directions along which the lengths of pooled documents are measured
_SAMPLE, _SAMPLE_A_TOPIC = 20_000, 200  # documents
_RARITY, _SHARING = 1.5, 0.25  # the powers of a word's IDF and of its autocorrelation, as weights
_SEEDED_STEPS = 10


def embedding(
    rng: np.random.Generator,
    counts: sparse.csr_array,
    links: sparse.csr_array,
    num_hops: int,
    num_topics: int,
) -> Matrix:
    """Return a unit vector for each document, from the rows of (I + S + ... + S^hops) TF-IDF.

    S is the normalised adjacency matrix, with a loop at each document. The words are centred before
    they are pooled, and the rows are scaled to one length before their leading axes are found, so
    that no crowd of documents that all link to each other takes an axis for itself. The product
    would be dense, so its factors are applied in turn.
    """
    words = tf_idf(counts, _RARITY if num_hops else 1)
    if num_hops:
        words.data *= (_autocorrelation(words, adjacency(links)) ** _SHARING)[words.indices]
        words = sparse.csr_array(normalize(words, copy=False))
    hop = adjacency(links + sparse.eye_array(links.shape[0], dtype=links.dtype))
    has_words = (np.diff(words.indptr) > 0).astype(np.float32)
    mean = words.sum(axis=0) / has_words.sum()

    def pooled(table: Matrix) -> Matrix:
        total = table
        for _ in range(num_hops):
            total = hop @ total
            total += table
        return total

    def along(axes: Matrix) -> Matrix:
        return pooled(words @ axes - np.outer(has_words, mean @ axes))

    def scatter(axes: Matrix) -> Matrix:
        table = pooled(along(axes) * weights)
        return words.T @ table - np.outer(mean, has_words @ table)

    probes = rng.standard_normal((len(mean), _PROBES), np.float32)
    weights = 1 / (np.square(along(probes)).mean(axis=1, keepdims=True) + 1e-6)
    points = normalize(along(leading_axes(rng, scatter, len(mean), 2 * num_topics + _EXTRA_AXES)))
    return normalize(points - points.mean(axis=0))


def centres(rng: np.random.Generator, points: Matrix, num_topics: int, seeded: Matrix) -> Matrix:
    """Return the centres of k-means clusters. The first are held at the ``seeded`` places.

    There are fewer than ``num_topics`` if there are fewer points.
    """
    size = min(num_topics, len(points))
    # k-means takes more steps on more points, and a sample places the centres as well.
    if len(points) > (most := max(_SAMPLE, _SAMPLE_A_TOPIC * size)):
        points = rng.choice(points, most, replace=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct documents than topics
        k_means = KMeans(size, n_init=_TRIES, random_state=int(rng.integers(2**32)))
        found = normalize(k_means.fit(points).cluster_centers_)
    if not len(seeded):
        return found
    # Each seeded topic takes the place of the cluster nearest to it, and the others make room.
    free = np.delete(found, linear_sum_assignment(seeded @ found.T, maximize=True)[1], axis=0)
    found = np.vstack([seeded, free])
    for _ in range(_SEEDED_STEPS if len(free) else 0):
        nearest = (points @ found.T).argmax(axis=1)
        members = marks(nearest, np.arange(len(points)), (len(found), len(points)))
        found[len(seeded) :] = normalize(members @ points)[len(seeded) :]
    return found


def leading_axes(
    rng: np.random.Generator, scatter: Callable[[Matrix], Matrix], width: int, size: int
) -> Matrix:
    """Return the leading eigenvectors of a scatter matrix, given how to multiply by it."""
    basis = rng.standard_normal((width, size + _SPARE_COLUMNS), np.float32)
    for _ in range(_POWER_STEPS):
        basis = linalg.qr(scatter(basis), mode="economic")[0]
    return basis @ np.linalg.eigh(basis.T @ scatter(basis))[1][:, -size:]


def tf_idf(counts: sparse.csr_array, rarity: float = 1) -> sparse.csr_array:
    """Return rows of length one, from (1 + ln count) times the word's IDF to some power."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = (1 + np.log((1 + counts.shape[0]) / (1 + documents))).astype(np.float32)
    weights = (1 + np.log(counts.data, dtype=np.float32)) * (idf**rarity)[counts.indices]
    words = sparse.csr_array((weights, counts.indices, counts.indptr), counts.shape)
    return sparse.csr_array(normalize(words, copy=False))


def adjacency(links: sparse.csr_array) -> sparse.csr_array:
    """Return the links both ways, each divided by the geometric mean of its ends' degrees."""
    near = links.maximum(links.T).astype(np.float32)
    scale = sparse.diags_array(np.maximum(near.sum(axis=1), 1) ** -0.5)
    return (scale @ near @ scale).tocsr()


def shared_words(
    words: sparse.csr_array, first: Vector, second: Vector, weights: Vector
) -> Iterator[sparse.csr_array]:
    """Yield the weighted product of the rows of each pair, in batches that bound the memory."""
    lengths = np.diff(words.indptr)
    batch = np.cumsum(lengths[first] + lengths[second], dtype=np.int64) >> 21
    for some in np.split(np.arange(len(first)), np.flatnonzero(np.diff(batch)) + 1):
        yield sparse.diags_array(weights[some]) @ words[first[some]].multiply(words[second[some]])


def _autocorrelation(words: sparse.csr_array, near: sparse.csr_array) -> Vector:
    """Return Moran's I for each word: how much more linked documents share it than any two do.

    A rare word's is drawn towards the mean, and none is taken for less than a tenth of the mean.
    """
    size, ends = words.shape[0], sparse.triu(near, format="coo")
    covariance = -(words.sum(axis=0, dtype=float) ** 2) * near.sum() / size**2
    for shared in shared_words(words, ends.row, ends.col, ends.data):
        covariance += 2 * shared.sum(axis=0)
    variance = np.bincount(words.indices, words.data**2, words.shape[1])
    mean, doubt = covariance.sum() / variance.sum(), np.median(variance)
    if mean <= 0:
        return np.ones(len(variance), np.float32)
    return np.maximum((covariance + mean * doubt) / (variance + doubt), mean / 10).astype("f4")
