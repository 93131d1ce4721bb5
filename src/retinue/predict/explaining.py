"""The parts of a score: the reasons, the topics and the reader's follows that it is owed to."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Vector, pair_counts
from retinue.data.ids import Ids
from retinue.errors import InputError, require_choice, require_count
from retinue.messages import counted
from retinue.models.reasons import TOPICS
from retinue.posterior.sampled import Sampled
from retinue.predict.blending import Mixture
from retinue.predict.recommending import Recommender, codes_of
from retinue.predict.scoring import Scorer

if TYPE_CHECKING:
    import pandas as pd


OTHER_TOPICS = -1
# Another chain's topic counts as a reported topic that holds more than this share of its edges.
_HELD = 0.25
_SLIGHT = 1e-3  # a share that is not worth a row
_NAMED = 3  # how many follows are named for each topic
_NO_FOLLOW = -1


def explain(
    recommender: Recommender, reader: Any, writer: Any, by: str, n: int | None
) -> pd.DataFrame:
    """Return the ``n`` largest parts of a score, by topic or by follow, and a row for the rest."""
    import pandas as pd

    require_choice("by", by, "topic", "follow")
    n = None if n is None else require_count("n", n)
    graph = recommender.graph
    codes = _one(graph.readers, reader, "reader"), _one(graph.writers, writer, "writer")
    column, follow, score = _parts(recommender, *codes)
    factor, further = _further_reasons(recommender, *codes)
    score *= factor
    blank: dict[str, Any]
    if by == "follow":
        kept, totals = _largest(follow, score, n)
        names = pd.Series([*graph.writers[kept[:-1]].tolist(), None], dtype=object)
        table, blank = pd.DataFrame({"follow": names, "score": totals}), {"follow": None}
    else:
        topic = _reported_topics(recommender.posterior, recommender.scorer)[column]
        kept, totals = _largest(topic, score, n)
        topic[~np.isin(topic, kept)] = OTHER_TOPICS
        leading = [_largest(follow[topic == k], score[topic == k], _NAMED)[0][:-1] for k in kept]
        follows = [graph.writers[codes].tolist() for codes in leading]
        table = pd.DataFrame({"topic": kept, "score": totals, "follows": follows})
        blank = {"topic": OTHER_TOPICS}
    if recommender.scorer.blend is not None:
        rows = [blank | row for row in further] + table.assign(reason=TOPICS).to_dict("records")
        table = pd.DataFrame(rows, columns=[*table, "reason"], dtype=object).astype(table.dtypes)
    table.insert(2, "share", table["score"] / table["score"].sum())
    return table


def _further_reasons(
    recommender: Recommender, reader: int, writer: int
) -> tuple[float, list[dict[str, Any]]]:
    """Return the factor of the topics' score, and a row for each other reason that adds to it."""
    mixture, readers = recommender.scorer.blend, np.array([reader])
    if not isinstance(mixture, Mixture):
        return 1.0, []
    walks, rows = mixture.paths.walks, []
    origin = walks.readers.only(readers)
    factor, added = mixture.parts(recommender.scorer, readers)
    for name, scores in added.items():
        if not (score := float(scores[0, writer])):
            continue
        onwards = walks.onwards(name)[:, [writer]].T
        through = walks.accounts(name, origin).multiply(onwards).tocsr()
        accounts = through.indices[np.argsort(-through.data, kind="stable")]
        followed = int(np.isin(walks.as_writer[accounts], origin.follows.indices).sum())
        # The column holds writers, so user 7 would be taken for item 7.
        nameable = name != "back" and recommender.exclusions.same_accounts
        named = recommender.graph.readers[accounts[:_NAMED]].tolist() if nameable else []
        words = _in_words(name, len(accounts), followed)
        rows.append({"score": score, "follows": named, "reason": words})
    return float(factor[0]), sorted(rows, key=lambda row: -row["score"])


def _in_words(reason: str, accounts: int, followed: int) -> str:
    """Word a reason, given how many accounts it leads through and how many are followed."""
    if reason == "back":
        return "follows you"
    if reason == "similar":
        return f"followed by {counted(accounts, 'reader')} like you"
    groups = {"whom you follow": followed, "of your followers": accounts - followed}
    return "followed by " + " and ".join(f"{n:,} {who}" for who, n in groups.items() if n)


def _parts(recommender: Recommender, reader: int, writer: int) -> tuple[Vector, Vector, Vector]:
    """Return the terms of a score: each one's column of the scorer's theta, follow and value.

    Each follow is owed its share of the reader's count in its topic. The prior is owed to none.
    """
    posterior, scorer = recommender.posterior, recommender.scorer
    data = posterior.problem.data
    edges = slice(*np.searchsorted(data.reader, np.array([reader, reader + 1], np.int32)))
    size = scorer.theta.cells.shape[1]
    width = size // scorer.num_draws
    labels = np.stack([draw.labels[edges] for draw in posterior.draws]).astype(int)
    draws, edge = np.nonzero(labels < width)
    column = draws * scorer.num_draws // len(labels) * width + labels[draws, edge]
    weight = np.ones(len(edge)) if data.weight is None else data.weight[edges][edge]
    used = np.bincount(column, weight, size)

    counts = scorer.theta.cells[[reader]].toarray()[0]
    prior = scorer.theta.left[reader] @ scorer.theta.right + counts * (used == 0)
    phi = scorer.phi(np.array([writer])).rows(slice(None))[:, 0]
    return (
        np.append(column, np.arange(size)),
        np.append(data.writer[edges][edge], np.full(size, _NO_FOLLOW)),
        np.append((counts * phi)[column] * weight / used[column], prior * phi),
    )


def _reported_topics(posterior: Sampled, scorer: Scorer) -> Vector:
    """Return the reported topic behind each column of the scorer's theta, or `OTHER_TOPICS`.

    Several topics of a chain may go to one reported topic, which that chain has split.
    """
    size, reported = posterior.num_topics + 1, posterior.labels
    width, topics = scorer.theta.cells.shape[1] // scorer.num_draws, []
    for chain in posterior.chains:
        shared = pair_counts(chain.latest.labels, reported, (size, size))
        recurs = shared.max(axis=1).toarray() > _HELD * shared.sum(axis=1)
        nearest = np.where(recurs, shared.argmax(axis=1), OTHER_TOPICS)
        nearest[-1] = posterior.num_topics
        topics += [nearest[:width]] * (scorer.num_draws // len(posterior.chains))
    return np.concatenate(topics)


def _largest(group: Vector, values: Vector, n: int | None) -> tuple[Vector, Vector]:
    """Return the ``n`` groups with the largest totals, and last group -1 with all the rest."""
    groups, inverse = np.unique(group, return_inverse=True)
    totals = np.bincount(inverse, values, len(groups))
    order = np.argsort(-totals, kind="stable")
    least = 0 if n is None else _SLIGHT * totals.sum()
    order = order[(groups[order] >= 0) & (totals[order] > least)][:n]
    return np.append(groups[order], -1), np.append(totals[order], np.delete(totals, order).sum())


def _one(ids: Ids, wanted: Any, noun: str) -> int:
    if not np.isscalar(wanted):
        raise InputError(f"Name one {noun} to explain, not {wanted!r}.")
    return int(codes_of(ids, wanted, noun)[0])
