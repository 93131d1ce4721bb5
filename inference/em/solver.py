"""EM for PLSA and LIMTM: rank the documents, update the topics, and again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, columns_to_one, distance, row_sums, rows_to_one
from retinue.errors import require_choice, require_number
from retinue.inference.em.surfer import Surfer
from retinue.machine.threads import Threads
from retinue.models.core.configurable import Configurable
from retinue.models.plsa import PLSA, Parameters

if TYPE_CHECKING:
    from retinue.inference.em.expectation import Expectation

_TEXT_ROUNDS = 20  # of plain PLSA after a random start, which has no topics to rank by
_NOISE = 0.1  # of a clustered start: lets a document leave its cluster, and splits twin topics
_RANK_TOLERANCE = 1e-4


@dataclass(frozen=True, kw_only=True, eq=False)
class Search(Configurable):
    """How EM looks for a fit.

    Parameters
    ----------
    start
        ``"spectral"`` starts from clusters of the documents, and ``"random"`` from noise.
    num_restarts
        How many runs to make. PLSA keeps the most likely, and LIMTM the one whose clusters agree
        most with the others'.
    num_rankings
        For how many rounds the ranking is renewed, after which it is held. By default 5 from a
        spectral start, since renewing it for longer blurs the clusters, and otherwise all.
    max_rounds, tolerance
        A run stops once a round moves the mean document's theta by less than ``tolerance`` in
        total variation, or else after ``max_rounds``.
    """

    start: str = "spectral"
    num_restarts: int = 4
    num_rankings: int | None = None
    max_rounds: int = 500
    tolerance: float = 3e-4

    def __post_init__(self) -> None:
        require_choice("start", self.start, "spectral", "random")
        require_number("tolerance", self.tolerance, 0, 1)

    def defaults(self) -> dict[str, Any]:
        return {"num_rankings": 5 if self.start == "spectral" else self.max_rounds}


class Restart(NamedTuple):
    """The record of one run.

    Attributes
    ----------
    log_likelihood, change
        For each round: L before it, and how far it moved the mean document's theta.
    clusters
        Each document's leading topic at the end, in the run's own numbering.
    """

    log_likelihood: Vector
    change: Vector
    clusters: Vector


class Solution(NamedTuple):
    """The result of one run. ``gamma`` is the documents' ranking, which is None for PLSA."""

    parameters: Parameters
    gamma: Any
    theta: Vector
    record: Restart


@dataclass(frozen=True, eq=False)
class EM:
    """EM for one model on one corpus. If there is no surfer, links play no part."""

    model: PLSA
    counts: sparse.csr_array
    links: sparse.csr_array
    surfer: Surfer | None
    expect: Expectation

    @cached_property
    def lengths(self) -> Vector:
        """Each document's number of tokens."""
        return self.counts.sum(axis=1)

    def theta(self, parameters: Parameters, gamma: Any) -> Vector:
        """Return p(z | document), by Equation 4."""
        return rows_to_one(parameters.pi * self.model.documents(parameters.phi, gamma))

    def step(self, parameters: Parameters, gamma: Any) -> tuple[Parameters, float]:
        """Return the next parameters, and L at the given ones."""
        joint = parameters.pi * self.model.documents(parameters.phi, gamma)
        marginal = row_sums(joint)
        documents, words, of_words = self.expect(joint / marginal, parameters.beta)
        likelihood = float((of_words + self.lengths * np.log(marginal[:, 0], dtype=float)).sum())
        return self.model.update(parameters, gamma, documents, words), likelihood

    def start(
        self, rng: np.random.Generator, num_topics: int, clusters: Vector | None
    ) -> tuple[Parameters, Vector]:
        """Return first parameters and theta, from each document's cluster or from noise."""
        text = PLSA(eta=self.model.eta)
        theta, beta = (
            rng.standard_exponential((size, num_topics), np.float32) + 1e-6
            for size in self.counts.shape
        )
        theta, beta = rows_to_one(theta), columns_to_one(beta)
        if clusters is not None:
            theta *= _NOISE
            theta[np.arange(len(theta)), clusters] += 1 - _NOISE
            beta = np.ones_like(beta)
        parameters = Parameters(theta[0], theta, beta)
        for _ in range(_TEXT_ROUNDS if clusters is None else 1):
            parameters = text.update(parameters, None, *self.expect(theta, parameters.beta)[:2])
            theta = rows_to_one(parameters.pi * parameters.phi)
        return parameters, theta

    def run(
        self, parameters: Parameters, theta: Vector, search: Search, pause: Callable[[], None]
    ) -> Solution:
        """Alternate ranking and EM steps until theta stops changing.

        The likelihood cannot decide when to stop, as it need not rise while the ranking changes.
        """
        gamma = scores = None
        trace = list[tuple[float, float]]()
        while len(trace) < search.max_rounds and (not trace or trace[-1][1] >= search.tolerance):
            pause()
            if self.surfer and len(trace) < search.settings["num_rankings"]:
                # With no words to hold it, a document's own topics would only reinforce themselves.
                known = np.where(self.lengths[:, None] > 0, theta, parameters.pi)
                ranks = self.surfer.rank(self.links, known, scores, _RANK_TOLERANCE, pause=pause)
                scores, gamma = ranks.scores, columns_to_one(ranks.scores)
            parameters, likelihood = self.step(parameters, gamma)
            before, theta = theta, self.theta(parameters, gamma)
            trace.append((likelihood, distance(theta, before) / 2 / len(theta)))
        likelihoods, changes = np.array(trace).T.copy()
        record = Restart(likelihoods, changes, theta.argmax(axis=1).astype(np.uint16))
        return Solution(parameters, gamma, theta, record)

    def solve(
        self, num_topics: int, search: Search, seed: int, cores: int, tick: Callable[[], Any]
    ) -> tuple[Solution, tuple[Restart, ...]]:
        """Return the best of several runs, and the record of each, the best's first.

        Cores never change the result. ``tick`` is called as each run ends.
        """
        starts: list[Any] = [None] * search.num_restarts
        if search.start == "spectral":
            from retinue.inference.em.spectral import clusterings

            links = self.links if self.surfer else None
            starts = clusterings(self.counts, links, num_topics, seed, search.num_restarts)

        def restart(index: int) -> Solution:
            rng = np.random.default_rng([seed, index])
            return self.run(*self.start(rng, num_topics, starts[index]), search, threads.pause)

        solutions = []
        with Threads(cores) as threads:
            for solution in threads.map(restart, range(search.num_restarts)):
                solutions.append(solution)
                tick()
        # Under different rankings, likelihoods are those of different models.
        agreement = _agreement(solutions) if self.surfer else np.zeros(len(solutions))
        likelihood = np.array([solution.record.log_likelihood[-1] for solution in solutions])
        order = np.lexsort((-likelihood, -agreement))
        return solutions[order[0]], tuple(solutions[index].record for index in order)


def _agreement(solutions: list[Solution]) -> Vector:
    """Return the sum of each run's normalised mutual information with the others' clusters."""
    from sklearn.metrics import normalized_mutual_info_score

    totals = np.zeros(len(solutions))
    for pair in combinations(range(len(solutions)), 2):
        clusters = (solutions[index].record.clusters for index in pair)
        totals[list(pair)] += normalized_mutual_info_score(*clusters)
    return totals.round(9)
