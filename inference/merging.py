"""Merging topics in pairs, with which a chain that starts with extra topics comes down to K.

This happens in warm-up, so it need not keep any law. For topics a and b with n_a and n_b edges:

    H     = n_a ln((n_a + n_b) / n_a) + n_b ln((n_a + n_b) / n_b)
    S_w   = sum_w sqrt(n_aw n_bw / (n_a n_b)),   and S_r likewise over the readers
    loss  = H^2 max(1 - S_w - S_r, (1 - S_w) / 4)

H is the information in knowing which of the two topics each edge has. Each S runs from 0, if the
topics have nobody in common, to 1, if they are alike. When the priors are small, H (1 - S_w - S_r)
is close to what the log joint loses by the merge. But the log joint rewards lumping large topics,
which predicts worse. So H is squared, and the readers may excuse only part of the writers' loss.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, marks
from retinue.models.core.counts import CountTables

_LEAST_LOSS = 1 / 4  # as a share of the loss on the writers' side
_ROUND = 1 / 4  # the share of the topics that are merged away before the losses are worked out anew
_PAIRS_AT_ONCE = 2048


def merged_labels(tables: CountTables, num_topics: int) -> Vector:
    """Return labels with ``num_topics`` topics. Edges on the popularity path stay there."""
    seeded = tables.data.num_seeded  # these keep their numbers, so no two of them are merged
    (used,) = np.nonzero((tables.topics > 0) | (np.arange(tables.data.num_topics) < seeded))
    writers, readers, topic = tables.writers[used], tables.readers[used], np.arange(len(used))
    while (left := writers.shape[0]) > num_topics:
        number = min(left - num_topics, max(1, int(_ROUND * left)))
        goes_to = _paired(merging_losses(writers, readers), number, seeded)
        adding = marks(goes_to, np.arange(left), (goes_to.max() + 1, left))
        writers, readers, topic = adding @ writers, adding @ readers, goes_to[topic]
    new_label = np.full(tables.data.num_topics + 1, num_topics, np.min_scalar_type(num_topics))
    new_label[used] = topic
    return new_label[tables.labels]


def merging_losses(writers: sparse.csr_array, readers: sparse.csr_array) -> Matrix:
    """Return the loss of merging each pair of topics, given n_kw and n_rk with a row for each."""
    sizes = np.maximum(writers.sum(axis=1), 1).astype(np.float32)
    part = sizes * np.log1p(sizes[:, None] / sizes)

    def similarity(counts: sparse.csr_array) -> Matrix:
        roots = (sparse.diags_array(1 / sizes) @ counts.astype(np.float32)).sqrt()
        return (roots @ roots.T).toarray()

    unlike = np.maximum(1 - similarity(writers), 0)
    return (part + part.T) ** 2 * np.maximum(unlike - similarity(readers), _LEAST_LOSS * unlike)


def _paired(losses: Matrix, number: int, seeded: int) -> Vector:
    """Join up to ``number`` separate pairs, cheapest first. Return each topic's new number."""
    topics = np.arange(len(losses))
    allowed = (topics[:, None] < topics) & (topics >= seeded)
    # The bits of a positive float sort as it does. With a pair's number behind them, a plain sort
    # of integers orders the pairs, many times faster than `argsort`.
    ranked = losses[allowed].view(np.int32).astype(np.int64) << 32 | np.flatnonzero(allowed)
    ranked.sort()
    goes_to, free = topics.copy(), np.ones(len(topics), bool)
    for start in range(0, len(ranked), _PAIRS_AT_ONCE):
        first, second = np.divmod(ranked[start : start + _PAIRS_AT_ONCE] % 2**32, len(topics))
        both_free = free[first] & free[second]
        for a, b in zip(first[both_free].tolist(), second[both_free].tolist(), strict=True):
            if number and free[a] and free[b]:
                goes_to[b], free[[a, b]], number = a, False, number - 1
        if not number:
            break
    return np.unique(goes_to, return_inverse=True)[1]
