"""Scores on held-out edges."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from retinue.data.graph import Graph
from retinue.limits import require_count
from retinue.models.counts import Vector
from retinue.models.errors import InputError
from retinue.recommending import followed
from retinue.scoring import pair_probabilities

if TYPE_CHECKING:
    from retinue.result import Fit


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
        self, best: Iterable[tuple[Vector, Vector, Vector]], n: int
    ) -> dict[str, float]:
        """Return the mean recall and NDCG of the `rankers`' lists, as `Scorer.best` yields them."""
        new = np.unique((self.reader.astype(np.int64) << 32 | self.writer)[~self.in_training])
        if not len(new):
            return {f"recall@{n}": np.nan, f"ndcg@{n}": np.nan}
        readers, writers, _ = (np.concatenate(parts) for parts in zip(*best, strict=True))
        hits = np.isin(readers[:, None].astype(np.int64) << 32 | writers, new)
        wanted = np.bincount(new >> 32)[readers]
        discount = 1 / np.log2(2 + np.arange(hits.shape[1]))
        ideal = np.cumsum(discount)[np.minimum(wanted, len(discount)) - 1]
        return {
            f"recall@{n}": float(np.mean(hits.sum(axis=1) / wanted)),
            f"ndcg@{n}": float(np.mean(hits @ discount / ideal)),
        }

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


def evaluate(fit: Fit, test: Graph, n: int) -> dict[str, Any]:
    """See `Fit.evaluate`."""
    held_out, n = HeldOut.of(fit.graph, test), require_count("n", n)
    best = fit.scorer.best(held_out.rankers, n, followed(fit.graph))
    return {
        "perplexity": perplexity(probabilities(fit, held_out.reader, held_out.writer)),
        **held_out.ranking_scores(best, n),
        **held_out.counts(),
    }
