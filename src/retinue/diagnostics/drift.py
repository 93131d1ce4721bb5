"""Whether a chain is still on its way: how its fit and its topics change between kept draws."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from retinue.arrays import Vector
from retinue.inference.draws import Chain, Draw
from retinue.predict.pairs import pair_probabilities

if TYPE_CHECKING:
    from retinue.results.graph_fit import Fit

_MOST_CHAINS = 4  # chains are exchangeable, and each costs two draws' tables
_MOST_EDGES = 50_000


def drift(fit: Fit) -> Vector:
    """Return, for a few chains, the gain in ln p(w | r) of an edge for each doubling of sweeps.

    It is measured on the fitted edges from the first kept draw to the last, which every sampler
    allows. A chain with one draw has only its log joint to go by, or else gives NaN.
    """
    graph = fit.graph
    size = min(graph.num_edges, _MOST_EDGES)
    edges = np.sort(np.random.default_rng(0).choice(graph.num_edges, size, replace=False))

    def score(draw: Draw) -> float:
        mixture = fit.problem.predictive(draw).mixture()
        return np.log(pair_probabilities(*mixture, graph.reader[edges], graph.writer[edges])).mean()

    def rate(chain: Chain) -> float:
        first, last = chain.draws[0], chain.draws[-1]
        if first.sweep < last.sweep:
            return (score(last) - score(first)) / np.log2(last.sweep / first.sweep)
        start = fit.run.schedule.num_warmup + 1
        if "log_joint" not in chain.trace or start == last.sweep:
            return np.nan
        gain = chain.trace["log_joint"][-1] - chain.trace["log_joint"][start - 1]
        return gain / graph.num_edges / np.log2(last.sweep / start)

    return np.array([rate(chain) for chain in fit.chains[:_MOST_CHAINS]])


def persistence(fit: Fit) -> float:
    """Return the share of edges in a topic that hold the same label at a chain's two ends.

    The ends are the first kept draw and the last. The posterior leaves many labels uncertain, so
    this is as far as two chains can be expected to agree. It is NaN with one draw.
    """
    if len(fit.chains[0].draws) < 2:
        return np.nan
    same = total = 0
    for chain in fit.chains[:_MOST_CHAINS]:
        first, last = chain.draws[0].labels, chain.draws[-1].labels
        in_topic = last < fit.num_topics
        same += int(np.count_nonzero((first == last) & in_topic))
        total += int(np.count_nonzero(in_topic))
    return same / max(total, 1)
