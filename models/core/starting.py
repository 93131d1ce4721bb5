"""Where a chain starts: readers who follow alike are put in one topic."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from retinue.arrays import Vector, count, starts
from retinue.models.core.counts import Data

_FEWEST_SEEDS = 0.02  # the share of a reader's edges that must go to seeds for them to start there


def clustered_labels(rng: np.random.Generator, data: Data) -> Vector:
    """Return labels that put readers with a writer in common in the same topic.

    Counts are then sparse from the first sweep, and a chain settles in far fewer sweeps than from
    uniform labels. The groups are random, so each chain starts somewhere else.
    """
    num_topics, follows = data.num_topics, data.follows[data.follows > 0]

    # A min-hash: each writer draws a random time, and a reader joins the group of their earliest
    # writer. Times are shortest for writers with about enough followers to fill a topic, since
    # rarer writers make tiny groups and following a celebrity says little.
    ideal = max(2 * len(follows) / num_topics, 4)
    ratio = np.maximum(data.followers, 1, dtype=np.float32) / np.float32(ideal)
    times = rng.standard_exponential(data.num_writers, np.float32) * np.maximum(ratio, 1 / ratio)
    winning = np.minimum.reduceat(times[data.writer], starts(follows)[:-1])
    group = np.unique(winning, return_inverse=True)[1]

    # Groups go to the topics by falling size, in the order 1..K, K..1, which evens out the topics.
    turn = np.argsort(np.argsort(-np.bincount(group, follows), kind="stable"))
    topics = rng.permutation(num_topics).astype(data.label_type)
    if len(turn) >= num_topics:
        return np.r_[topics, topics[::-1]][turn[group] % (2 * num_topics)].repeat(follows)
    # With fewer groups than topics, each group gets several, and scatters its edges over them.
    first = turn[group].astype(np.int32).repeat(follows)
    dealt = -((first - num_topics) // len(turn))
    return topics[first + len(turn) * rng.integers(dealt, dtype=np.int32)]


def seeded_labels(rng: np.random.Generator, data: Data) -> Vector:
    """Return labels in which a seeded topic starts with the readers who follow its seeds.

    A reader who follows the seeds of several topics is divided among them. The other readers are
    clustered into the other topics, and so are all edges of a reader who hardly follows any seed.
    """
    assert data.seeds is not None
    num_seeded = data.num_seeded
    if num_seeded < data.num_topics:
        labels = num_seeded + clustered_labels(
            rng, replace(data, num_topics=data.num_topics - num_seeded, seeds=None)
        ).astype(data.label_type)
    else:
        labels = rng.integers(num_seeded, size=data.num_edges, dtype=data.label_type)

    # Each edge to a seed names one of that writer's seeded topics, in proportion to their weights.
    by_writer = data.seeds.T.tocsr()
    running = np.r_[0, np.cumsum(by_writer.data)]
    low, high = running[by_writer.indptr[:-1]], running[by_writer.indptr[1:]]
    (edges,) = np.nonzero((high > low)[data.writer])
    point = rng.uniform(low[data.writer[edges]], high[data.writer[edges]])
    named = by_writer.indices[np.searchsorted(running[1:-1], point, side="right")]

    # Any other edge copies one of its reader's edges to seeds, picked at random.
    number = count(data.reader[edges], data.num_readers)
    (joining,) = np.nonzero((number >= np.maximum(_FEWEST_SEEDS * data.follows, 1))[data.reader])
    readers = data.reader[joining]
    labels[joining] = named[starts(number)[readers] + rng.integers(number[readers])]
    labels[edges] = named
    return labels
