"""The writers or words that stand for each topic."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.errors import require_choice, require_count
from retinue.models.core.counts import CountTables
from retinue.posterior.estimates import Estimate
from retinue.posterior.interface import Axes, Posterior
from retinue.posterior.sampled import Sampled

if TYPE_CHECKING:
    import pandas as pd


RANKINGS = ("consensus", "lift", "probability")
_HEADLINERS = 2  # a list by consensus opens with so many well-known writers whose main topic it is


def topics(posterior: Posterior, n: int, by: str) -> pd.DataFrame:
    """Return each topic's ``n`` leading columns under one of the `RANKINGS`, with its size."""
    by_topic = {"size": posterior.sizes, "stability": posterior.stability}
    if isinstance(posterior, Sampled):  # only chains have a consensus
        require_choice("by", by, *RANKINGS)
        if by == "consensus":
            topic, column = posterior.phi.counted()
            score = _consensus(posterior, topic, column)
            table = _table(posterior.phi, posterior.axes, (topic, column), score, n, by_topic)
            return with_topic_names(table, posterior)
    return with_topic_names(
        top_columns(posterior.phi, posterior.axes, n, by, **by_topic), posterior
    )


def with_topic_names(table: pd.DataFrame, posterior: Posterior) -> pd.DataFrame:
    """Add a last column, ``topic_name``, if any topic has a name."""
    if not posterior.seeds:
        return table
    return table.assign(topic_name=np.array(posterior.topic_names, object)[table["topic"]])


def top_columns(phi: Estimate, axes: Axes, n: int, by: str, **by_topic: Vector) -> pd.DataFrame:
    """Rank each topic's columns by lift or by probability, and add each array in ``by_topic``.

    Only columns that have counts in a topic are listed, so an empty topic has no rows.
    """
    require_choice("by", by, "lift", "probability")
    topic, column = phi.counted()
    score = probability = phi.mean(topic, column)
    if by == "lift":
        score = probability * np.log(
            probability * axes.frequencies.sum() / axes.frequencies[column]
        )
    return _table(phi, axes, (topic, column), score, n, by_topic)


def _consensus(posterior: Sampled, topic: Vector, writer: Vector) -> Vector:
    """Score writers by how far the chains agree that they are followed here, and not elsewhere."""
    followers = posterior.axes.frequencies
    agreed = _agreed_counts(posterior)[topic, writer] if len(topic) else np.zeros(0)
    score = agreed * (agreed / followers[writer]) ** 2

    most = np.zeros(len(followers))
    np.maximum.at(most, writer, agreed)
    fame = agreed * (agreed == most[writer])
    (at_home,) = np.nonzero(fame)
    headliners = at_home[_leading(topic[at_home], fame[at_home], _HEADLINERS)]
    score[headliners] = score.max(initial=0) + 1 + fame[headliners]
    return score


def _agreed_counts(posterior: Sampled) -> sparse.csr_array:
    """Return n_kw averaged over the chains' matches for a topic, each weighted by its overlap."""
    data, alignment = replace(posterior.problem.data, weight=None, seeds=None), posterior.alignment
    weights = alignment.overlap / alignment.overlap.sum(axis=0)
    total = sparse.csr_array((data.num_topics, data.num_writers))
    for chain, labels, weight in zip(posterior.chains, alignment.labels, weights, strict=True):
        total += sparse.diags_array(weight) @ CountTables(data, chain.latest.labels).writers[labels]
    total.sort_indices()
    return total


def _leading(topic: Vector, score: Vector, n: int) -> Vector:
    """Return the ``n`` best entries of each topic, in order. Entries come sorted by topic."""
    best = []
    for entries in np.split(np.arange(len(topic)), np.flatnonzero(np.diff(topic)) + 1):
        if len(entries) > n:
            entries = entries[score[entries] >= np.partition(score[entries], -n)[-n]]
        best.append(entries[np.argsort(-score[entries], kind="stable")[:n]])
    return np.concatenate(best)


def _table(
    phi: Estimate,
    axes: Axes,
    entries: tuple[Vector, Vector],
    score: Vector,
    n: int,
    by_topic: dict[str, Vector],
) -> pd.DataFrame:
    import pandas as pd

    order = _leading(entries[0], score, require_count("n", n))
    topic, column = entries[0][order], entries[1][order]
    return pd.DataFrame(
        {
            "topic": topic,
            "rank": 1 + np.arange(len(topic)) - np.searchsorted(topic, topic),
            axes.terms.column: axes.columns[column],
            "probability": phi.mean(topic, column),
            **{name: values[topic] for name, values in by_topic.items()},
        }
    )
