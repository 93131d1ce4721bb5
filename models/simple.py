"""The simple model (Cha et al. 2013, section 4.1): a topic's writers, weighted by popularity.

    theta_r, phi_k  as in LDA,   pi_w = f_w / N
    psi_kw = phi_kw pi_w / sum_v phi_kv pi_v
    z ~ theta_r,  w ~ psi_z

Equation 5 multiplies LDA's conditional by pi_w, which is the same for every topic and cancels. So
the published sampler is LDA's, and only its scores differ.

The exact model is not conjugate as it stands. Write phi_k as normalised variables
g_kw ~ Gamma(beta, 1), and add one auxiliary variable for each topic:

    u_k ~ Gamma(n_k, sum_w g_kw pi_w)

Then g integrates out, and with h_kw = u_k pi_w / (1 + u_k pi_w):

    p(z = k)  is proportional to  (n_rk + alpha_k) (n_kw + beta) h_kw / n_k

A topic that is empty divides by beta sum_v h_kv in place of n_k.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, count
from retinue.errors import InputError
from retinue.models.core.conditional import Conditional, Factors, Prior, Values
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.dirichlet import learn_prior, log_gamma, log_rising
from retinue.models.core.lazy import dist, jnp, numpyro
from retinue.models.core.predictive import Predictive, Table
from retinue.models.lda import FIRST_LEARNING_SWEEP, LDA
from retinue.models.model import Clock, Update


@dataclass(frozen=True, kw_only=True, eq=False)
class Simple(LDA):
    """LDA in which a topic's share of each writer is multiplied by the writer's popularity.

    Parameters
    ----------
    discount
        Whether to take pi_w proportional to f_w - d in place of f_w. The discount is
        d = J1 / (J1 + 2 J2), where J1 writers have one follower and J2 have two.
    alpha, beta, rule
        As for `LDA`.
    """

    # The declaration

    def declare(self, data: Data, prior: Prior) -> None:
        theta, beta = self.declare_theta(data, prior), self.declare_learned("beta", prior)
        with numpyro.plate("topics", data.num_topics):
            g = numpyro.sample("g", dist.Gamma(beta * jnp.ones(data.num_writers), 1.0).to_event(1))
        mass = g @ prior.pi
        psi = g * prior.pi / mass[:, None]
        label = self.declare_edges(data, prior, theta, psi)
        # Nothing depends on the next two sites, so they do not change the distribution of the rest.
        # An empty topic draws one unseen writer, which the sampler sums out, so it has a u too.
        size, auxiliary = jnp.bincount(label, length=data.num_topics), {"is_auxiliary": True}
        unseen = jnp.where(size[:, None] == 0, psi, 1 / data.num_writers)
        numpyro.sample("unseen", dist.Categorical(unseen).to_event(1), infer=auxiliary)
        numpyro.sample("u", dist.Gamma(jnp.maximum(size, 1), mass).to_event(1), infer=auxiliary)

    # The conditional

    @staticmethod
    def exact_conditional(counts: Counts, prior: Prior) -> Any:
        """Return each topic's weight. As h joins writer and topic, it cannot be `Factors`."""
        h = prior.pi / (prior.pi + prior.inverse_u)
        divisor = counts.topic + (counts.topic == 0) * prior.empty_divisor
        return (counts.reader + prior.alpha) * (counts.writer + prior.beta) * (h / divisor)

    @staticmethod
    def published_score(n_kw: Any, prior: Prior) -> Any:
        """Return the writer's part of Equation 5, which is used for scores alone."""
        return (n_kw + prior.beta) * prior.pi

    def conditional(self) -> Conditional:
        return self.exact_conditional if self.exact else self.factors()

    def smoothing(self) -> Factors:
        factors = self.factors()
        return factors if self.exact else factors._replace(writer=self.published_score)

    # The prior, and learning it

    def prior(self, data: Data) -> Prior:
        f = data.followers.astype(float)
        if self.discount:
            once, twice = (f == 1).sum(), (f == 2).sum()
            f -= once / max(once + 2 * twice, 1)
        f = np.maximum(f, 0.1)
        prior = super().prior(data).plus(writer={"pi": f / f.sum()})
        if not self.exact:
            return prior
        u = np.full(data.num_topics, data.num_edges / data.num_topics / prior.beta)
        prior = prior.plus(topic={"u": u, "inverse_u": u, "empty_divisor": u})
        return self.settle(data, prior, {})  # which works out the last two

    def settle(self, data: Data, prior: Prior, learned: Values) -> Prior:
        prior = prior.updated(learned)
        if not self.exact:
            return prior
        pi, size = np.unique(prior.pi, return_counts=True)
        divisor = prior.beta * _h(prior.u, pi) @ size
        return prior.updated({"inverse_u": 1 / prior.u, "empty_divisor": divisor})

    @property
    def learned(self) -> tuple[str, ...]:
        return (*super().learned, "u") if self.exact else ()

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        """Draw g and then u, and then beta with g integrated out, at every second sweep."""
        if not self.exact or clock.sweep % 2:
            return None
        classes, n_k = _WriterClasses.of(tables, prior), tables.topics
        pi, size, cells = classes
        rate = 1 + np.outer(prior.u * (n_k > 0), pi)  # an empty topic's g is drawn from its prior
        mass = (rng.gamma(prior.beta * size + cells) / rate) @ pi
        values = {"u": rng.gamma(np.maximum(n_k, 1)) / np.maximum(mass, 1e-290)}
        change, learning = 0.0, clock.sweep >= FIRST_LEARNING_SWEEP
        if learning and "beta" in self.learned:
            histogram = tables.writer_histogram
            (opened,) = histogram.draw_tables(rng, np.array([prior.beta]))
            exposure = np.log1p(np.outer(values["u"], pi)).sum(axis=0) @ size
            beta = values["beta"] = rng.gamma(1 + opened + (n_k == 0).sum()) / (1 + exposure)
            ratio = (beta + histogram.height) / (prior.beta + histogram.height)
            change += histogram.number @ np.log(ratio)
            change += prior.beta - beta  # from its Gamma(1, 1) prior
        if learning and "alpha" in self.learned:
            values["alpha"], from_alpha = learn_prior(
                rng, prior.alpha, tables.reader_histogram, tables.data.follows
            )
            change += from_alpha
        change += classes.terms_in_u(prior.updated(values)) - classes.terms_in_u(prior)
        return Update(values, change)

    # What follows from one draw of the labels

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        """Return LDA's log joint, with each topic's normaliser exchanged for its terms in u."""
        lda = LDA(alpha=self.alpha, beta=self.beta).log_joint(tables, prior)
        normalisers = log_rising(tables.data.num_writers * prior.beta, tables.topics)
        return lda + normalisers + _WriterClasses.of(tables, prior).terms_in_u(prior)

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        """Take psi_kw proportional to (n_kw + beta) h_kw, or as published to (n_kw + beta) pi_w."""
        lda = LDA().predictive(tables, prior)
        if not self.exact:
            return super().predictive(tables, prior)._replace(phi_evidence=lda.phi)
        pi = np.unique(prior.pi)
        writer_class = np.searchsorted(pi, prior.pi)
        h, cells = _h(prior.u, pi), tables.writers.astype(float)
        cells.data *= h[cells.tocoo().row, writer_class[cells.indices]]
        members = sparse.eye_array(len(pi), format="csc")[:, writer_class].tocsr()
        return Predictive(lda.theta, Table(cells, prior.beta * h, members), phi_evidence=lda.phi)

    def probability(self, counts: Counts, prior: Prior) -> Vector:
        if not self.exact:
            return LDA().probability(counts, prior)
        return self.exact_conditional(counts, prior).sum(-1) / (counts.reader + prior.alpha).sum(-1)

    # Settings

    family = "simple"
    departure = (
        "Popularity cancels from Equation 5: the sampler is LDA's and only the score differs."
    )
    discount: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.discount, bool):
            raise InputError(f"`discount` must be True or False, not {self.discount!r}.")


def _h(u: Vector, pi: Vector) -> Matrix:
    """Return h, with a row for each entry of ``u`` and a column for each entry of ``pi``."""
    return pi / (pi + 1 / u[:, None])


class _WriterClasses(NamedTuple):
    """Writers grouped by their pi. There are few groups, and sums over writers need no more.

    Attributes
    ----------
    pi, size
        The distinct values of pi, and how many writers have each.
    cells
        The edges of each class in each topic, of shape (topics, classes).
    """

    pi: Vector
    size: Vector
    cells: Matrix

    @classmethod
    def of(cls, tables: CountTables, prior: Prior) -> _WriterClasses:
        data, (pi, size) = tables.data, np.unique(prior.pi, return_counts=True)
        cell = tables.labels * np.int64(len(pi)) + np.searchsorted(pi, prior.pi)[data.writer]
        return cls(pi, size, count(cell, data.num_topics * len(pi)).reshape(-1, len(pi)))

    def terms_in_u(self, prior: Prior) -> float:
        """Return the part of the log joint that takes the place of the topics' normalisers."""
        (pi, size, cells), u, n_k = self, prior.u, self.cells.sum(axis=1)
        used, empty = n_k > 0, n_k == 0
        own = (n_k[used] - 1) @ np.log(u[used]) - log_gamma(n_k[used]).sum()
        own += np.log(prior.beta * _h(u[empty], pi) @ size / u[empty]).sum()
        by_class = cells * np.log(pi) - (prior.beta * size + cells) * np.log1p(np.outer(u, pi))
        return float(own + by_class.sum())
