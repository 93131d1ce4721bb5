"""The posterior as EM gives it: one mode, with no measure of its spread."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, frozen, rows_to_one
from retinue.data.corpus import Corpus
from retinue.data.seeds import NO_SEEDS, Seeds
from retinue.inference.em.solver import Restart, Search
from retinue.models.core.predictive import as_table
from retinue.posterior.alignment import match
from retinue.posterior.em_run import EMRun
from retinue.posterior.estimates import Estimate
from retinue.posterior.interface import Axes, Posterior
from retinue.posterior.settings import part


class Point(NamedTuple):
    """EM's estimate, in the LIMTM paper's symbols.

    Attributes
    ----------
    theta
        p(topic | document), of shape (documents, topics).
    beta
        p(word | topic), of shape (topics, words).
    pi
        p(topic).
    """

    theta: Matrix
    beta: Matrix
    pi: Vector


@dataclass(frozen=True, eq=False)
class Mode(Posterior):
    """The point at which the best restart of EM ended.

    Attributes
    ----------
    restarts
        The record of each restart, with the best first.
    settings, choice
        As in `EMRun`.
    """

    corpus: Corpus
    point: Point
    restarts: tuple[Restart, ...]
    settings: Mapping[str, Any]
    choice: Mapping[str, Any] | None = None

    @property
    def search(self) -> Search:
        """How the restarts began, and when they stopped."""
        return part(Search, self.settings)

    @property
    def run(self) -> EMRun:
        """What to resume from. A fit keeps only its best restart, so they all begin again."""
        return EMRun(self.corpus, self.settings, self.choice)

    @property
    def seeds(self) -> Seeds:
        return self.settings.get("seeds", NO_SEEDS)

    @property
    def axes(self) -> Axes:
        return Axes.of_corpus(self.corpus)

    @cached_property
    def mean_theta(self) -> Matrix:
        return frozen(rows_to_one(self.point.theta.astype(float)))

    @cached_property
    def mean_phi(self) -> Matrix:
        return frozen(rows_to_one(self.point.beta.astype(float)))

    @cached_property
    def theta(self) -> Estimate:
        return Estimate([as_table(self.mean_theta)])

    @cached_property
    def phi(self) -> Estimate:
        return Estimate([as_table(self.mean_phi)])

    @cached_property
    def sizes(self) -> Vector:
        pi = self.point.pi.astype(float)
        return frozen(pi / pi.sum())

    @cached_property
    def stability(self) -> Vector:
        """Restarts are compared by the documents that each topic leads."""
        clusters, size = self.mean_theta.argmax(axis=1), self.num_topics
        overlaps = [match(clusters, other.clusters, size)[1] for other in self.restarts[1:]]
        return frozen(np.mean(overlaps, axis=0) if overlaps else np.full(size, np.nan))

    def observed(self) -> sparse.csr_array:
        return self.corpus.counts > 0
