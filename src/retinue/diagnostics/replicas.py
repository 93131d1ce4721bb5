"""Posterior predictive checks: graphs simulated from a fit, to set beside the real one."""

from __future__ import annotations

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.diagnostics.held_out import popularity
from retinue.models.core.predictive import Table
from retinue.posterior.interface import Posterior

_MOST_EDGES = 250_000
_MOST_CELLS = 10_000_000  # readers times topics
_MOST_DRAWS = 3
_FROM_EACH = 2  # graphs simulated from each draw
_REDRAWS = 12  # rounds in which readers replace the writers that they drew twice


class Replicas(NamedTuple):
    """Tables of readers by writers, true where one follows the other.

    Attributes
    ----------
    observed
        The real follows of all readers, or of a random sample in a large graph.
    simulated, by_popularity
        Follows of the same readers drawn from the fit, and from popularity alone.
    """

    observed: sparse.csr_array
    simulated: list[sparse.csr_array]
    by_popularity: list[sparse.csr_array]


def replicate(posterior: Posterior, seed: int = 0) -> Replicas:
    """Have each reader pick as many writers as they follow, by p(w | r) of a few draws.

    A writer drawn twice is followed once. For documents, read "document" and "word".
    """
    whole, mixtures = posterior.observed(), cycle(posterior.mixtures())
    rng = np.random.default_rng(seed)
    order = np.random.default_rng(0).permutation(whole.shape[0])[
        : _MOST_CELLS // posterior.num_topics
    ]
    enough = np.searchsorted(np.diff(whole.indptr)[order].cumsum(), _MOST_EDGES) + 1
    readers = np.sort(order[:enough])
    observed = whole[readers]

    def simulate(theta: Table, phi: Table) -> list[sparse.csr_array]:
        topics, writers = Urns(sparse.csr_array(theta.rows(readers))), TableUrns(phi)

        def one() -> sparse.csr_array:
            graph = sparse.csr_array(observed.shape, dtype=bool)
            for _ in range(_REDRAWS):
                rows = np.repeat(np.arange(len(readers)), np.diff(observed.indptr - graph.indptr))
                columns = writers.draw(rng, topics.draw(rng, rows))
                graph += sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), graph.shape)
            return graph

        return [one() for _ in range(_FROM_EACH)]

    simulated = [graph for mixture in islice(mixtures, _MOST_DRAWS) for graph in simulate(*mixture)]
    return Replicas(
        observed, simulated, simulate(*popularity(whole.shape[0], posterior.axes.frequencies))
    )


def draw_edges(
    rng: np.random.Generator, theta: Matrix, phi: Matrix, readers: Vector
) -> tuple[Vector, Vector]:
    """Draw a label from theta and then a writer from phi, for each entry of ``readers``."""
    labels = Urns(sparse.csr_array(theta)).draw(rng, readers)
    return labels, Urns(sparse.csr_array(phi)).draw(rng, labels).astype(np.int32)


class Urns:
    """An urn of columns for each row of ``weights``."""

    def __init__(self, weights: sparse.csr_array) -> None:
        self._starts, self._columns = weights.indptr, weights.indices
        self._running = np.concatenate([[0], np.cumsum(weights.data, dtype=float)])

    def draw(self, rng: np.random.Generator, rows: Vector) -> Vector:
        """Draw a column for each of ``rows``, in proportion to that row's weights."""
        first, end = self._starts[rows], self._starts[rows + 1]
        target = rng.uniform(self._running[first], self._running[end])
        cell = np.searchsorted(self._running, target, "right") - 1
        return self._columns[np.clip(cell, first, end - 1)]


class TableUrns:
    """`Urns` for a `Table`, which pick a row's counts or a term of its smoothing, then a column."""

    def __init__(self, table: Table) -> None:
        own = sparse.diags_array(np.asarray(table.cells.sum(axis=1), float))
        terms = sparse.csr_array(table.left * table.right.sum(axis=1))
        self._parts = Urns(sparse.hstack([own, terms], "csr"))
        self._columns = Urns(sparse.vstack([table.cells, sparse.csr_array(table.right)], "csr"))

    def draw(self, rng: np.random.Generator, rows: Vector) -> Vector:
        """Draw a column for each of ``rows``."""
        return self._columns.draw(rng, self._parts.draw(rng, rows))


def at_least(graph: sparse.csr_array, thresholds: Vector) -> Vector:
    """Return how many writers have at least each number of followers."""
    followers = np.sort(np.unique(graph.indices, return_counts=True)[1])
    return len(followers) - np.searchsorted(followers, thresholds)


def followed_together(graph: sparse.csr_array, writers: Vector) -> Vector:
    """Return, for each pair of ``writers``, how many readers follow both."""
    columns = graph[:, writers].astype(np.int32)
    return (columns.T @ columns).toarray()[np.triu_indices(len(writers), 1)]
