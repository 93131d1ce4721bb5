"""Scores on held-out edges."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.errors import InputError, require_count
from retinue.predict.pairs import pair_probabilities
from retinue.predict.recommending import followed
from retinue.predict.scoring import Lists

if TYPE_CHECKING:
    from retinue.results.graph_fit import Fit


class HeldOut(NamedTuple):
    """The test edges whose reader and writer a training graph has, in that graph's codes."""

    reader: Vector
    writer: Vector
    in_training: Vector
    unknown_readers: int
    unknown_writers: int

    @classmethod
    def of(cls, train: Graph, test: Graph) -> HeldOut:
        """Translate ``test``, counting the edges that cannot be."""
        reader = train.readers.find(test.readers)[test.reader]
        writer = train.writers.find(test.writers)[test.writer]
        known = (reader >= 0) & (writer >= 0)
        if not known.any():
            raise InputError(
                f"None of the {test.num_edges:,} test edges has both a reader and a writer that "
                "the fit knows. Check that the columns are in the same order, with the same ids."
            )
        unknown_readers = int((reader < 0).sum())
        reader, writer = reader[known], writer[known]
        seen = followed(train)[reader, writer]
        return cls(reader, writer, seen, unknown_readers, int((~known).sum()) - unknown_readers)

    @property
    def rankers(self) -> Vector:
        """The readers who have a test edge that could be recommended."""
        return np.unique(self.reader[~self.in_training])

    def ranking_scores(
        self, best: Iterable[Lists], n: int, followers: Vector | None = None
    ) -> dict[str, float]:
        """Return the mean recall and NDCG of some `rankers`' lists, as `Scorer.best` yields them.

        Given each writer's ``followers`` in training, also return the recall of test edges to the
        less followed half of the writers, and the share of writers who are in some list.
        """
        names = ["recall", "ndcg"] + ([] if followers is None else ["tail_recall", "coverage"])
        new = np.unique((self.reader.astype(np.int64) << 32 | self.writer)[~self.in_training])
        if not len(new):
            return {f"{name}@{n}": np.nan for name in names}
        readers, writers, scores = (np.concatenate(parts) for parts in zip(*best, strict=True))
        listed = scores >= 0
        hits = np.isin(readers[:, None].astype(np.int64) << 32 | writers, new) & listed
        wanted = np.bincount(new >> 32)[readers]
        discount = 1 / np.log2(2 + np.arange(hits.shape[1]))
        ideal = np.cumsum(discount)[np.minimum(wanted, len(discount)) - 1]
        values = [_recall(hits, wanted), np.mean(hits @ discount / ideal)]
        if followers is not None:
            tail = np.zeros(len(followers), bool)
            tail[np.argsort(followers, kind="stable")[: len(followers) // 2]] = True
            in_tail = np.bincount(new >> 32, tail[new & 0xFFFFFFFF])[readers]
            values += [_recall(hits & tail[writers], in_tail)]
            values += [len(np.unique(writers[listed])) / len(followers)]
        return {f"{name}@{n}": float(value) for name, value in zip(names, values, strict=True)}

    def counts(self) -> dict[str, int]:
        """Return how many edges were scored, and how many could not be and why."""
        return {
            "scored": len(self.reader),
            "skipped": self.unknown_readers + self.unknown_writers,
            "unknown_readers": self.unknown_readers,
            "unknown_writers": self.unknown_writers,
            "in_training": int(self.in_training.sum()),
        }


def perplexity(probabilities: Vector) -> float:
    """Return exp(-mean ln p), Equation 22."""
    return float(np.exp(-np.mean(np.log(probabilities))))


def probabilities(fit: Fit, readers: Vector, writers: Vector) -> Vector:
    """Return p(w | r) of some pairs of codes, averaged over the draws."""
    each = (
        pair_probabilities(*fit.problem.predictive(d).mixture(), readers, writers)
        for d in fit.draws
    )
    return sum(each) / len(fit.draws)  # type: ignore[return-value]


def evaluate(fit: Fit, test: Graph, n: int, exclude_self: bool | None) -> dict[str, Any]:
    """See `Fit.evaluate`."""
    held_out, n = HeldOut.of(fit.graph, test), require_count("n", n)
    best = fit.scorer.best(held_out.rankers, n, fit.exclusions.table(oneself=exclude_self))
    return {
        "perplexity": perplexity(probabilities(fit, held_out.reader, held_out.writer)),
        **held_out.ranking_scores(best, n, fit.problem.data.followers),
        **held_out.counts(),
    }


def _recall(hits: Vector, wanted: Vector) -> Any:
    """Return the mean over the readers who have something to find."""
    some = wanted > 0
    return np.mean(hits[some].sum(axis=1) / wanted[some]) if some.any() else np.nan
