"""The links between documents, summed up by topic."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import sparse

from retinue.arrays import Matrix, columns_to_one
from retinue.data.ids import Ids


def link_flow(links: sparse.csr_array, theta: Matrix) -> pd.DataFrame:
    """Share out each link among the pairs of topics at its two ends, by the documents' theta."""
    flow = theta.T @ (links @ theta)
    sent, received = flow.sum(axis=1, keepdims=True), flow.sum(axis=0)
    source, target = np.indices(flow.shape)
    with np.errstate(invalid="ignore"):  # with no links there are no shares
        share, lift = flow / sent, flow * flow.sum() / (sent * received)
    columns = {"source": source, "target": target, "links": flow, "share": share, "lift": lift}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def leaders(scores: Matrix, theta: Matrix, ids: Ids, n: int, members_first: bool) -> pd.DataFrame:
    """List the ``n`` documents with the highest ``scores`` in each topic."""
    gamma = columns_to_one(scores)
    outside = theta.argmax(axis=1) != np.arange(theta.shape[1])[:, None]
    top = np.lexsort((-gamma.T, outside & members_first))[:, :n]
    topics, ranks = np.indices(top.shape).reshape(2, -1)
    documents = top.ravel()
    return pd.DataFrame(
        {
            "topic": topics,
            "rank": ranks + 1,
            "id": ids[documents],
            "importance": gamma[documents, topics],
            "share": theta[documents, topics],
        }
    )
