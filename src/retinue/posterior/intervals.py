"""Credible intervals of theta and phi, from the aligned draws of all the chains.

Given one draw of the labels, a share has a Beta distribution, so its posterior is a mixture of
Betas. Where the draw puts no edge behind the share, the Beta is a spike at zero, and elsewhere it
is a hump. No single Beta looks like both. So the mixture is reduced to two: one for the draws of
each kind, with their weight, mean and variance. That takes a few sparse sums over the draws, and
the cost of a quantile does not grow with their number.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.models.core.predictive import Table
from retinue.posterior.estimates import Dirichlets

_BLOCK = 2**18  # entries taken at a time, which bounds the memory
_TINY = 1e-12  # the least that a Beta's parameter or a tail's probability can be
_FURTHEST = 700.0  # a logit beyond this is 0 or 1 in double precision
_CLOSE = 0.01  # a tail that is this close, relatively, needs just one more of Newton's steps
_MOST_STEPS = 60


class TwoBetas(NamedTuple):
    """Mixtures of Beta(a[0], b[0]) and Beta(a[1], b[1]). Each field has shape (2, mixtures)."""

    weight: Matrix
    a: Matrix
    b: Matrix

    def take(self, which: Vector) -> TwoBetas:
        """Return some of the mixtures."""
        return TwoBetas(*(field[:, which] for field in self))

    def mirrored(self) -> TwoBetas:
        """Return the laws of 1 - x."""
        return TwoBetas(self.weight, self.b, self.a)

    def cdf(self, x: Vector) -> Vector:
        """Return the probability of lying below ``x``."""
        from scipy.special import betainc

        return np.sum(self.weight * betainc(self.a, self.b, x), axis=0)

    def logit_quantile(self, p: Vector) -> Vector:
        """Return the logit of the point with probability ``p`` below it.

        Against the logit, the log of a Beta's lower tail is nearly straight, which suits Newton's
        method. A step that leaves the range known to hold the answer is replaced by halving it.
        """
        from scipy.special import betaln, expit, log_expit

        scale, left = betaln(self.a, self.b), np.arange(len(p))
        mean = np.sum(self.weight * self.a / (self.a + self.b), axis=0).clip(_TINY, 1 - _TINY)
        t = np.log(mean / (1 - mean))
        low, high = np.full(len(p), -2 * _FURTHEST), np.full(len(p), _FURTHEST)
        for _ in range(_MOST_STEPS):
            laws, now = self.take(left), t[left]
            tail = laws.cdf(expit(now))
            logs = laws.a * log_expit(now) + laws.b * log_expit(-now) - scale[:, left]
            with np.errstate(all="ignore"):  # far from both Betas, the density is zero
                miss = np.log(tail / p[left])
                step = now - miss * tail / np.sum(laws.weight * np.exp(logs), axis=0)
            below = low[left] = np.where(miss < 0, now, low[left])
            above = high[left] = np.where(miss < 0, high[left], now)
            step = np.maximum(step, -_FURTHEST)
            inside, close = (below <= step) & (step <= above), np.abs(miss) < _CLOSE
            t[left] = np.where(inside, step, np.where(close, now, (below + above) / 2))
            if not len(left := left[~close & (above > -_FURTHEST)]):
                break
        return np.where(t > -_FURTHEST, t, -np.inf)

    def interval(self, share: Vector, mass: float, from_zero: bool) -> tuple[Vector, Vector]:
        """Return central intervals that hold ``mass``, each slid if need be to reach its ``share``.

        With ``from_zero``, an interval starts at zero if its lower tail belongs to a spike.
        """
        from scipy.special import expit

        spiked = from_zero & (np.sum(self.weight * (self.a < 1), axis=0) >= 1 - mass)
        at_share = self.cdf(share)
        below = np.clip(np.where(spiked, 0, (1 - mass) / 2), at_share - mass, at_share)
        low, free = np.zeros(len(share)), np.flatnonzero(below > _TINY)
        low[free] = expit(self.take(free).logit_quantile(below[free]))
        high, free = share.copy(), np.flatnonzero(below > at_share - mass)
        above = np.maximum(1 - mass - below[free], _TINY)
        high[free] = expit(-self.take(free).mirrored().logit_quantile(above))
        return np.minimum(low, share), np.maximum(high, share)


class Spread(NamedTuple):
    """Sums over the draws of theta, or of phi, from which its intervals follow.

    Attributes
    ----------
    num_draws
        How many draws are summed.
    counted, first, second
        For each entry: how many draws put an edge behind it, and the sums of its first and second
        moments in those draws.
    mean_left, mean_right, count_left, count_right
        The sums of the factors of the prior's part in `Dirichlets.mean` and in `Dirichlets.counts`.
    """

    num_draws: int
    counted: sparse.csr_array
    first: sparse.csr_array
    second: sparse.csr_array
    mean_left: Matrix
    mean_right: Matrix | sparse.csr_array
    count_left: Matrix
    count_right: Matrix | sparse.csr_array

    @classmethod
    def of(cls, draw: Dirichlets) -> Spread:
        """Return the sums of one draw."""
        cells = draw.mean.cells
        rows = np.repeat(np.arange(cells.shape[0]), np.diff(cells.indptr))
        mean, count = (table.entries(rows, cells.indices) for table in draw)
        second = mean * mean * (count + 1) / (count + mean)
        tables = (
            sparse.csr_array((values, cells.indices, cells.indptr), cells.shape)
            for values in (np.ones(len(mean), np.int32), mean, second)
        )
        return cls(1, *tables, *draw.mean[1:], *draw.counts[1:])  # type: ignore[call-arg]

    def plus(self, other: Spread) -> Spread:
        """Return the sums of the draws of both."""
        return Spread._make(own + theirs for own, theirs in zip(self, other, strict=True))

    def laws(self, rows: Vector, columns: Vector) -> TwoBetas:
        """Return the posterior of some entries."""
        nothing = sparse.csr_array(self.counted.shape)
        prior_mean, prior_count = (
            Table(nothing, left, right).entries(rows, columns) / self.num_draws**2
            for left, right in (self[-4:-2], self[-2:])
        )
        counted, first, second = (
            table[rows, columns] for table in (self.counted, self.first, self.second)
        )
        mean, second = first / np.maximum(counted, 1), second / np.maximum(counted, 1)
        strength = np.stack(
            [
                prior_count / np.maximum(prior_mean, 1e-300),
                (mean - second) / np.maximum(second - mean * mean, 1e-300),
            ]
        )
        weight, mean = counted / self.num_draws, np.stack([prior_mean, mean])
        a, b = (np.clip(strength * part, _TINY, 1 / _TINY) for part in (mean, 1 - mean))
        return TwoBetas(np.stack([1 - weight, weight]), a, b)

    def interval(
        self, rows: Vector, columns: Vector, shares: Vector, mass: float, from_zero: bool
    ) -> tuple[Vector, Vector]:
        """Return the ends of intervals around the ``shares`` of some entries, as in `TwoBetas`."""
        if self.counted.shape[1] == 1:  # the only share is certain
            return shares, shares
        ends = np.empty((2, len(rows)))
        for start in range(0, len(rows), _BLOCK):
            block = slice(start, start + _BLOCK)
            laws, share = self.laws(rows[block], columns[block]), shares[block]
            # Quantiles are slow, and entries with the same few counts have the same ones.
            first, back = _distinct(np.vstack([*laws, share]))
            distinct = laws.take(first).interval(share[first], mass, from_zero)
            ends[:, block] = np.stack(distinct)[:, back]
        return ends[0], ends[1]


def spreads(draws: Iterable[tuple[Dirichlets, Dirichlets]]) -> tuple[Spread, Spread]:
    """Sum the draws of theta and of phi, holding only one draw at a time."""
    each = ((Spread.of(theta), Spread.of(phi)) for theta, phi in draws)
    theta, phi = next(each)
    for more_theta, more_phi in each:
        theta, phi = theta.plus(more_theta), phi.plus(more_phi)
    return theta, phi


def _distinct(table: Matrix) -> tuple[Vector, Vector]:
    """Return one index for each distinct column, and every column's place among those.

    Sorting a 64-bit hash of the columns is many times faster than sorting the columns.
    """
    bits = table.view(np.uint64)
    multipliers = np.random.default_rng(0).integers(2**64, size=len(table), dtype=np.uint64) | 1
    hashes = multipliers @ (bits ^ bits >> 32)
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]
