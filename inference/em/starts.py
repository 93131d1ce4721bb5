"""A first topic for each document: spectral clusters, which a model of communities improves."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from retinue.arrays import Matrix, Vector, marks
from retinue.inference.em import spectral
from retinue.models.communities import Communities

_ETA = 0.3  # each word's prior count in a community
_TIE = 2.0  # J, as a multiple of xi
_PLACE_ROUNDS, _FULL_ROUNDS = 4, 3


class Start(NamedTuple):
    """Where one run begins.

    Attributes
    ----------
    clusters
        Each document's first topic.
    shares
        A softened form of it, with a column for each cluster, which also shows the runners-up.
    merit
        The log joint of the communities.
    """

    clusters: Vector
    shares: Matrix | None = None
    merit: float = 0.0


@dataclass(frozen=True, eq=False)
class Starts:
    """What the restarts of one fit begin from. Threads can share it.

    Attributes
    ----------
    points, centres
        Each document's place, and for each restart the centres of its clusters.
    holds, near, eta
        As in `Communities`.
    """

    points: Matrix
    centres: list[Matrix]
    holds: sparse.csr_array
    near: sparse.csr_array
    eta: Matrix

    @classmethod
    def of(
        cls,
        counts: sparse.csr_array,
        links: sparse.csr_array,
        seeds: sparse.csr_array,
        num_hops: int,
        seed: int,
        num_restarts: int,
    ) -> Starts:
        """Place and cluster the documents. ``seeds`` has the shape (words, topics)."""
        num_topics = seeds.shape[1]
        rng = np.random.default_rng(seed)
        points = spectral.embedding(rng, counts, links, num_hops, num_topics)
        seeded, rngs = _seeded_centres(counts, seeds, points), rng.spawn(num_restarts)
        centres = [spectral.centres(each, points, num_topics, seeded) for each in rngs]
        ones = np.ones(counts.nnz, np.float32), counts.indices, counts.indptr
        eta = (seeds.toarray()[:, : len(centres[0])] + _ETA).astype(np.float32)
        holds = sparse.csr_array(ones, counts.shape)
        return cls(points, centres, holds, spectral.adjacency(links), eta)

    def nearest(self, restart: int) -> Start:
        """Put each document in the cluster whose centre is nearest."""
        return Start((self.points @ self.centres[restart].T).argmax(axis=1))

    def communities(self, restart: int, xi: float, pause: Callable[[], None]) -> Start:
        """Climb from the clusters towards the mode of `Communities`.

        Each round fits mu and Sigma, and moves every document to its most probable community. The
        first rounds heed only the places, which gives the clusters their shape before words and
        links settle their borders. Documents move at once, so the rounds are few and fixed.
        """

        def fitted(community: Vector) -> Communities:
            pause()
            normals = self._normals(community, self.centres[restart])
            return Communities(self.holds, self.near, self.points, *normals, self.eta, _TIE * xi)

        community = self.nearest(restart).clusters
        for _ in range(_PLACE_ROUNDS):
            community = fitted(community).by_place.argmax(axis=1)
        for _ in range(_FULL_ROUNDS):
            odds = (model := fitted(community)).conditional(community)
            community = odds.argmax(axis=1)
        return Start(community, softmax(odds / 2, axis=1), model.log_joint(community))

    def _normals(self, community: Vector, first: Matrix) -> tuple[Matrix, Matrix]:
        """Return mu, which stays at ``first`` where empty, and Sigma, drawn halfway to a sphere."""
        points, (size, width) = self.points, self.points.shape
        members = marks(community, np.arange(size), (len(first), size))
        sizes = members.sum(axis=1)[:, None]
        centres = np.where(sizes > 0, members @ points / np.maximum(sizes, 1), first)
        scatter = (points.T @ points - centres.T @ (sizes * centres)) / size
        return centres, (scatter + (scatter.trace() / width + 1e-4) * np.eye(width)) / 2


def _seeded_centres(counts: sparse.csr_array, seeds: sparse.csr_array, points: Matrix) -> Matrix:
    """Return the direction in which each seeded topic's words lie, with each word by its weight."""
    weights = seeds[:, np.flatnonzero(seeds.sum(axis=0))]
    if not weights.shape[1]:
        return points[:0]
    a_token = sparse.diags_array(1 / np.maximum(counts.sum(axis=0), 1)) @ weights
    return normalize((counts @ a_token).T @ points).astype(points.dtype)
