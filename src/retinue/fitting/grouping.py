"""`goal="groups"`: finding how many topics the data supports.

The log joint of the labels favours too few topics. Held-out perplexity falls steeply up to the true
number and is nearly flat beyond it, because surplus topics stay almost empty. So perplexity finds a
fit with enough topics, and the answer is how many of them that fit uses.
"""

from __future__ import annotations

from collections.abc import Callable
from math import log, sqrt
from typing import Any

import numpy as np

from retinue.data.graph import Graph
from retinue.fitting.climbing import climb, spelled, validation
from retinue.fitting.defaults import usual_settings
from retinue.limits import MAX_TOPICS
from retinue.posterior.pairs import pair_probabilities
from retinue.posterior.sampled import Sampled
from retinue.predict.evaluation import HeldOut, perplexity

_TRIAL = {"num_chains": 2, "num_sweeps": 100}
_PRICE = 0.01  # twice the topics must lower the perplexity by this share
_FOR_A_SPARE = 10  # the final fit has one more topic for every so many in use
_SMALLEST = 0.2  # a topic is in use if it leads this share of the readers of an average topic


def find_groups(
    graph: Graph, sample: Callable[..., Sampled], say: Callable[[str], None], seed: int
) -> tuple[int, list[dict[str, Any]]]:
    """Return the number of topics, and the trials. ``sample`` fits a graph with some settings."""
    usual = usual_settings(graph)["num_topics"]
    if (split := validation(graph, seed)) is None:
        say("The graph is too small to compare settings on held-out edges.")
        return _in_use(sample(graph, num_topics=usual, **_TRIAL)), []
    train, held_out, _ = split
    say(f"Trying settings on {len(held_out.reader):,} held-out edges:")
    trials: dict[int, dict[str, Any]] = {}

    def judge(number: int) -> float:
        if not 1 <= number <= min(MAX_TOPICS, train.num_readers):
            return -np.inf
        if number not in trials:
            fit = sample(train, num_topics=number, **_TRIAL)
            scores = {"perplexity": _perplexity(fit, held_out), "groups": _in_use(fit)}
            trials[number] = {"num_topics": number} | scores
            say(f"  {spelled(trials[number])}")
        return -log(trials[number]["perplexity"]) - _PRICE * log(number, 2)

    # Graphs have far fewer groups than the topics that suit prediction.
    best = climb({"k": max(1, usual // 4)}, [["k"]], lambda choice: judge(choice["k"]))["k"]
    best = max(best, round(best / sqrt(2)), round(best * sqrt(2)), key=judge)
    # Surplus topics may have split a group, which a fit with no surplus will put together.
    while judge(used := trials[best]["groups"]) > judge(best):
        best = used
    # With no topic to spare, a few stray readers can take one and force two groups together.
    return used + used // _FOR_A_SPARE, list(trials.values())


def _perplexity(fit: Sampled, held_out: HeldOut) -> float:
    """Return the better chain's perplexity. An average of chains would reward surplus topics."""

    def of_chain(draws: Any) -> float:
        mixtures = (fit.problem.predictive(draw).mixture() for draw in draws)
        each = [pair_probabilities(*both, held_out.reader, held_out.writer) for both in mixtures]
        return perplexity(np.mean(each, axis=0))

    return min(of_chain(chain.draws) for chain in fit.chains)


def _in_use(fit: Sampled) -> int:
    """Count the topics that lead more than a handful of readers."""
    members = np.bincount(fit.theta.largest()[0], minlength=fit.num_topics)
    return int(np.sum(members >= _SMALLEST * members.mean()))
