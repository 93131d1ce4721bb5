"""Scores of topics: their coherence, and how well they cluster and classify documents."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector

FOLDS = 5


def coherence(counts: sparse.csr_array, words: list[Vector]) -> Vector:
    """Return each list's mean NPMI over its pairs of words, by the documents that hold both.

    A pair scores from -1 (never together) to 1 (never apart). Fewer than two words give NaN.
    """
    present = (counts > 0).astype(np.int32).tocsc()
    scores = np.full(len(words), np.nan)
    for topic, listed in enumerate(words):
        if len(listed) > 1:
            joint = (present[:, listed].T @ present[:, listed]).toarray() / counts.shape[0]
            first, second = np.triu_indices(len(listed), 1)
            both, apart = joint[first, second], joint[first, first] * joint[second, second]
            with np.errstate(divide="ignore", invalid="ignore"):
                npmi = np.log(both / apart) / -np.log(both)
            scores[topic] = np.select([both == 0, both == 1], [-1, 1], npmi).mean()
    return scores


def clustering(theta: Matrix, labels: Vector) -> float:
    """Return the normalised mutual information of the leading topics and the labels."""
    from sklearn.metrics import normalized_mutual_info_score

    return float(normalized_mutual_info_score(labels, theta.argmax(axis=1)))


def classification(theta: Matrix, labels: Vector) -> float:
    """Return the cross-validated accuracy of logistic regression on theta.

    It is NaN if a fold would have fewer than two classes to learn from.
    """
    from sklearn.model_selection import KFold

    if len(labels) < FOLDS:
        return np.nan
    right = sum(
        accuracy(theta[train], labels[train], theta[test], labels[test]) * len(test)
        for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(theta)
    )
    return right / len(labels)


def accuracy(theta: Matrix, labels: Vector, new_theta: Matrix, new_labels: Vector) -> float:
    """Return the accuracy on new documents of logistic regression (C = 10) on theta."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    if len(set(labels)) < 2:
        return np.nan
    with threadpool_limits(1):  # the problem is so small that threads only slow it
        # Weights of 10 amount to C = 10, which scikit-learn's versions spell in different ways.
        classifier = LogisticRegression(max_iter=1000).fit(theta, labels, np.full(len(theta), 10.0))
        return float(classifier.score(new_theta, new_labels))
