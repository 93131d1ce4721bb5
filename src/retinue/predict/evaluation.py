"""Scores on held-out edges."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.errors import InputError, require_count
from retinue.posterior.interface import Posterior
from retinue.posterior.pairs import pair_probabilities
from retinue.predict.blending import new_perplexity
from retinue.predict.exclusions import Exclusions
from retinue.predict.recommending import Recommender
from retinue.predict.rivals import lists_of, rivals
from retinue.predict.scoring import Lists


class HeldOut(NamedTuple):
    """The test edges whose reader and writer a training graph has, in that graph's codes.

    Attributes
    ----------
    in_training, self_follows
        Which edges no list could hold: they were fitted too, or they lead a reader to themselves.
        They count towards perplexity, but not towards the scores of lists.
    unknown_readers, unknown_writers
        How many other test edges there were, whose reader, or else whose writer, is unknown.
    """

    reader: Vector
    writer: Vector
    in_training: Vector
    self_follows: Vector
    unknown_readers: int
    unknown_writers: int

    @classmethod
    def of(cls, train: Graph, test: Graph, exclude_self: bool | None = None) -> HeldOut:
        """Translate ``test``, counting the edges that cannot be."""
        reader, writer = train.codes_of(test)
        known = (reader >= 0) & (writer >= 0)
        if not known.any():
            raise InputError(
                f"None of the {test.num_edges:,} test edges has both a reader and a writer that "
                "the fit knows. Check that the columns are in the same order, with the same ids."
            )
        unknown_readers = int((reader < 0).sum())
        reader, writer = reader[known], writer[known]
        seen = train.has(reader, writer)
        selves = Exclusions(train).are_selves(reader, writer, exclude_self) & ~seen
        unknown_writers = int((~known).sum()) - unknown_readers
        return cls(reader, writer, seen, selves, unknown_readers, unknown_writers)

    @property
    def listable(self) -> Vector:
        """Which edges could be recommended."""
        return ~(self.in_training | self.self_follows)

    @property
    def rankers(self) -> Vector:
        """The readers who have a test edge that could be recommended."""
        return np.unique(self.reader[self.listable])

    def ranking_scores(
        self, best: Iterable[Lists], n: int, followers: Vector | None = None
    ) -> dict[str, float]:
        """Return the mean recall and NDCG of some `rankers`' lists, as `Scorer.best` yields them.

        Given each writer's ``followers`` in training, also return the recall of test edges to the
        less followed half of the writers, and the share of writers who are in some list.
        """
        names = ["recall", "ndcg"] + ([] if followers is None else ["tail_recall", "coverage"])
        new = np.unique((self.reader.astype(np.int64) << 32 | self.writer)[self.listable])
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
            "self_follows": int(self.self_follows.sum()),
        }


def perplexity(probabilities: Vector) -> float:
    """Return exp(-mean ln p), Equation 22."""
    return float(np.exp(-np.mean(np.log(probabilities))))


def probabilities(posterior: Posterior, readers: Vector, writers: Vector) -> Vector:
    """Return p(w | r) of some pairs of codes, averaged over the draws."""
    total, num_draws = np.zeros(len(readers)), 0
    for theta, phi in posterior.mixtures():
        total += pair_probabilities(theta, phi, readers, writers)
        num_draws += 1
    return total / num_draws


def evaluate(
    recommender: Recommender,
    test: Graph,
    n: int,
    exclude_self: bool | None,
    exclude_followers: bool = False,
) -> dict[str, Any]:
    """Return the perplexity of the test edges, the scores of lists of ``n``, and edges' counts."""
    posterior, n = recommender.posterior, require_count("n", n)
    held_out, excluded = _judged(recommender, test, exclude_self, exclude_followers)
    best = recommender.scorer.best(held_out.rankers, n, excluded)
    return {
        "perplexity": perplexity(probabilities(posterior, held_out.reader, held_out.writer)),
        "new_perplexity": new_perplexity(
            recommender.scorer, excluded, held_out.reader, held_out.writer
        ),
        **held_out.ranking_scores(best, n, posterior.axes.frequencies),
        **held_out.counts(),
    }


def evaluate_rivals(
    recommender: Recommender,
    test: Graph,
    n: int,
    exclude_self: bool | None,
    exclude_followers: bool = False,
) -> dict[str, dict[str, float]]:
    """Return the scores of each simple rule. Only popularity gives probabilities."""
    held_out, excluded = _judged(recommender, test, exclude_self, exclude_followers)
    scores = rival_scores(recommender, held_out, held_out.rankers, n, excluded)
    followers = recommender.posterior.axes.frequencies
    scores["popularity"]["perplexity"] = perplexity(followers[held_out.writer] / followers.sum())
    return scores


def rival_scores(
    recommender: Recommender,
    held_out: HeldOut,
    readers: Vector,
    n: int,
    excluded: sparse.csr_array | None = None,
) -> dict[str, dict[str, float]]:
    """Score the lists that each simple rule gives some readers, as `evaluate` scores a fit's."""
    exclusions, followers = recommender.exclusions, recommender.posterior.axes.frequencies
    excluded = exclusions.table() if excluded is None else excluded
    return {
        name: held_out.ranking_scores(lists_of(rule, readers, n, excluded, followers), n, followers)
        for name, rule in rivals(recommender.graph, exclusions.same_accounts).items()
    }


def _judged(
    recommender: Recommender, test: Graph, exclude_self: bool | None, exclude_followers: bool
) -> tuple[HeldOut, sparse.csr_array]:
    """Return the test edges that count, and the pairs that no list may hold."""
    held_out, exclusions = HeldOut.of(recommender.graph, test, exclude_self), recommender.exclusions
    excluded = exclusions.table(oneself=exclude_self)
    if not exclude_followers:
        return held_out, excluded
    if not (kept := ~exclusions.followers[held_out.reader, held_out.writer]).any():
        raise InputError("Every test edge follows someone back. Leave out `exclude_followers`.")
    others = HeldOut(*(part[kept] if np.ndim(part) else part for part in held_out))  # type: ignore[arg-type, index]
    return others, excluded + exclusions.followers


def _recall(hits: Vector, wanted: Vector) -> Any:
    """Return the mean over the readers who have something to find."""
    some = wanted > 0
    return np.mean(hits[some].sum(axis=1) / wanted[some]) if some.any() else np.nan
