"""Labels for new edges, given the labels of the old ones.

This is Gibbs sampling of the new edges alone. With m the counts of the other new edges, and theta
and phi as the old edges and the prior give them:

    p(z = k)  is proportional to  (theta_rk + m_rk / n_r) (phi_kw + m_kw / n_k)

Here n_r and n_k are the divisors of theta and phi. The work follows the topics that the reader and
the writer already have, and needs no compiled kernel. It is approximate: many edges are resampled
at once, and the prior's part of each table is taken to be a row's term times a column's.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.models.core.predictive import Predictive, Table

_PART = 50_000  # edges resampled at once, if that makes from 2 to 16 parts


class NewEdges(NamedTuple):
    """The ends of the edges to be labelled, and what each adds to a count."""

    reader: Vector
    writer: Vector
    weight: Vector


class _Side(NamedTuple):
    """theta, or phi transposed: ``cells`` plus ``by_row`` times ``by_topic``."""

    cells: sparse.csr_array
    by_row: Vector
    by_topic: Vector

    @classmethod
    def of(cls, table: Table) -> _Side:
        by_row = table.left @ table.right.sum(axis=1)
        by_column = table.left.sum(axis=0) @ table.right
        return cls(table.cells, by_row, by_column / (by_column.sum() or 1))

    def transposed(self) -> _Side:
        return _Side(self.cells.T.tocsr(), self.by_topic, self.by_row)


def new_labels(rng: np.random.Generator, old: Predictive, edges: NewEdges) -> Iterator[Vector]:
    """Yield the edges' labels after each sweep over them, without end."""
    theta, phi = old.mixture()
    of_readers, of_writers = _Side.of(theta), _Side.of(phi).transposed()
    n_k = np.concatenate([table.row_sums() for table in (old.phi, old.path) if table is not None])
    n_r, n_k = old.theta.row_sums()[edges.reader], np.maximum(n_k, 1)
    size = len(edges.reader)
    labels, counted = (
        np.zeros(size, np.int64),
        np.zeros(size),
    )  # no edge counts until it has a label
    while True:
        for part in np.array_split(rng.permutation(size), np.clip(size // _PART, min(2, size), 16)):
            readers = _rows(of_readers, edges.reader, labels, counted / n_r, part)
            writers = _rows(of_writers, edges.writer, labels, counted / n_k[labels], part)
            labels[part], counted[part] = _drawn(rng, readers, writers), edges.weight[part]
        yield labels.copy()


def _rows(side: _Side, codes: Vector, labels: Vector, amounts: Vector, part: Vector) -> _Side:
    """Return a row for each edge of ``part``, with the other new edges' ``amounts`` added."""
    added = sparse.csr_array((amounts, (codes, labels)), side.cells.shape)[codes[part]]
    own = sparse.csr_array((amounts[part], labels[part], np.arange(len(part) + 1)), added.shape)
    cells = side.cells[codes[part]] + (added - own)
    return _Side(cells, side.by_row[codes[part]], side.by_topic)


def _drawn(rng: np.random.Generator, readers: _Side, writers: _Side) -> Vector:
    """Draw a topic for each row, in proportion to the product of the two sides."""

    def times_prior(cells: sparse.csr_array, other: _Side) -> sparse.csr_array:
        prior = np.repeat(other.by_row, np.diff(cells.indptr)) * other.by_topic[cells.indices]
        return sparse.csr_array((cells.data * prior, cells.indices, cells.indptr), cells.shape)

    # Three of the product's four terms are sparse. The fourth has one shape for every row.
    weights = readers.cells * writers.cells + times_prior(readers.cells, writers)
    weights += times_prior(writers.cells, readers)
    of_priors = np.cumsum(readers.by_topic * writers.by_topic)
    in_cells = weights.sum(axis=1)
    share = in_cells / (in_cells + readers.by_row * writers.by_row * of_priors[-1])

    chance = rng.random((3, len(share)))
    labels = np.searchsorted(of_priors, chance[0] * of_priors[-1], "right")
    (rows,) = np.nonzero(chance[1] < share)
    # Each row is scaled to one, so that a long running total loses none of a faint row's digits.
    running = np.cumsum(np.r_[0, weights.data / np.repeat(in_cells, np.diff(weights.indptr))])
    first, end = weights.indptr[rows], weights.indptr[rows + 1]
    cell = np.searchsorted(running, running[first] + chance[2, rows], "right") - 1
    labels[rows] = weights.indices[np.clip(cell, first, end - 1)]
    return labels
