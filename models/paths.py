"""What the two-path and hyperprior models share: an edge may skip topics and follow popularity.

The label ``num_topics`` is the paper's t = 0. In a conditional, ``counts`` are those of that path.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.errors import require_choice
from retinue.models.core.conditional import Prior, Values
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.dirichlet import log_rising
from retinue.models.core.lazy import dist, jnp, numpyro
from retinue.models.core.predictive import Predictive, Table
from retinue.models.lda import LDA


def path_weight(odds: Any, counts: Counts, prior: Prior) -> Any:
    """(s0 / s1) (n_0w + g_w) / (n_0 + g_*), times the divisor that the reader part leaves out."""
    on_topics = prior.follows - 1 - counts.reader
    return (
        odds
        * (on_topics + prior.alpha_total)
        * ((counts.writer + prior.g) / (counts.topic + prior.g_total))
    )


def urn_odds(on_path: Any, degree: Any, path_prior: Any, topic_prior: Any) -> Any:
    """(n_0 + prior_0) / (n_1 + prior_1), among the other edges of one reader or writer."""
    return (on_path + path_prior) / (degree - 1 - on_path + topic_prior)


def lg(x: Vector) -> Vector:
    """The paper's log, taken as natural and floored at ln 2 so that one follower is allowed."""
    return np.log(np.maximum(x, 2))


@dataclass(frozen=True, kw_only=True, eq=False)
class Paths(LDA):
    """With chance 1 - tau_r, w ~ pi0, where pi0 ~ Dirichlet(g). Otherwise LDA.

    Parameters
    ----------
    side
        ``"w"``, ``"r"`` or ``"wr"``: whose degree the choice of path depends on.
    """

    side: str = "w"

    def __post_init__(self) -> None:
        require_choice("side", self.side, "w", "r", "wr")
        super().__post_init__()

    @abstractmethod
    def declare_share(self, data: Data, prior: Prior) -> Any:
        """Return 1 - tau: one number, or one for each reader."""

    @abstractmethod
    def share(self, tables: CountTables, prior: Prior) -> tuple[Any, float]:
        """Return the posterior mean of 1 - tau, and ln p(paths), under the declared model."""

    def declare(self, data: Data, prior: Prior) -> None:
        theta, phi = self.declare_theta(data, prior), self.declare_phi(data, prior)
        support = np.flatnonzero(prior.g)
        path = jnp.ones(data.num_writers) / data.num_writers  # never used if no writer is popular
        if len(support):
            pi0 = numpyro.sample("pi0", dist.Dirichlet(jnp.asarray(prior.g[support])))
            path = jnp.zeros(data.num_writers).at[support].set(pi0)
        share = jnp.broadcast_to(self.declare_share(data, prior), data.num_readers)[:, None]
        choice = jnp.concatenate([(1 - share) * theta, share], axis=1)
        self.declare_edges(data, prior, choice, jnp.vstack([phi, path]))

    def with_path(self, data: Data, g: Vector) -> Prior:
        """Return LDA's prior with the path's pseudo-counts ``g`` and the degrees."""
        prior = super().prior(data)
        return prior.plus(
            shared={"g_total": g.sum() or 1.0, "alpha_total": prior.alpha.sum()},
            reader={"follows": data.follows},
            writer={"g": g, "followers": data.followers},
        )

    def settle(self, data: Data, prior: Prior, learned: Values) -> Prior:
        prior = prior.updated(learned)
        return prior.updated({"alpha_total": np.sum(prior.alpha)})

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        path = log_rising(prior.g, tables.path_writers) - log_rising(
            prior.g_total, len(tables.on_path)
        )
        return super().log_joint(tables, prior) + path + self.share(tables, prior)[1]

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        data = tables.data
        g, share = data.followers / data.num_edges, len(tables.on_path) / data.num_edges
        if self.exact:
            g, share = prior.g if prior.g.any() else g, self.share(tables, prior)[0]
        elif "r" in self.side:
            share = (tables.path_readers + share) / (data.follows + 1)
        path = Table(sparse.csr_array(tables.path_writers[None] * 1.0), np.ones((1, 1)), g[None])
        shares = np.broadcast_to(share, data.num_readers)
        return super().predictive(tables, prior)._replace(path=path, path_share=shares)

    def start_with(self, rng: np.random.Generator, data: Data, prior: Prior, chance: Any) -> Vector:
        """Put each edge on the path with the given chance, and the rest in topics."""
        labels = super().start(rng, data, prior)
        labels[rng.random(data.num_edges, np.float32) < chance] = data.num_topics
        return labels

    @property
    def exact(self) -> bool:
        return self.rule == "exact"

    @property
    def note(self) -> str:
        if self.exact:
            return super().note
        return "The published rule draws the path from counts alone, with no likelihood term."


def beta_share(on_path: Any, degree: Any, path_prior: Any, topic_prior: Any) -> tuple[Any, float]:
    """Return the posterior mean of Beta-distributed shares, and ln p(paths)."""
    both = path_prior + topic_prior
    each = log_rising(path_prior, on_path) + log_rising(topic_prior, degree - on_path)
    return (on_path + path_prior) / (degree + both), each - log_rising(both, degree)
