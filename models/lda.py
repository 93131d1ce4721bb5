"""Latent Dirichlet allocation on a follow graph (Cha et al. 2013, section 3.2).

    theta_r ~ Dirichlet(alpha)        for each reader
    phi_k   ~ Dirichlet(beta)         for each topic
    z ~ theta_r,  w ~ phi_z           for each edge of reader r

With theta and phi integrated out, one edge's topic given all the others is Equation 7:

    p(z = k)  is proportional to  (n_rk + alpha_k) (n_kw + beta) / (n_k + J beta)

Unless they are given, beta and each alpha_k are learned, under Gamma(1, 1) priors.
Seeds s_kw add to beta, and so to n_kw and n_k here.
The symbols are explained in ``model.py``.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from retinue.errors import InputError, require_choice, require_number
from retinue.models.core.conditional import Conditional, Factors, Prior
from retinue.models.core.counts import CountTables, Data
from retinue.models.core.dirichlet import draws_from_prior, learn_prior
from retinue.models.core.lazy import dist, jnp, numpyro, special
from retinue.models.model import Clock, Model, Update

CUSTOMARY = {"alpha": 0.1, "beta": 0.01}  # the paper does not report its priors
# Priors that are fitted to labels which are still random grow large, and then no topics form.
FIRST_LEARNING_SWEEP = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class LDA(Model):
    """A reader picks one of their interests, and the interest picks a writer.

    Parameters
    ----------
    alpha
        The prior count of each topic in a reader: one number, or one for each topic.
        By default, one is learned for each topic.
    beta
        The prior count of each writer in a topic. By default it is learned.
    rule
        ``"exact"`` samples the declared model. ``"published"`` runs the paper's update and learns
        no priors: alpha is 0.1 and beta 0.01 unless they are given.

    Examples
    --------
    >>> from retinue.models import LDA
    >>> LDA(alpha=0.5, rule="published").settings
    {'alpha': 0.5, 'beta': 0.01, 'rule': 'published'}
    """

    # The declaration

    def declare(self, data: Data, prior: Prior) -> None:
        theta = self.declare_theta(data, prior)
        phi = self.declare_phi(data, prior)
        self.declare_edges(data, prior, theta, phi)

    def declare_theta(self, data: Data, prior: Prior) -> Any:
        """Draw and return theta_r ~ Dirichlet(alpha) for each reader."""
        alpha = self.declare_learned("alpha", prior)
        with numpyro.plate("readers", data.num_readers):
            return numpyro.sample("theta", dist.Dirichlet(alpha))

    def declare_phi(self, data: Data, prior: Prior) -> Any:
        """Draw and return phi_k ~ Dirichlet(beta) for each topic."""
        beta = self.declare_learned("beta", prior)
        return self.declare_topics(data, beta * jnp.ones(data.num_writers))

    def declare_topics(self, data: Data, prior_counts: Any) -> Any:
        """Draw and return phi_k ~ Dirichlet(prior_counts), to which any seeds s_k are added."""
        if data.seeds is not None:
            prior_counts = prior_counts + data.seeds.toarray()
        with numpyro.plate("topics", data.num_topics):
            return numpyro.sample("phi", dist.Dirichlet(prior_counts))

    def declare_edges(self, data: Data, prior: Prior, theta: Any, phi: Any) -> Any:
        """Draw z ~ theta_r and observe w ~ phi_z for each edge. Returns the labels z."""
        with numpyro.plate("edges", data.num_edges):
            label = numpyro.sample("label", dist.Categorical(theta[data.reader]))
            numpyro.sample("writer", dist.Categorical(phi[label]), obs=data.writer)
        return label

    def declare_learned(self, name: str, prior: Prior) -> Any:
        """Return a hyperparameter: a Gamma(1, 1) draw if it is learned, or its fixed value."""
        value = jnp.asarray(getattr(prior, name))
        if name not in self.learned:
            return value
        return numpyro.sample(name, dist.Gamma(jnp.ones(value.shape), 1.0).to_event())

    # The conditional

    @staticmethod
    def reader_part(n_rk: Any, prior: Prior) -> Any:
        """Return the numerator of theta_rk. Its divisor is the same for every topic."""
        return n_rk + prior.alpha

    @staticmethod
    def writer_part(n_kw: Any, prior: Prior) -> Any:
        """Return the numerator of phi_kw."""
        return n_kw + prior.beta

    @staticmethod
    def topic_part(n_k: Any, prior: Prior) -> Any:
        """Return one over the divisor of phi_kw."""
        return 1 / (n_k + prior.num_writers * prior.beta)

    def factors(self) -> Factors:
        """Return the three factors of Equation 7. A variant replaces some of them."""
        return Factors(self.reader_part, self.writer_part, self.topic_part)

    def conditional(self) -> Conditional:
        return self.factors()

    def smoothing(self) -> Factors:
        conditional = self.conditional()
        return conditional if isinstance(conditional, Factors) else self.factors()

    # The prior, and learning it

    def prior(self, data: Data) -> Prior:
        alpha, beta = self.settings["alpha"], self.settings["beta"]
        alpha = 1 / data.num_topics if alpha is None else alpha
        beta = CUSTOMARY["beta"] if beta is None else beta
        if np.ndim(alpha) and np.size(alpha) != data.num_topics:
            raise InputError(
                f"`alpha` has {np.size(alpha)} entries for {data.num_topics} topics. "
                "Give one number, or one for each topic."
            )
        return Prior(
            shared={"beta": float(beta), "num_writers": float(data.num_writers)},
            topic={"alpha": np.full(data.num_topics, alpha, float)},
        )

    @property
    def learned(self) -> tuple[str, ...]:
        return tuple(name for name in ("alpha", "beta") if self.settings[name] is None)

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        """Resample alpha and beta at every second sweep, once topics have begun to form."""
        if clock.sweep < FIRST_LEARNING_SWEEP or clock.sweep % 2:
            return None
        data, values = tables.data, dict[str, Any]()
        from_alpha = from_beta = 0.0
        if "alpha" in self.learned:
            in_topics = data.follows - (tables.path_readers if self.has_path else 0)
            values["alpha"], from_alpha = learn_prior(
                rng, prior.alpha, tables.reader_histogram, in_topics
            )
        if "beta" in self.learned:
            seeds = data.seed_totals[:-1]
            (values["beta"],), from_beta = learn_prior(
                rng,
                np.array([prior.beta]),
                tables.writer_histogram,
                np.rint(tables.topics - seeds).astype(int),
                data.num_writers,
                None if data.seeds is None else seeds,
            )
        return Update(values, from_alpha + from_beta)

    # What follows from one draw of the labels

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        hyperprior = -sum(np.sum(getattr(prior, name)) for name in self.learned)  # Gamma(1, 1)
        return super().log_joint(tables, prior) + float(hyperprior)

    def interval_prior(self, tables: CountTables, prior: Prior) -> Prior:
        """Share a learned prior out over all writers, those whom nobody follows included.

        Such writers are not in the graph, so beta is learned as if they did not exist, and comes
        out too high. The number of a writer's edges that were drawn from the prior is nearly
        Poisson. Its mean among the writers who have any tells what share of all writers they are.
        """
        if "beta" not in self.learned or self.smoothing().writer is not LDA.writer_part:
            return prior
        drawn = draws_from_prior(tables.writers, np.full(tables.data.num_writers, prior.beta))
        mean = max(drawn.sum() / max(np.count_nonzero(drawn), 1), 1.05)  # 1 has no solution
        rate = mean + special.lambertw(-mean * np.exp(-mean)).real  # rate / (1 - e^-rate) = mean
        return prior.updated({"beta": prior.beta * rate / mean})

    # Settings

    family = "lda"
    seedable = True
    alpha: float | Sequence[float] | None = None
    beta: float | None = None
    rule: str = "exact"

    def defaults(self) -> dict[str, Any]:
        return dict(CUSTOMARY) if self.rule == "published" else {}

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, "exact", "published")
        if np.ndim(self.alpha) == 1:  # type: ignore[arg-type]
            object.__setattr__(self, "alpha", tuple(np.asarray(self.alpha).tolist()))
        for value in self.alpha if isinstance(self.alpha, tuple) else [self.alpha]:
            require_number("alpha", value)
        require_number("beta", self.beta)

    @property
    def note(self) -> str:
        if self.name in ("lda", "polya-r"):
            return "The published rule and the exact conditional coincide."
        return super().note
