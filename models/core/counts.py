"""The edges that a model explains, and the counts that one labelling of them gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, count, pair_counts, regroup
from retinue.errors import InputError
from retinue.models.core.dirichlet import CountHistogram


@dataclass(frozen=True, eq=False)
class Data:
    """Edges as integer codes, sorted by reader, and the number of topics to find in them.

    A sampler gives each edge a *label*: a topic from 0 to ``num_topics - 1``, or ``num_topics``
    itself for the popularity path.

    Attributes
    ----------
    reader, writer
        The two ends of each edge.
    as_writers
        A function that returns each reader's code among the writers, or -1 if nobody follows them.
    weight
        What each edge adds to a count, if that is not 1.
    unit
        Every weight and every seed is a whole multiple of this.
    seeds
        s_kw, sparse, of shape (topics, writers): counts that the user adds to the prior of phi.
        The topics that have any come first. Wherever a model sees n_kw and n_k, they include these.
    value
        Each edge's value in the source, such as a count of plays, from which a weight may be made.
    """

    reader: Vector
    writer: Vector
    num_readers: int
    num_writers: int
    num_topics: int
    as_writers: Callable[[], Vector] | None = None
    weight: Vector | None = None
    unit: float = 1.0
    seeds: sparse.csr_array | None = None
    value: Vector | None = None

    def weighted(self, weight: Vector) -> Data:
        """Return these edges with weights, `rounded`."""
        return replace(self, weight=weight).rounded()

    def rounded(self) -> Data:
        """Round the weights and the seeds to whole numbers of a small ``unit``, if they need it.

        The kernel then counts in integers, which never drift. The unit is 2^-20, or the smallest
        power of two at which all of them together fit in 31 bits.
        """
        seeds = np.zeros(0) if self.seeds is None else self.seeds.data
        total = seeds.sum() + (self.num_edges if self.weight is None else self.weight.sum())
        room = (2**31 - 1 - self.num_edges - len(seeds)) / total
        if self.weight is None and len(seeds) and room < 1:
            raise InputError("The weights of the `seeds` add up to too much. Scale them down.")
        if self.weight is None and not (seeds % 1).any():
            return self
        unit = 2.0 ** -min(20, np.floor(np.log2(room)))

        def in_units(values: Vector) -> Vector:
            return np.maximum(np.rint(values / unit), 1) * unit

        table = self.seeds
        if table is not None:
            table = sparse.csr_array((in_units(seeds), table.indices, table.indptr), table.shape)
        weight = None if self.weight is None else in_units(self.weight)
        return replace(self, weight=weight, seeds=table, unit=unit)

    def with_topics(self, num_topics: int) -> Data:
        """Return the same edges and seeds with another number of topics."""
        seeds = None if self.seeds is None else self.seeds.copy()
        if seeds is not None:
            seeds.resize(num_topics, self.num_writers)
        return replace(self, num_topics=num_topics, seeds=seeds)

    @property
    def amounts(self) -> Vector | None:
        """What each edge adds to a count, in units, or None if that is always 1."""
        if self.weight is None:
            return None if self.unit == 1 else np.full(self.num_edges, 1 / self.unit)
        return self.weight / self.unit

    @cached_property
    def seed_totals(self) -> Vector:
        """s_k*: each topic's seeds together, and then 0 for the popularity path."""
        if self.seeds is None:
            return np.zeros(self.num_topics + 1, int)
        return np.append(self.seeds.sum(axis=1), 0)

    @property
    def num_seeded(self) -> int:
        """The number of topics that have seeds."""
        return int(np.flatnonzero(self.seed_totals).max(initial=-1)) + 1

    def seeds_of(self, writers: Vector | slice = slice(None)) -> Matrix:
        """Return s_kw of some writers, dense, of shape (writers, topics + 1)."""
        shape = self.num_topics, self.num_writers
        seeds = sparse.csr_array(shape) if self.seeds is None else self.seeds
        return np.pad(seeds[:, writers].T.toarray(), ((0, 0), (0, 1)))

    @property
    def num_edges(self) -> int:
        """N: the number of edges."""
        return len(self.reader)

    @cached_property
    def follows(self) -> Vector:
        """N_r: the number of edges from each reader."""
        bounds = np.arange(self.num_readers + 1, dtype=self.reader.dtype)
        return np.diff(np.searchsorted(self.reader, bounds))

    @cached_property
    def followers(self) -> Vector:
        """f_w: the number of edges to each writer."""
        return count(self.writer, self.num_writers)

    @cached_property
    def by_writer(self) -> Vector:
        """The indices that sort the edges by writer."""
        numbers = np.arange(self.num_edges, dtype=np.int32)
        return regroup(numbers, self.writer, self.follows, self.num_writers).data

    @property
    def label_type(self) -> np.dtype[Any]:
        """The smallest integer type that holds a label."""
        return np.min_scalar_type(self.num_topics)


class Counts(NamedTuple):
    """What a conditional sees of the other edges. The last axis runs over labels.

    Attributes
    ----------
    reader
        n_rk: this reader's edges with each label.
    writer
        n_kw: this writer's edges with each label.
    topic
        n_k: all edges with each label.
    """

    reader: Any
    writer: Any
    topic: Any


@dataclass(frozen=True, eq=False)
class CountTables:
    """All counts of one labelling, each worked out when it is first asked for."""

    data: Data
    labels: Vector

    @cached_property
    def readers(self) -> sparse.csr_array:
        """n_rk, sparse, of shape (topics, readers)."""
        return self._table(self.data.reader, self.data.num_readers)

    @cached_property
    def writers(self) -> sparse.csr_array:
        """n_kw with any seeds added, sparse, of shape (topics, writers)."""
        n_kw, seeds = self._edges_by_writer, self.data.seeds
        return n_kw if seeds is None else n_kw + seeds

    @cached_property
    def topics(self) -> Vector:
        """n_k: the edges in each topic, with any seeds added."""
        data = self.data
        return (count(self.labels, data.num_topics + 1, data.weight) + data.seed_totals)[:-1]

    @cached_property
    def reader_histogram(self) -> CountHistogram:
        """The histogram of n_rk in each topic, from which alpha is learned."""
        return CountHistogram.of(self.readers)

    @cached_property
    def writer_histogram(self) -> CountHistogram:
        """The histogram of all n_kw together, from which beta is learned."""
        return CountHistogram.pooled(self._edges_by_writer, self.data.seeds)

    @cached_property
    def on_path(self) -> Vector:
        """The indices of the edges on the popularity path."""
        return np.flatnonzero(self.labels == self.data.num_topics)

    @cached_property
    def path_readers(self) -> Vector:
        """n_r0: each reader's edges on the popularity path."""
        return count(self.data.reader[self.on_path], self.data.num_readers)

    @cached_property
    def path_writers(self) -> Vector:
        """n_0w: each writer's edges on the popularity path."""
        return count(self.data.writer[self.on_path], self.data.num_writers)

    @cached_property
    def _edges_by_writer(self) -> sparse.csr_array:
        return self._table(self.data.writer, self.data.num_writers)

    def _table(self, codes: Vector, size: int) -> sparse.csr_array:
        num_topics, weight = self.data.num_topics, self.data.weight
        if weight is None:
            return pair_counts(self.labels, codes, (num_topics, size))
        return sparse.csr_array((weight, (self.labels, codes)), (num_topics + 1, size))[:-1]
