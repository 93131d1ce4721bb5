"""How alike the topics are, and a map on which like topics lie together."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.posterior.estimates import Estimate
from retinue.posterior.interface import Posterior

WIDTH, HEIGHT = 1000, 600  # of the map. On a phone it is turned on its side
_COVERED = 0.26  # the share of the map that the circles cover
_RADII = 5, 110  # the least and the most
_FEWEST_FOR_TSNE = 25
_LETTER, _LINE = 7, 24  # the room that a label takes, in pixels


def likeness(posterior: Posterior, topics: Vector) -> Matrix:
    """Return how far each two ``topics`` have the same rows and the same columns, from 0 to 1.

    It is the mean of two Bhattacharyya coefficients. Columns alone would not do, since the topics
    of a graph often share no writers while they do share readers.
    """
    sides = _cells(posterior.theta).T.tocsr(), _cells(posterior.phi)
    total = np.zeros((len(topics), len(topics)))
    for side in sides:
        table = side[topics]
        roots = (sparse.diags_array(1 / np.maximum(table.sum(axis=1), 1e-300)) @ table).sqrt()
        total += (roots @ roots.T).toarray()
    return np.clip(total / len(sides), 0, 1)


def circles(alike: Matrix, sizes: Vector) -> tuple[Matrix, Vector]:
    """Return the centres and radii of circles that do not overlap, with areas as ``sizes``."""
    radii = np.sqrt(_COVERED * WIDTH * HEIGHT * sizes / (np.pi * sizes.sum() or 1))
    radii = np.maximum(radii * min(1, _RADII[1] / radii.max(initial=1)), _RADII[0])
    frame, margin = np.array([WIDTH, HEIGHT]), radii[:, None] + 12
    points = _embed(alike)
    points = (points - points.min(axis=0) + 1e-9) / (np.ptp(points, axis=0) + 2e-9)
    # Halfway to their ranks, the points keep their order and fill the frame more evenly.
    points = (points + (points.argsort(axis=0).argsort(axis=0) + 0.5) / len(points)) / 2
    centres = margin + points * (frame - 2 * margin)
    room = radii[:, None] + radii + 4
    for _ in range(80):
        gaps = centres[:, None] - centres
        distances = np.hypot(gaps[..., 0], gaps[..., 1]) + 1e-9
        push = np.einsum("ij,ijk->ik", np.maximum(room - distances, 0) / distances / 2, gaps)
        centres = np.clip(centres + push, margin, frame - margin)
    return centres, radii


def labelled(centres: Matrix, labels: Sequence[str], most: int) -> list[bool]:
    """Say which of the first ``most`` labels to show, so that none covers an earlier one.

    ``centres`` are in pixels.
    """
    halves = np.array([_LETTER * len(label) / 2 + 6 for label in labels])
    shown = np.zeros(len(labels), bool)
    for index, centre in enumerate(centres[:most]):
        across, down = np.abs(centres[shown] - centre).T
        shown[index] = not ((across < halves[shown] + halves[index]) & (down < _LINE)).any()
    return shown.tolist()


def _cells(estimate: Estimate) -> sparse.csr_array:
    """Return the part of theta or phi that comes from the data, and not from the prior."""
    return sparse.csr_array(sum(draw.cells for draw in estimate.draws))


def _embed(alike: Matrix) -> Matrix:
    """Place the topics in the plane: by classical scaling, and then if they are many by t-SNE."""
    size = len(alike)
    squares = -np.log(np.clip(alike, 1e-6, 1)) * (1 - np.eye(size))
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred)
    points = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    if size < _FEWEST_FOR_TSNE:
        return points
    from sklearn.manifold import TSNE
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    start = 1e-4 * points / (points[:, 0].std() or 1)
    tsne = TSNE(perplexity=min(12, size / 4), metric="precomputed", init=start, max_iter=500)
    with threadpool_limits(1):  # which is quicker on so few points
        points = tsne.fit_transform(np.sqrt(squares)).astype(float)
    points -= points.mean(axis=0)
    return points @ np.linalg.svd(points, full_matrices=False)[2].T  # the long way across
