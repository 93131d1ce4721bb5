"""Checks of the further reasons to follow, from their declaration to a fit's lists."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.util import log_density
from scipy import sparse
from scipy.special import softmax

from retinue.arrays import Matrix, Vector, rows_to_one
from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.outcome import ROUNDING, Check, Outcome, judged, not_applicable
from retinue.inference.derivation.derived import derive
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.inference.em.reason_weights import learn_weights
from retinue.models import reasons
from retinue.models.lda import LDA
from retinue.models.walks import Walks
from retinue.posterior.run import Problem, Run
from retinue.posterior.sampled import Sampled
from retinue.predict.blending import Observed
from retinue.results.graph_fit import Fit

NAME = "reasons"
_EDGES, _REASONS, _WRITERS = 11, 3, 5
_SINGLE = 1e-4  # the paths are worked out in single precision


def check_reasons(checks: Sequence[str], seed: int) -> Iterator[Check]:
    """Yield a row for each check, under the names of a sampler's checks."""
    runs: dict[str, Callable[[np.random.Generator], Outcome]] = {
        "conditional": _check_conditional,
        "derived": _check_derived,
        "by_hand": _check_by_hand,
        "updates": _check_mode,
        "results": _check_results,
    }
    for name in checks:
        outcome = not_applicable("The weights are a mode of a pseudo-likelihood, found by EM.")
        if name in runs:
            with double_precision():
                outcome = runs[name](np.random.default_rng(seed))
        yield Check(NAME, "exact", name, *outcome)


def _check_conditional(rng: np.random.Generator) -> Outcome:
    data, q = _edges(rng)
    weights = rng.dirichlet(np.ones(_REASONS), reasons.NUM_KINDS)
    expected = softmax(np.asarray(_log_terms(data, weights)), axis=1)
    error = np.abs(reasons.conditional(weights, data["kind"], q) - expected).max()
    summary = "Each edge's reason, given the weights, is as the declared density has it."
    return judged(error, ROUNDING, summary, f"A reason's probability is off by {error:.3g}.")


def _check_derived(rng: np.random.Generator) -> Outcome:
    """With the weights integrated out, the other edges' counts and the prior take their place."""
    data, q = _edges(rng)
    derived, labels = (
        derive(reasons.declare, **data),
        {"reason": rng.integers(_REASONS, size=_EDGES)},
    )
    gaps = []
    for edge in range(_EDGES):
        counts = derived.counts(labels, without=("reason", edge))["weights"]
        actual = reasons.conditional(counts + reasons.gamma(_REASONS), data["kind"], q)[edge]
        gaps.append(np.abs(actual - derived.conditional("reason", edge, labels)).max())
    failure = f"The derived conditional is\n{derived}"
    return judged(np.max(gaps), ROUNDING, "The conditional is the derived one.", failure)


def _check_mode(rng: np.random.Generator) -> Outcome:
    """At a mode, the declared density is flat along every direction in which weights can move."""
    data, q = _edges(rng)

    def log_posterior(logits: Any) -> Any:
        # Each row of terms is the joint with one edge's reason varied and the others' held at 0.
        terms = _log_terms(data, jax.nn.softmax(logits))
        return terms[0, 0] + (jax.nn.logsumexp(terms, axis=1) - terms[:, 0]).sum()

    slope = jax.jit(jax.grad(log_posterior))(np.log(learn_weights(data["kind"], q)))
    error, summary = np.abs(np.asarray(slope)).max(), "EM ends at the declared posterior's mode."
    return judged(error, _SINGLE, summary, f"EM ends where the log density has slope {error:.3g}.")


def _check_by_hand(rng: np.random.Generator) -> Outcome:
    """Compare the walks with their equations, on a graph with a hub of each kind."""
    follows = _accounts(rng, 1100, 0.01)
    follows[0, 10:] = follows[10:, 1] = 1
    walks = Walks(sparse.csr_array(follows, dtype=np.float32), np.arange(len(follows)))
    gaps = {
        name: _gap(walks.weights(name, walks.readers).toarray(), expected)
        for name, expected in _equations(follows).items()
    }
    worst = max(gaps, key=gaps.__getitem__)
    failure = f"The path {worst!r} is off by a share of {gaps[worst]:.3g}."
    return judged(gaps[worst], _SINGLE, "Each path is as its equation says.", failure)


def _check_results(rng: np.random.Generator) -> Outcome:
    """Compare what the weights are learned from, and a fit's scores, with dense arithmetic."""
    follows, names = _accounts(rng, 60, rng.beta(0.5, 2, (60, 1))), list(reasons.REASONS)
    follows[0] = np.maximum(follows[0], follows[:, 0])  # this reader has nobody to follow back
    alone = _fit_at_random(rng, follows)
    each = alone.posterior.mixtures()
    topics = np.mean([theta.rows(slice(None)) @ phi.rows(slice(None)) for theta, phi in each], 0)
    new = (follows == 0) & ~np.eye(len(follows), dtype=bool)
    q = np.stack([topics, *_equations(follows).values()], axis=-1) * new[..., None]
    totals = q.sum(axis=1, keepdims=True)
    q = np.where(totals > 0, q / np.where(totals > 0, totals, 1), q[..., :1] / totals[..., :1])
    kind = np.sum(follows.sum(axis=1)[:, None] >= [3, 10, 30], axis=1)

    reader, writer = np.nonzero(new & (rng.random(new.shape) < 5 * q.mean(axis=-1)))
    paths = alone.exclusions.paths(names)
    learned = Observed.of(alone.recommender.scorer, paths, reader, writer).learn(names)
    weights = learn_weights(kind[reader], q[reader, writer])
    parts = q * weights[kind][:, None]
    owed = rows_to_one(parts[reader, writer]) * (totals[reader, 0] > 0)

    fit = Fit(Sampled(replace(alone.run, search={"reasons": learned._asdict()})))
    lists, scores = fit.recommend(n=len(follows)), np.zeros(follows.shape)
    scores[tuple(lists[side].str[1:].astype(int) for side in ("reader", "writer"))] = lists["score"]
    gaps = {
        "weights": _gap(np.array(learned.weights), weights),
        "shares": np.abs(fit.reasons.to_numpy()[1:] - owed.mean(axis=0)[1:]).max(),
        "scores": _gap(scores, parts.sum(axis=-1)),
    }
    worst = max(gaps, key=gaps.__getitem__)
    summary = "A fit's weights, shares and lists are those of dense arithmetic."
    return judged(gaps[worst], _SINGLE, summary, f"The {worst} are off by {gaps[worst]:.3g}.")


def _edges(rng: np.random.Generator) -> tuple[dict[str, Any], Matrix]:
    """Return the arguments of the declaration, and q at each edge's own writer."""
    q = rng.dirichlet(np.ones(_WRITERS), (_EDGES, _REASONS))
    kind, writer = rng.integers(3, size=_EDGES), rng.integers(_WRITERS, size=_EDGES)
    return {"kind": kind, "q": jnp.asarray(q), "writer": writer}, q[np.arange(_EDGES), :, writer]


def _log_terms(data: dict[str, Any], weights: Any) -> Any:
    """Return the declared log density with each reason for each edge, and 0 for all the others."""

    def density(reason: Any) -> Any:
        return log_density(reasons.declare, (), data, {"weights": weights, "reason": reason})[0]

    states = np.arange(_REASONS)[:, None] * np.eye(_EDGES, dtype=int)[:, None]
    return jax.jit(jax.vmap(jax.vmap(density)))(states)


def _accounts(rng: np.random.Generator, size: int, density: float | Vector) -> Matrix:
    """Return A for a random graph in which each account follows and is followed."""
    follows = (rng.random((size, size)) < density) | np.roll(np.eye(size, dtype=bool), 1, axis=1)
    return (follows | (follows.T & (rng.random((size, size)) < 0.1))).astype(float)


def _equations(a: Matrix) -> dict[str, Matrix]:
    """Write the equations of ``walks.py`` out a second time, with their constants."""
    d, f = a.sum(axis=1), a.sum(axis=0)
    onwards = a * (d <= 1000)[:, None]
    x = onwards / np.outer(d**0.5, f**0.25)
    s = (a * (f <= 1000)) @ x.T
    np.fill_diagonal(s, 0)
    s *= s > np.sort(s, axis=1)[:, [-51]] * (1 + 1e-5)
    return {
        "back": a.T * ((a * a.T).sum(axis=1) + 0.5) / (d + 2),
        "neighbours": (a + a.T) / (d + f) @ onwards,
        "similar": s**2 @ x,
    }


def _fit_at_random(rng: np.random.Generator, follows: Matrix) -> Fit:
    """Return a fit of LDA whose draws are random labels, since scoring needs no sampler."""
    ids, _ = Ids.encode([f"a{code:02}" for code in range(len(follows))])
    reader, writer = (codes.astype(np.int32) for codes in np.nonzero(follows))
    problem = Problem(Graph(reader, writer, ids, ids), LDA(alpha=0.3, beta=0.2), 3)
    draws = tuple(Draw(n, rng.integers(3, size=len(reader), dtype=np.uint8), {}) for n in (1, 2))
    chain = Chain(draws[-1], draws, {"sizes": np.bincount(draws[-1].labels, minlength=4)[None]})
    return Fit(Sampled(Run(problem, 0, Schedule(2, 0, 2), np.zeros((0, 2), int), (chain,))))


def _gap(actual: Matrix, expected: Matrix) -> float:
    """Return the largest difference, as a share of its row's largest entry."""
    largest = np.maximum(expected.max(axis=1, keepdims=True), 1e-12)
    return float(np.nan_to_num(np.abs(actual - expected) / largest, nan=np.inf).max())
