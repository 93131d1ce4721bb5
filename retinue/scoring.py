"""p(w | r), averaged over draws."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from retinue.models.counts import Vector
from retinue.models.predictive import Table

_CELLS = 2**22  # scores held at a time


class Scorer:
    """The mean of several products theta @ phi, with all their topics side by side.

    Each table is sparse counts plus smoothing of low rank, and the product is worked out part by
    part, so the cost follows the counts that are not zero.
    """

    def __init__(self, mixtures: Iterable[tuple[Table, Table]]) -> None:
        thetas, phis, lefts, rights, loadings, bases = ([] for _ in range(6))  # type: ignore[var-annotated]
        for theta, phi in mixtures:
            if not (bases and _same(bases[-1], phi.right)):
                bases.append(phi.right)
                loadings.append([])
            thetas.append(theta.cells.astype(np.float32))
            phis.append(phi.cells.astype(np.float32))
            lefts.append(theta.left.astype(np.float32))
            rights.append((theta.right @ phi.cells).astype(np.float32))
            loadings[-1].append(theta.cells @ phi.left + theta.left @ (theta.right @ phi.left))
            loadings[-1] = [sum(loadings[-1])]
        self._num_draws = len(thetas)
        self._theta, self._phi = sparse.hstack(thetas, "csr"), sparse.vstack(phis, "csr")
        self._left = np.hstack(lefts + [total.astype(np.float32) for (total,) in loadings])
        dense_bases = [b.astype(np.float32) for b in bases if not sparse.issparse(b)]
        self._right = np.vstack(rights + dense_bases)
        classes = [b for b in bases if sparse.issparse(b)]
        self._classes = sparse.vstack(classes, "csr", np.float32) if classes else None

    def scores(self, readers: Vector) -> Vector:
        """Return p(w | r) for some readers and every writer."""
        left, rank = self._left[readers], len(self._right)
        scores = (self._theta[readers] @ self._phi).toarray() + left[:, :rank] @ self._right
        if self._classes is not None:
            scores += left[:, rank:] @ self._classes
        return scores / self._num_draws

    def best(
        self, readers: Vector, n: int, excluded: sparse.csr_array | None
    ) -> Iterator[tuple[Vector, Vector, Vector]]:
        """Yield batches of readers, with their ``n`` best writers and those writers' scores.

        A writer who is excluded has the score -1, and comes only after all the rest.
        """
        num_writers = self._phi.shape[1]
        n, size = min(n, num_writers), max(1, _CELLS // num_writers)
        for start in range(0, len(readers), size):
            batch = readers[start : start + size]
            scores = self.scores(batch)
            if excluded is not None:
                scores[excluded[batch].nonzero()] = -1
            top = np.sort(np.argpartition(scores, -n)[:, -n:])
            values = np.take_along_axis(scores, top, 1)
            order = np.argsort(-values, kind="stable")
            yield batch, np.take_along_axis(top, order, 1), np.take_along_axis(values, order, 1)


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
    loading = theta.cells @ phi.left + theta.left @ (theta.right @ phi.left)
    writer_smoothing = Table(
        sparse.csr_array((len(loading), by_writer.shape[0])), loading, phi.right
    )
    return counted + reader_smoothing + writer_smoothing.entries(readers, writers)


def _same(first: Any, second: Any) -> bool:
    if first.shape != second.shape:
        return False
    return bool(abs(first - second).max() <= 1e-12 * abs(first).max())
