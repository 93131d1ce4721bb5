"""Latent Dirichlet allocation on a follow graph (Cha et al. 2013, section 3.2)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from retinue.errors import InputError, require_choice, require_number
from retinue.models.core.conditional import Conditional, Factors, Prior
from retinue.models.core.counts import CountTables, Data
from retinue.models.core.dirichlet import learn_prior
from retinue.models.core.lazy import dist, jnp, numpyro
from retinue.models.model import Clock, Model, Update

CUSTOMARY = {"alpha": 0.1, "beta": 0.01}  # the paper does not report its priors
# Priors fitted to labels that are still random grow large, and then no topics form.
FIRST_LEARNING_SWEEP = 12


def reader_part(n_rk: Any, prior: Prior) -> Any:
    """n_rk + alpha_k: the numerator of Equation 7's first factor, whose divisor is constant."""
    return n_rk + prior.alpha


def writer_part(n_kw: Any, prior: Prior) -> Any:
    """n_kw + beta."""
    return n_kw + prior.beta


def topic_part(n_k: Any, prior: Prior) -> Any:
    """1 / (n_k + J beta)."""
    return 1 / (n_k + prior.num_writers * prior.beta)


@dataclass(frozen=True, kw_only=True, eq=False)
class LDA(Model):
    """A reader picks one of their interests, and the interest picks a writer.

    Parameters
    ----------
    alpha
        The prior count of each topic in a reader: one number, or one for each topic.
        None learns one for each topic.
    beta
        The prior count of each writer in a topic. None learns it.
    rule
        ``"exact"`` samples the declared model. ``"published"`` runs the paper's update and learns
        no priors: alpha is 0.1 and beta 0.01 unless they are given.
    """

    alpha: float | Sequence[float] | None = None
    beta: float | None = None
    rule: str = "exact"

    def __post_init__(self) -> None:
        require_choice("rule", self.rule, "exact", "published")
        if np.ndim(self.alpha) == 1:  # type: ignore[arg-type]
            object.__setattr__(self, "alpha", tuple(np.asarray(self.alpha).tolist()))
        for value in self.alpha if isinstance(self.alpha, tuple) else [self.alpha]:
            require_number("alpha", value)
        require_number("beta", self.beta)
        if self.rule == "published":
            self.fill_in(**CUSTOMARY)

    def declare(self, data: Data, prior: Prior) -> None:
        self.declare_edges(
            data, prior, self.declare_theta(data, prior), self.declare_phi(data, prior)
        )

    def declare_theta(self, data: Data, prior: Prior) -> Any:
        """theta_r ~ Dirichlet(alpha)."""
        alpha = self.declare_learned("alpha", prior)
        with numpyro.plate("readers", data.num_readers):
            return numpyro.sample("theta", dist.Dirichlet(alpha))

    def declare_phi(self, data: Data, prior: Prior) -> Any:
        """phi_k ~ Dirichlet(beta)."""
        beta = self.declare_learned("beta", prior)
        with numpyro.plate("topics", data.num_topics):
            return numpyro.sample("phi", dist.Dirichlet(beta * jnp.ones(data.num_writers)))

    def declare_edges(self, data: Data, prior: Prior, theta: Any, phi: Any) -> Any:
        """z ~ theta_r, then w ~ phi_z. Returns the labels z."""
        with numpyro.plate("edges", data.num_edges):
            label = numpyro.sample("label", dist.Categorical(theta[data.reader]))
            numpyro.sample("writer", dist.Categorical(phi[label]), obs=data.writer)
        return label

    def declare_learned(self, name: str, prior: Prior) -> Any:
        """A hyperparameter: Gamma(1, 1) if it is learned, and otherwise its fixed value."""
        value = jnp.asarray(getattr(prior, name))
        if name not in self.learned:
            return value
        return numpyro.sample(name, dist.Gamma(jnp.ones(value.shape), 1.0).to_event())

    def conditional(self) -> Conditional:
        """Equation 7."""
        return self.factors()

    def factors(self) -> Factors:
        """The parts of the conditional, for variants to change."""
        return Factors(reader_part, writer_part, topic_part)

    def smoothing(self) -> Factors:
        conditional = self.conditional()
        return conditional if isinstance(conditional, Factors) else self.factors()

    def prior(self, data: Data) -> Prior:
        alpha = 1 / data.num_topics if self.alpha is None else self.alpha
        if np.ndim(alpha) and np.size(alpha) != data.num_topics:
            raise InputError(
                f"alpha has {np.size(alpha)} entries for {data.num_topics} topics. "
                "Give one number, or one for each topic."
            )
        beta = CUSTOMARY["beta"] if self.beta is None else self.beta
        return Prior(
            shared={"beta": float(beta), "num_writers": float(data.num_writers)},
            topic={"alpha": np.full(data.num_topics, alpha, float)},
        )

    @property
    def learned(self) -> tuple[str, ...]:
        return tuple(name for name in CUSTOMARY if getattr(self, name) is None)

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        if clock.sweep < FIRST_LEARNING_SWEEP or clock.sweep % 2:
            return None
        values: dict[str, Any] = {}
        reader_gain = writer_gain = 0.0
        if "alpha" in self.learned:
            sizes = tables.data.follows - (tables.path_readers if self.has_path else 0)
            values["alpha"], reader_gain = learn_prior(
                rng, prior.alpha, tables.reader_histogram, sizes
            )
        if "beta" in self.learned:
            (values["beta"],), writer_gain = learn_prior(
                rng,
                np.array([prior.beta]),
                tables.writer_histogram,
                tables.topics,
                tables.data.num_writers,
            )
        return Update(values, reader_gain + writer_gain)

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        hyperprior = -sum(np.sum(getattr(prior, name)) for name in self.learned)
        return super().log_joint(tables, prior) + float(hyperprior)

    @property
    def name(self) -> str:
        return "lda" if type(self) is LDA else super().name

    @property
    def note(self) -> str:
        if self.name == "lda":
            return "The published rule and the exact conditional coincide."
        return super().note

    def fill_in(self, **defaults: Any) -> None:
        """Give a value to settings that were left out, while the model is being made."""
        for name, value in defaults.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, value)

    def with_fixed_priors(self) -> Self:
        """Return this model with the customary alpha and beta in place of learned ones."""
        fixed: dict[str, Any] = {n: CUSTOMARY[n] for n in self.learned if n in CUSTOMARY}
        return replace(self, **fixed)
