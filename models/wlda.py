"""The weight models (Cha et al. 2013, sections 4.4 and 4.5), over LDA or a Polya-urn model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from retinue.arrays import Vector
from retinue.errors import InputError, require_choice, require_number
from retinue.models.core.conditional import Conditional, Factors, Prior
from retinue.models.core.counts import Counts, Data
from retinue.models.core.lazy import numpyro
from retinue.models.lda import LDA
from retinue.models.model import Model
from retinue.models.weights import HEAVIEST, SCHEMES, edge_weights


class Tempered(NamedTuple):
    """R(n_rk + alpha) R(n_kw + beta) / R(n_k + J beta), with R(x) = Gamma(x + rho) / Gamma(x)."""

    factors: Factors

    def __call__(self, counts: Counts, prior: Prior) -> Any:
        rho = prior.weight
        (reader, reader_rest), (writer, writer_rest), (topic, topic_rest) = (
            rising(self.factors.reader(counts.reader, prior), rho),
            rising(self.factors.writer(counts.writer, prior), rho),
            rising(1 / self.factors.topic(counts.topic, prior), rho),
        )
        arrays = counts.topic.__array_namespace__()
        # Dividing by the usual size of the power's base keeps the weights in single precision.
        power = arrays.exp(rho * arrays.log(reader * writer / topic * prior.typical))
        return power * (reader_rest * writer_rest / topic_rest)


def rising(x: Any, rho: Any) -> tuple[Any, Any]:
    """Return m and c such that Gamma(x + rho) / Gamma(x) = m^rho c, to six digits for rho <= 4.

    A difference of log-gammas loses all its digits in single precision. This steps x up by four
    and then uses Stirling's series about the midpoint m, whose odd terms vanish.
    """
    m, s = x + (3.5 + rho / 2), rho * rho
    y, a = 1 / (m * m), rho * (1 - s)
    last = a * (3 * s * s - 18 * s + 31) / 8064 + y * (
        a * (((5 * s - 55) * s + 239) * s - 381) / 92160
    )
    series = y * (a / 24 + y * (a * (3 * s - 7) / 960 + y * last))
    steps = (x / (x + rho)) * ((x + 1) / (x + 1 + rho))
    steps *= (x + 2) * (x + 3) / ((x + 2 + rho) * (x + 3 + rho))
    return m, steps * (1 + series * (1 + series * (1 / 2 + series * (1 / 6 + series / 24))))


@dataclass(frozen=True, kw_only=True, eq=False)
class WLDA(Model):
    """Each edge counts by a weight rho, which is smaller for popular writers or active readers.

    No story generates weighted edges, but raising each edge's likelihood to the power rho gives a
    proper joint, and that is the exact model. Priors are fixed, as learning needs whole counts.

    Parameters
    ----------
    base
        The model whose edges are weighted, with its priors and its rule.
    side
        ``"w"``, ``"r"`` or ``"wr"``: whose degree sets the weight.
    weights
        A scheme of `retinue.models.weights.edge_weights`, or a weight above 0 and at most 4 for
        each edge, in the order of ``graph.to_frame()``.
    c2, c3
        The constant of the weights by frequency, with one side and with both: 2.
    """

    base: LDA = field(default_factory=LDA)
    side: str = "w"
    weights: str | Sequence[float] | Vector = "frequency"
    c2: float | None = None
    c3: float | None = None

    def __post_init__(self) -> None:
        require_choice("side", self.side, "w", "r", "wr")
        # Tempering uses the three parts of the factors and nothing else of the base.
        plain = isinstance(self.base, LDA) and type(self.base).declare is LDA.declare
        if not plain or self.base.has_path or self.base.conditional() != self.base.factors():
            name = getattr(self.base, "name", self.base)
            raise InputError(f"The edges of {name} cannot be weighted. Use lda or a polya model.")
        object.__setattr__(self, "base", self.base.with_fixed_priors())
        if isinstance(self.weights, str):
            require_choice("weights", self.weights, *SCHEMES)
        else:
            object.__setattr__(self, "weights", _checked(self.weights))
        by_frequency = isinstance(self.weights, str) and self.weights == "frequency"
        for name, used in (("c2", self.side != "wr"), ("c3", self.side == "wr")):
            require_number(name, getattr(self, name), 1e-3, HEAVIEST * np.log(2))
            if getattr(self, name) is not None and not (used and by_frequency):
                raise InputError(f"{self.name} with these weights has no {name}.")
            if getattr(self, name) is None and used and by_frequency:
                object.__setattr__(self, name, 2.0)

    def declare(self, data: Data, prior: Prior) -> None:
        theta, phi = self.base.declare_theta(data, prior), self.base.declare_phi(data, prior)
        with numpyro.handlers.scale(scale=prior.weight):
            self.base.declare_edges(data, prior, theta, phi)

    def conditional(self) -> Conditional:
        """As published, the base's rule on weighted counts (Equation 14)."""
        return Tempered(self.base.factors()) if self.exact else self.base.factors()

    def smoothing(self) -> Factors:
        return self.base.factors()

    def weigh(self, data: Data) -> Data:
        if isinstance(self.weights, str):
            return data.weighted(
                edge_weights(data, self.weights, self.side, self.c2 or self.c3 or 1)
            )
        if len(self.weights) != data.num_edges:
            raise InputError(
                f"There are {len(self.weights):,} weights for {data.num_edges:,} edges. "
                "Give one for each row of graph.to_frame()."
            )
        return data.weighted(np.asarray(self.weights))

    def prior(self, data: Data) -> Prior:
        typical = np.sqrt(data.num_edges / data.num_topics) / 100
        return self.base.prior(data).plus(shared={"typical": typical}, edge={"weight": data.weight})

    @property
    def settings(self) -> dict[str, Any]:
        own = {name: value for name, value in super().settings.items() if name != "base"}
        return {**self.base.settings, **own}

    @property
    def name(self) -> str:
        return (
            f"wlda-{self.side}" if self.base.name == "lda" else f"{self.base.name}+wlda-{self.side}"
        )

    @property
    def exact(self) -> bool:
        return self.base.rule == "exact"

    @property
    def note(self) -> str:
        if self.exact:
            return (
                "The sampler is exact for the joint whose edge terms are raised to their weights."
            )
        return (
            "Equation 7 on weighted counts is a conditional of no joint unless every weight is 1."
        )


def _checked(weights: Any) -> Vector:
    try:
        array = np.array(weights, float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"weights must be one of {', '.join(SCHEMES)}, or numbers.") from None
    (bad,) = np.nonzero(~((array > 0) & (array <= HEAVIEST)))
    if len(bad):
        raise InputError(
            f"Weight number {bad[0]} is {array[bad[0]]}. Scale the weights to be above 0 and at "
            f"most {HEAVIEST:g}."
        )
    array.flags.writeable = False
    return array
