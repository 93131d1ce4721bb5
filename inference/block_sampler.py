"""The sampler that a fit runs by default: it opens with extra topics, and later moves blocks."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from itertools import islice
from threading import Lock

import numpy as np

from retinue.inference import course
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.inference.gibbs import Position, Sampler
from retinue.inference.kernel.block_kernel import BlockKernel
from retinue.inference.kernel.sweep import Kernel
from retinue.inference.merging import merged_labels
from retinue.inference.traced_pairs import TracedPairs
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import CountTables, Data
from retinue.models.model import Clock, Model


class BlockSampler(Sampler):
    """A `Sampler` with two remedies for chains that stick, for a model that `has_block_moves`.

    A chain that starts with K topics often has two halves of one true topic and two true topics in
    one, and no local move can mend both. So it opens with more, and merges down to K early in its
    warm-up. From then on every step is exact, and some are followed by block moves.
    """

    kernel: Kernel

    def __init__(self, model: Model, data: Data, prior: Prior) -> None:
        super().__init__(model, data, prior)
        self._lock = Lock()  # so that chains in threads set each part up once

    def prepare(self, schedule: Schedule) -> None:
        """Compile what follows the opening, so that the chains need not stop and wait for it."""
        if schedule.num_sweeps > course.OPENING:
            with self._lock:
                blocks = self.blocks
            blocks.compile(self.prior)

    def step(
        self,
        rng: np.random.Generator,
        position: Position,
        clock: Clock,
        pause: Callable[[], None] = lambda: None,
    ) -> Position:
        """Make a plain step, and then move the blocks if it is their turn."""
        state, prior, log_joint = position = super().step(rng, position, clock, pause)
        if not course.is_turn_of_blocks(clock.sweep, self.data.num_topics):
            return position
        with self._lock:
            blocks = self.blocks
        state, log_joint_change = blocks.move(rng, state, prior, pause)
        return Position(state, prior, log_joint + log_joint_change)

    def run(
        self,
        seed: tuple[int, int],
        chain: Chain | None,
        schedule: Schedule,
        traced: TracedPairs,
        pause: Callable[[], None],
    ) -> Iterator[Chain | None]:
        """As `Sampler.run`, but a chain cannot be resumed while it has extra topics."""
        if chain is None and course.has_time_to_merge(schedule.num_warmup):
            with self._lock:
                wide = self._wide
            if wide is not None:
                chain = yield from self._open(wide.run(seed, None, schedule, traced, pause), wide)
        yield from super().run(seed, chain, schedule, traced, pause)

    @cached_property
    def blocks(self) -> BlockKernel:
        """What moves the blocks."""
        factors = self.model.conditional()
        assert isinstance(factors, Factors)
        return BlockKernel(factors, self.kernel, self.prior)

    @cached_property
    def _wide(self) -> Sampler | None:
        """The plain sampler of the same model with extra topics, if it can have them."""
        wide = course.widened(self.model, self.data, self.prior)
        return wide and Sampler(self.model, *wide)

    def _open(
        self, sweeps: Iterator[Chain | None], wide: Sampler
    ) -> Generator[Chain | None, None, Chain]:
        """Follow the opening sweeps of a chain with extra topics, and return that chain merged."""
        yield from (None for _ in islice(sweeps, course.OPENING - 1))
        opened, num_topics = next(sweeps), self.data.num_topics
        del sweeps  # and with it the kernel's state
        assert opened is not None  # the opening is a whole number of segments
        labels = merged_labels(CountTables(wide.data, opened.latest.labels), num_topics)
        # The topics' own hyperparameters start again, and are soon learned from the merged labels.
        learned = {
            name: np.array(self.prior.topic.get(name, value), float)
            for name, value in opened.latest.learned.items()
        }
        # The trace so far is that of the larger model, with topic k's size added to k mod K's.
        trace = {name: rows.copy() for name, rows in opened.trace.items()}
        in_topics = trace["sizes"][:, :-1].reshape(course.OPENING, -1, num_topics).sum(axis=1)
        trace["sizes"] = np.column_stack([in_topics, trace["sizes"][:, -1]])
        prior = self.model.settle(self.data, self.prior, learned)
        trace["log_joint"][-1] = self.model.log_joint(CountTables(self.data, labels), prior)
        yield (chain := Chain(Draw(course.OPENING, labels, learned), (), trace))
        return chain
