"""Readers' best writers, found a block of writers at a time without scoring every pair.

No sum here goes through BLAS, whose order of addition depends on the size of the batch: a reader's
scores are the same to the last bit, alone or among others.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, starts

_CELLS = 2**20  # scores worked on at a time, few enough to stay in the processor's cache
_MARGIN = 1 + 1e-4  # bounds are widened by this, to allow for rounding in single precision

BARRED = np.float32(-np.inf)  # added to a score, this keeps it out of any list

Entries = tuple[Vector, Vector, Vector]  # rows, columns and scores


class Readers(NamedTuple):
    """Some readers' theta: their weights on a `Block`'s ``counts``, and on its ``smoothing``.

    ``added`` has amounts to add to single scores, in order of row and with no pair twice.
    """

    cells: sparse.csr_array
    loadings: Vector
    added: Entries = (np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32))

    def only(self, rows: Vector) -> Readers:
        """Return some of the readers, given in order."""
        if len(rows) == len(self.loadings):
            return self
        near = slice(*np.searchsorted(self.added[0], (rows[0], rows[-1] + 1)))
        owners, columns, amounts = (part[near] for part in self.added)
        position = np.full(rows[-1] + 1 - rows[0], -1)
        position[rows - rows[0]] = range(len(rows))
        here = (at := position[owners - rows[0]]) >= 0
        added = at[here], columns[here], amounts[here]
        return Readers(self.cells[rows], self.loadings[rows], added)


class Block(NamedTuple):
    """Some writers, whose scores are ``cells @ counts + loadings @ smoothing`` for any reader.

    The columns in ``closed`` are barred to every reader.
    """

    writers: Vector
    counts: sparse.csr_array
    smoothing: Vector | sparse.csr_array
    closed: Vector = np.zeros(0, int)

    def scores(self, readers: Readers) -> Vector:
        """Return a dense row for each reader."""
        scores = self.counted(readers)
        smoothing = sparse.csr_array(readers.loadings) @ self.smoothing
        scores += smoothing.toarray() if sparse.issparse(smoothing) else smoothing
        return scores

    def counted(self, readers: Readers) -> Vector:
        """Return `scores` without the smoothing."""
        # This is cells @ counts. Gathering each reader's topics' rows, and letting `toarray` add
        # up the entries that fall on one writer, is three times as fast as SciPy's product.
        cells, _, (owners, columns, amounts) = readers
        rows = self.counts[cells.indices]
        rows.data *= np.repeat(cells.data, np.diff(rows.indptr))
        parts = rows.data, rows.indices, rows.indptr[cells.indptr]
        scores = sparse.csr_array(parts, (cells.shape[0], len(self.writers))).toarray()
        scores[owners, columns] += amounts
        scores[:, self.closed] = BARRED
        return scores

    def challengers(
        self, readers: Readers, hopeful: Vector, smoothed: Vector, values: Vector
    ) -> Iterator[Entries]:
        """Yield this block's scores that are high enough to enter a reader's list.

        ``values`` holds the scores now in each list. Only the ``hopeful`` readers are scored, and
        ``smoothed`` is the most that smoothing could add to any score of each reader.
        """
        least, n = values[:, -1], values.shape[1]
        # Where smoothing is slight, add it only for the writers whose counts already come close.
        slight = (smoothed < least / 2) & (not sparse.issparse(self.smoothing))
        cost = self.cost(readers.cells)
        for part in runs(hopeful & ~slight, cost):
            rows, columns, found = leading(self.scores(readers.only(part)), least[part], n)
            yield part[rows], columns, found
        for part in runs(hopeful & slight, cost):
            own, needed = readers.only(part), (least[part] - smoothed[part]) / _MARGIN
            rows, columns, found = leading(self.counted(own), needed, n)
            terms = zip(own.loadings.T, self.smoothing, strict=True)
            found += sum(loading[rows] * term[columns] for loading, term in terms)
            kept = found >= least[part][rows]
            yield part[rows[kept]], columns[kept], found[kept]

    def cost(self, cells: sparse.csr_array) -> Vector:
        """Return how many numbers `scores` holds for each reader."""
        products = self.counts.indptr[cells.indices + 1] - self.counts.indptr[cells.indices]
        return np.diff(np.append(0, products.cumsum())[cells.indptr]) + len(self.writers)


class Blocks:
    """Writers in blocks. A reader skips any block in which no writer could enter their list.

    Attributes
    ----------
    place
        Each writer's column, counting through the blocks in turn, or -1 if it is in none.
    """

    def __init__(self, blocks: list[Block], num_writers: int) -> None:
        self.blocks, self.place = blocks, np.full(num_writers, -1, np.int32)
        self._starts = starts(np.array([len(block.writers) for block in blocks]))
        self.place[np.concatenate([block.writers for block in blocks])] = range(self._starts[-1])
        self._most_counted = np.stack([_highest(block.counts) for block in blocks], axis=1)
        self._most_smoothed = np.stack([_highest(abs(block.smoothing)) for block in blocks], axis=1)

    def narrowed(self, wanted: Vector) -> Blocks:
        """Return a copy with only the ``wanted`` writers. It takes a pass over all the counts."""
        blocks = [
            Block(block.writers[kept], block.counts[:, kept], block.smoothing[:, kept])
            for block in self.blocks
            if len(kept := np.flatnonzero(wanted[block.writers]))
        ]
        return Blocks(blocks, len(self.place))

    def closing(self, unwanted: Vector) -> Blocks:
        """Return the same tables with some writers barred. It is quick, but saves less scoring."""
        closed = copy(self)
        closed.blocks = [
            block._replace(closed=np.flatnonzero(unwanted[block.writers])) for block in self.blocks
        ]
        return closed

    def best(self, readers: Readers, n: int) -> tuple[Vector, Vector]:
        """Return each reader's ``n`` best writers and their scores. A short list ends in -1."""
        size = len(readers.loadings)
        writers, values = np.zeros((size, n), np.int64), np.full((size, n), -1, np.float32)
        smoothed = sparse.csr_array(abs(readers.loadings)) @ self._most_smoothed * _MARGIN
        bounds = readers.cells @ self._most_counted * _MARGIN + smoothed
        each = zip(self.blocks, self._split(readers.added), bounds.T, smoothed.T, strict=True)
        for block, added, bound, slack in each:
            most_added = np.zeros(size, np.float32)
            firsts = np.searchsorted(added[0], np.arange(size + 1))
            (some,) = np.nonzero(np.diff(firsts))
            most_added[some] = np.maximum(np.maximum.reduceat(added[2], firsts[some]), 0)
            hopeful = bound + most_added * _MARGIN >= values[:, -1]
            if hopeful.any() and len(block.closed) < len(block.writers):
                found = block.challengers(readers._replace(added=added), hopeful, slack, values)
                rows, columns, scores = map(np.concatenate, zip(*found, strict=True))
                merge(writers, values, (rows, block.writers[columns], scores))
        return writers, values

    def scores(self, readers: Readers) -> Vector:
        """Return a dense row for each reader, with a column for each writer's code."""
        each = zip(self.blocks, self._split(readers.added), strict=True)
        rows = [block.scores(readers._replace(added=added)) for block, added in each]
        return np.hstack(rows)[:, self.place]

    def pairs(self, readers: Readers, rows: Vector, writers: Vector) -> Vector:
        """Return the scores of pairs of a row of ``readers``, in rising order, and a writer."""
        scores, pairs = np.zeros(len(rows), np.float32), (rows, writers, np.arange(len(rows)))
        each = zip(self.blocks, self._split(readers.added), self._split(pairs), strict=True)
        for block, added, (owners, columns, positions) in each:
            asking = np.bincount(owners, minlength=len(readers.loadings)) > 0
            for part in runs(asking, block.cost(readers.cells)):
                own = slice(*np.searchsorted(owners, (part[0], part[-1] + 1)))
                found = block.scores(readers._replace(added=added).only(part))
                scores[positions[own]] = found[np.searchsorted(part, owners[own]), columns[own]]
        return scores

    def _split(self, entries: Entries) -> Iterator[Entries]:
        """Yield the entries of each block, with its own columns in place of the writers' codes."""
        rows, places, values = entries[0], self.place[entries[1]], entries[2]
        for first, end in pairwise(self._starts):
            (inside,) = np.nonzero((first <= places) & (places < end))
            yield rows[inside], places[inside] - first, values[inside]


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


def runs(chosen: Vector, cost: Vector, limit: int | None = None) -> list[Vector]:
    """Cut the chosen rows into runs that each cost about ``limit``, by default `_CELLS`."""
    (rows,) = np.nonzero(chosen)
    if len(rows) < 2:
        return [rows] * len(rows)
    return np.split(rows, np.flatnonzero(np.diff(cost[rows].cumsum() // (limit or _CELLS))) + 1)


def _highest(table: Any) -> Vector:
    highest = table.max(axis=1)
    return highest.toarray() if sparse.issparse(highest) else highest
