"""A topic model read backwards: in which topics a writer is followed, or a word is used."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, count, pair_counts
from retinue.posterior.interface import Posterior
from retinue.posterior.sampled import Sampled
from retinue.predict.recommending import codes_of

if TYPE_CHECKING:
    import pandas as pd


class Profiles(NamedTuple):
    """The topics of every column, and how much of its count is owed to fame.

    Attributes
    ----------
    shares
        p(topic | column), of shape (columns, topics). Edges on the popularity path are left out,
        so a row sums to one unless all of its edges are on that path.
    fame
        The share of each column's edges that is on the popularity path. If the model has no such
        path, the share that is spread over the topics as the whole of the data is.
    """

    shares: sparse.csr_array
    fame: Vector

    @classmethod
    def of(cls, posterior: Posterior) -> Profiles:
        """Count the labels of the reported chain's draws. For EM, apply Bayes' rule to phi."""
        if not isinstance(posterior, Sampled):
            shares = _rows_to_one(sparse.csr_array(posterior.mean_phi.T * posterior.sizes))
            return cls(shares, spread_evenly(shares, posterior.sizes))
        data, reference = posterior.problem.data, posterior.reference
        draws = posterior.chains[reference.chain].draws
        shape = data.num_topics, data.num_writers
        counts = sum(
            (pair_counts(draw.labels, data.writer, shape) for draw in draws),
            sparse.csr_array(shape, dtype=np.int32),
        )
        shares = _rows_to_one(counts[reference.labels].T.tocsr())
        if not posterior.problem.model.has_path:
            return cls(shares, spread_evenly(shares, posterior.sizes))
        on_path = [
            count(data.writer[draw.labels == data.num_topics], data.num_writers)
            for draw in posterior.draws
        ]
        return cls(shares, np.mean(on_path, axis=0) / data.followers)


def spread_evenly(shares: sparse.csr_array, sizes: Vector) -> Vector:
    """Return how far each row of ``shares`` follows ``sizes``, outside the row's main topic.

    If a part f of a writer's followers come from all topics by their sizes, and the rest from one
    topic, the result is f.
    """
    rows = np.repeat(np.arange(shares.shape[0]), np.diff(shares.indptr))
    order = np.argsort(rows - 1j * shares.data, kind="stable")  # by row, then by falling share
    main = order[shares.indptr[:-1][np.diff(shares.indptr) > 0]]
    common = np.minimum(shares.data, sizes[shares.indices])
    common[main] = 0
    room = np.ones(shares.shape[0])
    room[rows[main]] -= sizes[shares.indices[main]]
    return np.bincount(rows, common, len(room)) / np.maximum(room, 1e-9)


def profile(posterior: Posterior, wanted: Any) -> pd.DataFrame:
    """Return the `Profiles` of the ``wanted`` columns, or of all, as a long table."""
    import pandas as pd

    terms, _, columns, *_ = posterior.axes
    codes = np.arange(len(columns)) if wanted is None else codes_of(columns, wanted, terms.column)
    shares, fame = Profiles.of(posterior)
    cells = shares[codes].tocoo()
    order = np.lexsort((cells.col, -cells.data, cells.row))
    column = codes[cells.row[order]]
    return pd.DataFrame(
        {
            "id": columns[column],
            "topic": cells.col[order],
            "share": cells.data[order],
            "fame": fame[column],
        }
    )


def _rows_to_one(table: sparse.csr_array) -> sparse.csr_array:
    totals = np.repeat(table.sum(axis=1), np.diff(table.indptr))
    return sparse.csr_array((table.data / totals, table.indices, table.indptr), table.shape)
