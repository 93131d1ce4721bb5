"""The Polya-urn models (Cha et al. 2013, sections 4.2 and 4.5). ``polya-w`` is the default model.

On the writer side, every topic leans towards the writers who are popular overall:

    phi_k ~ Dirichlet(L pi),   pi_w = (f_w + 1) / (N + J),   L = lambda1 N / K

    exact:       p(z = k)  is proportional to  (n_rk + alpha_k) (n_kw + L pi_w) / (n_k + L)
    Equation 8:  (n_rk + alpha_k) [(n_kw + beta) / (n_k + J beta) + lambda1 f_w / N]

On the reader side, an active reader leans towards every topic:

    theta_r ~ Dirichlet(alpha + A_r)
    A_r = lambda2 (N_r - 1 + K alpha) (N_r + alpha) / (N + K alpha)

The reader's factor is then n_rk + alpha + A_r, which is Equation 16 and is also exact.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from retinue.arrays import Vector, count
from retinue.errors import InputError, require_choice, require_number
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import CountTables, Data
from retinue.models.core.dirichlet import draws_from_prior
from retinue.models.core.lazy import dist, jnp, numpyro
from retinue.models.lda import CUSTOMARY, LDA


@dataclass(frozen=True, kw_only=True, eq=False)
class Polya(LDA):
    """LDA in which topics lean towards popular writers, or active readers towards every topic.

    Parameters
    ----------
    side
        ``"w"`` for the writer side, ``"r"`` for the reader side, or ``"wr"`` for both.
    lambda1
        The weight of overall popularity against a topic's own counts. By default 0.1, or 0.2
        with both sides.
    lambda2
        The strength of the reader side. By default 20.
    alpha, beta, rule
        As for `LDA`, except that the reader side takes one fixed alpha (by default 0.1), and the
        exact writer side has no beta.
    """

    # The declaration

    def declare_theta(self, data: Data, prior: Prior) -> Any:
        if "r" not in self.side:
            return super().declare_theta(data, prior)
        concentration = jnp.asarray(prior.alpha + prior.activeness[:, None])
        with numpyro.plate("readers", data.num_readers):
            return numpyro.sample("theta", dist.Dirichlet(concentration))

    def declare_phi(self, data: Data, prior: Prior) -> Any:
        if not self.settings["lambda1"]:
            return super().declare_phi(data, prior)
        # Both rules declare the same model, though only the exact one samples from it.
        popularity = prior.popularity if self.exact else self._pseudo_counts(data, prior.strength)
        return self.declare_topics(data, jnp.asarray(popularity))

    # The conditional

    @staticmethod
    def popular_writer_part(n_kw: Any, prior: Prior) -> Any:
        """Return n_kw + L pi_w."""
        return n_kw + prior.popularity

    @staticmethod
    def popular_topic_part(n_k: Any, prior: Prior) -> Any:
        """Return 1 / (n_k + L)."""
        return 1 / (n_k + prior.strength)

    @staticmethod
    def published_background(prior: Prior) -> Any:
        """Return lambda1 f_w / N, which Equation 8 adds to LDA's phi_kw."""
        return prior.added_share

    @staticmethod
    def active_reader_part(n_rk: Any, prior: Prior) -> Any:
        """Return n_rk + alpha + A_r."""
        return n_rk + prior.alpha + prior.activeness

    def factors(self) -> Factors:
        factors = super().factors()
        if "r" in self.side:
            factors = factors._replace(reader=self.active_reader_part)
        if self._exact_writer_side:
            return factors._replace(writer=self.popular_writer_part, topic=self.popular_topic_part)
        if "w" in self.side:
            return factors._replace(background=self.published_background)
        return factors

    # The prior

    def prior(self, data: Data) -> Prior:
        prior = super().prior(data)
        lambda1, lambda2 = self.settings["lambda1"], self.settings["lambda2"]
        total = data.num_edges if data.weight is None else data.weight.sum()  # N
        if "w" in self.side:
            strength = lambda1 * total / data.num_topics  # L
            if self._exact_writer_side:
                by_writer = {"popularity": self._pseudo_counts(data, strength)}
            else:
                by_writer = {"added_share": lambda1 * data.followers / data.num_edges}
            prior = prior.plus(shared={"strength": strength}, writer=by_writer)
        if "r" in self.side:
            alpha, alpha_total = prior.alpha[0], prior.alpha.sum()
            follows = count(data.reader, data.num_readers, data.weight)  # N_r
            others = follows - follows / np.maximum(data.follows, 1)  # less one edge's mean weight
            share = (follows + alpha) / (total + alpha_total)
            prior = prior.plus(reader={"activeness": lambda2 * (others + alpha_total) * share})
        return prior

    @staticmethod
    def _pseudo_counts(data: Data, strength: float) -> Vector:
        """Return L pi_w."""
        return strength * (data.followers + 1) / (data.num_edges + data.num_writers)

    @property
    def learned(self) -> tuple[str, ...]:
        return tuple(n for n in super().learned if not (n == "beta" and self._exact_writer_side))

    # What follows from one draw of the labels

    def interval_prior(self, tables: CountTables, prior: Prior) -> Prior:
        """Replace pi by its posterior mean under a flat Dirichlet prior.

        The model takes pi from the degrees, as if they were known beforehand. But a writer's
        followers in one topic attract one another, so the degrees scatter far more widely than pi
        does, and intervals that trust them are too narrow for the less followed writers. What
        speaks of pi_w is m_w, the number of its edges that were drawn from the prior and not
        copied from within a topic. Then pi ~ Dirichlet(1 + m) (Teh et al. 2006).
        """
        if not self._exact_writer_side:
            return super().interval_prior(tables, prior)
        popularity = prior.popularity
        for _ in range(3):  # m and pi depend on each other, but only a little
            m = draws_from_prior(tables.writers, popularity)
            popularity = prior.strength * (1 + m) / (1 + m).sum()
        return prior.updated({"popularity": popularity})

    # Settings

    family = "polya"
    seedable = True
    departure = "Equation 8 adds a fixed share of popularity, which no Dirichlet prior does."
    side: str = "w"
    lambda1: float | None = None
    lambda2: float | None = None

    def defaults(self) -> dict[str, Any]:
        defaults = super().defaults()
        if "w" in self.side:
            defaults["lambda1"] = 0.1 if self.side == "w" else 0.2
        if "r" in self.side:
            # The update that learns alpha holds only if alpha is the whole of the reader's prior.
            defaults |= {"lambda2": 20.0, "alpha": CUSTOMARY["alpha"]}
        return defaults

    def __post_init__(self) -> None:
        require_choice("side", self.side, "w", "r", "wr")
        super().__post_init__()
        for name, side in (("lambda1", "w"), ("lambda2", "r")):
            if side not in self.side and getattr(self, name) is not None:
                raise InputError(f"{self.name} has no `{name}`. Use polya-{side} or polya-wr.")
        if "r" in self.side and isinstance(self.alpha, tuple):
            raise InputError(f"{self.name} takes one `alpha` for all topics.")
        if self._exact_writer_side and self.beta is not None:
            raise InputError(f"Exact {self.name} has no `beta`: `lambda1` sets its prior.")
        require_number("lambda1", self.lambda1, **({} if self.rule == "exact" else {"low": 0}))
        require_number("lambda2", self.lambda2, low=0)

    @property
    def exact(self) -> bool:
        return self.rule == "exact" or self.side == "r"

    @property
    def _exact_writer_side(self) -> bool:
        return "w" in self.side and self.rule == "exact"
