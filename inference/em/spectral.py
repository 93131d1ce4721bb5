"""Where EM starts: clusters of documents whose words, pooled with their neighbours', are alike."""

from __future__ import annotations

import warnings

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from retinue.arrays import Vector

HOPS = 8
_POWER_STEPS, _SPARE_COLUMNS, _TRIES = 3, 10, 3
_SAMPLE, _SAMPLE_A_TOPIC = 20_000, 200  # documents


def clusterings(
    counts: sparse.csr_array, links: sparse.csr_array | None, num_topics: int, seed: int, n: int
) -> list[Vector]:
    """Return ``n`` k-means clusterings of one embedding of the documents."""
    rng = np.random.default_rng(seed)
    # One thread, so that the order of additions, and so the result, is the same on any machine.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct documents than topics
        points = embedding(rng, counts, links, 2 * num_topics)
        size = min(num_topics, len(points))
        most = max(_SAMPLE, _SAMPLE_A_TOPIC * size)

        def clusters(state: int) -> Vector:
            # k-means takes more steps on more points, and a sample places the centres as well.
            sample = points if len(points) <= most else rng.choice(points, most, replace=False)
            return KMeans(size, n_init=_TRIES, random_state=state).fit(sample).predict(points)

        return [clusters(state) for state in rng.integers(2**32, size=n).tolist()]


def embedding(
    rng: np.random.Generator, counts: sparse.csr_array, links: sparse.csr_array | None, size: int
) -> Vector:
    """Return unit vectors from the leading singular vectors of (I + S + ... + S^HOPS) TF-IDF.

    S is the normalised adjacency matrix, with links both ways and a loop at each document. The
    product would be dense, so a randomised SVD applies its factors in turn.
    """
    words = TfidfTransformer(sublinear_tf=True).fit_transform(counts.astype(np.float32))
    hop = None if links is None or not links.nnz else _normalised(links)

    def pooled(table: Vector) -> Vector:
        if hop is None:
            return table
        total = table
        for _ in range(HOPS):
            total = table + hop @ total
        return total

    basis = rng.standard_normal((words.shape[1], size + _SPARE_COLUMNS), np.float32)
    for _ in range(_POWER_STEPS):
        basis = linalg.qr(words.T @ pooled(pooled(words @ basis)), mode="economic")[0]
    left, strengths, _ = linalg.svd(pooled(words @ basis), full_matrices=False)
    points = normalize(left[:, :size] * strengths[:size])
    return normalize(points - points.mean(axis=0))


def _normalised(links: sparse.csr_array) -> sparse.csr_array:
    near = (links.maximum(links.T) + sparse.eye_array(links.shape[0])).astype(np.float32)
    scale = sparse.diags_array(near.sum(axis=1) ** -0.5)
    return (scale @ near @ scale).tocsr()
