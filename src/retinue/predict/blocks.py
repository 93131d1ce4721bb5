"""Readers' best writers, found a block of writers at a time without scoring every pair.

No sum here goes through BLAS, whose order of addition depends on the size of the batch: a reader's
scores are the same to the last bit, alone or among others.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, starts

_CELLS = 2**20  # scores worked on at a time, few enough to stay in the processor's cache
_MARGIN = 1 + 1e-4  # bounds are widened by this, to allow for rounding in single precision

Pairs = tuple[Vector, Vector]  # the rows, in rising order, and the columns
Entries = tuple[Vector, Vector, Vector]  # rows, columns and scores


class Readers(NamedTuple):
    """Some readers' theta: their weights on a `Block`'s ``counts``, and on its ``smoothing``."""

    cells: sparse.csr_array
    loadings: Vector

    def only(self, rows: Vector) -> Readers:
        """Return some of the readers, given in order."""
        whole = len(rows) == len(self.loadings)
        return self if whole else Readers(self.cells[rows], self.loadings[rows])


class Block(NamedTuple):
    """Some writers, whose scores are ``cells @ counts + loadings @ smoothing`` for any reader."""

    writers: Vector
    counts: sparse.csr_array
    smoothing: Vector | sparse.csr_array

    def scores(self, readers: Readers) -> Vector:
        """Return a dense row for each reader."""
        scores = self.counted(readers.cells)
        smoothing = sparse.csr_array(readers.loadings) @ self.smoothing
        scores += smoothing.toarray() if sparse.issparse(smoothing) else smoothing
        return scores

    def counted(self, cells: sparse.csr_array) -> Vector:
        """Return the part of `scores` that the counts give."""
        # This is cells @ counts. Gathering each reader's topics' rows, and letting `toarray` add
        # up the entries that fall on one writer, is three times as fast as SciPy's product.
        rows = self.counts[cells.indices]
        rows.data *= np.repeat(cells.data, np.diff(rows.indptr))
        parts = rows.data, rows.indices, rows.indptr[cells.indptr]
        return sparse.csr_array(parts, (cells.shape[0], len(self.writers))).toarray()

    def challengers(
        self, readers: Readers, hopeful: Vector, smoothed: Vector, values: Vector, barred: Pairs
    ) -> Iterator[Entries]:
        """Yield this block's scores that are high enough to enter a reader's list.

        ``values`` holds the scores now in each list. Only the ``hopeful`` readers are scored, and
        ``smoothed`` is the most that smoothing could add to any score of each reader.
        """
        least, n = values[:, -1], values.shape[1]
        # Where smoothing is slight, add it only for the writers whose counts already come close.
        slight = (smoothed < least / 2) & (not sparse.issparse(self.smoothing))
        cost = self._cost(readers.cells)
        for part in _parts(hopeful & ~slight, cost):
            scores = _barring(self.scores(readers.only(part)), part, barred)
            rows, columns, found = leading(scores, least[part], n)
            yield part[rows], columns, found
        for part in _parts(hopeful & slight, cost):
            cells, loadings = readers.only(part)
            scores = _barring(self.counted(cells), part, barred)
            rows, columns, found = leading(scores, (least[part] - smoothed[part]) / _MARGIN, n)
            terms = zip(loadings.T, self.smoothing, strict=True)
            found += sum(loading[rows] * term[columns] for loading, term in terms)
            kept = found >= least[part][rows]
            yield part[rows[kept]], columns[kept], found[kept]

    def _cost(self, cells: sparse.csr_array) -> Vector:
        """Return how many numbers `scores` holds for each reader."""
        products = self.counts.indptr[cells.indices + 1] - self.counts.indptr[cells.indices]
        return np.diff(np.append(0, products.cumsum())[cells.indptr]) + len(self.writers)


class Blocks:
    """All the writers. A reader skips any block in which no writer could enter their list."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        self._most_counted = np.stack([_highest(block.counts) for block in blocks], axis=1)
        self._most_smoothed = np.stack([_highest(abs(block.smoothing)) for block in blocks], axis=1)

    def best(self, readers: Readers, n: int, barred: Pairs) -> tuple[Vector, Vector]:
        """Return each reader's ``n`` best writers and their scores, which are -1 where barred.

        The columns of ``barred`` run through the blocks in turn.
        """
        size, first = len(readers.loadings), 0
        writers, values = np.zeros((size, n), np.int64), np.full((size, n), -1, np.float32)
        smoothed = sparse.csr_array(abs(readers.loadings)) @ self._most_smoothed * _MARGIN
        bounds = readers.cells @ self._most_counted * _MARGIN + smoothed
        for block, bound, slack in zip(self.blocks, bounds.T, smoothed.T, strict=True):
            columns, first = barred[1] - first, first + len(block.writers)
            if not (hopeful := bound >= values[:, -1]).any():
                continue
            inside = (columns >= 0) & (columns < len(block.writers))
            own = barred[0][inside], columns[inside]
            found = zip(*block.challengers(readers, hopeful, slack, values, own), strict=True)
            rows, columns, scores = map(np.concatenate, found)
            merge(writers, values, (rows, block.writers[columns], scores))
        return writers, values


def leading(scores: Vector, least: Vector, n: int) -> Entries:
    """Return the scores that reach their row's ``least``. An unfilled list, at -1, takes ``n``."""
    if scores.shape[1] > n and (least < 0).any():
        least = np.maximum(least, np.partition(scores, -n)[:, -n])
    rows, columns = np.divmod(np.flatnonzero(scores >= least[:, None]), scores.shape[1])
    return rows, columns, scores[rows, columns]


def merge(writers: Vector, values: Vector, entries: Entries) -> None:
    """Put entries into sorted lists of writers and their values. Equal values go by writer."""
    n, (rows, challengers, scores) = values.shape[1], entries
    added = np.bincount(rows)
    (changed,) = np.nonzero(added)
    challengers = np.append(writers[changed], challengers)
    scores = np.append(values[changed], scores)
    order = np.lexsort((challengers, -scores, np.append(np.repeat(changed, n), rows)))
    kept = order[starts(added[changed] + n)[:-1, None] + np.arange(n)]
    writers[changed], values[changed] = challengers[kept], scores[kept]


def _parts(chosen: Vector, cost: Vector) -> list[Vector]:
    """Cut the chosen rows into runs that cost about `_CELLS` each."""
    (rows,) = np.nonzero(chosen)
    if len(rows) < 2:
        return [rows] * len(rows)
    return np.split(rows, np.flatnonzero(np.diff(cost[rows].cumsum() // _CELLS)) + 1)


def _barring(scores: Vector, part: Vector, barred: Pairs) -> Vector:
    """Set the barred pairs to -1, in the scores of the rows in ``part``."""
    near = slice(*np.searchsorted(barred[0], (part[0], part[-1] + 1)))
    rows, columns = barred[0][near], barred[1][near]
    at = np.searchsorted(part, rows)
    here = part[at] == rows
    scores[at[here], columns[here]] = -1
    return scores


def _highest(table: Any) -> Vector:
    highest = table.max(axis=1)
    return highest.toarray() if sparse.issparse(highest) else highest
