"""Block moves laid out for one graph: a pass over the readers, and a pass over the writers."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from retinue.arrays import Vector
from retinue.inference.devices import on_cpu
from retinue.inference.kernel import fixed_counts, lists
from retinue.inference.kernel.block_moves import Pass, Side, move_blocks
from retinue.inference.kernel.compiling import compiled
from retinue.inference.kernel.edge_range import Shape
from retinue.inference.kernel.native import padded, u32
from retinue.inference.kernel.sweep import Kernel, State
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Data


class BlockKernel:
    """Moves the blocks in the states of a `Kernel`. Chains in threads share it.

    Parameters
    ----------
    factors
        The exact conditional of some joint, on edges that have no weights.
    kernel, prior
        The kernel that sweeps by those factors, and the prior that it was given.
    """

    def __init__(self, factors: Factors, kernel: Kernel, prior: Prior) -> None:
        data, place, order = kernel.data, kernel.place, kernel.data.by_writer
        sizes = data.num_writers, data.num_readers, data.num_topics
        turned_round = Data(data.writer[order], data.reader[order], *sizes)
        writers = lists.plan(data, place, np.zeros(data.num_writers, bool))
        readers = lists.plan(turned_round, place[order], np.zeros(data.num_readers, bool))
        fixed, owning_writers = fixed_counts.plan(data, writers[1]), writers
        if data.seeds is not None:  # a seed would stay behind, so its writer's edges move singly
            owning_writers = lists.plan(data, place, data.seeds.sum(axis=0) > 0)
        shape = Shape(data.num_topics, kernel.shape.has_path)

        def by_slot(values: Vector, owners: lists.ListIndex) -> Any:
            return padded(values, u32, place=place)[owners.edges]

        self._kernel, self.passes = kernel, list[tuple[Pass, Side]]()
        for by_writer, (owners, _, _), (partners, address, store_size), partner, seeds in (
            (False, readers, writers, data.writer, fixed),
            (True, owning_writers, readers, data.reader, None),
        ):
            reader = by_slot(data.reader, owners) if prior.reader else None
            side = on_cpu(Side(owners, partners, by_slot(address[partner], owners), reader, seeds))
            self.passes.append((Pass(factors, by_writer, shape, store_size), side))

    def compile(self, prior: Prior) -> None:
        """Compile the sweep and both passes now, and not when they are first run."""
        state, given = self._kernel.compile(prior), self._kernel.laid_out(prior)
        for plan, side in self.passes:
            uniforms = np.empty(len(side.address), np.float32)
            compiled_pass(plan).for_types_of(state.labels, state.n_k, uniforms, side, given)

    def move(
        self,
        rng: np.random.Generator,
        state: State,
        prior: Prior,
        pause: Callable[[], None] = lambda: None,
    ) -> tuple[State, float]:
        """Offer a move to every reader's blocks, and then to every writer's.

        Returns the new state, which overwrites the old one, and the change in the log joint.
        """
        labels, n_kw_store, n_k = state
        given, log_joint_change = self._kernel.laid_out(prior), 0.0
        for plan, side in self.passes:
            pause()
            uniforms = rng.random(len(side.address), np.float32)
            labels, n_k, joint_ratio = compiled_pass(plan)(labels, n_k, uniforms, side, given)
            log_joint_change += joint_ratio.log()
        return self._kernel.rebuilt(State(labels, n_kw_store, n_k)), log_joint_change


@cache
def compiled_pass(plan: Pass) -> Any:
    """Return `move_blocks` for one side, compiled."""
    return compiled(partial(move_blocks, plan), donate=[0, 1])
