"""Posterior means and intervals of theta and phi, for one coherent set of topics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
    evidence
        Each draw's pseudo-counts behind those means. None for a point estimate.
    """

    draws: Sequence[Table]
    evidence: Sequence[Table] | None = None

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

    def interval(self, rows: Vector, columns: Vector, mass: float) -> tuple[Vector, Vector]:
        """Return central intervals that hold ``mass`` of the posterior.

        Given a draw, an entry has a Beta distribution. The mixture over draws is replaced by the
        Beta distribution with the same mean and variance.
        """
        from scipy.special import betaincinv

        if self.evidence is None:
            return np.full(len(rows), np.nan), np.full(len(rows), np.nan)
        mean, variance = self.mean(rows, columns), np.zeros(len(rows))
        for draw, evidence in zip(self.draws, self.evidence, strict=True):
            share = draw.entries(rows, columns)
            within = share * share * (1 - share) / (evidence.entries(rows, columns) + share)
            variance += (within + (share - mean) ** 2) / len(self.draws)
        certain = (variance <= 0) | (mean >= 1)
        strength = np.where(certain, 1, mean * (1 - mean) / np.where(certain, 1, variance) - 1)
        # Quantiles are slow, and entries with the same few counts have the same ones.
        shapes, back = np.unique(strength * (mean + 1j * (1 - mean)), return_inverse=True)
        low, high = (
            np.where(certain, mean, betaincinv(shapes.real, shapes.imag, tail)[back])
            for tail in ((1 - mass) / 2, (1 + mass) / 2)
        )
        return low, high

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


def estimates(draws: Sequence[tuple[Predictive, Vector]]) -> tuple[Estimate, Estimate]:
    """Return theta and phi from predictives, each with its own label for every reported topic."""
    thetas = [Table(p.theta.cells[:, k], p.theta.left, p.theta.right[:, k]) for p, k in draws]

    def rows(table: Table, labels: Vector) -> Table:
        return Table(table.cells[labels], table.left[labels], table.right)

    phis = [rows(p.phi, labels) for p, labels in draws]
    evidence = [
        phi if p.phi_evidence is None else rows(p.phi_evidence, labels)
        for phi, (p, labels) in zip(phis, draws, strict=True)
    ]
    for table in thetas:
        table.cells.sort_indices()
    return (
        Estimate([theta.normalised() for theta in thetas], thetas),
        Estimate([phi.normalised() for phi in phis], evidence),
    )
