"""How the draws become the scores that order a reader's list."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.models.core.predictive import Predictive, Table
from retinue.posterior.sampled import Sampled

# Raising the counts to a power already smooths them, so the priors are scaled down by this. What
# is left of them orders the writers who are in none of a reader's topics.
_FAINT = 0.01


class Ranking(NamedTuple):
    """How a list's scores depart from p(w | r). With the defaults, they are p(w | r).

    A multinomial expects a reader to go on following the same few writers in the same few topics.
    But nobody follows a writer twice, so the best list is flatter than the best probabilities.

    Attributes
    ----------
    power
        The counts n_rk and n_kw, averaged over a chain's draws, are raised to this.
    novelty
        A writer's score is divided by their number of followers, raised to this.
    """

    power: float = 1.0
    novelty: float = 0.0

    @classmethod
    def of(cls, posterior: Sampled) -> Ranking:
        """Return the ranking that was chosen for a fit, or else the default."""
        return cls(**(posterior.run.search or {}).get("ranking", {}))

    @property
    def is_probability(self) -> bool:
        """Whether the score is p(w | r)."""
        return self == Ranking()

    def mixtures(self, posterior: Sampled) -> Iterator[tuple[Table, Table]]:
        """Yield the pairs of tables whose mean product is the score: a draw's, or a chain's."""
        problem = posterior.problem
        weights = np.maximum(problem.data.followers, 1) ** -self.novelty
        for chain in posterior.chains:
            draws = [problem.predictive(draw) for draw in chain.draws]
            each = (draw.mixture() for draw in draws)
            for theta, phi in each if self.power == 1 else [self._flattened(draws)]:
                yield theta, phi.weighted(weights) if self.novelty else phi

    def _flattened(self, draws: list[Predictive]) -> tuple[Table, Table]:
        """Pool one chain's draws, which number their topics alike, under its last priors."""
        last = draws[-1]
        readers = _mean([draw.theta.cells for draw in draws])
        writers = last.phi._replace(cells=_mean([draw.phi.cells for draw in draws]))
        raised = readers.power(self.power)
        # Rescale each reader's counts to their old total. Their weight on the prior is then about
        # the same in every chain, which lets `Scorer` hold the smoothing in a few terms.
        raised = raised * _ratio(readers.sum(axis=1), raised.sum(axis=1))[:, None]
        flat = last._replace(
            theta=last.theta._replace(cells=sparse.csr_array(raised)),
            phi=writers._replace(cells=writers.cells.power(self.power)),
        )
        theta, phi = flat.mixture()
        # A topic keeps its divisor, so one that a few writers dominate counts for less.
        kept = np.ones(phi.cells.shape[0])
        kept[: writers.cells.shape[0]] = flat.phi.row_sums() / writers.row_sums()
        return _faint(theta), _faint(phi.scaled(kept))


def _faint(table: Table) -> Table:
    return table._replace(left=table.left * _FAINT)


def _mean(tables: list[sparse.csr_array]) -> sparse.csr_array:
    return sum(tables[1:], tables[0]) / len(tables)


def _ratio(above: Vector, below: Vector) -> Vector:
    return above / np.where(below > 0, below, 1)
