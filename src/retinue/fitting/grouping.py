"""`goal="groups"`: finding how many topics the data supports.

The log joint of the labels favours too few topics. Held-out perplexity falls steeply up to the true
number and is nearly flat beyond it, because surplus topics stay almost empty. So perplexity finds a
fit with enough topics, and the answer is how many of them that fit uses. EM leaves no topic empty,
and a surplus one overfits, so there the answer is where perplexity itself is lowest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import log, sqrt
from typing import Any

import numpy as np

from retinue.arrays import rows_to_one
from retinue.data.graph import Graph
from retinue.fitting.climbing import climb, spelled, validation
from retinue.fitting.defaults import usual_settings
from retinue.limits import MAX_TOPICS
from retinue.models.core.predictive import Table, as_table
from retinue.posterior.mode import Mode
from retinue.posterior.pairs import pair_probabilities
from retinue.posterior.sampled import Sampled
from retinue.predict.evaluation import HeldOut, perplexity

_PRIOR = 0.1
_TRIAL = {"num_chains": 2, "num_sweeps": 100}
_PRICE = 0.01  # twice the topics must lower the perplexity by this share
_FOR_A_SPARE = 10  # the final fit has one more topic for every so many in use
_SMALLEST = 0.2  # a topic is in use if it leads this share of the readers of an average topic


def find_groups(
    graph: Graph,
    sample: Callable[..., Sampled | Mode],
    say: Callable[[str], None],
    seed: int,
    given: Graph | None = None,
    fewest: int = 1,
    first: int | None = None,
) -> tuple[int, list[dict[str, Any]]]:
    """Return the number of topics, and the trials. ``sample`` fits a graph with some settings.

    Trials are judged on the edges that are ``given``, or else on a tenth of the graph's. They have
    no fewer topics than ``fewest``, and begin with ``first``.
    """
    usual = max(first or usual_settings(graph)["num_topics"], fewest)
    if (split := validation(graph, seed, given)) is None:
        say("The graph is too small to compare settings on held-out edges.")
        return max(_in_use(sample(graph, num_topics=usual, **_TRIAL)), fewest), []
    train, held_out, _ = split
    say(f"Trying settings on {len(held_out.reader):,} held-out edges:")
    trials: dict[int, dict[str, Any]] = {}
    by_em = False

    def judge(number: int) -> float:
        nonlocal by_em
        if not fewest <= number <= min(MAX_TOPICS, max(train.num_readers, fewest)):
            return -np.inf
        if number not in trials:
            fit = sample(train, num_topics=number, **_TRIAL)
            scores = {"perplexity": _perplexity(fit, held_out), "groups": _in_use(fit)}
            trials[number], by_em = {"num_topics": number} | scores, isinstance(fit, Mode)
            say(f"  {spelled(trials[number])}")
        return -log(trials[number]["perplexity"]) - _PRICE * log(number, 2)

    # Graphs have far fewer groups than the topics that suit prediction.
    first = max(fewest, first or usual // 4)
    best = climb({"k": first}, [["k"]], lambda choice: judge(choice["k"]))["k"]
    best = max(best, round(best / sqrt(2)), round(best * sqrt(2)), key=judge)
    if by_em:
        step = max(1, round(best / 5))
        while step:
            near = max(best, best - step, best + step, key=judge)
            best, step = near, step // 2 if near == best else step
        return best, list(trials.values())
    # Surplus topics may have split a group, which a fit with no surplus will put together.
    while judge(used := max(trials[best]["groups"], fewest)) > judge(best):
        best = used
    # With no topic to spare, a few stray readers can take one and force two groups together.
    return used + used // _FOR_A_SPARE, list(trials.values())


@contextmanager
def nothing_kept() -> Iterator[None]:
    """Say, on Ctrl-C, that a search has no checkpoint."""
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Stopped while choosing settings: nothing is kept.") from None


def _perplexity(fit: Sampled | Mode, held_out: HeldOut) -> float:
    """Return the better chain's perplexity. An average of chains would reward surplus topics."""

    def of_run(mixtures: Iterable[tuple[Table, Table]]) -> float:
        each = [pair_probabilities(*both, held_out.reader, held_out.writer) for both in mixtures]
        return perplexity(np.mean(each, axis=0))

    if isinstance(fit, Mode):
        # As for a new document, each topic has a prior count. EM's own theta is far too sure.
        counts = fit.mean_theta * fit.corpus.lengths[:, None] + _PRIOR
        return of_run([(as_table(rows_to_one(counts)), as_table(fit.mean_phi))])
    predictive = fit.problem.predictive
    return min(of_run(predictive(draw).mixture() for draw in chain.draws) for chain in fit.chains)


def _in_use(fit: Sampled | Mode) -> int:
    """Count the topics that lead more than a handful of readers."""
    members = np.bincount(fit.theta.largest()[0], minlength=fit.num_topics)
    return int(np.sum(members >= _SMALLEST * members.mean()))
