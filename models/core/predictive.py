"""What one draw predicts, held as sparse counts plus their smoothing, never as a dense table."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.errors import InputError
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import CountTables


class Table(NamedTuple):
    """A large matrix, stored as ``cells + left @ right``.

    ``cells`` holds the counts, most of which are zero. The product holds the prior, which fills
    every entry but has only a few terms: ``left`` has few columns, and ``right`` few rows.
    """

    cells: sparse.csr_array
    left: Matrix
    right: Matrix | sparse.csr_array

    def row_sums(self) -> Vector:
        """Return the sum of each row."""
        return self.cells.sum(axis=1) + self.left @ self.right.sum(axis=1)

    def scaled(self, factors: Vector) -> Table:
        """Multiply each row by its factor."""
        values = self.cells.data * np.repeat(factors, np.diff(self.cells.indptr))
        return Table(_refilled(self.cells, values), self.left * factors[:, None], self.right)

    def weighted(self, weights: Vector) -> Table:
        """Multiply each column by its weight."""
        values = self.cells.data * weights[self.cells.indices]
        return Table(
            _refilled(self.cells, values), self.left, self.right @ sparse.diags_array(weights)
        )

    def normalised(self) -> Table:
        """Scale each row to sum to one."""
        return self.scaled(1 / self.row_sums())

    def entries(self, rows: Vector, columns: Vector) -> Vector:
        """Return the entries at pairs of a row and a column."""
        values = np.array(_dense(self.cells[rows, columns]), float)
        if sparse.issparse(self.right):  # it may have thousands of terms, but few in a column
            picked = self.right.T.tocsr()[columns].tocoo()  # type: ignore[union-attr]
            terms = self.left[rows[picked.row], picked.col] * picked.data
            return values + np.bincount(picked.row, terms, len(values))
        for term in range(self.left.shape[1]):
            values += self.left[rows, term] * self.right[term, columns]
        return values

    def rows(self, rows: Vector | slice) -> Matrix:
        """Return some rows, dense."""
        return self.cells[rows].toarray() + self.left[rows] @ self.right


class Predictive(NamedTuple):
    """What one draw predicts. Its tables hold counts plus priors; divide a row by its sum.

    p(w | r) = (1 - path_share_r) sum_k theta_rk phi_kw + path_share_r path_w

    Attributes
    ----------
    theta
        Shape (readers, topics).
    phi
        Shape (topics, writers).
    path, path_share
        The popularity path's row of phi, and each reader's probability of taking it.
    phi_evidence
        The table from which the intervals of phi are worked out, if phi's own entries have been
        reweighted and so are no longer counts.
    """

    theta: Table
    phi: Table
    path: Table | None = None
    path_share: Vector | None = None
    phi_evidence: Table | None = None

    def mixture(self) -> tuple[Table, Table]:
        """Return two tables whose product is p(w | r), with the path as one more topic."""
        theta, phi = self.theta.normalised(), self.phi.normalised()
        if self.path is None or self.path_share is None:
            return theta, phi
        theta, path = theta.scaled(1 - self.path_share), self.path.normalised()
        return (
            Table(
                sparse.hstack([theta.cells, sparse.csr_array(self.path_share[:, None])], "csr"),
                theta.left,
                np.pad(theta.right, ((0, 0), (0, 1))),
            ),
            Table(
                sparse.vstack([phi.cells, path.cells], "csr"),
                sparse.block_diag([sparse.coo_array(phi.left), path.left]).toarray(),
                np.vstack([phi.right, path.right]),
            ),
        )


def as_table(matrix: Matrix) -> Table:
    """Return a dense matrix as a `Table` with no smoothing."""
    rows, columns = matrix.shape
    return Table(sparse.csr_array(matrix), np.zeros((rows, 1)), np.zeros((1, columns)))


def theta_from(factors: Factors, tables: CountTables, prior: Prior) -> Table:
    """Return the reader part of ``factors`` at every reader and topic.

    At a count of 0 it must have the form a_k + s_r b_k, as a sum or a product of a topic's term and
    a reader's term does. The smoothing then has rank 2.
    """
    num_topics, num_readers = tables.readers.shape
    cells = tables.readers.T.tocsr()
    readers = np.repeat(np.arange(num_readers), np.diff(cells.indptr))
    given = prior.at(reader=readers, topic=cells.indices)
    cells = _refilled(cells, factors.reader(cells.data, given) - factors.reader(0.0, given))

    def empty(reader: Any, topic: Any) -> Any:
        return factors.reader(0.0, prior.at(reader=reader, topic=topic))

    by_topic = np.broadcast_to(empty(0, slice(None)), num_topics)
    by_reader = np.broadcast_to(empty(slice(None), 0) - empty(0, 0), num_readers)
    if not by_reader.any():
        return Table(cells, np.ones((num_readers, 1)), by_topic[None].astype(float))
    # The reader who differs most from the first gives b_k, and a few others test the form.
    order = np.argsort(-np.abs(by_reader))
    slope = (empty(order[0], slice(None)) - by_topic) / by_reader[order[0]]
    for other in order[:: 1 + num_readers // 8]:
        if not np.allclose(empty(other, slice(None)), by_topic + by_reader[other] * slope):
            raise InputError(
                "At a count of 0, the reader part is neither a sum nor a product of a topic's term "
                "and a reader's term, so the model needs its own `predictive` and `log_joint`."
            )
    left = np.stack([np.ones(num_readers), by_reader], axis=1)
    return Table(cells, left, np.stack([by_topic, slope]))


def phi_from(factors: Factors, tables: CountTables, prior: Prior) -> Table:
    """Return the writer's side of ``factors`` at every topic and writer, in units of edges."""
    cells = tables.writers
    num_topics, num_writers = cells.shape
    given = prior.at(writer=cells.indices)
    cells = _refilled(cells, factors.writer(cells.data, given) - factors.writer(0.0, given))
    terms = [(np.ones(num_topics), factors.writer(0.0, prior))]
    if factors.background is not None:
        terms.append((1 / factors.topic(tables.topics, prior), factors.background(prior)))
    left = np.stack([by_topic for by_topic, _ in terms], axis=1)
    right = np.stack([np.broadcast_to(by_writer, num_writers) for _, by_writer in terms])
    # With each of its rows scaled to sum to one, `right` is the same in every draw even if beta is
    # learned, which keeps the mean of many draws small.
    strength = right.sum(axis=1)
    return Table(cells, left * strength, right / np.where(strength > 0, strength, 1)[:, None])


def _refilled(cells: sparse.csr_array, values: Vector) -> sparse.csr_array:
    return sparse.csr_array((values, cells.indices, cells.indptr), shape=cells.shape)


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
