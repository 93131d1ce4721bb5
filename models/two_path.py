"""The two-path models (Cha et al. 2013, sections 4.3 and 4.5). ``paths.py`` has the story.

The paper gives each writer and each reader prior counts for the two paths:

    delta_w1   = C1 / lg f_w,   delta_w0   = max(0, 1 - delta_w1)       Equations 12 and 13
    epsilon_r1 = C4 / lg N_r,   epsilon_r0 = max(0, 1 - epsilon_r1)     Equations 19 and 20

Its rules draw path t with weight n_wt + delta_wt (side w, Equation 10), n_rt + epsilon_rt (side r)
or their product (side wr, Equation 17). They are the conditional of no model, because a writer
cannot decide the path by which it is drawn. The exact models turn this round by Bayes' rule. With
s = g_* / N:

    w:   g_w = f_w delta_w0,   1 - tau = s, held fixed because a learned share falls to zero
    r:   g_w = 0.1 f_w,        1 - tau_r ~ Beta(epsilon_r0, epsilon_r1)
    wr:  g_w = f_w delta_w0,   1 - tau_r ~ Beta(10 s, 10 (1 - s))
"""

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


@dataclass(frozen=True, kw_only=True, eq=False)
class TwoPath(Paths):
    """The more followers a writer has, the more of them came by the popularity path.

    Parameters
    ----------
    c1, c4
        The constants of Equations 12 and 19, by default 4.2 and 8.6. The path is open to writers
        with more than exp(c1) followers, and to readers with more than exp(c4) follows.
    path_share
        The share of all edges that the prior should put on the path. Give it in place of ``c1``
        and ``c4``, which are then worked out from it.
    side, alpha, beta, rule
        As for `Paths`.
    """

    # The declaration

    def declare_share(self, data: Data, prior: Prior) -> Any:
        if self.side == "w":
            return prior.share
        (able,) = np.nonzero(prior.epsilon0)
        if not len(able):
            return 0.0
        with numpyro.plate("readers with a path", len(able)):
            share = numpyro.sample("share", dist.Beta(prior.epsilon0[able], prior.epsilon1[able]))
        return jnp.zeros(data.num_readers).at[able].set(share)

    # The conditional: the weight of the path, where ``topics`` is the sum of the topics' weights

    @staticmethod
    def exact_shared(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Weigh the path if all readers take it with the fixed probability s."""
        return path_weight(prior.share / (1 - prior.share), counts, prior)

    @staticmethod
    def exact_by_reader(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Weigh the path with each reader's own probability of taking it integrated out."""
        odds = urn_odds(counts.reader, prior.follows, prior.epsilon0, prior.epsilon1)
        return path_weight(odds, counts, prior)

    @staticmethod
    def published_w(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Equation 10. The path is chosen first, so its odds multiply the topics' whole weight."""
        return topics * urn_odds(counts.writer, prior.followers, prior.delta0, prior.delta1)

    @staticmethod
    def published_r(counts: Counts, prior: Prior, topics: Any) -> Any:
        """The second factor of Equation 17."""
        return topics * urn_odds(counts.reader, prior.follows, prior.epsilon0, prior.epsilon1)

    @staticmethod
    def published_wr(counts: Counts, prior: Prior, topics: Any) -> Any:
        """Equation 17."""
        return TwoPath.published_r(counts, prior, TwoPath.published_w(counts, prior, topics))

    def factors(self) -> Factors:
        exact = self.exact_shared if self.side == "w" else self.exact_by_reader
        published = {"w": self.published_w, "r": self.published_r, "wr": self.published_wr}
        return super().factors()._replace(path=exact if self.exact else published[self.side])

    # The prior

    def prior(self, data: Data) -> Prior:
        delta0, delta1 = self._prior_counts(data.followers, self.settings["c1"])
        epsilon0, epsilon1 = self._prior_counts(data.follows, self.settings["c4"])
        g = 0.1 * data.followers if self.side == "r" else data.followers * delta0
        share = g.sum() / data.num_edges
        if self.side == "wr" and self.exact:
            epsilon0, epsilon1 = np.full((data.num_readers, 2), [10 * share, 10 * (1 - share)]).T
        return self.with_path(data, g).plus(
            shared={"share": share},
            reader={"epsilon0": epsilon0, "epsilon1": epsilon1},
            writer={"delta0": delta0, "delta1": delta1},
        )

    def _prior_counts(self, degree: Vector, constant: float | None) -> tuple[Vector, Vector]:
        """Return the counts for the path and for topics: Equations 13 and 12, or 20 and 19."""
        if constant is None:  # either path_share sets it, or this model does not use the result
            constant = 1.0 if self.path_share is None else constant_for(degree, self.path_share)
        return np.maximum(0, 1 - constant / lg(degree)), constant / lg(degree)

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        odds: Any = 1.0
        if "c1" in self._constants:
            odds = odds * (prior.delta0 / prior.delta1).astype(np.float32)[data.writer]
        if "c4" in self._constants:
            odds = odds * (prior.epsilon0 / prior.epsilon1).astype(np.float32)[data.reader]
        return self.start_with(rng, data, prior, odds / (1 + odds))

    def share(self, tables: CountTables, prior: Prior) -> tuple[Any, float]:
        if self.side != "w":
            return beta_share(tables.path_readers, prior.follows, prior.epsilon0, prior.epsilon1)
        on_path, s = len(tables.on_path), prior.share
        return s, float(special.xlogy([on_path, tables.data.num_edges - on_path], [s, 1 - s]).sum())

    # Settings

    family = "2path"
    seedable = True
    c1: float | None = None
    c4: float | None = None
    path_share: float | None = None

    @property
    def _constants(self) -> dict[str, float]:
        """The paper's values of those constants that this side and rule use."""
        uses_c4 = self.side == "r" or (self.side == "wr" and not self.exact)
        return ({"c1": 4.2} if "w" in self.side else {}) | ({"c4": 8.6} if uses_c4 else {})

    def defaults(self) -> dict[str, Any]:
        return super().defaults() | (self._constants if self.path_share is None else {})

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("c1", "c4"):
            require_number(name, getattr(self, name), low=1e-3)
            if getattr(self, name) is not None and name not in self._constants:
                raise InputError(f"{self.name} has no `{name}` under the {self.rule} rule.")
            if getattr(self, name) is not None and self.path_share is not None:
                raise InputError(f"Give `path_share` or `{name}`, not both.")
        require_number("path_share", self.path_share, 1e-6, 0.99)


def constant_for(degree: Vector, share: float) -> float:
    """Return the C1 (or C4) at which sum_w f_w max(0, 1 - C1 / lg f_w) / N equals ``share``.

    Keeping only the writers above some degree makes that sum a straight line in C1. The whole sum
    is the highest of those lines, so the answer is the largest of their solutions.
    """
    values, number = np.unique(degree, return_counts=True)
    mass = (values * number)[::-1] / degree.sum()
    return float(np.max((np.cumsum(mass) - share) / np.cumsum(mass / lg(values[::-1]))))
