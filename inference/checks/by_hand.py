"""The built-in models at their default settings, against the paper's formulas worked by hand.

A model's declaration and its conditional take their constants from the same `Model.prior`, so no
comparison of the two can find a wrong constant. This file therefore says everything a second time,
in plain arithmetic with the numbers written out, and shares no code with the models. Equation
numbers are those of Cha et al. 2013; docs/derivations.md gives the exact rules.
"""

from __future__ import annotations

from collections.abc import Callable
from math import exp, lgamma, log

import numpy as np

from retinue.arrays import Vector
from retinue.inference.checks.labellings import shown
from retinue.inference.checks.outcome import NotApplicable, Outcome, judged
from retinue.models.core.conditional import Factors
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.model import Model
from retinue.models.names import NAMES, model_named
from retinue.models.restoring import saved_name

R, J, K = 4, 6, 3
PATH = K
# (reader, writer, label, number of such edges). Reader 0 has more than exp(8.6) edges, and the
# writers have 5,906, 101, 100, 40, 2 and 1, so each of the paper's thresholds falls among them.
BLOCKS = (
    (0, 0, 0, 3000), (0, 0, 1, 1815), (0, 0, 2, 285), (0, 0, PATH, 800),
    (0, 1, 0, 4), (0, 1, 1, 60), (0, 1, PATH, 30), (0, 2, 2, 96), (0, 3, 1, 37),
    (1, 0, 2, 5), (1, 1, 2, 6), (1, 1, 0, 1), (1, 2, 0, 4), (1, 3, 2, 3), (1, 4, 0, 1),
    (2, 0, 1, 1), (2, 4, 1, 1),
    (3, 5, 2, 1),
)  # fmt: skip
N = sum(size for *_, size in BLOCKS)
FOLLOWS = [sum(size for r, _, _, size in BLOCKS if r == reader) for reader in range(R)]
FOLLOWERS = [sum(size for _, w, _, size in BLOCKS if w == writer) for writer in range(J)]
# Weights on edges are rounded to about a hundred-thousandth of their size, in each of three counts.
_RELATIVE_ROUNDING = 1e-4

Edge = tuple[int, int, int]


def check_by_hand(model: Model) -> Outcome:
    """Compare the conditional of one edge from each block, and p(w | r) for every pair."""
    if saved_name(model) not in NAMES:
        raise NotApplicable("Only the built-in models have constants from the paper.")
    rule = model.settings["rule"]
    model, worked = model_named(model.name, rule=rule), ByHand(model.name, rule == "exact")
    reader, writer, labels = np.repeat(
        [block[:3] for block in worked.blocks], [block[3] for block in worked.blocks], axis=0
    ).T
    data = model.weigh(Data(reader, writer, R, J, K))
    prior, conditional = model.prior(data), model.conditional()
    cases: dict[str, tuple[Vector, Vector]] = {}
    for edge in np.cumsum([size for *_, size in BLOCKS]) - 1:
        r, w, label = reader[edge], writer[edge], labels[edge]
        others = (np.arange(N) != edge) * (1.0 if data.weight is None else data.weight)
        groups = reader == r, writer == w, True
        counts = Counts(*(np.bincount(labels, others * g, K + model.has_path) for g in groups))
        given = prior.at(reader=r, writer=w, edge=edge)
        weights = conditional(counts, given)
        if isinstance(conditional, Factors) and conditional.moves and not conditional.moves(given):
            weights = np.eye(len(weights))[label]
        where = f"The conditional of an edge of reader {r} and writer {w} with label {label}"
        cases[where] = _normalised(worked.conditional((r, w, label))), _normalised(weights)
    theta, phi = model.predictive(CountTables(data, labels), prior).mixture()
    for r, actual in enumerate(theta.rows(slice(None)) @ phi.rows(slice(None))):
        cases[f"p(w | reader {r})"] = worked.predictive(r), actual

    def gap(where: str) -> float:
        expected, actual = cases[where]
        return float(np.nan_to_num(abs(actual - expected) / (expected + 1e-12), nan=np.inf).max())

    worst = max(cases, key=gap)
    return judged(
        gap(worst),
        _RELATIVE_ROUNDING,
        "At the default settings, conditionals and predictions are those worked out by hand.",
        f"{worst}: expected {shown(cases[worst][0])}, actual {shown(cases[worst][1])}.",
    )


class ByHand:
    """One model's formulas on `BLOCKS`. What the model learns is at its starting value."""

    def __init__(self, name: str, exact: bool) -> None:
        # For "polya-w+wlda-r", `sides` is {"polya": "w", "wlda": "r"}.
        self.sides = dict(part.partition("-")[::2] for part in name.split("+"))
        self.exact, self.polya = exact, self.sides.get("polya", "")
        self.path_side = self.sides.get("2path") or self.sides.get("hyperprior")
        learns = exact and "r" not in self.polya and not {"wlda", "f2step"} & set(self.sides)
        self.alpha, self.beta = 1 / K if learns else 0.1, 0.01
        self.blocks = [(r, w, k if self.path_side else k % K, size) for r, w, k, size in BLOCKS]

    def conditional(self, edge: Edge) -> list[float]:
        """Return a weight for each label of an edge, which is left out of the counts."""
        r, w, label = edge

        def n(reader: int | None = None, writer: int | None = None, k: int | None = None) -> float:
            return self.n(reader, writer, k) - self.rho(r, w) * (k in (None, label))

        def rising(x: float) -> float:
            return exp(lgamma(x + self.rho(r, w)) - lgamma(x))

        topics = []
        for k in range(K):
            reader, n_kw, n_k = self.theta(r, n(reader=r, k=k)), n(writer=w, k=k), n(k=k)
            if self.exact and "wlda" in self.sides:
                b, b_total = self.writer_prior(w), sum(map(self.writer_prior, range(J)))
                topics += [rising(reader) * rising(n_kw + b) / rising(n_k + b_total)]
            elif self.exact and "simple" in self.sides:
                topics += [reader * (n_kw + self.beta) * self.h(w) / n_k]
            else:
                topics += [reader * self.phi(w, n_kw, n_k)]
        if "f2step" in self.sides:  # in step 1
            return [*topics, 0] if FOLLOWERS[w] <= 100 else [k == label for k in range(K + 1)]
        if not self.path_side:
            return topics
        if not self.exact:
            return [*topics, sum(topics) * self.published_odds(r, w, n)]
        share, in_topics = self.share(r, n), n(reader=r) - n(reader=r, k=PATH)
        path = (n(writer=w, k=PATH) + self.g(w)) / (n(k=PATH) + sum(map(self.g, range(J))))
        return [*((1 - share) * t / (in_topics + K * self.alpha) for t in topics), share * path]

    def predictive(self, r: int) -> Vector:
        """Return p(w | r) for each writer."""
        n, total = self.n, np.zeros(J)
        theta = _normalised([self.theta(r, n(reader=r, k=k)) for k in range(K)])
        for k in range(K):
            n_kw = [n(writer=w, k=k) for w in range(J)]
            if "f2step" in self.sides:
                n_kw = [
                    c * (f <= 100 or c >= 0.05 * f) for c, f in zip(n_kw, FOLLOWERS, strict=True)
                ]
            phi = [self.phi(w, n_kw[w], sum(n_kw)) for w in range(J)]
            if "simple" in self.sides:  # Equation 5, or its exact form
                phi = [phi[w] * (self.h(w) if self.exact else FOLLOWERS[w] / N) for w in range(J)]
            total += theta[k] * _normalised(phi)
        if not self.path_side:
            return total
        if self.exact:
            g, share = [self.g(w) for w in range(J)], self.share(r, n)
        else:
            g, share = [f / N for f in FOLLOWERS], n(k=PATH) / N
            if "r" in self.path_side:
                share = (n(reader=r, k=PATH) + share) / (FOLLOWS[r] + 1)
        path = _normalised([n(writer=w, k=PATH) + g[w] for w in range(J)])
        return (1 - share) * total + share * path

    def n(
        self, reader: int | None = None, writer: int | None = None, k: int | None = None
    ) -> float:
        """Return the weighted number of edges with a given reader, writer and label."""
        return sum(
            size * self.rho(r, w)
            for r, w, label, size in self.blocks
            if reader in (None, r) and writer in (None, w) and k in (None, label)
        )

    def rho(self, r: int, w: int) -> float:
        """Return an edge's weight: Equations 15 and 18, with C2 = C3 = 2."""
        degrees = {"w": FOLLOWERS[w], "r": FOLLOWS[r], "wr": FOLLOWERS[w] * FOLLOWS[r]}
        return 2 / _lg(degrees[self.sides["wlda"]]) if "wlda" in self.sides else 1

    def theta(self, r: int, n_rk: float) -> float:
        """Return the reader's factor, up to a constant: Equation 7, or 16 with lambda2 = 20."""
        if "r" not in self.polya:
            return n_rk + self.alpha
        n_r, alpha_total = self.n(reader=r), K * self.alpha
        others = n_r - n_r / FOLLOWS[r]
        activeness = 20 * (n_r + self.alpha) / (self.n() + alpha_total)
        return n_rk + self.alpha + activeness * (others + alpha_total)

    def phi(self, w: int, n_kw: float, n_k: float) -> float:
        """Return the writer's factor: Equation 7, Equation 8, or the exact form of that."""
        share = (n_kw + self.writer_prior(w)) / (n_k + sum(map(self.writer_prior, range(J))))
        return share if self.exact else share + self.lambda1 * FOLLOWERS[w] / N

    @property
    def lambda1(self) -> float:
        """The weight of popularity in Equations 8 and 16."""
        return {"w": 0.1, "wr": 0.2}.get(self.polya, 0)

    def writer_prior(self, w: int) -> float:
        """Return beta, or L pi_w in its place."""
        if self.exact and "w" in self.polya:
            return self.lambda1 * self.n() / K * (FOLLOWERS[w] + 1) / (N + J)
        return self.beta

    def h(self, w: int) -> float:
        """Return h_kw of the exact simple model, where u_k starts at N / (K beta)."""
        x = N / (K * self.beta) * FOLLOWERS[w] / N
        return x / (1 + x)

    def published_odds(self, r: int, w: int, n: Callable[..., float]) -> float:
        """Return the odds of the path: Equations 10 and 17, with C1 = 4.2 and C4 = 8.6, or 21."""
        odds = 1.0
        for side in self.path_side or "":
            own, degree, constant = ({"writer": w}, FOLLOWERS[w], 4.2)
            if side == "r":
                own, degree, constant = ({"reader": r}, FOLLOWS[r], 8.6)
            path, topic = max(0, 1 - constant / _lg(degree)), constant / _lg(degree)
            if "hyperprior" in self.sides:
                path, topic = (n(k=PATH) + 1) / (n() + 2), (n() - n(k=PATH) + 1) / (n() + 2)
            odds *= (n(**own, k=PATH) + path) / (n(**own) - n(**own, k=PATH) + topic)
        return odds

    def g(self, w: int) -> float:
        """Return the exact models' prior count of a writer on the path."""
        if "hyperprior" in self.sides or self.path_side == "r":
            return 0.1 * FOLLOWERS[w]
        return FOLLOWERS[w] * max(0, 1 - 4.2 / _lg(FOLLOWERS[w]))

    def share(self, r: int, n: Callable[..., float]) -> float:
        """Return the exact models' probability that the next edge of a reader takes the path."""
        s, epsilon = sum(map(self.g, range(J))) / N, 8.6 / _lg(FOLLOWS[r])
        if "hyperprior" in self.sides:
            own = {} if self.path_side == "w" else {"reader": r}
            return (n(**own, k=PATH) + 1) / (n(**own) + 2)
        if self.path_side == "w":
            return s
        path, topic = (max(0, 1 - epsilon), epsilon)
        if self.path_side == "wr":
            path, topic = 10 * s, 10 * (1 - s)
        return (n(reader=r, k=PATH) + path) / (n(reader=r) + path + topic)


def _lg(x: float) -> float:
    return log(max(x, 2))


def _normalised(weights: list[float] | Vector) -> Vector:
    return np.array(weights, float) / sum(weights)
