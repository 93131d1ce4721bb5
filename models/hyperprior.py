"""The two-path models with a hyperprior on the choice of path (Cha et al. 2013, Equation 21).

``paths.py`` has the story. Equation 21 is the rule of ``two_path.py``, with both delta_wt and
epsilon_rt replaced by path t's share of all the other edges, S_t = (n_t + 1) / (N + 1).

In the exact models, g_w = 0.1 f_w and the share of the path is learned:

    w:         one 1 - tau ~ Beta(1, 1) for all readers
    r and wr:  1 - tau_r ~ Beta(e0, e1),   e0 and e1 ~ Gamma(1, 1)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.dirichlet import CountHistogram, learn_prior
from retinue.models.core.lazy import dist, numpyro
from retinue.models.model import Clock, Update
from retinue.models.paths import Paths, beta_share, path_weight, urn_odds


@dataclass(frozen=True, kw_only=True, eq=False)
class Hyperprior(Paths):
    """A two-path model that learns how often the popularity path is taken.

    Parameters
    ----------
    side, alpha, beta, rule
        As for `Paths`. Under the exact rule, the sides ``"r"`` and ``"wr"`` are the same model.
    """

    # The declaration

    def declare_share(self, data: Data, prior: Prior) -> Any:
        if self.side == "w":
            return numpyro.sample("share", dist.Beta(1.0, 1.0))
        e0, e1 = self.declare_learned("e0", prior), self.declare_learned("e1", prior)
        with numpyro.plate("readers", data.num_readers):
            return numpyro.sample("share", dist.Beta(e0, e1))

    # The conditional: the weight of the path, where ``topics`` is the sum of the topics' weights

    @staticmethod
    def exact_shared(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Weigh the path with all readers' one probability of taking it integrated out."""
        return path_weight(urn_odds(counts.topic, prior.num_edges, 1, 1), counts, prior)

    @staticmethod
    def exact_by_reader(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Weigh the path with each reader's own probability of taking it integrated out."""
        odds = urn_odds(counts.reader, prior.follows, prior.e0, prior.e1)
        return path_weight(odds, counts, prior)

    @staticmethod
    def published_w(counts: Counts, prior: Prior, topics: Any) -> Any:
        """The writer's factor of Equation 21."""
        share = (counts.topic + 1) / (prior.num_edges + 1)
        return topics * urn_odds(counts.writer, prior.followers, share, 1 - share)

    @staticmethod
    def published_r(counts: Counts, prior: Prior, topics: Any) -> Any:
        """The reader's factor of Equation 21."""
        share = (counts.topic + 1) / (prior.num_edges + 1)
        return topics * urn_odds(counts.reader, prior.follows, share, 1 - share)

    @staticmethod
    def published_wr(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Equation 21."""
        return Hyperprior.published_r(counts, prior, Hyperprior.published_w(counts, prior, topics))

    def factors(self) -> Factors:
        exact = self.exact_shared if self.side == "w" else self.exact_by_reader
        published = {"w": self.published_w, "r": self.published_r, "wr": self.published_wr}
        return super().factors()._replace(path=exact if self.exact else published[self.side])

    # The prior, and learning it

    def prior(self, data: Data) -> Prior:
        shared = {"num_edges": float(data.num_edges), "e0": 1.0, "e1": 1.0}
        return self.with_path(data, 0.1 * data.followers).plus(shared=shared)

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        return self.start_with(rng, data, prior, 0.5)

    @property
    def learned(self) -> tuple[str, ...]:
        own = ("e0", "e1") if self.exact and self.side != "w" else ()
        return (*super().learned, *own)

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        """Learn (e0, e1) as alpha is learned, from each reader's counts on the two paths."""
        update = super().learn(rng, tables, prior, clock)
        if update is None or update.log_joint_change is None or "e0" not in self.learned:
            return update
        paths = np.stack([tables.path_readers, prior.follows - tables.path_readers])
        histogram = CountHistogram.of(sparse.csr_array(paths))
        (e0, e1), change = learn_prior(
            rng, np.array([prior.e0, prior.e1]), histogram, prior.follows
        )
        return Update({**update.values, "e0": e0, "e1": e1}, update.log_joint_change + change)

    def share(self, tables: CountTables, prior: Prior) -> tuple[Any, float]:
        if self.side == "w":
            return beta_share(len(tables.on_path), tables.data.num_edges, 1.0, 1.0)
        return beta_share(tables.path_readers, prior.follows, prior.e0, prior.e1)

    # Settings

    family = "hyperprior"
    seedable = True
