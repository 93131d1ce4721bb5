"""The graphs that the checks run on, and settings under which each model differs from LDA there."""

from __future__ import annotations

from typing import Any

import numpy as np

from retinue.arrays import Vector
from retinue.models.core.counts import Data
from retinue.models.model import Model
from retinue.models.names import model_named


def graph_of(*follows: list[int] | Vector, num_topics: int) -> Data:
    """Return the graph in which reader i follows the writers ``follows[i]``."""
    reader = np.repeat(np.arange(len(follows), dtype=np.int32), [len(own) for own in follows])
    writer = np.concatenate(follows).astype(np.int32)
    num_readers, num_writers = len(follows), int(writer.max()) + 1
    # Reader i is writer i where there is one, so that PageRank weights exist.
    as_writers = np.where(np.arange(num_readers) < num_writers, np.arange(num_readers), -1)
    return Data(reader, writer, num_readers, num_writers, num_topics, as_writers.copy)


def graph_with_degrees(follows: Vector, followers: Vector, num_topics: int) -> Data:
    """Return a random graph with these degrees. The first reader takes the edges left over."""
    writer = np.random.default_rng(0).permutation(np.repeat(np.arange(len(followers)), followers))
    bounds = len(writer) - np.cumsum(follows[:0:-1])[::-1]
    return graph_of(*np.split(writer, bounds), num_topics=num_topics)


# Graphs whose labellings can be enumerated. The numbers of readers, writers and topics differ, so
# that using one in place of another shows. With two topics, "the next topic" and "all the other
# topics" are the same, which hides mistakes, so the checks use THREE_TOPICS wherever they judge.
THREE_TOPICS = graph_of([0, 0, 1, 2], [0, 1, 3], num_topics=3)
SMALL = graph_of([0, 1, 2], [0, 1], [0], [1], num_topics=2)
TRANSPOSED = graph_of([0, 1, 2], [0, 1, 3], [0], num_topics=2)

# Graphs on which the labels say a little about the hyperparameters, and a lot.
_WRITERS = [0, 1, 0, 2, 1, 0, 3, 4, 0, 1, 2, 0]
MEDIUM = graph_of(*(_WRITERS[:size] for size in (12, 9, 7, 5, 4, 2, 1)), num_topics=3)
MANY_READERS = graph_with_degrees(np.tile([5, 1, 2, 3], 40), 120 // np.arange(1, 31), num_topics=3)

# Too many topics and edges to enumerate, but few enough to work out single conditionals.
WIDE = graph_with_degrees(np.array([0, 60, 20, 5, 1]), 300 // np.arange(1, 12) ** 2, num_topics=7)

ROW_FOLLOWERS = 4000


def large_graph() -> Data:
    """Return a graph of about 25,000 edges and 300 topics, with every kind of reader and writer.

    Two writers have `ROW_FOLLOWERS` followers or more, and the rest from one to 2,500. One reader
    has thousands of edges, and the rest from one to 60.
    """
    followers = np.r_[ROW_FOLLOWERS + 500, ROW_FOLLOWERS, 2000 // np.arange(1, 1001), [1] * 1000]
    followers[2] = 2500
    return graph_with_degrees(np.tile([60, 40, 25, 12, 5, 2, 1], 150), followers, num_topics=300)


def fixture_model(name: str, rule: str) -> Model:
    """Return a built-in model. The paper's constants would make it plain LDA on so few edges."""
    usual = model_named(name, rule=rule).settings
    wanted: dict[str, Any] = {
        "alpha": 0.5,
        "beta": 0.3,
        "lambda1": 0.8,
        "lambda2": 1.5,
        "popular_cut": 2,
        "c2": 1.5,
        "c3": 2.2,
    }
    settings = {key: value for key, value in wanted.items() if usual.get(key) is not None}
    if "path_share" in usual:
        # The published rule for both sides multiplies two odds, each of which is below one.
        settings["path_share"] = 0.45 if (name, rule) == ("2path-wr", "published") else 0.3
    return model_named(name, rule=rule, **settings)
