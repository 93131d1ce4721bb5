"""Posterior means of theta and phi, for one coherent set of topics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.machine.memory import require_memory
from retinue.models.core.predictive import Predictive, Table

_ROUNDING = 1e-15  # two terms of smoothing that differ by less than this are the same


@dataclass(frozen=True, repr=False)
class Estimate:
    """theta or phi: a distribution in each row, as several draws give it.

    It is held as sparse counts and their smoothing. ``numpy.asarray`` gives the dense mean.

    Attributes
    ----------
    draws
        Each draw's posterior means. Rows sum to one.
    """

    draws: Sequence[Table]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of distributions, and of outcomes in each."""
        return self.draws[0].cells.shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        rows, columns = self.shape
        remedy = (
            f"the size of this {rows:,} by {columns:,} array, by asking memberships() for a part"
        )
        require_memory({remedy: 16.0 * rows * columns})
        return np.asarray(self._total.rows(slice(None)) / len(self.draws), dtype)

    def __repr__(self) -> str:
        return f"Estimate(shape={self.shape}, draws={len(self.draws)})"

    def counted(self) -> tuple[Vector, Vector]:
        """Return the rows and columns, in order, of the entries that have edges in some draw."""
        return self._total.cells.nonzero()

    def leading(self) -> tuple[Vector, Vector]:
        """Return the `counted` entries, and any row's largest entry that is not among them."""
        _, left, right = self._total
        favourite = np.argmax(left.sum(axis=0) @ right)
        rows, columns = np.arange(self.shape[0]), np.full(self.shape[0], favourite)
        largest = np.zeros(len(rows))
        counted = self.counted()
        np.maximum.at(largest, counted[0], self.mean(*counted))
        missed = self.mean(rows, columns) > largest
        return np.append(counted[0], rows[missed]), np.append(counted[1], columns[missed])

    def mean(self, rows: Vector, columns: Vector) -> Vector:
        """Return the posterior mean of some entries."""
        if not len(rows):
            return np.zeros(0)
        return np.minimum(self._total.entries(rows, columns) / len(self.draws), 1)

    def largest(self) -> tuple[Vector, Vector]:
        """Return each row's largest entry: its column, the first of any that tie, and its mean."""
        rows, columns = self.leading()
        means = self.mean(rows, columns)
        largest, first = np.zeros(self.shape[0]), np.full(self.shape[0], self.shape[1])
        np.maximum.at(largest, rows, means)
        best = means == largest[rows]
        np.minimum.at(first, rows[best], columns[best])
        return first, largest

    @cached_property
    def _total(self) -> Table:
        """The sum of the draws, in which smoothing that they share is one term."""
        cells = sparse.csr_array(sum(draw.cells for draw in self.draws))
        cells.sum_duplicates()
        lefts, rights = [self.draws[0].left], [self.draws[0].right]
        for _, left, right in self.draws[1:]:
            if right.shape == rights[-1].shape and abs(right - rights[-1]).max() < _ROUNDING:
                lefts[-1] = lefts[-1] + left
            else:
                lefts, rights = [*lefts, left], [*rights, right]
        stack = sparse.vstack if sparse.issparse(rights[0]) else np.vstack
        return Table(cells, np.hstack(lefts), stack(rights))


class Dirichlets(NamedTuple):
    """theta or phi given one draw of the labels: a Dirichlet distribution for each row.

    Attributes
    ----------
    mean
        The means. Rows sum to one.
    counts
        The counts plus priors behind them, with cells where ``mean`` has its cells.
    """

    mean: Table
    counts: Table


def dirichlets(predictive: Predictive, labels: Vector) -> tuple[Dirichlets, Dirichlets]:
    """Return theta and phi of one draw, given its chain's label for each reported topic."""
    cells, left, right = predictive.theta
    theta = Table(cells[:, labels], left, right[:, labels])
    theta.cells.sort_indices()
    phi, counts = (
        Table(table.cells[labels], table.left[labels], table.right)
        for table in (predictive.phi, predictive.phi_evidence or predictive.phi)
    )
    return Dirichlets(theta.normalised(), theta), Dirichlets(phi.normalised(), counts)
