"""The two-path models (Cha et al. 2013, sections 4.3 and 4.5)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from retinue.arrays import Vector
from retinue.errors import InputError, require_number
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.lazy import dist, jnp, numpyro, special
from retinue.models.paths import Paths, beta_share, lg, path_weight, urn_odds


def writer_odds(counts: Counts, prior: Prior) -> Any:
    """Equation 10."""
    return urn_odds(counts.writer, prior.followers, prior.delta0, prior.delta1)


def reader_odds(counts: Counts, prior: Prior) -> Any:
    """The second factor of Equation 17."""
    return urn_odds(counts.reader, prior.follows, prior.epsilon0, prior.epsilon1)


def published_w(counts: Counts, prior: Prior, topics: Any) -> Any:
    """The path is chosen first, so its odds multiply whatever weight the topics have."""
    return topics * writer_odds(counts, prior)


def published_r(counts: Counts, prior: Prior, topics: Any) -> Any:
    return topics * reader_odds(counts, prior)


def published_wr(counts: Counts, prior: Prior, topics: Any) -> Any:
    """Equation 17."""
    return topics * writer_odds(counts, prior) * reader_odds(counts, prior)


def exact_shared(counts: Counts, prior: Prior, topics: Any) -> Any:
    """One fixed share s for all readers."""
    return path_weight(prior.share / (1 - prior.share), counts, prior)


def exact_by_reader(counts: Counts, prior: Prior, topics: Any) -> Any:
    """Each reader's own share, integrated out."""
    return path_weight(reader_odds(counts, prior), counts, prior)


@dataclass(frozen=True, kw_only=True, eq=False)
class TwoPath(Paths):
    """The more followers a writer has, the more of them came by the popularity path.

    With delta_w0 from Equation 13, g_w = f_w delta_w0 and s = g_* / N, the exact models are:

    - w: 1 - tau = s. It is held there because a learned share falls to zero.
    - r: 1 - tau_r ~ Beta(epsilon_r0, epsilon_r1), and g_w = 0.1 f_w.
    - wr: 1 - tau_r ~ Beta(10 s, 10 (1 - s)).

    Parameters
    ----------
    c1, c4
        The constants of Equations 12 and 19: 4.2 and 8.6. The path is open to writers with more
        than exp(c1) followers, and to readers with more than exp(c4) follows.
    path_share
        In their place: the share of edges that the prior should put on the path.
    """

    c1: float | None = None
    c4: float | None = None
    path_share: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        used = {"c1": 4.2} if "w" in self.side else {}
        if self.side == "r" or (self.side == "wr" and not self.exact):
            used["c4"] = 8.6
        for name in ("c1", "c4"):
            require_number(name, getattr(self, name), low=1e-3)
            if getattr(self, name) is not None and name not in used:
                raise InputError(f"{self.name} has no {name} under the {self.rule} rule.")
            if getattr(self, name) is not None and self.path_share is not None:
                raise InputError(f"Give path_share or {name}, not both.")
        require_number("path_share", self.path_share, 1e-6, 0.99)
        if self.path_share is None:
            self.fill_in(**used)

    def declare_share(self, data: Data, prior: Prior) -> Any:
        if self.side == "w":
            return prior.share
        (able,) = np.nonzero(prior.epsilon0)
        if not len(able):
            return 0.0
        with numpyro.plate("readers with a path", len(able)):
            share = numpyro.sample("share", dist.Beta(prior.epsilon0[able], prior.epsilon1[able]))
        return jnp.zeros(data.num_readers).at[able].set(share)

    def factors(self) -> Factors:
        published = {"w": published_w, "r": published_r, "wr": published_wr}[self.side]
        exact = exact_shared if self.side == "w" else exact_by_reader
        return super().factors()._replace(path=exact if self.exact else published)

    def prior(self, data: Data) -> Prior:
        delta0, delta1 = self._urn(data.followers, self.c1)
        epsilon0, epsilon1 = self._urn(data.follows, self.c4)
        g = 0.1 * data.followers if self.side == "r" else data.followers * delta0
        share = g.sum() / data.num_edges
        if self.side == "wr" and self.exact:
            epsilon0, epsilon1 = np.full((data.num_readers, 2), [10 * share, 10 * (1 - share)]).T
        return self.with_path(data, g).plus(
            shared={"share": share},
            reader={"epsilon0": epsilon0, "epsilon1": epsilon1},
            writer={"delta0": delta0, "delta1": delta1},
        )

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        odds: Any = 1.0
        if "w" in self.side:
            odds = odds * (prior.delta0 / prior.delta1).astype(np.float32)[data.writer]
        if self.side == "r" or (self.side == "wr" and not self.exact):
            odds = odds * (prior.epsilon0 / prior.epsilon1).astype(np.float32)[data.reader]
        return self.start_with(rng, data, prior, odds / (1 + odds))

    def share(self, tables: CountTables, prior: Prior) -> tuple[Any, float]:
        if self.side != "w":
            return beta_share(tables.path_readers, prior.follows, prior.epsilon0, prior.epsilon1)
        on_path, s = len(tables.on_path), prior.share
        return s, float(special.xlogy([on_path, tables.data.num_edges - on_path], [s, 1 - s]).sum())

    @property
    def name(self) -> str:
        return f"2path-{self.side}" if type(self) is TwoPath else super().name

    def _urn(self, degree: Vector, constant: float | None) -> tuple[Vector, Vector]:
        """Equations 12 and 13, or 19 and 20."""
        if constant is None:
            constant = 1.0 if self.path_share is None else constant_for(degree, self.path_share)
        return np.maximum(0, 1 - constant / lg(degree)), constant / lg(degree)


def constant_for(degree: Vector, share: float) -> float:
    """Return the C1 (or C4) at which sum_w f_w max(0, 1 - C1 / lg f_w) / N equals ``share``.

    That sum is the largest of the straight lines got by keeping only the highest degrees.
    """
    values, number = np.unique(degree, return_counts=True)
    mass = (values * number)[::-1] / degree.sum()
    return float(np.max((np.cumsum(mass) - share) / np.cumsum(mass / lg(values[::-1]))))
