"""Topical PageRank and topical HITS, for any links and any topics."""

from __future__ import annotations

import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from retinue.arrays import Vector, columns_to_one, rows_to_one
from retinue.data.corpus import Corpus, link_matrix
from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.errors import InputError, require_count, require_number
from retinue.inference.em.surfer import Surfer
from retinue.io.edge_pairs import read_pairs
from retinue.io.options import Options
from retinue.io.table import EmptyError


class Ranking(NamedTuple):
    """Tables with a row for each document and a column for each topic.

    Attributes
    ----------
    scores
        Sums to one in all. A row's sum is the document's ordinary score.
    importance
        gamma: the scores, with each topic's scaled to sum to one.
    hubs
        HITS's hub scores, where ``scores`` are its authorities. None for PageRank.
    iterations, converged
        How many iterations ran, and whether the last changed less than the tolerance.
    """

    scores: pd.DataFrame
    importance: pd.DataFrame
    hubs: pd.DataFrame | None
    iterations: int
    converged: bool


def topical_pagerank(links: Any, theta: Any, **settings: Any) -> Ranking:
    """Rank documents within each topic. Summed over topics, the scores are ordinary PageRank.

    Parameters
    ----------
    links
        A square matrix of weights with a row for each source, a networkx graph, a `Corpus`, or
        pairs of ids in any form that `read_edges` reads. A third column of numbers, or one
        called ``weight`` or the like, weighs the pairs. Self-links are dropped.
    theta
        Each document's topic shares: an array, or a DataFrame whose index holds the ids. Rows are
        scaled to sum to one.
    **settings
        ``damping`` and ``stay`` (the paper's lambda and alpha, both 0.85), ``direction``
        (``"directed"`` or ``"both"``), ``tolerance`` (1e-10) and ``max_iterations`` (500).
    """
    return _rank(links, theta, "pagerank", **settings)


def topical_hits(links: Any, theta: Any, **settings: Any) -> Ranking:
    """Find each topic's authorities and hubs. The arguments are those of `topical_pagerank`.

    Its step is taken backwards and forwards in turn, so scores are divided by degree as in SALSA.
    """
    return _rank(links, theta, "hits", **settings)


def _rank(
    links: Any,
    theta: Any,
    ranking: str,
    *,
    damping: float = 0.85,
    stay: float = 0.85,
    direction: str = "directed",
    tolerance: float = 1e-10,
    max_iterations: int = 500,
) -> Ranking:
    surfer = Surfer(ranking=ranking, direction=direction, damping=damping, stay=stay)
    require_number("tolerance", tolerance, 0, 1)
    shares = pd.DataFrame(theta)
    values = shares.to_numpy(float)
    proper = (np.isfinite(values) & (values >= 0)).all(axis=1) & values.any(axis=1)
    if not len(proper) or not proper.all():
        where = f"Row {shares.index[proper.argmin()]!r}" if len(proper) else "Every row"
        raise InputError(f"{where} of theta must hold numbers from 0 up, and not only zeros.")
    ranks = surfer.rank(
        _weights(links, shares.index),
        rows_to_one(values),
        tolerance=tolerance,
        max_iterations=require_count("max_iterations", max_iterations),
    )
    if not ranks.converged:
        message = f"The ranking had not settled after {max_iterations}. Raise max_iterations."
        warnings.warn(message, stacklevel=3)

    def table(values: Vector) -> pd.DataFrame:
        return pd.DataFrame(values, shares.index, shares.columns)

    hubs = table(ranks.senders) if ranking == "hits" else None
    return Ranking(table(ranks.scores), table(columns_to_one(ranks.scores)), hubs, *ranks[2:])


def _weights(links: Any, index: pd.Index) -> sparse.csr_array:
    size, networkx = len(index), sys.modules.get("networkx")
    if networkx and isinstance(links, networkx.Graph):
        if set(links) != set(index):
            raise InputError("theta needs one row for each node of the graph, indexed by the node.")
        links = networkx.to_scipy_sparse_array(links, list(index))
    square = isinstance(links, np.ndarray) and links.shape == (size, size)
    if not (square or sparse.issparse(links)):
        links = _listed(links, index)
    cells = sparse.coo_array(links).astype(float)
    if cells.shape != (size, size):
        raise InputError(f"The links must have shape {size, size}, not {cells.shape}.")
    if (bad := ~np.isfinite(cells.data) | (cells.data < 0)).any():
        at = bad.argmax()
        raise InputError(
            f"The link from {index[cells.row[at]]} to {index[cells.col[at]]} has weight "
            f"{cells.data[at]:g}. Give weights of 0 or more."
        )
    return sparse.csr_array((cells.data * (cells.row != cells.col), cells.coords), cells.shape)


def _listed(links: Any, index: pd.Index) -> sparse.sparray:
    """Return a list of links as a matrix. Copies of a link add up only if they have weights."""
    (ids, codes), size = Ids.encode(index), len(index)
    if len(ids) < size:
        raise InputError("`theta` has two rows for one id.")
    if isinstance(links, Corpus | Graph):
        links = links.link_frame() if isinstance(links, Corpus) else links.to_frame()
    columns = (1, 2) if isinstance(links, list | tuple | np.ndarray) else None
    try:
        pairs = read_pairs(links, Options(columns=columns, values=True, known=(ids,)))
    except EmptyError:
        return sparse.csr_array((size, size))
    ends = []
    for named, code in ((pairs.readers, pairs.reader), (pairs.writers, pairs.writer)):
        if ((found := ids.find(named)) < 0).any():
            raise InputError(
                f"`theta` has no row for {str(named[found.argmin()])!r}, which has a link."
            )
        ends.append(np.argsort(codes)[found][code])
    if pairs.value is None:
        return link_matrix(ends[0], ends[1], size)
    return sparse.coo_array((pairs.value, ends), (size, size))
