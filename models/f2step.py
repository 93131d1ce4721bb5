"""Two-step labelling with filtering, the baseline that Cha et al. 2013 take from Cha and Cho 2012.

The 2013 paper gives only its name and its cut for popularity. This is a reconstruction.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from retinue.arrays import Vector
from retinue.errors import require_number
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.predictive import Predictive
from retinue.models.lda import CUSTOMARY, LDA
from retinue.models.model import Clock, Update


def moves(prior: Prior) -> Any:
    """Step 1 resamples the edges of ordinary writers, and step 2 those of popular ones."""
    return prior.popular == prior.step - 1


def never(counts: Counts, prior: Prior, topics: Any) -> Any:
    """Popular writers' edges wait outside the topics during step 1, and never go back."""
    return 0 * topics


@dataclass(frozen=True, kw_only=True, eq=False)
class F2Step(LDA):
    """LDA without the popular writers during warm-up; then their edges alone, with the rest frozen.

    The declared model is LDA, of which each step is a conditional. The two steps together are the
    posterior of no joint, so both rules run the same sampler.

    Parameters
    ----------
    popular_cut
        A writer with more followers than this is popular.
    filter_share
        A popular writer is removed from each topic that holds less than this share of its edges.
    """

    popular_cut: float = 100
    filter_share: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        self.fill_in(**CUSTOMARY)
        require_number("popular_cut", self.popular_cut, 0, 2**31)
        require_number("filter_share", self.filter_share, 0, 1)

    def factors(self) -> Factors:
        return super().factors()._replace(path=never, moves=moves)

    def prior(self, data: Data) -> Prior:
        popular = (data.followers > self.popular_cut).astype(float)
        return super().prior(data).plus(shared={"step": 1.0}, writer={"popular": popular})

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        labels = super().start(rng, data, prior)
        labels[prior.popular[data.writer] == 1] = data.num_topics
        return labels

    @property
    def learned(self) -> tuple[str, ...]:
        return ("step",)

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        return Update({"step": 1.0 + (clock.sweep >= clock.warmup)})

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        """LDA's, with the filtered cells taken out of phi."""
        predictive = super().predictive(tables, prior)
        cells, followers = predictive.phi.cells.copy(), tables.data.followers
        counts = tables.writers
        rare = counts.data < self.filter_share * followers[counts.indices]
        cells.data[rare & (prior.popular[counts.indices] == 1)] = 0
        cells.eliminate_zeros()
        return predictive._replace(phi=predictive.phi._replace(cells=cells))

    @property
    def name(self) -> str:
        return "f2step" if type(self) is F2Step else super().name

    @property
    def exact(self) -> bool:
        return False

    @property
    def note(self) -> str:
        return (
            "No joint exists: each step is exact LDA given the other, and both rules run the same."
        )
