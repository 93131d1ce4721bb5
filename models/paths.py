"""What the two-path and hyperprior models share: an edge may skip the topics and follow popularity.

    pi0 ~ Dirichlet(g)                      the popularity path's shares of the writers
    with probability 1 - tau_r:  w ~ pi0    the paper's t = 0, stored as the label K
    otherwise:                   z ~ theta_r,  w ~ phi_z,  as in LDA

A subclass says what g is, and where 1 - tau_r comes from. With s0 / s1 the odds of the path given
the other edges, and n_r1 the reader's edges in topics, the exact conditional has these weights:

    the path:  s0 (n_0w + g_w) / (n_0 + g_*)
    topic k:   s1 (n_rk + alpha_k) / (n_r1 + alpha_*) (n_kw + beta) / (n_k + J beta)

The published rules first choose the path, by odds that ignore how well either path explains the
writer, and then choose a topic by Equation 7.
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Paths(LDA):
    """The base class of models in which some edges are owed to popularity, and not to a topic.

    A subclass defines `declare_share` and `share`, builds its prior on `with_path`, and sets the
    ``path`` of its `factors`.

    Parameters
    ----------
    side
        Whose degree the choice of path depends on: the writer's (``"w"``), the reader's (``"r"``)
        or both (``"wr"``).
    alpha, beta, rule
        As for `LDA`.
    """

    # The declaration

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

    @abstractmethod
    def declare_share(self, data: Data, prior: Prior) -> Any:
        """Draw and return 1 - tau: one number, or one for each reader."""

    # The prior

    def with_path(self, data: Data, g: Vector) -> Prior:
        """Return LDA's prior, with the path's pseudo-counts ``g`` and the degrees added."""
        prior = super().prior(data)
        return prior.plus(
            shared={"g_total": g.sum() or 1.0, "alpha_total": prior.alpha.sum()},
            reader={"follows": data.follows},
            writer={"g": g, "followers": data.followers},
        )

    def settle(self, data: Data, prior: Prior, learned: Values) -> Prior:
        prior = prior.updated(learned)
        return prior.updated({"alpha_total": np.sum(prior.alpha)})

    def start_with(
        self, rng: np.random.Generator, data: Data, prior: Prior, probability: Any
    ) -> Vector:
        """Draw starting labels that put each edge on the path with the given probability."""
        labels = super().start(rng, data, prior)
        labels[rng.random(data.num_edges, np.float32) < probability] = data.num_topics
        return labels

    # What follows from one draw of the labels

    @abstractmethod
    def share(self, tables: CountTables, prior: Prior) -> tuple[Any, float]:
        """Return the posterior mean of 1 - tau, and the log probability of the edges' paths."""

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        path = log_rising(prior.g, tables.path_writers)
        path -= log_rising(prior.g_total, len(tables.on_path))
        return super().log_joint(tables, prior) + path + self.share(tables, prior)[1]

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        data = tables.data
        # The paper gives no predictive, so its rules use g_w = f_w / N and the observed shares.
        g, share = data.followers / data.num_edges, len(tables.on_path) / data.num_edges
        if self.exact:
            g, share = prior.g if prior.g.any() else g, self.share(tables, prior)[0]
        elif "r" in self.side:
            share = (tables.path_readers + share) / (data.follows + 1)
        path = Table(sparse.csr_array(tables.path_writers[None] * 1.0), np.ones((1, 1)), g[None])
        shares = np.broadcast_to(share, data.num_readers)
        return super().predictive(tables, prior)._replace(path=path, path_share=shares)

    # Settings

    departure = "The published rule draws the path from counts alone, with no likelihood term."
    side: str = "w"

    def __post_init__(self) -> None:
        require_choice("side", self.side, "w", "r", "wr")
        super().__post_init__()


# The pieces of the subclasses' conditionals. Here ``counts`` are those on the popularity path.


def path_weight(odds: Any, counts: Counts, prior: Prior) -> Any:
    """Return the exact weight of the path, given its ``odds`` s0 / s1.

    The topics' weights leave out the factor s1 / (n_r1 + alpha_*), so the path's is divided by it.
    """
    in_topics = prior.follows - 1 - counts.reader
    writer_share = (counts.writer + prior.g) / (counts.topic + prior.g_total)
    return odds * (in_topics + prior.alpha_total) * writer_share


def urn_odds(on_path: Any, degree: Any, path_prior: Any, topic_prior: Any) -> Any:
    """Return the odds of the path given the other edges of one reader or writer, of ``degree``."""
    return (on_path + path_prior) / (degree - 1 - on_path + topic_prior)


def beta_share(on_path: Any, degree: Any, path_prior: Any, topic_prior: Any) -> tuple[Any, float]:
    """Return what `Paths.share` does, if 1 - tau ~ Beta(path_prior, topic_prior)."""
    both = path_prior + topic_prior
    each = log_rising(path_prior, on_path) + log_rising(topic_prior, degree - on_path)
    return (on_path + path_prior) / (degree + both), each - log_rising(both, degree)


def lg(x: Vector) -> Vector:
    """Return the paper's log. It is taken as natural, and as ln 2 at 1, since it is a divisor."""
    return np.log(np.maximum(x, 2))
