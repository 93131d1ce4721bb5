"""How much a chain's predictions and topics still change from its first kept draw to its last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retinue.inference.draws import Chain, Draw
from retinue.posterior.pairs import pair_probabilities
from retinue.posterior.run import Run

_MOST_CHAINS = 4  # a few chains stand for all, and each one takes time to measure
_MOST_EDGES = 50_000


class Drift(NamedTuple):
    """The gain in ln p(w | r) of an edge for each doubling of sweeps, and its standard error."""

    mean: float
    error: float


def drift(run: Run) -> Drift:
    """Return the drift of a few chains of a finished run.

    It is measured on the fitted edges from the first kept draw to the last, which every sampler
    allows. A chain with one draw has only its log joint to go by, or else gives NaN.
    """
    graph = run.problem.graph
    size = min(graph.num_edges, _MOST_EDGES)
    edges = np.sort(np.random.default_rng(0).choice(graph.num_edges, size, replace=False))

    def score(draw: Draw) -> float:
        mixture = run.problem.predictive(draw).mixture()
        return np.log(pair_probabilities(*mixture, graph.reader[edges], graph.writer[edges])).mean()

    def rate(chain: Chain) -> float:
        first, last = chain.draws[0], chain.draws[-1]
        if first.sweep < last.sweep:
            return (score(last) - score(first)) / np.log2(last.sweep / first.sweep)
        start = run.schedule.num_warmup + 1
        if "log_joint" not in chain.trace or start == last.sweep:
            return np.nan
        gain = chain.trace["log_joint"][-1] - chain.trace["log_joint"][start - 1]
        return gain / graph.num_edges / np.log2(last.sweep / start)

    rates = np.array([rate(chain) for chain in run.chains[:_MOST_CHAINS] if chain])
    error = rates.std(ddof=1) / len(rates) ** 0.5 if len(rates) > 1 else 0
    return Drift(float(rates.mean()), float(error))


def persistence(chains: Sequence[Chain], num_topics: int) -> float:
    """Return the share of edges in a topic that hold the same label at a chain's two ends.

    The ends are the first kept draw and the last. The posterior leaves many labels uncertain, so
    this is as far as two chains can be expected to agree. It is NaN with one draw.
    """
    if len(chains[0].draws) < 2:
        return np.nan
    same = total = 0
    for chain in chains[:_MOST_CHAINS]:
        first, last = chain.draws[0].labels, chain.draws[-1].labels
        in_topic = last < num_topics
        same += int(np.count_nonzero((first == last) & in_topic))
        total += int(np.count_nonzero(in_topic))
    return same / max(total, 1)
