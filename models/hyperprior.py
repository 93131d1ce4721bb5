"""The two-path models with hyperpriors on the choice of path (Cha et al. 2013, Equation 21)."""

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


def published_odds(on_path: Any, degree: Any, counts: Counts, prior: Prior) -> Any:
    """One factor of Equation 21: an urn whose prior is the share of each path among all edges."""
    share = (counts.topic + 1) / (prior.num_edges + 1)
    return urn_odds(on_path, degree, share, 1 - share)


def published_w(counts: Counts, prior: Prior, topics: Any) -> Any:
    return topics * published_odds(counts.writer, prior.followers, counts, prior)


def published_r(counts: Counts, prior: Prior, topics: Any) -> Any:
    return topics * published_odds(counts.reader, prior.follows, counts, prior)


def published_wr(counts: Counts, prior: Prior, topics: Any) -> Any:
    return published_r(counts, prior, published_w(counts, prior, topics))


def exact_shared(counts: Counts, prior: Prior, topics: Any) -> Any:
    """One share for all readers, integrated out."""
    return path_weight(urn_odds(counts.topic, prior.num_edges, 1, 1), counts, prior)


def exact_by_reader(counts: Counts, prior: Prior, topics: Any) -> Any:
    """Each reader's own share, integrated out."""
    return path_weight(urn_odds(counts.reader, prior.follows, prior.e0, prior.e1), counts, prior)


@dataclass(frozen=True, kw_only=True, eq=False)
class Hyperprior(Paths):
    """The share of the popularity path is learned.

    With delta_w0 gone, g_w = 0.1 f_w. The exact models are:

    - w: one 1 - tau ~ Beta(1, 1).
    - r and wr, which coincide: 1 - tau_r ~ Beta(e0, e1), with e0 and e1 each Gamma(1, 1).
    """

    def declare_share(self, data: Data, prior: Prior) -> Any:
        if self.side == "w":
            return numpyro.sample("share", dist.Beta(1.0, 1.0))
        e0, e1 = self.declare_learned("e0", prior), self.declare_learned("e1", prior)
        with numpyro.plate("readers", data.num_readers):
            return numpyro.sample("share", dist.Beta(e0, e1))

    def factors(self) -> Factors:
        published = {"w": published_w, "r": published_r, "wr": published_wr}[self.side]
        exact = exact_shared if self.side == "w" else exact_by_reader
        return super().factors()._replace(path=exact if self.exact else published)

    def prior(self, data: Data) -> Prior:
        shared = {"num_edges": float(data.num_edges), "e0": 1.0, "e1": 1.0}
        return self.with_path(data, 0.1 * data.followers).plus(shared=shared)

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        return self.start_with(rng, data, prior, 0.5)

    def share(self, tables: CountTables, prior: Prior) -> tuple[Any, float]:
        if self.side == "w":
            return beta_share(len(tables.on_path), tables.data.num_edges, 1.0, 1.0)
        return beta_share(tables.path_readers, prior.follows, prior.e0, prior.e1)

    @property
    def learned(self) -> tuple[str, ...]:
        return (
            (*super().learned, "e0", "e1") if self.exact and self.side != "w" else super().learned
        )

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        """e is learned as alpha is, from each reader's counts on the two paths."""
        update = super().learn(rng, tables, prior, clock)
        if update is None or update.log_joint_change is None or "e0" not in self.learned:
            return update
        paths = sparse.csr_array(
            np.stack([tables.path_readers, prior.follows - tables.path_readers])
        )
        (e0, e1), gain = learn_prior(
            rng, np.array([prior.e0, prior.e1]), CountHistogram.of(paths), prior.follows
        )
        return Update({**update.values, "e0": e0, "e1": e1}, update.log_joint_change + gain)

    @property
    def name(self) -> str:
        return f"hyperprior-{self.side}" if type(self) is Hyperprior else super().name
