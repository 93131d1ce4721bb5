"""Two-step labelling with filtering, the baseline that Cha et al. 2013 take from Cha and Cho 2012.

The 2013 paper gives only its name and its cut for popularity, so this is a reconstruction:

1. During warm-up, fit LDA to the edges of ordinary writers alone.
2. Then freeze those labels, and sample the popular writers' edges by Equation 7 on all counts.
3. In phi, set n_kw to zero wherever w is popular and n_kw / f_w is below ``filter_share``.

The declaration is LDA's, of which each step is a conditional. The two steps together are the
posterior of no joint distribution, so the exact and the published rule run the same sampler.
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


@dataclass(frozen=True, kw_only=True, eq=False)
class F2Step(LDA):
    """LDA that finds its topics without the popular writers, and then places them.

    Parameters
    ----------
    popular_cut
        A writer with more followers than this is popular.
    filter_share
        A popular writer is removed from each topic that holds less than this share of its edges.
    alpha, beta
        As for `LDA`, but never learned. By default 0.1 and 0.01.
    """

    # The conditional

    @staticmethod
    def moves(prior: Prior) -> Any:
        """Resample the edges of ordinary writers in step 1, and of popular ones in step 2."""
        return prior.popular == prior.step - 1

    @staticmethod
    def waiting_weight(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Return zero. Popular writers' edges start under an extra label, and never go back."""
        return 0 * topics

    def factors(self) -> Factors:
        return super().factors()._replace(path=self.waiting_weight, moves=self.moves)

    # The prior, and the change of step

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
        """Go from step 1 to step 2 when warm-up ends."""
        return Update({"step": 1.0 + (clock.sweep >= clock.warmup)})

    # The filter

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        predictive = super().predictive(tables, prior)
        cells, counts = predictive.phi.cells.copy(), tables.writers
        rare = counts.data < self.filter_share * tables.data.followers[counts.indices]
        cells.data[rare & (prior.popular[counts.indices] == 1)] = 0
        cells.eliminate_zeros()
        return predictive._replace(phi=predictive.phi._replace(cells=cells))

    # Settings

    family = "f2step"
    exact = False
    departure = (
        "No joint exists: each step is exact LDA given the other, and both rules run the same."
    )
    depends_on_warmup = True
    popular_cut: float = 100
    filter_share: float = 0.05

    def defaults(self) -> dict[str, Any]:
        return dict(CUSTOMARY)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("popular_cut", self.popular_cut, 0, 2**31)
        require_number("filter_share", self.filter_share, 0, 1)
