"""The Polya-urn models (Cha et al. 2013, sections 4.2 and 4.5). `polya-w` is the default model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from retinue.arrays import Vector, count
from retinue.errors import InputError, require_choice, require_number
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Data
from retinue.models.core.lazy import dist, jnp, numpyro
from retinue.models.lda import CUSTOMARY, LDA


def writer_part(n_kw: Any, prior: Prior) -> Any:
    """n_kw + L pi_w."""
    return n_kw + prior.popularity


def topic_part(n_k: Any, prior: Prior) -> Any:
    """1 / (n_k + L)."""
    return 1 / (n_k + prior.strength)


def published_background(prior: Prior) -> Any:
    """lambda pi_w: the second term of Equation 8, added to LDA's phi_kw."""
    return prior.popularity


def reader_part(n_rk: Any, prior: Prior) -> Any:
    """n_rk + alpha_k + A_r: the reader's factor of Equation 16, times its first term's divisor."""
    return n_rk + prior.alpha + prior.activeness


@dataclass(frozen=True, kw_only=True, eq=False)
class Polya(LDA):
    """Each topic leans towards overall popularity, and an active reader towards every topic.

    Writer side: phi_k ~ Dirichlet(L pi), with pi_w = (f_w + 1) / (N + J) and L = lambda1 N / K.
    Reader side: theta_r ~ Dirichlet(alpha + A_r), with a fixed alpha and
    A_r = lambda2 (N_r - 1 + K alpha) (N_r + alpha) / (N + K alpha).

    Parameters
    ----------
    side
        ``"w"``, ``"r"`` or ``"wr"``.
    lambda1
        The odds of popularity against a topic's own counts: 0.1, or 0.2 with both sides.
    lambda2
        The strength of the reader side: 20.
    """

    side: str = "w"
    lambda1: float | None = None
    lambda2: float | None = None

    def __post_init__(self) -> None:
        require_choice("side", self.side, "w", "r", "wr")
        super().__post_init__()
        for name, side in (("lambda1", "w"), ("lambda2", "r")):
            if side not in self.side and getattr(self, name) is not None:
                raise InputError(f"{self.name} has no {name}. Use polya-{side} or polya-wr.")
        if "w" in self.side:
            self.fill_in(lambda1=0.1 if self.side == "w" else 0.2)
        if "r" in self.side:
            # The update for alpha needs a prior of alpha alone.
            self.fill_in(lambda2=20.0, alpha=CUSTOMARY["alpha"])
            if np.ndim(self.alpha):  # type: ignore[arg-type]
                raise InputError(f"{self.name} takes one alpha for all topics.")
        if self._popular_topics and self.beta is not None:
            raise InputError(f"Exact {self.name} has no beta: lambda1 sets its prior on writers.")
        require_number("lambda1", self.lambda1, **({} if self.rule == "exact" else {"low": 0}))
        require_number("lambda2", self.lambda2, low=0)

    def declare_theta(self, data: Data, prior: Prior) -> Any:
        if "r" not in self.side:
            return super().declare_theta(data, prior)
        concentration = jnp.asarray(prior.alpha + prior.activeness[:, None])
        with numpyro.plate("readers", data.num_readers):
            return numpyro.sample("theta", dist.Dirichlet(concentration))

    def declare_phi(self, data: Data, prior: Prior) -> Any:
        if not self.lambda1:
            return super().declare_phi(data, prior)
        # Both rules declare the same model, which only the exact one samples.
        popularity = prior.popularity if self.exact else _pseudo_counts(data, prior.strength)
        with numpyro.plate("topics", data.num_topics):
            return numpyro.sample("phi", dist.Dirichlet(jnp.asarray(popularity)))

    def factors(self) -> Factors:
        factors = super().factors()
        if "r" in self.side:
            factors = factors._replace(reader=reader_part)
        if self._popular_topics:
            return factors._replace(writer=writer_part, topic=topic_part)
        return factors._replace(background=published_background) if "w" in self.side else factors

    def prior(self, data: Data) -> Prior:
        prior = super().prior(data)
        total = data.num_edges if data.weight is None else data.weight.sum()
        if self.lambda1 is not None:
            strength = self.lambda1 * total / data.num_topics
            if self._popular_topics:
                popularity = _pseudo_counts(data, strength)
            else:
                popularity = self.lambda1 * data.followers / data.num_edges
            prior = prior.plus(shared={"strength": strength}, writer={"popularity": popularity})
        if self.lambda2 is not None:
            alpha, alpha_total = prior.alpha[0], prior.alpha.sum()
            follows = count(data.reader, data.num_readers, data.weight)
            others = follows - follows / np.maximum(data.follows, 1)  # N_r - 1, without weights
            share = (follows + alpha) / (total + alpha_total)
            prior = prior.plus(reader={"activeness": self.lambda2 * (others + alpha_total) * share})
        return prior

    @property
    def learned(self) -> tuple[str, ...]:
        return tuple(n for n in super().learned if not (n == "beta" and self._popular_topics))

    @property
    def name(self) -> str:
        return f"polya-{self.side}" if type(self) is Polya else super().name

    @property
    def exact(self) -> bool:
        return self.rule == "exact" or self.side == "r"

    @property
    def note(self) -> str:
        if self.side == "r":
            return "The published rule and the exact conditional coincide."
        if self.exact:
            return super().note
        return "Equation 8 adds a fixed share of popularity, which no Dirichlet prior does."

    @property
    def _popular_topics(self) -> bool:
        return "w" in self.side and self.rule == "exact"


def _pseudo_counts(data: Data, strength: float) -> Vector:
    """L pi_w."""
    return strength * (data.followers + 1) / (data.num_edges + data.num_writers)
