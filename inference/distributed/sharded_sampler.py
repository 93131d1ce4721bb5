"""One chain on several cores or processes, as in Yan, Xu and Qi (2009).

Writers are dealt to N shards and readers cut into N blocks. A sweep is N rounds, in which shard s
resamples its edges in block (s + round) mod N and hands the block's labels on. No two shards share
a reader or a writer within a round, so n_rk and n_kw are exact. Only the totals n_k are stale:
each shard sees its own changes at once, and the others' at the end of the round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, starts
from retinue.inference.distributed.process_group import ProcessGroup
from retinue.inference.distributed.shard import BlockLabels, Cuts, Shard
from retinue.inference.draws import Draw
from retinue.inference.gibbs import Sampler, StateTables
from retinue.inference.kernel.sweep import State
from retinue.machine.spill import release
from retinue.models.core.conditional import Prior
from retinue.models.core.counts import CountTables, Data
from retinue.models.core.dirichlet import CountHistogram
from retinue.models.model import Model

T = TypeVar("T")
_EDGES_COUNTED = 2**19  # at a time, since counting takes some twenty bytes an edge


class ShardedState(NamedTuple):
    """The states of this process's shards, the labels of the blocks that it holds, and n_k."""

    states: list[State]
    blocks: list[BlockLabels]
    n_k: Vector


class ShardedKernel:
    """A `Sweeper` whose result depends on the number of shards, but not on who runs them.

    Each process of ``group`` takes an equal share of the shards, and runs them in ``pool``.
    """

    def __init__(
        self,
        model: Model,
        data: Data,
        prior: Prior,
        num_shards: int,
        group: ProcessGroup,
        pool: Executor,
    ) -> None:
        self.data, self.group, self.map = data, group, pool.map
        self._num_shards, self._cuts = num_shards, Cuts.of(data, num_shards)
        each = num_shards // group.count
        numbers = range(group.index * each, (group.index + 1) * each)
        self.shards = list(self.map(partial(Shard, model, data, prior, self._cuts), numbers))
        self._edges = [slice(*self._cuts.edges[number : number + 2]) for number in numbers]
        self._readers = [self._cuts.readers[number : number + 2] for number in numbers]
        self._amounts = [
            None if data.weight is None else self._padded(data.weight[edges] / data.unit, np.int32)
            for edges in self._edges
        ]

    def state(self, labels: Vector) -> ShardedState:
        """Return the state that holds these labels and their counts."""
        release()
        states = list(self.map(lambda shard: shard.state(labels), self.shards))
        blocks = [
            BlockLabels(self._padded(labels[edges], self.data.label_type), amounts)
            for edges, amounts in zip(self._edges, self._amounts, strict=True)
        ]
        return ShardedState(states, blocks, self.add(state.n_k for state in states))

    def rebuilt(self, state: ShardedState) -> ShardedState:
        """Return the state that counting its labels afresh would give, in the same memory."""
        states = self.map(lambda shard, own: shard.kernel.rebuilt(own), self.shards, state.states)
        return state._replace(states=list(states))

    def sweep(
        self,
        key: Vector,
        state: ShardedState,
        prior: Prior,
        pause: Callable[[], None] = lambda: None,
    ) -> tuple[ShardedState, float]:
        """Resample every label once.

        The change in the log joint is not known. It is given as 0, or NaN if a weight was invalid.
        """
        keys = np.random.default_rng(key).integers(0, 2**32, (self._num_shards, 2), np.uint32)

        def visit(turn: int, n_k: Vector, shard: Shard, own: State, block: BlockLabels) -> _Visit:
            number = (shard.index + turn) % self._num_shards
            own, change = shard.visit(keys[shard.index], own, prior, n_k, number, block)
            return _Visit(own, np.append(np.asarray(own.n_k) - n_k, np.isnan(change)))

        states, blocks, n_k = state
        release()
        for turn in range(self._num_shards):
            pause()
            visits = list(self.map(partial(visit, turn, n_k), self.shards, states, blocks))
            changes = self.add(each.changes for each in visits)
            states, n_k = [each.state for each in visits], n_k + changes[:-1]
            if changes[-1]:
                return ShardedState(states, blocks, n_k), np.nan
            labels, amounts = blocks[0]
            labels = self.group.shift(labels)
            amounts = None if amounts is None else self.group.shift(amounts)
            blocks = [*blocks[1:], BlockLabels(labels, amounts)]
        return ShardedState(states, blocks, n_k), 0.0

    def labels(self, state: ShardedState, edges: Vector | None = None) -> Vector:
        """Return a copy of the labels, or of some of them, on every process."""
        if edges is None:
            pairs = zip(self._edges, state.blocks, strict=True)
            own = np.concatenate([block.labels[: run.stop - run.start] for run, block in pairs])
            return self.group.keep(*self.group.gather(own))
        found = np.zeros(len(edges), np.int32)
        for run, block in zip(self._edges, state.blocks, strict=True):
            here = (run.start <= edges) & (edges < run.stop)
            found[here] = block.labels[edges[here] - run.start]
        return self.group.add(found)

    def totals(self, state: ShardedState) -> Vector:
        """Return n_k, with the popularity path's count last."""
        return state.n_k[: self.data.num_topics + 1] * self.data.unit

    def add(self, parts: Iterable[Any]) -> Vector:
        """Return the sum over all shards of some counts, given those of this process's."""
        return self.group.add(np.asarray(sum(map(np.asarray, parts)), np.int32))

    def by_readers(self, state: ShardedState, summary: Callable[[CountTables], T]) -> Iterable[T]:
        """Apply ``summary`` to the counts of this process's readers, in order, a few at a time."""
        data, first_edge = self.data, starts(self.data.follows)

        def of(labels: Vector, offset: int, first: int, end: int) -> T:
            edges = slice(first_edge[first], first_edge[end])
            few = replace(
                data,
                reader=np.repeat(np.arange(end - first, dtype=np.int32), data.follows[first:end]),
                writer=data.writer[edges],
                weight=None if data.weight is None else data.weight[edges],
                num_readers=end - first,
            )
            return summary(CountTables(few, labels[edges.start - offset : edges.stop - offset]))

        jobs = []
        for run, readers, block in zip(self._edges, self._readers, state.blocks, strict=True):
            within = np.searchsorted(first_edge, np.arange(run.start, run.stop, _EDGES_COUNTED))
            jobs += [(block.labels, run.start, *at) for at in pairwise(np.union1d(within, readers))]
        return self.map(lambda job: of(*job), jobs)

    def by_shard(self, state: ShardedState) -> list[CountTables]:
        """Return the counts of this process's shards, which are complete for their writers."""
        pairs = zip(self.shards, state.states, strict=True)
        return [CountTables(shard.data, shard.kernel.labels(own)) for shard, own in pairs]

    def _padded(self, values: Vector, dtype: np.typing.DTypeLike) -> Vector:
        return np.pad(values.astype(dtype), (0, self._cuts.room - len(values)))


class _Visit(NamedTuple):
    state: State
    changes: Vector  # the change in each total, and last whether a weight was invalid


class ShardedSampler(Sampler):
    """A sampler whose kernel is a `ShardedKernel`, and which learns from the shards' summaries."""

    kernel: ShardedKernel

    def start(self, rng: np.random.Generator) -> Draw:
        draw = super().start(rng)
        return draw._replace(labels=self.kernel.group.keep(draw.labels))

    def tables(self, state: ShardedState) -> CountTables:
        return ShardedTables(self.data, self.kernel, state)


class ShardedTables(StateTables):
    """Counts that are added up from the shards' own. Any other count gathers all the labels."""

    kernel: ShardedKernel
    state: ShardedState

    @cached_property
    def topics(self) -> Vector:
        n_k = self.state.n_k[: self.data.num_topics].astype(np.int64)
        return n_k if self.data.weight is None else n_k * self.data.unit

    @cached_property
    def path_readers(self) -> Vector:
        parts = self.kernel.by_readers(self.state, lambda tables: tables.path_readers)
        own = np.concatenate([np.zeros(0, np.int32), *parts], dtype=np.int32)
        return np.concatenate(self.kernel.group.gather(own), dtype=np.int64)

    @cached_property
    def reader_histogram(self) -> CountHistogram:
        pieces = list(self.kernel.by_readers(self.state, lambda tables: tables.readers))
        return self._added([CountHistogram.of(sparse.hstack(pieces, "csr"))] if pieces else [])

    @cached_property
    def writer_histogram(self) -> CountHistogram:
        parts = self.kernel.by_shard(self.state)
        return self._added(self.kernel.map(lambda tables: tables.writer_histogram, parts))

    def _added(self, parts: Iterable[CountHistogram]) -> CountHistogram:
        nothing = CountHistogram(*np.zeros((3, 0), np.int32))
        own = np.array(reduce(CountHistogram.plus, parts, nothing), np.int32).ravel()
        everyone = (CountHistogram(*flat.reshape(3, -1)) for flat in self.kernel.group.gather(own))
        return reduce(CountHistogram.plus, everyone, nothing)
