"""Scores, averaged over draws, and each reader's best writers.

The mean of several products theta @ phi is one product, with all the draws' topics side by side.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, count, starts
from retinue.machine.allocator import reuse_freed_memory
from retinue.machine.threads import Threads, available_cores
from retinue.models.core.predictive import Table
from retinue.predict.blocks import Block, Blocks, Readers

_FIRST_BLOCK = 2**10  # how many writers the first block has
_LEAST_ROW = 64  # a later block is made wide enough for the mean topic to have so many counts in it
_BATCH = 256, 4096  # the fewest readers worth a thread, and the most taken at a time
_PRECISION = 1e-6  # the relative error allowed in a score, which is held in single precision

Lists = tuple[Vector, Vector, Vector]  # readers, and a row of writers and of scores for each


class Scorer:
    """The mean of several products theta @ phi.

    Each table is sparse counts plus smoothing of low rank, so the cost follows the counts that are
    not zero. Writers are held in blocks, the most probable first.

    Attributes
    ----------
    theta
        Shape (readers, the topics of all draws). For p(w | r), rows sum to one.
    num_draws
        How many products there are.
    """

    def __init__(self, mixtures: Iterable[tuple[Table, Table]]) -> None:
        cells, smoothing, counts = [], [], []
        bases: list[Any] = []
        lefts: list[list[Vector]] = []
        for theta, phi in mixtures:
            if not bases:
                order = np.argsort(-(theta.cells.sum(axis=0) @ phi.cells), kind="stable")
                spans = _spans(phi.cells, order)
            # Most models smooth every draw's topics by the same few distributions.
            if not (bases and _same(bases[-1], phi.right)):
                bases.append(phi.right)
                lefts.append([])
            lefts[-1].append(phi.left.astype(np.float32))
            cells.append(_single(theta.cells))
            smoothing.append((theta.left, theta.right))
            counts.append(_cut(_single(phi.cells), order, spans))
        self.num_draws = len(cells)
        left, right = _few_terms(smoothing)
        self.theta = Table(_single(sparse.hstack(cells, "csr")), left / self.num_draws, right)
        self.theta.cells.data /= self.num_draws
        self._phi_left = _single(_diagonal([np.vstack(group) for group in lefts]))
        self._right_loadings = right @ self._phi_left
        self._num_bases = self._phi_left.shape[1]
        self._place = np.argsort(order).astype(np.int32)

        blocks = []
        stack = sparse.vstack if any(map(sparse.issparse, bases)) else np.vstack
        for span in spans:
            block = sparse.vstack([pieces.pop(0) for pieces in counts], "csr")
            rows = [basis[:, order[span]] for basis in bases] + [right @ block]
            if stack is sparse.vstack:
                rows = [sparse.csr_array(row) for row in rows]
            blocks.append(Block(order[span], block, stack(rows, dtype=np.float32)))
        self._writers = Blocks(blocks)

    def scores(self, readers: Vector) -> Vector:
        """Return the scores of some readers and every writer."""
        profile = self._profile(self.theta, readers)
        return np.hstack([block.scores(profile) for block in self._writers.blocks])[:, self._place]

    def best(
        self,
        readers: Vector,
        n: int,
        excluded: sparse.csr_array | None,
        theta: Table | None = None,
        cores: int | None = None,
    ) -> Iterator[Lists]:
        """Yield batches of readers, with their ``n`` best writers and those writers' scores.

        A writer who is excluded has the score -1, and comes only after all the rest. Equal scores
        go by code. For new readers, give their ``theta``, laid out as the fitted one is.
        """
        n, theta = min(n, len(self._place)), theta or self.theta
        cores = cores or available_cores()
        size = np.clip(-(-len(readers) // (2 * cores)), *_BATCH)
        batches = [readers[start : start + size] for start in range(0, len(readers), size)]

        def lists(batch: Vector) -> Lists:
            rows, columns = np.zeros((2, 0), int) if excluded is None else excluded[batch].nonzero()
            barred = rows.astype(np.int64), self._place[columns]
            return batch, *self._writers.best(self._profile(theta, batch), n, barred)

        if len(batches) < 2:
            yield from map(lists, batches)
            return
        reuse_freed_memory()
        with Threads(cores) as threads:
            yield from threads.map(lists, batches)

    def phi(self, writers: Vector) -> Table:
        """Return the columns of some writers, in the topics of all draws."""
        places, counts, bases, first = self._place[writers], [], [], 0
        for block in self._writers.blocks:
            inside = np.sort(places[(first <= places) & (places < first + len(block.writers))])
            counts.append(block.counts[:, inside - first])
            bases.append(sparse.csr_array(block.smoothing[: self._num_bases, inside - first]))
            first += len(block.writers)
        back = np.argsort(np.argsort(places))
        cells, right = (sparse.hstack(parts, "csr")[:, back] for parts in (counts, bases))
        return Table(cells, self._phi_left, right.toarray())

    def _profile(self, theta: Table, readers: Vector) -> Readers:
        cells, left = _single(theta.cells[readers]), theta.left[readers].astype(np.float32)
        on_bases = (cells @ self._phi_left).toarray()
        for term, loadings in zip(left.T, self._right_loadings, strict=True):
            on_bases += term[:, None] * loadings
        return Readers(cells, np.hstack([on_bases, left]))


def _spans(cells: sparse.csr_array, order: Vector) -> list[slice]:
    """Cut the writers into blocks that double in width, or grow faster if counts are few."""
    held, ends = starts(count(cells.indices, len(order))[order]), [0, _FIRST_BLOCK]
    while ends[-1] < len(order):
        enough = np.searchsorted(held, held[ends[-1]] + _LEAST_ROW * cells.shape[0])
        ends.append(max(2 * ends[-1], enough))
    return [slice(*pair) for pair in pairwise(ends)]


def _cut(cells: sparse.csr_array, order: Vector, spans: list[slice]) -> list[sparse.csr_array]:
    by_writer = cells.tocsc()
    return [_single(by_writer[:, order[span]].tocsr()) for span in spans]


def _few_terms(smoothing: list[tuple[Vector, Vector]]) -> tuple[Vector, Vector]:
    """Return the draws' smoothing of theta, side by side, as a product of the lowest rank.

    A reader's weight on the prior differs little from draw to draw, so a few terms give all of
    them to single precision, however many draws there are.
    """
    right = _diagonal([right for _, right in smoothing])
    mass = right.sum(axis=1)
    left = np.hstack([left for left, _ in smoothing]) * mass
    unit = left / np.maximum(np.abs(left).max(axis=1, keepdims=True), 1e-300)
    _, axes = np.linalg.eigh(unit.T @ unit)
    axes = axes[:, np.abs(unit @ axes).max(axis=0) > _PRECISION]
    right = (axes.T / np.where(mass > 0, mass, 1)) @ right
    return (left @ axes).astype(np.float32), right.astype(np.float32)


def _diagonal(blocks: list[Vector]) -> sparse.csr_array:
    return sparse.block_diag([sparse.coo_array(block) for block in blocks], "csr")


def _single(table: Any) -> sparse.csr_array:
    """Return a table with 32-bit values, and 32-bit indices if they suffice."""
    indices, indptr = table.indices, table.indptr
    if table.nnz < 2**31:
        indices, indptr = (each.astype(np.int32, copy=False) for each in (indices, indptr))
    return sparse.csr_array(
        (table.data.astype(np.float32, copy=False), indices, indptr), table.shape
    )


def _same(first: Any, second: Any) -> bool:
    if first.shape != second.shape:
        return False
    return bool(abs(first - second).max() <= 1e-12 * abs(first).max())
