"""Held-out scores of a fit beside those of a baseline with no topics, by the same scorer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from retinue.arrays import Matrix, Vector
from retinue.data.graph import Graph
from retinue.errors import InputError
from retinue.messages import counted
from retinue.models.core.predictive import Table, as_table
from retinue.posterior.pairs import pair_probabilities
from retinue.predict.evaluation import HeldOut, perplexity, rival_scores
from retinue.predict.new_documents import NewDocuments, Placer
from retinue.predict.recommending import Recommender
from retinue.predict.rivals import MEANINGS

LIST_LENGTH = 20
_MOST_EDGES = 200_000  # perplexity is taken on a sample of at most so many edges
_MOST_SCORES = 2e8  # lists are made for as many readers as take about so many scores
_FEWEST_READERS = 500


class Scores(NamedTuple):
    """How well a fit predicts held-out data.

    Attributes
    ----------
    table
        Perplexity, recall and NDCG, in a row ``fit`` and a row for the baseline.
    by_chains
        The perplexity of the average of 1, 2, ... chains, indexed by their number.
    counts
        Those that ``evaluate`` gives. A graph also has ``rankers``, the readers with an edge that
        could be recommended, and the sizes of the samples scored: ``edges_used``, ``rankers_used``.
    note
        What was scored and what was left out, in sentences.
    rivals
        Recall and NDCG of the other simple rules, which give no probabilities. Documents have none.
    """

    table: pd.DataFrame
    by_chains: pd.Series
    counts: dict[str, int]
    note: str
    rivals: pd.DataFrame

    @property
    def beats_baseline(self) -> bool:
        """Whether the fit's perplexity is lower by a hundredth or more."""
        ours, baseline = self.table["perplexity"]
        return bool(ours <= 0.99 * baseline)


def graph_scores(recommender: Recommender, test: Graph) -> Scores:
    """Score the edges of ``test`` that were not fitted, or on a large graph a sample of them."""
    posterior, graph, rng = recommender.posterior, recommender.graph, np.random.default_rng(0)
    held_out = HeldOut.of(graph, test)
    if held_out.in_training.all():
        raise InputError(
            "Every test edge is also in the fitted graph, so none is held out. Split the graph "
            "first, as with graph.split(0.1), and fit the training part."
        )
    edges = np.sort(rng.permutation(np.flatnonzero(~held_out.in_training))[:_MOST_EDGES])
    pairs = held_out.reader[edges], held_out.writer[edges]
    most = max(_FEWEST_READERS, int(_MOST_SCORES / graph.num_writers))
    rankers = np.sort(rng.permutation(held_out.rankers)[:most])

    mixtures = (posterior.problem.predictive(draw).mixture() for draw in posterior.draws)
    by_draw = [pair_probabilities(*mixture, *pairs) for mixture in mixtures]
    best = recommender.scorer.best(rankers, LIST_LENGTH, recommender.exclusions.table())
    ours = held_out.ranking_scores(best, LIST_LENGTH)
    rivals = pd.DataFrame(rival_scores(recommender, held_out, rankers, LIST_LENGTH)).T[list(ours)]
    baseline = popularity(graph.num_readers, posterior.problem.data.followers)
    by_chain = np.reshape(by_draw, (len(posterior.chains), -1, len(edges))).mean(axis=1)
    rows = {
        "fit": {"perplexity": perplexity(by_chain.mean(axis=0)), **ours},
        "popularity": {
            "perplexity": perplexity(pair_probabilities(*baseline, *pairs)),
            **rivals.loc["popularity"],
        },
    }
    counts = held_out.counts() | {"rankers": len(held_out.rankers)}
    counts |= {"edges_used": len(edges), "rankers_used": len(rankers)}
    counts["scored"] -= counts["in_training"]
    table, note = pd.DataFrame(rows).T, _graph_note(counts, rivals.index)
    return Scores(table, _by_number(by_chain), counts, note, rivals.drop("popularity"))


def document_scores(placer: Placer, new: NewDocuments) -> Scores:
    """Score half of each held-out document's words, given the other half."""
    counts, baseline = placer.held_out(new)
    if counts["in_training"] == counts["documents"] and not placer.corpus.ids.integers:
        raise InputError(
            "Every test document was also fitted, so none is held out. Split the corpus first, as "
            "with corpus.split(0.1), and fit the training part."
        )
    rows = ["fit", placer.posterior.axes.terms.baseline]
    table = pd.DataFrame({"perplexity": [counts.pop("perplexity"), baseline]}, rows)
    del counts["log_likelihood"]
    note = (
        f"Half of the words of each of {counted(counts['documents'], 'held-out document')} give "
        f"its topics, without its links, and the other {counts['scored']:,} are predicted."
    )
    if counts["skipped"]:
        note += f" Unknown words, with {counted(counts['skipped'], 'token')}, are left out."
    if counts["in_training"]:
        note += f" {counts['in_training']:,} of the documents have the id of a fitted one."
    return Scores(table, pd.Series(dtype=float), counts, note, pd.DataFrame())


def popularity(num_readers: int, followers: Vector) -> tuple[Table, Table]:
    """Return theta and phi of one topic, in which a writer's chance is their share of the edges."""
    return as_table(np.ones((num_readers, 1))), as_table(followers[None] / followers.sum())


def _graph_note(counts: dict[str, int], rules: Iterable[str]) -> str:
    meanings = " ".join(f"The rule of {rule} {MEANINGS[rule]}." for rule in rules)
    note = f"{counts['scored']:,} held-out edges. {meanings} All are scored in the same way."
    if counts["skipped"]:
        note += f" Another {counts['skipped']:,} name a reader or writer that the fit never saw."
    if counts["in_training"]:
        note += f" {counts['in_training']:,} that were also fitted are left out."
    if counts["self_follows"]:
        note += f" {counts['self_follows']:,} follows of oneself count only towards perplexity."
    savings = [
        phrase.format(f"{counts[used]:,} of the {counts[whole]:,}")
        for phrase, used, whole in (
            ("perplexity uses a random {} edges", "edges_used", "scored"),
            ("recall and NDCG use a random {} readers", "rankers_used", "rankers"),
        )
        if counts[used] < counts[whole]
    ]
    if savings:
        note += f" To save time, {', and '.join(savings)}. retinue evaluate leaves nothing out."
    return note


def _by_number(by_chain: Matrix) -> pd.Series:
    """Return the perplexity of 1, 2, ... chains together, given each chain's probabilities.

    It is averaged over a few orders of the chains, so that no one chain shapes the curve.
    """
    numbers = np.arange(1, len(by_chain) + 1)
    curves = []
    for shift in range(min(len(by_chain), 8)):
        totals = np.roll(by_chain, shift, axis=0).cumsum(axis=0)
        curves.append([perplexity(total / n) for n, total in zip(numbers, totals, strict=True)])
    return pd.Series(np.mean(curves, axis=0), pd.Index(numbers, name="chains"), name="perplexity")
