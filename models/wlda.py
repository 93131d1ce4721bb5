"""The weight models (Cha et al. 2013, sections 4.4 and 4.5), over LDA or a Polya-urn model.

Each edge counts by a weight rho, which is smaller for popular writers or for active readers:

    w:  C2 / lg f_w  (Equation 15)      r:  C2 / lg N_r      wr:  C3 / lg(f_w N_r)  (Equation 18)

The published rule (Equation 14) is the base model's conditional on the weighted counts.

No story generates weighted edges. But raising each edge's probability to the power rho gives a
proper joint distribution, and that is the exact model. With R(x) = Gamma(x + rho) / Gamma(x):

    p(z = k)  is proportional to  R(n_rk + alpha_k) R(n_kw + beta) / R(n_k + J beta)

The two rules agree where rho is 1. Over a Polya-urn model, its priors stand for alpha and beta.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from retinue.arrays import Vector
from retinue.errors import InputError, require_choice, require_number
from retinue.models.core.conditional import Conditional, Factors, Prior
from retinue.models.core.counts import Counts, Data
from retinue.models.core.lazy import numpyro
from retinue.models.lda import CUSTOMARY, LDA
from retinue.models.model import Model
from retinue.models.polya import Polya
from retinue.models.weights import HEAVIEST, SCHEMES, edge_weights

_ALPHA_WITH_VALUES = 0.03  # the paper's 0.1 can cost more recall than such weights gain


@dataclass(frozen=True, kw_only=True, eq=False)
class WLDA(Model):
    """A model in which the edges of popular writers, or of active readers, count for less.

    Parameters
    ----------
    base
        The model whose edges are weighted, with its priors and its rule. Priors cannot be learned
        from weighted counts, so alpha is 0.1 (0.03 with weights from values) and beta 0.01,
        unless the base is given others.
    side
        Whose degree sets the weight: the writer's (``"w"``), the reader's (``"r"``) or both
        (``"wr"``).
    weights
        ``"frequency"`` (the paper's), ``"probability"``, ``"pagerank"`` or ``"pmi"``.
        ``"values"`` takes them from the graph's column of counts, whatever the side. Or a weight
        for each edge, above 0 and at most 4, in the order of ``graph.to_frame()``.
    c2, c3
        The constant of the weights by frequency, with one side and with both. By default 2.
    """

    # The declaration

    def declare(self, data: Data, prior: Prior) -> None:
        base = self.fixed_base
        theta, phi = base.declare_theta(data, prior), base.declare_phi(data, prior)
        with numpyro.handlers.scale(scale=prior.weight):
            base.declare_edges(data, prior, theta, phi)

    # The conditional

    def conditional(self) -> Conditional:
        factors = self.fixed_base.factors()
        return Tempered(factors) if self.exact else factors

    def smoothing(self) -> Factors:
        return self.fixed_base.factors()

    # The weights and the prior

    def weigh(self, data: Data) -> Data:
        if isinstance(self.weights, str):
            constant = self.settings["c2"] or self.settings["c3"] or 1
            return data.weighted(edge_weights(data, self.weights, self.side, constant))
        if len(self.weights) != data.num_edges:
            raise InputError(
                f"There are {len(self.weights):,} weights for {data.num_edges:,} edges. "
                "Give one for each row of graph.to_frame()."
            )
        return data.weighted(np.asarray(self.weights))

    def prior(self, data: Data) -> Prior:
        typical = np.sqrt(data.num_edges / data.num_topics) / 100  # see `Tempered`
        prior = self.fixed_base.prior(data)
        return prior.plus(shared={"typical": typical}, edge={"weight": data.weight})

    @cached_property
    def fixed_base(self) -> LDA:
        """The base model, with the customary alpha and beta in place of learned ones."""
        by_values = isinstance(self.weights, str) and self.weights == "values"
        usual = {**CUSTOMARY, "alpha": _ALPHA_WITH_VALUES} if by_values else CUSTOMARY
        fixed: dict[str, Any] = {n: usual[n] for n in self.base.learned if n in usual}
        return replace(self.base, **fixed)

    # Settings

    family = "wlda"
    seedable = True
    exact_note = "The sampler is exact for the joint whose edge terms are raised to their weights."
    departure = (
        "Equation 7 on weighted counts is a conditional of no joint unless every weight is 1."
    )
    base: LDA = field(default_factory=LDA)
    side: str = "w"
    weights: str | Sequence[float] | Vector = "frequency"
    c2: float | None = None
    c3: float | None = None

    def defaults(self) -> dict[str, Any]:
        by_frequency = isinstance(self.weights, str) and self.weights == "frequency"
        return {"c3" if self.side == "wr" else "c2": 2.0} if by_frequency else {}

    def __post_init__(self) -> None:
        require_choice("side", self.side, "w", "r", "wr")
        # The exact conditional is built from the base's three factors, and from nothing else.
        plain = isinstance(self.base, LDA) and type(self.base).declare is LDA.declare
        if not plain or self.base.has_path or self.base.conditional() != self.base.factors():
            name = getattr(self.base, "name", self.base)
            raise InputError(f"The edges of {name} cannot be weighted. Use lda or a polya model.")
        if isinstance(self.weights, str):
            require_choice("weights", self.weights, *SCHEMES)
        else:
            object.__setattr__(self, "weights", _checked(self.weights))
        for name in ("c2", "c3"):
            require_number(name, getattr(self, name), 1e-3, HEAVIEST * np.log(2))
            if getattr(self, name) is not None and name not in self.defaults():
                raise InputError(f"{self.name} with these weights has no `{name}`.")

    @property
    def rule(self) -> str:
        """The base model's rule."""
        return self.base.rule

    @property
    def name(self) -> str:
        if type(self) is not WLDA or type(self.base) is LDA:
            return super().name
        return f"{self.base.name}+{super().name}"

    @property
    def settings(self) -> dict[str, Any]:
        """The base model's settings and this model's own, in one dictionary."""
        own, of_base = super().settings, self.fixed_base.settings
        del own["base"]
        if type(self) is WLDA and type(self.base) in (LDA, Polya):  # the name describes the base
            return of_base | own
        of_base = {f"base_{name}" if name in own else name: v for name, v in of_base.items()}
        return {"base": self.base.name} | of_base | own


class Tempered(NamedTuple):
    """The exact conditional, built from the base model's factors."""

    factors: Factors

    def __call__(self, counts: Counts, prior: Prior) -> Any:
        rho = prior.weight
        (reader, reader_rest), (writer, writer_rest), (topic, topic_rest) = (
            rising(self.factors.reader(counts.reader, prior), rho),
            rising(self.factors.writer(counts.writer, prior), rho),
            rising(1 / self.factors.topic(counts.topic, prior), rho),
        )
        arrays = counts.topic.__array_namespace__()
        # `typical` is the same for every topic. It keeps the power within single precision's range.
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


def _checked(weights: Any) -> Vector:
    try:
        array = np.array(weights, float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"`weights` must be one of {', '.join(SCHEMES)}, or numbers.") from None
    (bad,) = np.nonzero(~((array > 0) & (array <= HEAVIEST)))
    if len(bad):
        raise InputError(
            f"Weight number {bad[0]} is {array[bad[0]]}. Scale the weights to be above 0 and at "
            f"most {HEAVIEST:g}."
        )
    array.flags.writeable = False
    return array
