"""Topical PageRank (Nie, Davison and Qi 2006; Equation 2 of the LIMTM paper) and topical HITS."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, distance, row_sums
from retinue.errors import require_choice, require_number
from retinue.models.core.configurable import Configurable


class Ranks(NamedTuple):
    """Scores of shape (documents, topics), each table summing to one in all.

    Attributes
    ----------
    scores
        PageRank, or HITS's authorities.
    senders
        What documents pass along their links: PageRank again, or HITS's hubs.
    """

    scores: Vector
    senders: Vector
    iterations: int
    converged: bool


@dataclass(frozen=True, kw_only=True)
class Surfer(Configurable):
    """A random surfer who has a topic in mind.

    Parameters
    ----------
    ranking
        ``"pagerank"`` follows links. ``"hits"`` follows them backwards and forwards in turn.
    direction
        ``"directed"``, or ``"both"`` to take each link both ways, on which the two rankings agree.
    damping
        The paper's lambda: the probability of following a link instead of jumping to any document.
    stay
        The paper's alpha: the probability of keeping the topic instead of drawing a new one.
    """

    ranking: str = "pagerank"
    direction: str = "both"
    damping: float = 0.85
    stay: float = 0.85

    def __post_init__(self) -> None:
        require_choice("ranking", self.ranking, "pagerank", "hits")
        require_choice("direction", self.direction, "both", "directed")
        require_number("damping", self.damping, 0, 0.999)
        require_number("stay", self.stay, 0, 1)

    def followed(self, links: sparse.csr_array) -> sparse.csr_array:
        """Return the links that the surfer may take."""
        return links.maximum(links.T).tocsr() if self.direction == "both" else links

    def sent(self, scores: Vector, theta: Vector) -> Vector:
        """Return the mass that leaves each document along its links, in each topic."""
        leaving = theta * (self.damping * (1 - self.stay) * row_sums(scores))
        leaving += self.damping * self.stay * scores
        return leaving

    def rank(
        self,
        links: sparse.csr_array,
        theta: Vector,
        start: Vector | None = None,
        tolerance: float = 1e-6,
        max_iterations: int = 200,
        pause: Callable[[], None] = lambda: None,
    ) -> Ranks:
        """Iterate, in theta's precision, until the scores change by less than ``tolerance`` in all.

        ``links`` has a row for each source, and nothing on its diagonal.
        """
        links = self.followed(links).astype(theta.dtype)
        jump, forwards = theta / len(theta), _transition(links)
        backwards = _transition(links.T) if self.ranking == "hits" else None

        def step(transition: sparse.csr_array, scores: Vector) -> Vector:
            arrived = transition @ self.sent(scores, theta)
            # The mass that followed no link, including that at dead ends, jumps.
            arrived += (1 - float(row_sums(arrived).sum(dtype=float))) * jump
            return arrived

        scores = senders = jump if start is None else start
        iterations, change = 0, np.inf
        while change >= tolerance and iterations < max_iterations:
            pause()
            senders = scores if backwards is None else step(backwards, scores)
            before, scores = scores, step(forwards, senders)
            iterations, change = iterations + 1, distance(scores, before)
        return Ranks(scores, senders, iterations, bool(change < tolerance))


def _transition(links: sparse.csr_array) -> sparse.csr_array:
    """Return the probability of each link given its source, with a row for each target."""
    degrees = links.sum(axis=1)
    return (links.T @ sparse.diags_array(1 / np.where(degrees > 0, degrees, 1))).tocsr()
