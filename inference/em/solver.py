"""EM for PLSA and LIMTM: rank the documents, update the topics, and again."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, columns_to_one, distance, row_sums, rows_to_one
from retinue.errors import require_choice, require_number
from retinue.inference.em.surfer import Surfer
from retinue.machine.threads import Threads
from retinue.models.core.configurable import Configurable
from retinue.models.plsa import PLSA, Parameters

if TYPE_CHECKING:
    from retinue.inference.em.expectation import Expectation
    from retinue.inference.em.starts import Start

_NOISE = 0.1  # of a clustered start: lets a document leave its cluster, and splits twin topics
_DOUBT = 0.6  # the share of a first theta that follows the start's runners-up too
_RANK_TOLERANCE = 1e-4


@dataclass(frozen=True, kw_only=True, eq=False)
class Search(Configurable):
    """How EM looks for a fit.

    Parameters
    ----------
    start
        ``"spectral"`` starts from clusters of the documents, and ``"random"`` from noise.
    num_hops
        Over how many links a spectral start pools the documents' words.
    num_text_rounds
        The rounds of plain PLSA that come first: by default 20 from a random start, which has no
        topics to rank by, and otherwise none.
    num_restarts
        How many runs to make. LIMTM keeps the one that began from the most probable communities.
        From a random start, and for PLSA, the most likely is kept.
    num_rankings
        For how many rounds the ranking is renewed, after which it is held. By default 1 from a
        spectral start, since renewing it blurs the clusters, and otherwise all.
    max_rounds, tolerance
        A run stops once a round moves the mean document's theta by less than ``tolerance`` in
        total variation, or else after ``max_rounds``.
    """

    start: str = "spectral"
    num_hops: int = 0
    num_text_rounds: int | None = None
    num_restarts: int = 4
    num_rankings: int | None = None
    max_rounds: int = 500
    tolerance: float = 3e-4

    def __post_init__(self) -> None:
        require_choice("start", self.start, "spectral", "random")
        require_number("tolerance", self.tolerance, 0, 1)

    def defaults(self) -> dict[str, Any]:
        if self.start == "spectral":
            return {"num_text_rounds": 0, "num_rankings": 1}
        return {"num_text_rounds": 20, "num_rankings": self.max_rounds}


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


class State(NamedTuple):
    """All that a run needs in order to go on.

    Attributes
    ----------
    theta, gamma, scores
        The documents' topics, their ranking, and the surfer's scores that gave it. The last two are
        None if there is no ranking, and ``scores`` is also None if it is never renewed.
    trace
        A row for each round so far, with the ``log_likelihood`` and ``change`` of `Restart`.
    merit
        The log joint of the communities that the run began from, or 0 if it began from none.
    """

    parameters: Parameters
    theta: Matrix
    gamma: Any
    scores: Any
    trace: Matrix
    merit: float

    @property
    def record(self) -> Restart:
        """What a fit keeps of each run."""
        log_likelihood, change = self.trace.T.copy()
        return Restart(log_likelihood, change, self.theta.argmax(axis=1).astype(np.uint16))

    def is_over(self, search: Search) -> bool:
        """The likelihood cannot decide this, as it need not rise while the ranking changes."""
        rounds = len(self.trace)
        return rounds >= search.max_rounds or (rounds > 0 and self.trace[-1, 1] < search.tolerance)


@dataclass(frozen=True, eq=False)
class EM:
    """EM for one model on one corpus. If there is no surfer, links play no part.

    ``seeds`` has the shape (words, topics), and holds the prior counts that are added to eta.
    """

    model: PLSA
    counts: sparse.csr_array
    links: sparse.csr_array
    surfer: Surfer | None
    expect: Expectation
    seeds: sparse.csr_array

    @cached_property
    def lengths(self) -> Vector:
        """Each document's number of tokens."""
        return self.counts.sum(axis=1)

    def theta(self, parameters: Parameters, gamma: Any) -> Vector:
        """Return p(z | document), by Equation 4."""
        theta = rows_to_one(parameters.pi * self.model.documents(parameters.phi, gamma))
        theta[self._unknown] = parameters.pi
        return theta

    def step(self, parameters: Parameters, gamma: Any) -> tuple[Parameters, float]:
        """Return the next parameters, and L at the given ones."""
        joint = parameters.pi * self.model.documents(parameters.phi, gamma)
        marginal = row_sums(joint)
        documents, words, of_words = self.expect(joint / marginal, parameters.beta)
        likelihood = float((of_words + self.lengths * np.log(marginal[:, 0], dtype=float)).sum())
        return self.model.update(parameters, gamma, documents, self._seeded(words)), likelihood

    def start(self, rng: np.random.Generator, start: Start | None, num_text_rounds: int) -> State:
        """Return the state before the first round, from each document's cluster or from noise."""
        text = PLSA(eta=self.model.eta)
        theta, beta = (
            rng.standard_exponential((size, self.seeds.shape[1]), np.float32) + 1e-6
            for size in self.counts.shape
        )
        theta, beta = rows_to_one(theta), columns_to_one(beta)
        if start is not None:
            noise, doubt = (_NOISE, 0) if start.shares is None else (_NOISE / 10, _DOUBT)
            theta *= noise
            theta[np.arange(len(theta)), start.clusters] += 1 - noise - doubt
            if start.shares is not None:
                theta[:, : start.shares.shape[1]] += doubt * start.shares
            beta = np.ones_like(beta)
        parameters = Parameters(theta.mean(axis=0), columns_to_one(theta), beta)
        # Clusters take one step more, which gives them their words.
        for _ in range(num_text_rounds + (start is not None)):
            documents, words, _ = self.expect(theta, parameters.beta)
            parameters = text.update(parameters, None, documents, self._seeded(words))
            theta = rows_to_one(parameters.pi * parameters.phi)
        return State(parameters, theta, None, None, np.zeros((0, 2)), start.merit if start else 0)

    def rounds(self, state: State, search: Search, pause: Callable[[], None]) -> Iterator[State]:
        """Alternate ranking and EM steps until theta stops changing. Yield each round's state."""
        num_rankings = search.settings["num_rankings"] if self.surfer else 0
        while not state.is_over(search):
            pause()
            parameters, before, gamma, scores, trace, merit = state
            if self.surfer and len(trace) < num_rankings:
                # With no words to hold it, a document's own topics would only reinforce themselves.
                known = np.where(self.lengths[:, None] > 0, before, parameters.pi)
                ranks = self.surfer.rank(self.links, known, scores, _RANK_TOLERANCE, pause=pause)
                gamma = columns_to_one(ranks.scores)
                scores = ranks.scores if num_rankings > 1 else None
                del known, ranks
            parameters, likelihood = self.step(parameters, gamma)
            theta = self.theta(parameters, gamma)
            trace = np.vstack([trace, (likelihood, distance(theta, before) / 2 / len(theta))])
            yield (state := State(parameters, theta, gamma, scores, trace, merit))

    def solve(
        self,
        search: Search,
        seed: int,
        earlier: Sequence[State | None],
        cores: int,
        tell: Callable[[int, State], None],
    ) -> list[State]:
        """Take each restart from its ``earlier`` state to its end, and return them, the best first.

        Cores never change the result. ``tell`` gets a restart's number and state after each round.
        """
        from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

        from retinue.inference.em.starts import Starts

        def first_state(index: int) -> State:
            start, starts = None, waiting.pop(index, None)
            if starts and self.surfer:
                start = starts.communities(index, self.model.settings["xi"], threads.pause)
            elif starts:
                start = starts.nearest(index)
            rng = np.random.default_rng([seed, index])
            return self.start(rng, start, search.settings["num_text_rounds"])

        def restart(index: int) -> State:
            state = earlier[index] or first_state(index)
            for state in self.rounds(state, search, threads.pause):  # noqa: B020
                tell(index, state)
            return state

        # One thread for each sum, so that the order of additions is the same on any machine.
        with threadpool_limits(1), Threads(cores) as threads:
            # Each restart takes its entry, so the memory is free once the last has begun.
            new, waiting = [index for index, state in enumerate(earlier) if not state], {}
            if search.start == "spectral" and new:
                data = self.counts, self.links, self.seeds
                waiting = dict.fromkeys(new, Starts.of(*data, search.num_hops, seed, len(earlier)))
            runs = [threads.submit(restart, index) for index in range(len(earlier))]
            states = []
            for run in runs:
                while wait([run], 0.2).not_done:  # a wait with no limit can miss Ctrl-C
                    pass
                states.append(run.result())
        return sorted(states, key=lambda state: (-state.merit, -state.trace[-1, 0]))

    @cached_property
    def _unknown(self) -> Vector:
        """The documents that have neither a word nor a link."""
        return np.flatnonzero(self.lengths + self.links.sum(axis=0) + self.links.sum(axis=1) == 0)

    def _seeded(self, words: Matrix) -> Matrix:
        """Add the seeds to n_zw. They are counts that never move."""
        return words + self.seeds.toarray().astype(words.dtype) if self.seeds.nnz else words
