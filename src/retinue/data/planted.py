"""Follow graphs with planted topics and celebrities, where the truth is known."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError

_REDRAWS = 40
_ZIPF_SHIFT = 10.0  # flattens the head: about this many writers lead each ranking


@dataclass(frozen=True, eq=False)
class PlantedGraph:
    """A generated graph and the truth behind it, aligned to the graph's codes.

    Attributes
    ----------
    graph
        The graph. Its ids are integers equal to their codes.
    edge_topic
        The topic that each edge came from, or -1 for an edge owed to popularity.
    writer_topic
        The topic in which each writer belongs. Celebrities have one too.
    celebrity
        Whether each writer is a celebrity.
    interests
        Each reader's share of each topic, of shape (readers, topics). Rows sum to 1.
    """

    graph: Graph
    edge_topic: NDArray[np.int32] = field(repr=False)
    writer_topic: NDArray[np.int32] = field(repr=False)
    celebrity: NDArray[np.bool_] = field(repr=False)
    interests: NDArray[np.float64] = field(repr=False)

    def __post_init__(self) -> None:
        for truth in (self.edge_topic, self.writer_topic, self.celebrity, self.interests):
            truth.flags.writeable = False


def planted_graph(
    *,
    num_readers: int = 400,
    num_writers: int = 600,
    num_edges: int = 10_000,
    num_topics: int = 5,
    num_celebrities: int = 10,
    popular_share: float = 0.2,
    seed: int = 0,
) -> PlantedGraph:
    """Generate a follow graph with known topics and celebrities.

    Each reader has a few interests and a log-normal number of follows. Each follow goes either
    to a celebrity, whatever the reader's interests, or to a writer of one of those interests,
    chosen by Zipf's law. Celebrities are also the best-known writers of their own topics.

    Parameters
    ----------
    num_readers, num_topics, num_celebrities
        How many there are of each.
    num_writers
        The pool of writers. Those whom nobody follows are left out of the graph.
    num_edges
        The number of edges. A graph so dense that readers run out of writers gets fewer.
    popular_share
        The chance that a draw goes to a celebrity. Nobody follows a writer twice, so a repeat is
        drawn again, and with few celebrities their share of the edges ends up lower.
    seed
        The same seed gives the same graph.

    Examples
    --------
    >>> retinue.planted_graph(num_readers=50, num_edges=500).graph.num_edges
    500
    """
    if not 1 <= num_topics <= num_writers or not 0 <= num_celebrities <= num_writers:
        raise InputError(
            f"`num_topics` ({num_topics}) must be from 1, and `num_celebrities` "
            f"({num_celebrities}) from 0, up to `num_writers` ({num_writers})."
        )
    if not 1 <= num_readers <= num_edges <= num_readers * num_writers:
        raise InputError(
            f"`num_edges` ({num_edges}) must give each of the {num_readers} readers "
            f"from 1 to {num_writers} writers."
        )
    if not 0 <= popular_share <= 1:
        raise InputError(f"`popular_share` must be from 0 to 1, not {popular_share}.")

    rng = np.random.default_rng(seed)
    interests = rng.dirichlet(np.full(num_topics, 1 / num_topics), num_readers)
    cumulative = interests.cumsum()  # reader r's topics divide the span from r to r + 1
    appetite = rng.lognormal(size=num_readers)
    missing = 1 + rng.multinomial(num_edges - num_readers, appetite / appetite.sum())

    # Writer w of the pool has rank w // num_topics in topic w % num_topics, and the first
    # writers are the celebrities. An edge is one integer: reader, writer, then a popularity bit.
    edges = np.array([2 * num_readers * num_writers])  # a sentinel above every edge
    for _ in range(_REDRAWS):
        reader = np.repeat(np.arange(num_readers), missing)
        topic = np.searchsorted(cumulative, reader + rng.random(len(reader))) % num_topics
        writer = _zipf(rng, (num_writers - 1 - topic) // num_topics + 1) * num_topics + topic
        popular = rng.random(len(reader)) < (popular_share if num_celebrities else 0)
        writer[popular] = _zipf(rng, np.full(popular.sum(), num_celebrities))
        drawn = np.sort((reader * num_writers + writer) * 2 + popular)
        drawn = drawn[np.diff(drawn >> 1, prepend=-1) > 0]
        place = np.searchsorted(edges, drawn & ~1)
        new = edges[place] >> 1 != drawn >> 1
        edges = np.insert(edges, place[new], drawn[new])
        missing -= np.bincount((drawn[new] >> 1) // num_writers, minlength=num_readers)
        if not missing.any():
            break

    # Shuffle the writers' codes, so that no model can gain from their order.
    reader, writer = np.divmod(edges[:-1] >> 1, num_writers)
    pool = rng.permutation(np.flatnonzero(np.bincount(writer)))
    code = np.empty(num_writers, np.int32)
    code[pool] = np.arange(len(pool))
    edges = np.sort((reader * num_writers + code[writer]) * 2 + (edges[:-1] & 1))
    writer = (edges >> 1) % num_writers

    graph = Graph(
        reader.astype(np.int32),
        writer.astype(np.int32),
        _count_up(num_readers),
        _count_up(len(pool)),
        Reading("a planted graph", "planted", rows=len(edges)),
    )
    writer_topic = (pool % num_topics).astype(np.int32)
    edge_topic = np.where(edges & 1, np.int32(-1), writer_topic[writer])
    return PlantedGraph(graph, edge_topic, writer_topic, pool < num_celebrities, interests)


def _zipf(rng: np.random.Generator, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Draw a rank below each size, with chance falling as 1 / (rank + shift)."""
    ranks = _ZIPF_SHIFT * np.expm1(rng.random(len(sizes)) * np.log1p(sizes / _ZIPF_SHIFT))
    return np.asarray(np.minimum(ranks, sizes - 1), np.int64)


def _count_up(size: int) -> Ids:
    return Ids("".join(f"{number}\0" for number in range(size)).encode(), integers=True)
