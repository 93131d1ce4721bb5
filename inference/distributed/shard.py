"""One shard of a graph: the edges to some of the writers, resampled a block of readers at a time.

A shard is an ordinary `Kernel` on its own edges, so n_kw never leaves it. To count n_rk it needs
the labels of all the edges of a block, which are written into spare room behind its own.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from retinue.arrays import Vector, starts
from retinue.inference.devices import on_cpu
from retinue.inference.kernel.native import padded, round_up, write
from retinue.inference.kernel.readers import carrying_pays
from retinue.inference.kernel.sweep import Kernel, State, compiled_sweep
from retinue.machine.spill import runs, select
from retinue.models.core.conditional import Prior, Values
from retinue.models.core.counts import Data
from retinue.models.model import Model


class Cuts(NamedTuple):
    """Each block's first reader and first edge, with the ends last; and each writer's shard."""

    readers: Vector
    edges: Vector
    owner: Vector

    @classmethod
    def of(cls, data: Data, number: int) -> Cuts:
        """Cut a graph both ways into parts with about as many edges each."""
        first_edge = starts(data.follows)
        readers = np.searchsorted(first_edge, np.linspace(0, data.num_edges, number + 1))
        readers[-1] = data.num_readers
        # An edge to a celebrity takes longer, so each shard gets writers of every popularity.
        there_and_back = np.r_[:number, number - 1 : -1 : -1].astype(np.min_scalar_type(number))
        owner = np.empty(data.num_writers, there_and_back.dtype)
        turns = np.tile(there_and_back, data.num_writers // (2 * number) + 1)
        owner[np.argsort(-data.followers, kind="stable")] = turns[: data.num_writers]
        return cls(readers, first_edge[readers], owner)

    @property
    def room(self) -> int:
        """The length to which every block's labels are padded."""
        return round_up(np.diff(self.edges).max())


class BlockLabels(NamedTuple):
    """What goes from shard to shard: a block's labels, and its amounts if edges have weights."""

    labels: Vector
    amounts: Vector | None


class _Cell(NamedTuple):
    """A shard's edges in one block: where they are in each, and the block's readers."""

    own: slice
    places: Vector
    first_edge: Array
    span: tuple[Array, Array]
    reader_values: Values


class Shard:
    """Shard number ``index``. It holds no state, so chains in threads share it."""

    def __init__(self, model: Model, data: Data, prior: Prior, cuts: Cuts, index: int) -> None:
        self.index, self._cuts = index, cuts
        self.data, prior, places = _part(data, prior, cuts, index)
        carried = carrying_pays(data)  # it counts all of a reader's edges, not just its own
        self.kernel = Kernel(model.conditional(), self.data, prior, model.has_path, carried=carried)
        num_readers = round_up(np.diff(cuts.readers).max())
        self._sweep = compiled_sweep(model.conditional(), self.kernel.shape, num_readers)  # type: ignore[arg-type]

        whole, own = starts(data.follows), starts(self.data.follows).astype(np.uint32)
        constants = self.kernel.arguments(np.zeros(2, np.uint32), prior)[0][-1].reader
        self._cells = []
        for at, (first, end) in zip(places, pairwise(cuts.readers), strict=True):
            # Those past the block's end are readers with no edges.
            readers = np.minimum(first + np.arange(num_readers + 1), end)
            behind = (whole[readers] - whole[first]).astype(np.uint32) + self.data.num_edges
            values = {n: np.asarray(v).take(readers, 0, mode="clip") for n, v in constants.items()}
            arrays = on_cpu((behind, (own[readers[:-1]], own[readers[1:]]), values))
            edges = slice(own[first], own[end])
            at[self.kernel.place[edges] - int(edges.start)] = at.copy()  # into the kernel's order
            self._cells.append(_Cell(edges, at, *arrays))

    def state(self, labels: Vector) -> State:
        """Return this shard's state, given the labels of the whole graph."""
        cells = zip(self._cells, self._cuts.edges, strict=False)
        own = np.concatenate([labels[start:].take(cell.places) for cell, start in cells])
        return self.kernel.state_in_order(padded(own, self.data.label_type, self._cuts.room))

    def visit(
        self,
        key: Vector,
        state: State,
        prior: Prior,
        n_k: Vector,
        block: int,
        block_labels: BlockLabels,
    ) -> tuple[State, float]:
        """Resample this shard's edges in one block, and write their labels into the block's."""
        cell, behind = self._cells[block], np.uint32(self.data.num_edges)
        _, first_reader, layout, given = self.kernel.arguments(key, prior)[0]
        layout = layout._replace(first_edge=cell.first_edge, span=cell.span)
        if block_labels.amounts is not None:
            amounts = _lengthened(layout.amounts, len(state.labels))
            layout = layout._replace(amounts=_overwrite(amounts, behind, block_labels.amounts))
        state = state._replace(
            labels=_overwrite(state.labels, behind, block_labels.labels),
            n_k=_overwrite(state.n_k, np.uint32(0), n_k),
        )
        given = given._replace(reader=cell.reader_values)
        state, joint_ratio, _ = self._sweep(state, key, first_reader, layout, given)
        block_labels.labels[cell.places] = np.asarray(state.labels)[cell.own]
        return state, joint_ratio.log()


def _part(data: Data, prior: Prior, cuts: Cuts, index: int) -> tuple[Data, Prior, list[Vector]]:
    """Return a shard's edges with its writers renumbered, their prior, and their places in blocks.

    The whole graph may be on disk, so it is read in runs.
    """
    owned, edges = cuts.owner == index, np.empty(data.num_edges, bool)
    for run in runs(data.num_edges):
        edges[run] = owned[data.writer[run]]
    places = [np.flatnonzero(run).astype(np.int32) for run in np.split(edges, cuts.edges[1:-1])]
    code = np.cumsum(owned, dtype=np.int32)
    code -= 1
    part = replace(
        data,
        writer=code[select(data.writer, edges)],
        reader=select(data.reader, edges),
        weight=None if data.weight is None else select(data.weight, edges),
        num_writers=int(code[-1]) + 1,
    )
    prior = prior._replace(
        writer={name: select(values, owned) for name, values in prior.writer.items()},
        edge={name: select(values, edges) for name, values in prior.edge.items()},
    )
    return part, prior, places


_overwrite = jax.jit(write, donate_argnums=0)


@partial(jax.jit, static_argnums=1)
def _lengthened(array: Array, length: int) -> Array:
    return jnp.pad(array, (0, max(length - len(array), 0)))
