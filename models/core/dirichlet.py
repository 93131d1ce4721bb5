"""Counts drawn from Dirichlet-distributed shares: their probability, and learning the prior."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, count, starts
from retinue.models.core.lazy import special

_BLOCK = 2**18  # terms summed at a time, to keep the temporaries small
# For up to this many values, Python's ln Gamma takes less time than importing SciPy's.
_FEW = 2**15


def log_gamma(values: Vector) -> Vector:
    """Return ln Gamma of each value."""
    if len(values) <= _FEW and (values > 0).all():
        return np.fromiter(map(math.lgamma, values.tolist()), float, len(values))
    return special.gammaln(values)


def log_rising(prior: Any, counts: Any) -> float:
    """Return the sum of ln Gamma(prior + n) - ln Gamma(prior) over the counts n.

    The log probability of a sequence of draws from Dirichlet(c) shares, with the shares integrated
    out, is ``log_rising(c, counts) - log_rising(c.sum(), counts.sum())``.
    """
    prior, counts = np.broadcast_arrays(np.atleast_1d(prior), counts)
    total = 0.0
    for start in range(0, len(counts), _BLOCK):
        a, n = prior[start : start + _BLOCK], counts[start : start + _BLOCK]
        one, more = n == 1, (n != 1) & (n != 0)
        total += np.log(a[one]).sum() + (log_gamma(a[more] + n[more]) - log_gamma(a[more])).sum()
    return float(total)


def draws_from_prior(table: sparse.csr_array, prior: Vector) -> Vector:
    """Return how many of each column's counts the prior is expected to have supplied.

    In Polya's urn, a draw either copies an earlier draw or comes from the prior. Of n draws of an
    outcome with the prior count c, the number from the prior is CRT(n, c), as in `CountHistogram`.
    """
    own = prior[table.indices]
    expected = own * (special.digamma(own + table.data) - special.digamma(own))
    return count(table.indices, table.shape[1], expected)


def cells_of(table: sparse.csr_array) -> Iterator[tuple[Vector, Vector, Vector]]:
    """Yield the rows, columns and counts of a table's cells, a block at a time."""
    for start in range(0, table.nnz, _BLOCK):
        bounds = np.clip(table.indptr, start, start + _BLOCK)
        cells = slice(start, bounds[-1])
        rows = np.repeat(np.arange(table.shape[0]), np.diff(bounds))
        yield rows, table.indices[cells], table.data[cells]


class CountHistogram(NamedTuple):
    """How many cells of a table of counts exceed 0, 1, 2 and so on, row by row.

    A Dirichlet prior depends on the table through nothing else. Entry i says that ``number[i]`` of
    the cells in row ``group[i]`` have a count above ``height[i]``.
    """

    group: Vector
    height: Vector
    number: Vector

    @classmethod
    def of(cls, table: sparse.csr_array) -> CountHistogram:
        """Summarise each row of ``table``."""
        tallest, filled = np.zeros(table.shape[0], np.int64), np.diff(table.indptr) > 0
        tallest[filled] = np.maximum.reduceat(table.data, table.indptr[:-1][filled])
        first = starts(tallest)
        exactly = np.bincount(np.repeat(first[:-1], np.diff(table.indptr)) + table.data - 1)
        onwards = np.append(np.cumsum(exactly[::-1])[::-1], 0)
        group = np.repeat(np.arange(len(tallest)), tallest)
        return cls(
            group, np.arange(first[-1]) - first[group], onwards[:-1] - onwards[first[group + 1]]
        )

    @classmethod
    def pooled(
        cls, table: sparse.csr_array, seeds: sparse.csr_array | None = None
    ) -> CountHistogram:
        """Summarise all the cells of ``table`` as one row, for a symmetric prior.

        A cell's seed adds to its prior, so that cell's heights start from the seed and not from 0.
        """
        counts, raised = table.data, np.zeros(0, int)
        if seeds is not None:
            cells = seeds.tocoo()
            own = table[cells.row, cells.col]
            raised = np.repeat(cells.data - starts(own)[:-1], own) + np.arange(own.sum())
            counts = (table - table * (seeds > 0)).data
        number = np.cumsum(np.bincount(counts, minlength=1)[:0:-1])[::-1]
        height = np.r_[np.arange(len(number)), raised]
        return cls(np.zeros(len(height), int), height, np.r_[number, np.ones(len(raised), int)])

    def plus(self, other: CountHistogram) -> CountHistogram:
        """Summarise the two tables side by side."""
        size = 1 + max(self.group.max(initial=0), other.group.max(initial=0))
        tallest = np.maximum(*(np.bincount(each.group, minlength=size) for each in (self, other)))
        first, group = starts(tallest), np.repeat(np.arange(size), tallest)
        number = np.zeros(len(group), np.int64)
        for each in (self, other):
            number[first[each.group] + each.height] += each.number
        return CountHistogram(group, np.arange(len(group)) - first[group], number)

    def draw_tables(self, rng: np.random.Generator, prior: Vector) -> Vector:
        """Draw each row's sum of CRT(n, c) over its cells, where c is the row's ``prior``.

        CRT(n, c) is the number of tables that n customers open in a Chinese restaurant process: the
        sum over j < n of Bernoulli(c / (c + j)).
        """
        mass = prior[self.group]
        opened = rng.binomial(self.number, mass / (mass + self.height))
        return np.bincount(self.group, opened, len(prior))


def learn_prior(
    rng: np.random.Generator,
    prior: Vector,
    histogram: CountHistogram,
    sizes: Vector,
    copies: int = 1,
    seeds: Vector | None = None,
) -> tuple[Vector, float]:
    """Take one exact Gibbs step for a Dirichlet prior whose entries are each Gamma(1, 1).

    Two auxiliary variables make the prior c conjugate (Teh et al. 2006). With
    c_* = copies * sum(c), and each Gamma given by its shape and rate::

        l_k ~ sum over cells of CRT(n, c_k)
        q_i ~ Beta(c_*, n_i)
        c_k ~ Gamma(1 + l_k, 1 - copies * sum_i ln q_i)

    Parameters
    ----------
    prior
        The present c: one entry for each row of ``histogram``.
    histogram
        The counts that were drawn under this prior, with a row for each entry of c.
    sizes
        n_i: how many edges were drawn from each of the distributions that share this prior.
    copies
        How many categories share each entry: J for a symmetric beta.
    seeds
        What each of those distributions adds to c_*, if anything.

    Returns
    -------
    prior
        The new c.
    log_joint_change
        By how much the new c changes the log joint.
    """
    sizes, added = sizes[sizes > 0], 0 if seeds is None else seeds[sizes > 0]
    total = copies * prior.sum() + added
    # In logs, because a Gamma draw with a small shape underflows.
    log_own = (
        np.log(rng.gamma(total + 1, size=len(sizes))) - rng.exponential(size=len(sizes)) / total
    )
    log_q = log_own - np.logaddexp(log_own, np.log(rng.gamma(sizes)))
    drawn = rng.gamma(1 + histogram.draw_tables(rng, prior)) / (1 - copies * log_q.sum())

    distinct, repeats = np.unique(sizes, return_counts=True)

    def log_joint(c: Vector) -> float:
        total = copies * c.sum()
        cells = (histogram.number * np.log(c[histogram.group] + histogram.height)).sum()
        if seeds is None:
            rows = (repeats * (log_gamma(total + distinct) - math.lgamma(total))).sum()
        else:
            rows = log_rising(total + added, sizes)
        return float(cells - rows - c.sum())

    return drawn, log_joint(drawn) - log_joint(prior)
