"""Scores, averaged over draws, and each reader's best writers.

The mean of several products theta @ phi is one product, with all the draws' topics side by side.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, count, starts
from retinue.machine.allocator import reuse_freed_memory
from retinue.machine.threads import Threads, available_cores
from retinue.models.core.predictive import Table
from retinue.predict.blocks import BARRED, Block, Blocks, Readers, runs

_FIRST_BLOCK = 2**10  # how many writers the first block has
_LEAST_ROW = 64  # a later block is made wide enough for the mean topic to have so many counts in it
_BATCH = 256, 4096  # the fewest readers worth a thread, and the most taken at a time
_PRECISION = 1e-6  # the relative error allowed in a score, which is held in single precision

_WORTH_NARROWING = (
    256  # readers who save more by a copy of the wanted writers' tables than it costs
)
_MOST_STEPS = 2**23  # along the paths of a batch, which bounds its memory

Lists = tuple[Vector, Vector, Vector]  # readers, and a row of writers and of scores for each


class Blend(Protocol):
    """Further reasons to follow, with their weights. See `retinue.predict.blending`."""

    @property
    def reach(self) -> Vector:
        """For each reader, about how many steps their paths take."""

    def parts(self, scorer: Scorer, readers: Vector) -> tuple[Vector, dict[str, sparse.csr_array]]:
        """Return each reader's factor for the topics' scores, and what each reason adds to them."""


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
    blend
        The further reasons to follow that are mixed into the scores, if any.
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
        self.num_draws, self._widths = len(cells), [each.shape[1] for each in cells]
        left, right = _few_terms(smoothing)
        self.theta = Table(_single(sparse.hstack(cells, "csr")), left / self.num_draws, right)
        self.theta.cells.data /= self.num_draws
        self._phi_left = _single(_diagonal([np.vstack(group) for group in lefts]))
        self._right_loadings = right @ self._phi_left
        self._num_bases = self._phi_left.shape[1]

        blocks = []
        stack = sparse.vstack if any(map(sparse.issparse, bases)) else np.vstack
        for span in spans:
            block = sparse.vstack([pieces.pop(0) for pieces in counts], "csr")
            rows = [basis[:, order[span]] for basis in bases] + [right @ block]
            if stack is sparse.vstack:
                rows = [sparse.csr_array(row) for row in rows]
            blocks.append(Block(order[span], block, stack(rows, dtype=np.float32)))
        self._writers = Blocks(blocks, len(order))
        self.blend: Blend | None = None

    def with_readers(self, theta: Table | None = None, blend: Blend | None = None) -> Scorer:
        """Return a scorer that shares these writers' tables, but has another theta or blend."""
        if blend is not None:
            _ = self._by_writer  # made here, so that every copy shares it
        other = copy(self)
        other.theta, other.blend = theta or self.theta, blend
        return other

    def scores(self, readers: Vector) -> Vector:
        """Return the scores of some readers and every writer."""
        parts = (self._profile(batch) for batch in self.batches(readers, _BATCH[1]))
        return np.vstack([self._writers.scores(part) for part in parts])

    def pairs(self, readers: Vector, writers: Vector) -> Vector:
        """Return the scores of pairs of a reader and a writer."""
        order, scores = np.argsort(readers, kind="stable"), np.zeros(len(readers), np.float32)
        readers, writers = readers[order], writers[order]
        for batch in self.batches(np.unique(readers), _BATCH[1]):
            own = slice(*np.searchsorted(readers, (batch[0], batch[-1] + 1)))
            blocks, rows = self._writers, np.searchsorted(batch, readers[own])
            if len(batch) >= _WORTH_NARROWING:
                blocks = blocks.narrowed(count(writers[own], len(blocks.place)) > 0)
            scores[order[own]] = blocks.pairs(self._profile(batch), rows, writers[own])
        return scores

    def best(
        self,
        readers: Vector,
        n: int,
        excluded: sparse.csr_array | list[sparse.csr_array] | None,
        among: Vector | None = None,
        cores: int | None = None,
    ) -> Iterator[Lists]:
        """Yield batches of readers, with their ``n`` best writers and those writers' scores.

        ``excluded`` is one table or several, true for the pairs to leave out. ``among`` is true for
        the writers who may be listed. A short list ends in scores of -1. Equal scores go by code.
        """
        blocks, cores = self._writers, cores or available_cores()
        if among is not None:
            # Narrowing copies the tables, which pays only if it spares many readers many writers.
            narrow = len(readers) >= _WORTH_NARROWING and 0 < among.mean() < 0.8
            blocks = blocks.narrowed(among) if narrow else blocks.closing(~among)
        n = min(n, len(blocks.place))
        tables = excluded if isinstance(excluded, list) else [] if excluded is None else [excluded]
        batches = self.batches(readers, np.clip(-(-len(readers) // (2 * cores)), *_BATCH))

        def lists(batch: Vector) -> Lists:
            return batch, *blocks.best(self._profile(batch, tables), n)

        if len(batches) < 2:
            yield from map(lists, batches)
            return
        reuse_freed_memory()
        with Threads(cores) as threads:
            yield from threads.map(lists, batches)

    def batches(self, readers: Vector, size: int) -> list[Vector]:
        """Cut readers into batches of ``size``, or smaller ones if their paths reach far."""
        batches = [readers[start : start + size] for start in range(0, len(readers), size)]
        if self.blend is None:
            return batches
        reach = self.blend.reach
        return [b[run] for b in batches for run in runs(b >= 0, reach[b], _MOST_STEPS)]

    def mass_outside(self, readers: Vector, known: sparse.csr_array) -> Vector:
        """Estimate each reader's total score from the topics, over all but the ``known`` writers.

        The sum itself would cost as much as the reader's list. So the part that is owed to the
        counts is taken from the first and the last draw, and scaled up.
        """
        cells, loadings, _ = self._topics(readers)
        counts, smoothing, count_totals, smoothing_totals = self._by_writer
        known = known.astype(np.float32)
        counted = cells @ count_totals - (known @ counts).multiply(cells).sum(axis=1, dtype=float)
        smoothed = (loadings * (smoothing_totals - known @ smoothing)).sum(axis=1)
        return np.maximum(counted, 0) + np.maximum(smoothed, 0)

    def factors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return a row for each reader and each writer, whose product is the topics' score."""
        cells, loadings, _ = self._topics(np.arange(self.theta.cells.shape[0]))
        writers = [
            sparse.hstack([block.counts.T, sparse.csr_array(block.smoothing.T)], "csr")
            for block in self._writers.blocks
        ]
        readers = sparse.hstack([cells, sparse.csr_array(loadings)], "csr")
        return readers, sparse.vstack(writers, "csr")[self._writers.place]

    def phi(self, writers: Vector) -> Table:
        """Return the columns of some writers, in the topics of all draws."""
        places, counts, bases, first = self._writers.place[writers], [], [], 0
        for block in self._writers.blocks:
            inside = np.sort(places[(first <= places) & (places < first + len(block.writers))])
            counts.append(block.counts[:, inside - first])
            bases.append(sparse.csr_array(block.smoothing[: self._num_bases, inside - first]))
            first += len(block.writers)
        back = np.argsort(np.argsort(places))
        cells, right = (sparse.hstack(parts, "csr")[:, back] for parts in (counts, bases))
        return Table(cells, self._phi_left, right.toarray())

    def _profile(self, readers: Vector, excluded: Iterable[sparse.csr_array] = ()) -> Readers:
        """Return all that the blocks need to know about some readers."""
        cells, loadings, _ = self._topics(readers)
        added = sparse.csr_array((len(readers), len(self._writers.place)), dtype=np.float32)
        for table in excluded:
            added = added + table[readers] * BARRED
        if self.blend is not None:
            weight, paths = self.blend.parts(self, readers)
            cells.data *= np.repeat(weight, np.diff(cells.indptr))
            loadings, added = loadings * weight[:, None], sum(paths.values(), added)
        rows = np.repeat(np.arange(len(readers)), np.diff(added.indptr))
        return Readers(cells, loadings, (rows, added.indices, added.data))

    def _topics(self, readers: Vector) -> Readers:
        theta = self.theta
        cells, left = _single(theta.cells[readers]), theta.left[readers].astype(np.float32)
        on_bases = (cells @ self._phi_left).toarray()
        for term, loadings in zip(left.T, self._right_loadings, strict=True):
            on_bases += term[:, None] * loadings
        return Readers(cells, np.hstack([on_bases, left]))

    @cached_property
    def _by_writer(self) -> tuple[Any, Any, Vector, Vector]:
        """Two draws' counts, scaled up, and the smoothing, by writer; and their totals."""
        draws = np.unique([0, self.num_draws - 1])
        sampled = np.isin(np.arange(self.num_draws), draws) * self.num_draws / len(draws)
        scale = np.repeat(sampled, self._widths)
        picking = _single(sparse.csr_array(sparse.diags_array(scale)))
        picking.eliminate_zeros()
        blocks, place = self._writers.blocks, self._writers.place
        counts = sparse.vstack([(picking @ block.counts).T for block in blocks], "csr")[place]
        smoothing = sparse.vstack([sparse.csr_array(b.smoothing.T) for b in blocks], "csr")[place]
        smoothing = smoothing.astype(float)
        return counts, smoothing, counts.sum(axis=0, dtype=float), smoothing.sum(axis=0)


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
