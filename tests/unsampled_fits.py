"""Fits that are made without a sampler, for the tests of what is done with a fit."""

from dataclasses import replace

import numpy as np

import retinue
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.models.names import model_named
from retinue.posterior.run import Problem, Run
from retinue.posterior.sampled import Sampled


def unsampled(graph, name="polya-w", num_topics=3, **chosen):
    """A fit whose draws are random labels and priors: scoring needs no sampler."""
    problem = Problem(graph, model_named(name, **chosen), num_topics)
    model, rng = problem.model, np.random.default_rng(0)
    chains = []
    for _ in range(2):
        draws = []
        for sweep in (1, 2, 3):
            learned = {key: np.array(getattr(problem.prior, key), float) for key in model.learned}
            learned = {key: v * rng.uniform(0.5, 2, v.shape) for key, v in learned.items()}
            labels = model.start(rng, problem.data, problem.prior)
            random = rng.integers(num_topics, size=len(labels), dtype=labels.dtype)
            draws.append(Draw(sweep, np.where(labels < num_topics, random, labels), learned))
        sizes = np.bincount(draws[-1].labels, minlength=num_topics + 1)
        chains.append(Chain(draws[-1], tuple(draws), {"sizes": np.tile(sizes, (3, 1))}))
    return retinue.Fit(
        Sampled(Run(problem, 0, Schedule(3, 0, 3), np.zeros((0, 2), int), tuple(chains)))
    )


def friends(size=120, returned=0.6, seed=0):
    """Accounts in circles of twenty, who follow mostly within them and return some follows."""
    rng, circle = np.random.default_rng(seed), np.arange(size) // 20
    follows = rng.random((size, size)) < np.where(circle[:, None] == circle, 0.15, 2 / size)
    follows |= follows.T & (rng.random((size, size)) < returned)
    return retinue.read_edges([(f"a{r}", f"a{w}") for r, w in np.argwhere(follows) if r != w])


def with_reasons(fit, names=("back", "neighbours", "similar")):
    """The same fit, with further reasons whose weights are random."""
    weights = np.random.default_rng(0).dirichlet(np.ones(1 + len(names)), 4)
    record = {"names": list(names), "weights": weights.tolist(), "shares": weights[0].tolist()}
    return retinue.Fit(Sampled(replace(fit.run, search={"reasons": record})))
