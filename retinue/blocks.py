"""Readers' best writers, found a block of writers at a time without scoring every pair.

No sum here goes through BLAS, whose order of addition depends on the size of the batch: a reader's
scores are the same to the last bit, alone or among others.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.models.counts import Vector, starts

_CELLS = 2**20  # products and scores held at a time, which then stay in the cache
_MARGIN = 1 + 1e-4  # on a bound, for the rounding of single precision

Entries = tuple[Vector, Vector, Vector]  # rows, columns and scores


class Readers(NamedTuple):
    """Some readers' weights on the rows of a block's counts, and on those of its smoothing."""

    cells: sparse.csr_array
    loadings: sparse.csr_array

    def only(self, rows: Vector) -> Readers:
        """Return some of the readers, given in order."""
        whole = len(rows) == self.cells.shape[0]
        return self if whole else Readers(self.cells[rows], self.loadings[rows])


class Block:
    """Some writers, whose scores are ``cells @ counts + loadings @ smoothing`` for any reader."""

    def __init__(
        self, writers: Vector, counts: sparse.csr_array, smoothing: Vector | sparse.csr_array
    ) -> None:
        self.writers, self.counts, self.smoothing = writers, counts, smoothing
        self._highest = _highest(counts), _highest(abs(smoothing))

    def scores(self, readers: Readers) -> Vector:
        """Return a dense row for each reader."""
        scores, smoothing = self._counted(readers.cells), readers.loadings @ self.smoothing
        scores += smoothing.toarray() if sparse.issparse(smoothing) else smoothing
        return scores

    def challengers(
        self, readers: Readers, least: Vector, n: int, barred: sparse.csr_array
    ) -> Iterator[Entries]:
        """Yield the scores that could enter lists of ``n`` whose last values are ``least``.

        ``barred`` has a column for each writer of the block, and marks the pairs that score -1.
        """
        smoothed = abs(readers.loadings) @ self._highest[1] * _MARGIN
        (hopeful,) = np.nonzero(readers.cells @ self._highest[0] * _MARGIN + smoothed >= least)
        # Where smoothing is slight, it need be added only to the few whom the counts bring close.
        slight = (smoothed < least / 2) & (not sparse.issparse(self.smoothing))
        readers, barred = readers.only(hopeful), barred[hopeful]
        for part in self._parts(readers.cells, slight[hopeful]):
            own, some = hopeful[part], readers.only(part)
            if slight[own[0]]:
                scores = _bar(self._counted(some.cells), barred[part])
                rows, columns, found = leading(scores, (least - smoothed)[own] / _MARGIN, n)
                terms = zip(some.loadings.toarray().T, self.smoothing, strict=True)
                found += sum(loading[rows] * term[columns] for loading, term in terms)
            else:
                rows, columns, found = leading(_bar(self.scores(some), barred[part]), least[own], n)
            kept = found >= least[own][rows]
            yield own[rows[kept]], columns[kept], found[kept]

    def _counted(self, cells: sparse.csr_array) -> Vector:
        # Laying the rows end to end and letting repeats add up is thrice as fast as SciPy's @.
        rows = self.counts[cells.indices]
        rows.data *= np.repeat(cells.data, np.diff(rows.indptr))
        parts = rows.data, rows.indices, rows.indptr[cells.indptr]
        return sparse.csr_array(parts, (cells.shape[0], len(self.writers))).toarray()

    def _parts(self, cells: sparse.csr_array, kind: Vector) -> Iterator[Vector]:
        """Cut the readers of each kind into runs that cost about `_CELLS` each."""
        products = self.counts.indptr[cells.indices + 1] - self.counts.indptr[cells.indices]
        cost = np.diff(np.append(0, products.cumsum())[cells.indptr]) + len(self.writers)
        for rows in filter(len, (np.flatnonzero(kind), np.flatnonzero(~kind))):
            yield from np.split(rows, np.flatnonzero(np.diff(cost[rows].cumsum() // _CELLS)) + 1)


def best(
    blocks: Sequence[Block], readers: Readers, n: int, barred: sparse.csr_array
) -> tuple[Vector, Vector]:
    """Return each reader's ``n`` best writers and their scores. ``barred`` goes block by block."""
    size = readers.cells.shape[0]
    writers, values = np.zeros((size, n), np.int64), np.full((size, n), -1, np.float32)
    first = 0
    for block in blocks:
        span = slice(first, first := first + len(block.writers))
        if found := list(block.challengers(readers, values[:, -1], n, barred[:, span])):
            rows, columns, scores = map(np.concatenate, zip(*found, strict=True))
            merge(writers, values, (rows, block.writers[columns], scores))
    return writers, values


def leading(scores: Vector, least: Vector, n: int) -> Entries:
    """Return the entries that reach their row's ``least``, or if that is -1, its ``n`` best."""
    if scores.shape[1] > n and (least < 0).any():
        least = np.maximum(least, np.partition(scores, -n)[:, -n])
    rows, columns = np.divmod(np.flatnonzero(scores >= least[:, None]), scores.shape[1])
    return rows, columns, scores[rows, columns]


def merge(writers: Vector, values: Vector, entries: Entries) -> None:
    """Put entries into sorted lists of writers and their values. Equal values go by writer."""
    n, (rows, challengers, scores) = values.shape[1], entries
    added = np.bincount(rows)
    (changed,) = np.nonzero(added)
    challengers, scores = (
        np.append(writers[changed], challengers),
        np.append(values[changed], scores),
    )
    order = np.lexsort((challengers, -scores, np.append(np.repeat(changed, n), rows)))
    kept = order[starts(added[changed] + n)[:-1, None] + np.arange(n)]
    writers[changed], values[changed] = challengers[kept], scores[kept]


def _bar(scores: Vector, barred: sparse.csr_array) -> Vector:
    scores[np.repeat(np.arange(len(scores)), np.diff(barred.indptr)), barred.indices] = -1
    return scores


def _highest(table: Any) -> Vector:
    highest = table.max(axis=1)
    return highest.toarray() if sparse.issparse(highest) else highest
