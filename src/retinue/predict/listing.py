"""The writers that stand for each topic."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.ids import Ids
from retinue.errors import require_choice, require_count
from retinue.models.core.counts import CountTables
from retinue.posterior.estimates import Estimate

if TYPE_CHECKING:
    import pandas as pd

    from retinue.results.graph_fit import Fit

RANKINGS = ("consensus", "lift", "probability")
_LABELS = 2  # places at the head of a topic for the best-known writers whose main topic it is


def topics(fit: Fit, n: int, by: str) -> pd.DataFrame:
    """See `Fit.topics`."""
    require_choice("by", by, *RANKINGS)
    ids, followers = fit.graph.writers, fit.problem.data.followers
    columns = {"size": fit.sizes, "stability": fit.stability}
    if by != "consensus":
        return top_writers(fit.phi, ids, followers, n, by, **columns)
    topic, writer = fit.phi.counted()
    probability = fit.phi.mean(topic, writer)
    agreed = _agreed_counts(fit)[topic, writer] if len(topic) else probability
    score = agreed * (agreed / followers[writer]) ** 2

    most = np.zeros(len(ids))
    np.maximum.at(most, writer, agreed)
    fame = agreed * (agreed == most[writer])
    (at_home,) = np.nonzero(fame)
    labels = at_home[_leading(topic[at_home], fame[at_home], _LABELS)]
    score[labels] = score.max(initial=0) + 1 + fame[labels]
    return _table(topic, writer, probability, score, ids, n, columns)


def top_writers(
    phi: Estimate, ids: Ids, followers: Vector, n: int, by: str, **by_topic: Vector
) -> pd.DataFrame:
    """Return topic, rank, writer, probability, and a column for each array in ``by_topic``.

    Only writers with edges in a topic are listed, so an empty topic has no rows.
    """
    require_choice("by", by, "lift", "probability")
    topic, writer = phi.counted()
    probability = phi.mean(topic, writer)
    lift = probability * followers.sum() / followers[writer]
    score = probability * np.log(lift) if by == "lift" else probability
    return _table(topic, writer, probability, score, ids, n, by_topic)


def _agreed_counts(fit: Fit) -> sparse.csr_array:
    """Return n_kw averaged over the chains' matches for a topic, each weighted by its overlap."""
    data, alignment = replace(fit.problem.data, weight=None), fit.alignment
    weights = alignment.overlap / alignment.overlap.sum(axis=0)
    total = sparse.csr_array((data.num_topics, data.num_writers))
    for chain, labels, weight in zip(fit.chains, alignment.labels, weights, strict=True):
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
    topic: Vector,
    writer: Vector,
    probability: Vector,
    score: Vector,
    ids: Ids,
    n: int,
    by_topic: dict[str, Vector],
) -> pd.DataFrame:
    import pandas as pd

    order = _leading(topic, score, require_count("n", n))
    topic = topic[order]
    return pd.DataFrame(
        {
            "topic": topic,
            "rank": 1 + np.arange(len(topic)) - np.searchsorted(topic, topic),
            "writer": ids[writer[order]],
            "probability": probability[order],
            **{name: values[topic] for name, values in by_topic.items()},
        }
    )
