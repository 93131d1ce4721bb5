"""The budget of `auto`, as estimated work. No clock is read, so machines give the same fit."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

from retinue.data.graph import Graph

CORES = 2  # a budget is in seconds on this many cores
_MOST_CHAINS = 120
_MOST_SWEEPS = 70  # past this, another chain gains more than longer ones
_MOST_DRAWS = 4
_WITH_BLOCKS = 1.8  # the cost of a sweep with its share of block moves, in plain sweeps
_ENOUGH_CHAINS = 60  # with fewer, more chains gain more than block moves do
_MOST_LABELS = 120_000_000  # in all the draws of a fit; scoring holds about 12 bytes for each


def usual_budget(graph: Graph) -> int:
    """Return 15 seconds for every 10,000 edges, from ten seconds to eight minutes."""
    return min(max(10, 15 * graph.num_edges // 10_000), 480)


class Costs(NamedTuple):
    """What work takes on one core of a server, in seconds, on the slowest supported JAX.

    ``dense`` says that the model's conditional is not `Factors`, so each edge visits every topic.
    ``plain`` says that the chains make no block moves.
    """

    num_edges: int
    num_topics: int
    dense: bool
    plain: bool = True

    @property
    def sweep(self) -> float:
        """One sweep of one chain, with its share of learning the priors."""
        k = self.num_topics
        nanoseconds = 60 + 2 * k if self.dense else 40 + 0.9 * sqrt(k)
        seconds = 1e-3 + 1e-6 * k + 1e-9 * nanoseconds * self.num_edges
        return seconds if self.plain else _WITH_BLOCKS * seconds

    @property
    def draw(self) -> float:
        """Scoring every reader under one draw."""
        return 2e-3 + 4e-7 * self.num_edges

    def of(self, plan: dict[str, int]) -> float:
        """Return the cost of compiling, sampling and scoring."""
        chain = plan["num_sweeps"] * self.sweep + plan["num_draws"] * self.draw
        return 1 + plan["num_chains"] * chain

    def affords_blocks(self, seconds: float, given: dict[str, int]) -> bool:
        """Return whether some seconds pay for block moves, and still for enough chains."""
        moving = self._replace(plain=False)
        plan = moving.plan(seconds, given)
        return plan["num_chains"] >= _ENOUGH_CHAINS and moving.of(plan) <= seconds

    def plan(self, seconds: float, given: dict[str, int]) -> dict[str, int]:
        """Share some seconds between chains and sweeps, keeping to what is ``given``.

        Each has diminishing returns, so each grows with the square root of the seconds.
        """
        sweeps = 10 * round(0.15 * sqrt(seconds / self.sweep))
        sweeps = max(min(sweeps, _MOST_SWEEPS), 20, given.get("num_warmup", 0) * 3 // 2)
        sweeps = given.get("num_sweeps", sweeps)
        draws = given.get("num_draws", _MOST_DRAWS)
        chains = int((seconds - 1) / (sweeps * self.sweep + draws * self.draw))
        room = max(1, _MOST_LABELS // self.num_edges)
        chains = given.get("num_chains", max(1, min(chains, room, _MOST_CHAINS)))
        if chains > CORES and "num_chains" not in given:
            chains -= chains % CORES
        return {
            "num_chains": chains,
            "num_sweeps": sweeps,
            "num_warmup": given.get("num_warmup", sweeps // 3),
            "num_draws": given.get("num_draws", max(1, min(draws, room // chains))),
        }
