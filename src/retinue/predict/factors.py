"""Readers and writers as vectors whose product is the topics' score."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, svds

from retinue.arrays import Matrix, Vector
from retinue.errors import require_count
from retinue.predict.recommending import Recommender

if TYPE_CHECKING:
    import pandas as pd


class Vectors(NamedTuple):
    """A row for each reader and each writer. ``readers @ writers.T`` is the topics' score.

    Attributes
    ----------
    readers, writers
        SciPy sparse arrays if they are exact, and otherwise dense.
    reader_ids, writer_ids
        The id of each row.
    """

    readers: sparse.csr_array | Matrix
    writers: sparse.csr_array | Matrix
    reader_ids: Vector
    writer_ids: Vector

    def to_frame(self) -> pd.DataFrame:
        """Return the entries that are not zero, as ``side``, ``id``, ``factor`` and ``value``."""
        import pandas as pd

        tables = []
        for side, vectors, ids in zip(("reader", "writer"), self[:2], self[2:], strict=True):
            cells = sparse.coo_array(vectors)
            if self.reader_ids.dtype != self.writer_ids.dtype:
                ids = np.array([str(id) for id in ids], object)
            columns = {"id": ids[cells.row], "factor": cells.col, "value": cells.data}
            tables.append(pd.DataFrame({"side": side, **columns}))
        return pd.concat(tables, ignore_index=True)


def factors(recommender: Recommender, rank: int | None) -> Vectors:
    """Return the exact factors, or dense ones with ``rank`` columns that come close."""
    graph = recommender.graph
    if rank is not None:
        rank = require_count("rank", rank, 1, max(1, min(graph.num_readers, graph.num_writers) - 1))
    readers, writers = recommender.scorer.factors()
    if rank is not None:
        # Unscaled, the few most followed writers would take up most of the dimensions.
        scale = np.sqrt(np.maximum(writers @ readers.sum(axis=0), np.finfo(np.float32).tiny))
        scaled = sparse.diags_array(1 / scale) @ writers
        product = aslinearoperator(readers) @ aslinearoperator(scaled.T)
        start = np.random.default_rng(0).normal(size=min(product.shape))
        left, values, right = svds(product, rank, v0=start)
        readers, writers = (left * values)[:, ::-1], (right.T * scale[:, None])[:, ::-1]
    return Vectors(readers, writers, graph.readers[:], graph.writers[:])
