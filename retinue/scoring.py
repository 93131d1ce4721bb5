"""Scores, averaged over draws, and each reader's best writers.

The mean of several products theta @ phi is one product, with all the draws' topics side by side.
No sum here goes through BLAS, whose order of addition depends on the size of the batch: a reader's
scores are the same to the last bit, alone or among others.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.inference.threads import available_cores
from retinue.models.counts import Vector, starts
from retinue.models.predictive import Table

_FIRST_BLOCK = 2**12  # writers; each block ends four times as far along as the one before
_BATCH = 256  # readers
_CELLS = 2**19  # products and scores held at a time, which then stay in the cache
_PRECISION = 1e-6  # of the scores, which are held in single precision

Lists = tuple[Vector, Vector, Vector]  # readers, and a row of writers and of scores for each


class Block(NamedTuple):
    """Some writers, whose scores are ``cells @ counts + loadings @ smoothing`` for any reader."""

    writers: Vector
    counts: sparse.csr_array
    smoothing: Vector | sparse.csr_array

    def scores(self, cells: sparse.csr_array, loadings: sparse.csr_array) -> Vector:
        """Return a dense row for each reader."""
        # Laying the rows end to end and letting repeats add up is thrice as fast as SciPy's @.
        rows = self.counts[cells.indices]
        rows.data *= np.repeat(cells.data, np.diff(rows.indptr))
        parts = rows.data, rows.indices, rows.indptr[cells.indptr]
        scores = sparse.csr_array(parts, (cells.shape[0], len(self.writers))).toarray()
        smoothing = loadings @ self.smoothing
        scores += smoothing.toarray() if sparse.issparse(smoothing) else smoothing
        return scores

    def cost(self, cells: sparse.csr_array) -> Vector:
        """Return how many numbers `scores` holds for each reader."""
        products = self.counts.indptr[cells.indices + 1] - self.counts.indptr[cells.indices]
        return np.diff(np.append(0, products.cumsum())[cells.indptr]) + len(self.writers)


class Scorer:
    """The mean of several products theta @ phi.

    Each table is sparse counts plus smoothing of low rank, so the cost follows the counts that are
    not zero. Writers are held in blocks, the most probable first, and a reader skips any block in
    which no writer could enter their list.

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
                spans = _spans(len(order))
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

        self._blocks = []
        stack = sparse.vstack if any(map(sparse.issparse, bases)) else np.vstack
        for span in spans:
            block = sparse.vstack([pieces.pop(0) for pieces in counts], "csr")
            rows = [basis[:, order[span]] for basis in bases] + [right @ block]
            if stack is sparse.vstack:
                rows = [sparse.csr_array(row) for row in rows]
            self._blocks.append(Block(order[span], block, stack(rows, dtype=np.float32)))
        # An imaginary writer for each block, who has the block's highest entry in every row.
        self._ceilings = Block(
            np.arange(len(spans)),
            _single(sparse.csr_array(np.stack([_highest(b.counts) for b in self._blocks], 1))),
            np.stack([_highest(abs(block.smoothing)) for block in self._blocks], axis=1),
        )

    def scores(self, readers: Vector) -> Vector:
        """Return the scores of some readers and every writer."""
        profile = self._profile(self.theta, readers)
        return np.hstack([block.scores(*profile) for block in self._blocks])[:, self._place]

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
        go by code. ``theta`` stands in for the fitted readers, and shares their ``right``.
        """
        n, theta = min(n, len(self._place)), theta or self.theta
        batches = [readers[start : start + _BATCH] for start in range(0, len(readers), _BATCH)]

        def lists(batch: Vector) -> Lists:
            barred = None if excluded is None else excluded[batch].nonzero()
            return batch, *self._best(*self._profile(theta, batch), n, barred)

        if len(batches) < 2:
            yield from map(lists, batches)
            return
        pool = ThreadPoolExecutor(cores or available_cores())
        try:
            yield from pool.map(lists, batches)
        finally:
            pool.shutdown(cancel_futures=True)

    def phi(self, writers: Vector) -> Table:
        """Return the columns of some writers, in the topics of all draws."""
        places, counts, bases, first = self._place[writers], [], [], 0
        for block in self._blocks:
            inside = np.sort(places[(first <= places) & (places < first + len(block.writers))])
            counts.append(block.counts[:, inside - first])
            bases.append(sparse.csr_array(block.smoothing[: self._num_bases, inside - first]))
            first += len(block.writers)
        back = np.argsort(np.argsort(places))
        cells, right = (sparse.hstack(parts, "csr")[:, back] for parts in (counts, bases))
        return Table(cells, self._phi_left, right.toarray())

    def _profile(self, theta: Table, readers: Vector) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the readers' weights on the rows of a block's counts and of its smoothing."""
        cells, left = _single(theta.cells[readers]), theta.left[readers].astype(np.float32)
        on_bases = (cells @ self._phi_left).toarray()
        for term, loadings in zip(left.T, self._right_loadings, strict=True):
            on_bases += term[:, None] * loadings
        return cells, sparse.csr_array(np.hstack([on_bases, left]))

    def _best(
        self, cells: sparse.csr_array, loadings: sparse.csr_array, n: int, barred: Any
    ) -> tuple[Vector, Vector]:
        size = cells.shape[0]
        bounds = self._ceilings.scores(cells, abs(loadings)) * (1 + 100 * _PRECISION)
        writers, values = np.zeros((size, n), np.int64), np.full((size, n), -1, np.float32)
        rows, columns = np.zeros((2, 0), int) if barred is None else barred
        places, first = self._place[columns], 0
        for block, bound in zip(self._blocks, bounds.T, strict=True):
            width = len(block.writers)
            inside = (first <= places) & (places < first + width)
            barred_rows, barred_columns = rows[inside], places[inside] - first
            first += width
            for part in _parts(np.flatnonzero(bound >= values[:, -1]), block.cost(cells)):
                profile = (cells, loadings) if len(part) == size else (cells[part], loadings[part])
                scores, here = block.scores(*profile), np.isin(barred_rows, part)
                scores[np.searchsorted(part, barred_rows[here]), barred_columns[here]] = -1
                writers[part], values[part] = merge(
                    writers[part], values[part], block.writers, scores
                )
        return writers, values


def merge(
    writers: Vector, values: Vector, candidates: Vector, scores: Vector
) -> tuple[Vector, Vector]:
    """Update sorted lists of writers and their values with a table of candidates' scores."""
    size, n = values.shape
    least = values[:, -1]
    if scores.shape[1] > n and (least < 0).any():
        least = np.maximum(least, np.partition(scores, -n)[:, -n])
    rows, columns = np.divmod(np.flatnonzero(scores >= least[:, None]), scores.shape[1])
    writers, values = (
        np.append(writers, candidates[columns]),
        np.append(values, scores[rows, columns]),
    )
    rows = np.append(np.repeat(np.arange(size), n), rows)
    order = np.lexsort((writers, -values, rows))
    kept = order[starts(np.bincount(rows))[:-1, None] + np.arange(n)]
    return writers[kept], values[kept]


def pair_probabilities(theta: Table, phi: Table, readers: Vector, writers: Vector) -> Vector:
    """Return the entries of theta @ phi at some pairs, without scoring other writers."""
    by_writer = phi.cells.T.tocsr()
    counted = np.concatenate(
        [
            theta.cells[readers[start : start + 2**16]]
            .multiply(by_writer[writers[start : start + 2**16]])
            .sum(axis=1)
            for start in range(0, len(readers), 2**16)
        ]
    )
    reader_smoothing = (theta.left[readers] * (by_writer @ theta.right.T)[writers]).sum(axis=1)
    return counted + reader_smoothing + _through_smoothing(theta, phi, readers, writers)


def _through_smoothing(theta: Table, phi: Table, readers: Vector, writers: Vector) -> Vector:
    """Return the entries of theta @ phi.left @ phi.right, a term of the smoothing at a time."""
    picked, values = sparse.csr_array(phi.right[:, writers]), np.zeros(len(readers))
    for by_topic, (start, end) in zip(phi.left.T, pairwise(picked.indptr), strict=True):
        pairs = picked.indices[start:end]
        own = readers[pairs]
        few = len(own) < theta.cells.shape[0]
        counted = theta.cells[own] @ by_topic if few else (theta.cells @ by_topic)[own]
        smoothed = theta.left[own] @ (theta.right @ by_topic)
        values[pairs] += (counted + smoothed) * picked.data[start:end]
    return values


def _spans(num_writers: int) -> list[slice]:
    ends = [0, _FIRST_BLOCK]
    while ends[-1] < num_writers:
        ends.append(4 * ends[-1])
    return [slice(*pair) for pair in pairwise(ends)]


def _cut(cells: sparse.csr_array, order: Vector, spans: list[slice]) -> list[sparse.csr_array]:
    by_writer = cells.tocsc()
    return [_single(by_writer[:, order[span]].tocsr()) for span in spans]


def _parts(rows: Vector, cost: Vector) -> list[Vector]:
    """Cut ``rows`` into runs that cost about `_CELLS` each."""
    cuts = np.flatnonzero(np.diff(cost[rows].cumsum() // _CELLS)) + 1
    return np.split(rows, cuts) if len(rows) else []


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
        indices, indptr = sparse.safely_cast_index_arrays(table, np.int32)
    return sparse.csr_array(
        (table.data.astype(np.float32, copy=False), indices, indptr), table.shape
    )


def _highest(table: Any) -> Vector:
    highest = table.max(axis=1)
    return highest.toarray() if sparse.issparse(highest) else highest


def _same(first: Any, second: Any) -> bool:
    if first.shape != second.shape:
        return False
    return bool(abs(first - second).max() <= 1e-12 * abs(first).max())
