"""One fit of a comparison: a chain, and its scores on held-out edges."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from retinue.arrays import Vector
from retinue.inference.block_sampler import BlockSampler
from retinue.inference.draws import Draw, Schedule
from retinue.inference.gibbs import Sampler
from retinue.inference.traced_pairs import TracedPairs, likely_pairs
from retinue.models.core.counts import Counts, CountTables
from retinue.models.f2step import F2Step
from retinue.models.paths import Paths
from retinue.posterior.pairs import pair_probabilities
from retinue.posterior.run import Problem, Run
from retinue.posterior.sampled import Sampled
from retinue.predict.evaluation import HeldOut, probabilities


def one_chain(
    problem: Problem, seed: int, schedule: Schedule, plain: bool, pause: Callable[[], None]
) -> Sampled:
    """Sample one chain in this thread, as `fit` would. ``pause`` may raise to stop it."""
    if isinstance(problem.model, F2Step):
        # Each of its two steps moves only some edges, and they deserve as many sweeps as LDA's.
        schedule = Schedule(2 * schedule.num_sweeps, schedule.num_sweeps, schedule.num_draws)
    sampler = (Sampler if plain else BlockSampler)(problem.model, problem.data, problem.prior)
    pairs = likely_pairs(problem.data)
    watch = TracedPairs(problem.model, problem.data, pairs)
    for chain in sampler.run((seed, 0), None, schedule, watch, pause):  # noqa: B007
        pause()
    return Sampled(Run(problem, seed, schedule, pairs, (chain,), plain=plain))


class LogScores(NamedTuple):
    """Log scores of held-out edges, summed for each reader who has any."""

    normalised: Vector
    own_path: Vector | None

    @classmethod
    def of(cls, posterior: Sampled, edges: HeldOut, own_path: bool) -> LogScores:
        """Score ``edges`` by ln p(w | r), and on their own paths if that is wanted and possible."""
        group = np.unique(edges.reader, return_inverse=True)[1]
        normalised = np.bincount(
            group, np.log(probabilities(posterior, edges.reader, edges.writer))
        )
        if not (own_path and isinstance(posterior.problem.model, Paths)):
            return cls(normalised, None)
        return cls(
            normalised, np.bincount(group, own_path_logs(posterior, edges.reader, edges.writer))
        )


def own_path_logs(posterior: Sampled, readers: Vector, writers: Vector) -> Vector:
    """Give each edge a path t as the sampler would, and return the expectation of ln p(w | r, t).

    The path is chosen with the writer in view and costs nothing, so this is no log probability.
    """
    each = (_by_path(posterior.problem, draw, readers, writers) for draw in posterior.draws)
    probability, by_popularity, by_topics = sum(each) / len(posterior.draws)  # type: ignore[misc]
    return xlogy(probability, by_popularity) + xlogy(1 - probability, by_topics)


def _by_path(problem: Problem, draw: Draw, readers: Vector, writers: Vector) -> Vector:
    """Return p(the popularity path), p(w | that path) and p(w | r, the topic path)."""
    theta, phi, path, share, _ = problem.predictive(draw)
    assert path is not None
    assert share is not None
    by_topics = pair_probabilities(theta.normalised(), phi.normalised(), readers, writers)
    by_popularity = path.normalised().rows(slice(1))[0, writers]
    if problem.model.exact:
        odds = share[readers] * by_popularity / ((1 - share[readers]) * by_topics)
    else:
        tables, prior = CountTables(problem.data, draw.labels), problem.prior_of(draw)
        # The rule takes its own edge out of each degree, and a held-out edge was never in them.
        prior = prior.updated({"follows": prior.follows + 1, "followers": prior.followers + 1})
        counts = Counts(
            tables.path_readers[readers], tables.path_writers[writers], len(tables.on_path)
        )
        rule = problem.model.smoothing().path
        assert rule is not None
        odds = rule(counts, prior.at(reader=readers, writer=writers), 1.0)
    return np.stack([odds / (1 + odds), by_popularity, by_topics])
