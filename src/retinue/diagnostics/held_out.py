"""Held-out scores of a fit beside those of popularity alone, by the same scorer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.io.held_out_reading import read_like
from retinue.models.core.predictive import Table, as_table
from retinue.predict.evaluation import HeldOut, perplexity
from retinue.predict.pairs import pair_probabilities
from retinue.predict.scoring import Scorer

if TYPE_CHECKING:
    from retinue.results.graph_fit import Fit

LIST_LENGTH = 20
_MOST_EDGES = 200_000  # for perplexity
_MOST_SCORES = 2e8  # readers times writers, for ranking
_FEWEST_READERS = 500


class Scores(NamedTuple):
    """How well a fit predicts held-out edges.

    Attributes
    ----------
    table
        Perplexity, recall and NDCG, in a row ``fit`` and a row for the baseline.
    by_chains
        The perplexity of the average of 1, 2, ... chains, indexed by their number.
    counts
        Those of `Fit.evaluate`, and ``rankers``: the readers with an edge to be recommended. On a
        large graph the scores come from random samples, of ``edges_used`` and ``rankers_used``.
    """

    table: pd.DataFrame
    by_chains: pd.Series
    counts: dict[str, int]

    @property
    def beats_baseline(self) -> bool:
        """Whether the fit's perplexity is lower by a hundredth or more."""
        ours, baseline = self.table["perplexity"]
        return bool(ours <= 0.99 * baseline)


def held_out_scores(fit: Fit, test: Any) -> Scores:
    """Score the edges of ``test`` that were not fitted. It is anything that `read_edges` reads."""
    graph, rng = fit.graph, np.random.default_rng(0)
    held_out = HeldOut.of(graph, read_like(graph, test))
    if held_out.in_training.all():
        raise InputError(
            "Every test edge is also in the fitted graph, so none is held out. Split the graph "
            "first, as with graph.split(0.1), and fit the training part."
        )
    edges = np.sort(rng.permutation(np.flatnonzero(~held_out.in_training))[:_MOST_EDGES])
    pairs = held_out.reader[edges], held_out.writer[edges]
    most = max(_FEWEST_READERS, int(_MOST_SCORES / graph.num_writers))
    rankers = np.sort(rng.permutation(held_out.rankers)[:most])

    def ranking(scorer: Scorer) -> dict[str, float]:
        best = scorer.best(rankers, LIST_LENGTH, fit.exclusions.table())
        return held_out.ranking_scores(best, LIST_LENGTH)

    chances = [pair_probabilities(*fit.problem.predictive(d).mixture(), *pairs) for d in fit.draws]
    ours, baseline = ranking(fit.scorer), popularity(graph.num_readers, fit.problem.data.followers)
    by_chain = np.reshape(chances, (len(fit.chains), -1, len(edges))).mean(axis=1)
    rows = {
        "fit": {"perplexity": perplexity(by_chain.mean(axis=0)), **ours},
        "popularity": {
            "perplexity": perplexity(pair_probabilities(*baseline, *pairs)),
            **ranking(Scorer([baseline])),
        },
    }
    counts = held_out.counts() | {"rankers": len(held_out.rankers)}
    counts |= {"edges_used": len(edges), "rankers_used": len(rankers)}
    counts["scored"] -= counts["in_training"]
    return Scores(pd.DataFrame(rows).T, _by_number(by_chain), counts)


def popularity(num_readers: int, followers: Vector) -> tuple[Table, Table]:
    """Return theta and phi of one topic, in which a writer's chance is their share of the edges."""
    return as_table(np.ones((num_readers, 1))), as_table(followers[None] / followers.sum())


def _by_number(by_chain: Vector) -> pd.Series:
    """Average over a few rotations of the chains, so that no one chain shapes the curve."""
    numbers = np.arange(1, len(by_chain) + 1)
    curves = []
    for shift in range(min(len(by_chain), 8)):
        totals = np.roll(by_chain, shift, axis=0).cumsum(axis=0)
        curves.append([perplexity(total / n) for n, total in zip(numbers, totals, strict=True)])
    return pd.Series(np.mean(curves, axis=0), pd.Index(numbers, name="chains"), name="perplexity")
