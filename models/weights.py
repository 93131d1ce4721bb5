"""Ways to weigh edges. The paper defines only the one by frequency, and names the others."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.models.core.counts import Data
from retinue.models.paths import lg

SCHEMES = ("frequency", "probability", "pagerank", "pmi", "values")
HEAVIEST = 4.0  # beyond this, single precision cannot hold the exact conditional


def edge_weights(data: Data, scheme: str, side: str, constant: float) -> Vector:
    """Return rho for each edge.

    ``side`` says whose count is used: f_w, N_r, or their product.

    - frequency: constant / lg(count), Equations 15 and 18.
    - probability: -ln(count / N), summed over the sides.
    - pagerank: 1 / lg(N PR), for a graph whose readers and writers are the same accounts. The
      reader's side ranks the reversed graph.
    - pmi: ln(N / (N_r f_w)), floored at 0.05, whatever the side.
    - values: the square root of the edge's value over its reader's median, from 1/4 to 4.

    The middle three are scaled to a mean of 1 and then capped at 4.
    """
    if scheme == "values":
        return _from_values(data)
    counts = {"w": data.followers[data.writer], "r": data.follows[data.reader]}
    if scheme == "pagerank":
        counts = {s: data.num_edges * _pagerank(data, reverse=s == "r") for s in side}
    product = np.prod([counts[s] for s in side], axis=0, dtype=float)
    if scheme == "frequency":
        return constant / lg(product)
    if scheme == "pagerank":
        weight = 1 / lg(product)
    elif scheme == "probability":
        weight = np.maximum(np.log(float(data.num_edges) ** len(side) / product), 0.05)
    else:
        weight = np.maximum(np.log(data.num_edges / counts["w"] / counts["r"]), 0.05)
    return np.minimum(weight / weight.mean(), HEAVIEST)


def _from_values(data: Data) -> Vector:
    """Weigh by values. An edge whose value is missing, or not above 0, has the weight 1."""
    if data.value is None:
        raise InputError('`weights="values"` needs a column of counts. Name it with `values`.')
    weight, known = np.ones(data.num_edges), np.isfinite(data.value) & (data.value > 0)
    value, reader = data.value[known], data.reader[known]
    in_order = value[np.lexsort((value, reader))]
    first, end = (np.searchsorted(reader, reader, side) for side in ("left", "right"))
    median = (in_order[(first + end - 1) // 2] + in_order[(first + end) // 2]) / 2
    weight[known] = np.clip(np.sqrt(value / median), 1 / HEAVIEST, HEAVIEST)
    return weight


def _pagerank(data: Data, reverse: bool, damping: float = 0.85) -> Vector:
    """Return the PageRank of the account that each edge points to."""
    as_writer = data.as_writers() if data.as_writers else np.array([-1])
    if not (as_writer >= 0).any():
        raise InputError(
            "PageRank weights need readers who are also writers, and this graph has none. "
            "Set `weights` to frequency, probability or pmi."
        )
    outside = as_writer < 0
    account = np.where(outside, data.num_writers + np.cumsum(outside) - 1, as_writer)
    source, target = (account[data.reader], data.writer)[:: -1 if reverse else 1]
    size = data.num_writers + outside.sum()
    step = sparse.csr_array((damping / np.bincount(source)[source], (target, source)), (size, size))
    rank, previous = np.full(size, 1 / size), np.zeros(size)
    while np.abs(rank - previous).sum() > 1e-10:
        previous, rank = rank, step @ rank
        rank += (1 - rank.sum()) / size  # teleports, and the mass of accounts that follow nobody
    return rank[target]
