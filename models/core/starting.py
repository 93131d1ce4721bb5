"""Where a chain starts: readers who follow alike are put in one topic."""

from __future__ import annotations

import numpy as np

from retinue.arrays import Vector, starts
from retinue.models.core.counts import Data


def clustered_labels(rng: np.random.Generator, data: Data) -> Vector:
    """Group the readers by a random min-hash of their follows, and deal the groups to the topics.

    Counts are then sparse from the first sweep, and a chain settles in far fewer sweeps than from
    uniform labels. Each chain draws groups of its own.
    """
    num_topics, follows = data.num_topics, data.follows[data.follows > 0]

    # Writers race, and a reader joins the first of theirs to finish. The fastest have about as
    # many followers as would fill a topic: fewer make small groups, and a celebrity says nothing.
    ideal = max(2 * len(follows) / num_topics, 4)
    ratio = np.maximum(data.followers, 1, dtype=np.float32) / np.float32(ideal)
    times = rng.standard_exponential(data.num_writers, np.float32) * np.maximum(ratio, 1 / ratio)
    winning = np.minimum.reduceat(times[data.writer], starts(follows)[:-1])
    group = np.unique(winning, return_inverse=True)[1]

    # Dealing the largest groups first, there and back, fills the topics about equally.
    turn = np.argsort(np.argsort(-np.bincount(group, follows), kind="stable"))
    topics = rng.permutation(num_topics).astype(data.label_type)
    if len(turn) >= num_topics:
        return np.r_[topics, topics[::-1]][turn[group] % (2 * num_topics)].repeat(follows)
    # With topics to spare, a group's edges are scattered over all those that it is dealt.
    first = turn[group].astype(np.int32).repeat(follows)
    dealt = -((first - num_topics) // len(turn))
    return topics[first + len(turn) * rng.integers(dealt, dtype=np.int32)]
