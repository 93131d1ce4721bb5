"""A few pairs outside the graph, whose predictive probability is traced after every sweep."""

from __future__ import annotations

import numpy as np

from retinue.arrays import Vector, starts
from retinue.models.core.conditional import Prior
from retinue.models.core.counts import Counts, Data
from retinue.models.model import Model

MOST_PAIRS = 12
_MOST_EDGES = 2000  # that a traced reader or writer may have, which keeps tracing cheap


def likely_pairs(data: Data) -> Vector:
    """Return plausible new edges: a reader, and a writer followed by someone with like follows."""
    rng = np.random.default_rng(0)

    def any_edge(degrees: Vector, codes: Vector) -> Vector:
        return starts(degrees)[codes] + rng.integers(degrees[codes])

    edge = rng.integers(data.num_edges, size=50 * MOST_PAIRS)
    fellow = data.reader[data.by_writer[any_edge(data.followers, data.writer[edge])]]
    return choose_pairs(data, data.reader[edge], data.writer[any_edge(data.follows, fellow)])


def choose_pairs(data: Data, readers: Vector, writers: Vector) -> Vector:
    """Return the first few candidates that are not edges, as rows of a reader and a writer."""
    first, pairs = starts(data.follows), list[tuple[int, int]]()
    light = (data.follows[readers] <= _MOST_EDGES) & (data.followers[writers] <= _MOST_EDGES)
    for reader, writer in zip(readers[light], writers[light], strict=True):
        if (reader, writer) not in pairs and writer not in data.writer[
            first[reader] : first[reader + 1]
        ]:
            pairs.append((reader, writer))
        if len(pairs) == MOST_PAIRS:
            break
    return np.array(pairs, np.int32).reshape(-1, 2)


class TracedPairs:
    """Computes the predictive probability of a few (reader, writer) pairs after each sweep.

    These probabilities do not depend on how topics are numbered, so chains can be compared by
    them. They need only the labels of `edges`, which are those of the pairs' readers and writers.
    """

    def __init__(self, model: Model, data: Data, pairs: Vector) -> None:
        self._model, self._pairs = model, pairs
        by_reader, by_writer = starts(data.follows), starts(data.followers)
        runs = [np.arange(by_reader[r], by_reader[r + 1]) for r in pairs[:, 0]]
        runs += [data.by_writer[by_writer[w] : by_writer[w + 1]] for w in pairs[:, 1]]
        self.edges = np.concatenate([np.zeros(0, int), *runs])
        self._row = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
        self._weight = None if data.weight is None else data.weight[self.edges]
        self._seeded = seeded = slice(data.num_seeded)  # the same topics, however many there are
        self._seeds = data.seeds_of(pairs[:, 1])[:, seeded], data.seed_totals[seeded]

    def probability(self, labels: Vector, totals: Vector, prior: Prior) -> Vector:
        """Return each pair's probability through the topics, given the labels of `edges`."""
        num_pairs, width = len(self._pairs), len(totals)
        counts = np.bincount(self._row * width + labels, self._weight, 2 * num_pairs * width)
        readers, writers = counts.reshape(2, num_pairs, width)[..., :-1]
        given = prior.at(reader=self._pairs[:, 0], writer=self._pairs[:, 1, None])
        columns = {name: v if v.ndim > 1 else v[:, None] for name, v in given.reader.items()}
        seen = Counts(readers, writers.astype(float), totals[:-1].astype(float))
        seen.writer[:, self._seeded] += self._seeds[0]
        seen.topic[self._seeded] += self._seeds[1]
        return self._model.probability(seen, given._replace(reader=columns))
