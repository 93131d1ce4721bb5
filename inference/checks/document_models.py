"""Checks of the models of documents, for `retinue.verify`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from inspect import signature

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.util import log_density
from scipy import sparse

from retinue.arrays import AnyArray, Matrix
from retinue.inference.checks.community_checks import check_communities
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.fixtures import THREE_TOPICS, large_graph
from retinue.inference.checks.outcome import (
    CHECKS,
    Check,
    NotApplicable,
    Outcome,
    finding,
    judged,
    not_applicable,
)
from retinue.inference.checks.small_programs import evaluated
from retinue.inference.checks.suite import check_model
from retinue.inference.em.expectation import Expectation
from retinue.inference.em.solver import EM
from retinue.inference.em.surfer import Surfer
from retinue.models.limtm import LIMTM
from retinue.models.link_prior import LinkPrior
from retinue.models.plsa import PLSA, Parameters

_DOCUMENTS, _WORDS, _TOPICS = 5, 6, 3
_PROBLEMS, _STEPS = 40, 25
# EM works in single precision, with seven digits; sums of a few dozen terms keep five.
_ROUNDING = 1e-5


def check_documents(name: str, checks: Sequence[str] = CHECKS, seed: int = 0) -> Iterator[Check]:
    """Yield the rows of one of the models of documents."""
    if name == "link-prior":
        yield from _check_link_prior(checks, seed)
    elif name == "plsa":
        yield from check_em(PLSA(eta=0.3), checks, seed)
    else:
        for rule in ("exact", "published"):
            yield from check_em(LIMTM(eta=0.3, xi=0.4, rule=rule), checks, seed)
        yield from check_communities(checks, seed)


def check_em(model: PLSA, checks: Sequence[str] = CHECKS, seed: int = 0) -> Iterator[Check]:
    """Check EM under the names of a sampler's checks.

    ``conditional`` is the update, ``log_joint`` the objective, and ``chain`` a run of updates.
    """
    rule = getattr(model, "rule", "exact")
    runs: dict[str, Callable[[PLSA, int], Outcome]] = {
        "conditional": _check_update,
        "by_hand": _check_by_hand,
        "log_joint": _check_objective,
        "chain": _check_ascent,
        "seeds": _check_seeds,
    }
    for name in checks:
        try:
            if name not in runs:
                raise NotApplicable("EM finds a mode, and draws no samples.")
            outcome = runs[name](model, seed)
        except NotApplicable as reason:
            outcome = not_applicable(str(reason))
        yield Check(model.name, rule, name, *outcome)


def counter_example(rule: str) -> tuple[float, float]:
    """Return L before and after one update, on two documents with one word and one topic."""
    em = _em(LIMTM(xi=0.5, rule=rule), np.array([[3], [1]]), np.zeros((1, 1)))
    gamma = np.full((2, 1), 0.5)
    after, before = em.step(
        Parameters(np.ones(1), np.array([[0.9], [0.1]]), np.ones((1, 1))), gamma
    )
    return before, em.step(after, gamma)[1]


def _check_link_prior(checks: Sequence[str], seed: int) -> Iterator[Check]:
    """Run each check with pseudo-counts of the shape of the graph that it uses."""
    for name in checks:
        if name == "geweke":
            reason = "It redraws the words alone, and this model also generates the documents."
            yield Check("link-prior", "exact", name, *not_applicable(reason))
            continue
        data = large_graph() if name == "replay" else THREE_TOPICS
        pull = np.random.default_rng(0).gamma(0.5, size=(data.num_readers, data.num_topics))
        yield from check_model(LinkPrior(pull=pull, a=0.7, b=0.3, eta=0.5), [name], seed, data)


def _check_by_hand(model: PLSA, seed: int) -> Outcome:
    """Work out a ranking and one update at the default settings, with the constants written out."""
    if type(model) not in (PLSA, LIMTM):
        raise NotApplicable("Only the built-in models have constants from the paper.")
    model = LIMTM(rule=model.rule) if isinstance(model, LIMTM) else PLSA()
    em, point, _ = _problem(model, np.random.default_rng(seed))
    (pi, phi, beta), counts = point, em.counts.toarray()

    # Equation 2 with lambda = alpha = 0.85, on links that are taken both ways.
    links = np.triu(np.ones((_DOCUMENTS, _DOCUMENTS)), 2)
    both = links + links.T
    theta = rank = pi * phi / (pi * phi).sum(axis=1, keepdims=True)
    for _ in range(200):
        sent = 0.85 * rank + 0.15 * theta * rank.sum(axis=1, keepdims=True)
        rank = 0.85 * (both / both.sum(axis=0)) @ sent + 0.15 * theta / _DOCUMENTS
    gamma = rank / rank.sum(axis=0)

    xi = 0.6 if isinstance(model, LIMTM) else 0
    m = xi * gamma + (1 - xi) * phi
    psi = pi * m[:, None] * beta
    tokens = counts[..., None] * psi / psi.sum(axis=-1, keepdims=True)
    n_zi, n_zw = tokens.sum(axis=1), tokens.sum(axis=0)
    credit = n_zi if model.settings.get("rule") == "published" else n_zi * (1 - xi) * phi / m
    expected = {"pi": n_zi.sum(axis=0), "phi": credit, "beta": n_zw + 0.1, "gamma": gamma}

    ranks = Surfer().rank(sparse.csr_array(links), theta, tolerance=1e-9).scores
    actual = em.step(point, gamma)[0]._asdict() | {"gamma": ranks / ranks.sum(axis=0)}
    gaps = {name: np.abs(actual[name] - x / x.sum(axis=0)).max() for name, x in expected.items()}
    worst = max(gaps, key=gaps.__getitem__)
    return judged(
        gaps[worst],
        _ROUNDING,
        "At the default settings, the ranking and the update are those worked out by hand.",
        f"At the default settings, {worst} is not what the paper's equations give.",
    )


def _check_objective(model: PLSA, seed: int, seeded: bool = False) -> Outcome:
    em, first, gamma = _problem(model, np.random.default_rng(seed), seeded)
    points = [first, em.step(first, gamma)[0]]
    ours = [_objective(em, em.step(point, gamma)[1], point) for point in points]
    declared = [_declared(em, point, gamma)[0] for point in points]
    return judged(
        abs(np.diff(ours) - np.diff(declared)).item() / abs(ours[0]),
        _ROUNDING,
        "The objective of EM is the declared log density, up to a constant.",
        f"An update moves the objective by {np.diff(ours).item():.6g}, but the declared log "
        f"density by {np.diff(declared).item():.6g}.",
    )


def _check_update(model: PLSA, seed: int, seeded: bool = False) -> Outcome:
    """EM's update of a distribution p is proportional to p times the log density's slope in p."""
    em, point, gamma = _problem(model, np.random.default_rng(seed), seeded)
    _, *counts = _declared(em, point, gamma)
    gaps = [
        np.abs(new - count / count.sum(axis=0)).max()
        for new, count in zip(em.step(point, gamma)[0], counts, strict=True)
    ]
    worst = Parameters._fields[int(np.argmax(gaps))]
    if getattr(model, "rule", None) == "published":
        return finding(max(gaps), f"Equation 10's {worst} is not that of the declared model's EM.")
    return judged(
        max(gaps),
        _ROUNDING,
        "The update is the EM step that the gradient of the declared density gives.",
        f"The update of {worst} is not the EM step of the declared density.",
    )


def _check_ascent(model: PLSA, seed: int, seeded: bool = False) -> Outcome:
    if getattr(model, "rule", None) == "published":
        before, after = counter_example("published")
        return finding(
            before - after,
            "Equation 10 can lower L, though the paper says not. With counts (3, 1), gamma = "
            f"(.5, .5), phi = (.9, .1) and xi = .5, L goes from {before:.6f} to {after:.6f}; "
            f"true EM gives {counter_example('exact')[1]:.6f}.",
        )
    rng, falls = np.random.default_rng(seed), []
    for _ in range(_PROBLEMS):
        em, point, gamma = _problem(model, rng, seeded)
        values = []
        for _ in range(_STEPS):
            following, likelihood = em.step(point, gamma)
            values.append(_objective(em, likelihood, point))
            point = following
        falls.append(np.max(np.diff(values) / values[-1], initial=0))
    return judged(
        max(falls),
        _ROUNDING,
        f"The objective never fell at fixed gamma: {_PROBLEMS} problems, {_STEPS} steps each.",
        f"The objective fell on {np.sum(np.array(falls) > _ROUNDING)} of {_PROBLEMS} problems.",
    )


def _check_seeds(model: PLSA, seed: int) -> Outcome:
    """Run the checks again with seeds. Equation 10 leaves no update or ascent to hold it to."""
    checks = {"log_joint": _check_objective}
    if getattr(model, "rule", None) != "published":
        checks |= {"conditional": _check_update, "chain": _check_ascent}
    if "seeds" not in signature(model.declare).parameters:
        raise NotApplicable("This model's declaration takes no seeds.")
    outcomes = {name: check(model, seed, True) for name, check in checks.items()}
    name = max(outcomes, key=lambda name: outcomes[name].error)
    return judged(
        outcomes[name].error,
        _ROUNDING,
        f"With seeds, these pass too: {', '.join(outcomes)}.",
        f"With seeds, {name} fails. {outcomes[name].detail}",
    )


def _objective(em: EM, log_likelihood: float, point: Parameters) -> float:
    of_seeds = float((em.seeds.toarray() * np.log(point.beta)).sum())
    return em.model.objective(log_likelihood, point.beta) + of_seeds


def _em(model: PLSA, counts: Matrix, seeds: Matrix) -> EM:
    cells, links = sparse.csr_array(counts), sparse.csr_array((len(counts), len(counts)))
    return EM(model, cells, links, None, Expectation(cells), sparse.csr_array(seeds))


def _problem(
    model: PLSA, rng: np.random.Generator, seeded: bool = False
) -> tuple[EM, Parameters, Matrix]:
    phi, beta, gamma = (
        rng.dirichlet(np.ones(size), _TOPICS).T for size in (_DOCUMENTS, _WORDS, _DOCUMENTS)
    )
    point = Parameters(rng.dirichlet(np.ones(_TOPICS)), phi, beta)
    seeds = np.zeros((_WORDS, _TOPICS))
    if seeded:  # one word in two topics, and two words in one
        seeds[0, 0], seeds[0, 1], seeds[3, 1] = 2, 0.7, 5
    return _em(model, rng.poisson(1.5, (_DOCUMENTS, _WORDS)), seeds), point, gamma


def _declared(em: EM, point: Parameters, gamma: Matrix) -> list[AnyArray]:
    """Return the declared log density, and its gradient in the log of each parameter."""

    def density(logs: Parameters) -> jax.Array:
        values = {name: jnp.exp(value).T for name, value in logs._asdict().items()}
        seeds = {"seeds": em.seeds.toarray().T} if em.seeds.nnz else {}
        return log_density(em.model.declare, (em.counts, _TOPICS, gamma), seeds, values)[0]

    def both(*logs: AnyArray) -> list[jax.Array]:
        value, slopes = jax.value_and_grad(density)(Parameters(*logs))
        return [value, *slopes]

    with double_precision():
        return evaluated(both, *map(np.log, point))
