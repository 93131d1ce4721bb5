"""`num_topics="auto"`: choosing settings on held-out edges."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np

from retinue.data.graph import Graph
from retinue.errors import InputError, require_choice, require_count, require_number
from retinue.fitting.budget import CORES, Costs, usual_budget
from retinue.fitting.climbing import Choice, Split, climb, spelled, validation
from retinue.fitting.defaults import usual_settings
from retinue.fitting.graph_fitting import choose_model, sample
from retinue.fitting.grouping import find_groups, nothing_kept
from retinue.fitting.job import Job
from retinue.fitting.reasoning import choose_reasons
from retinue.inference.course import has_block_moves
from retinue.limits import MAX_TOPICS
from retinue.models.core.conditional import Factors
from retinue.models.model import Model
from retinue.posterior.run import Problem
from retinue.posterior.sampled import Sampled
from retinue.predict.blending import Reasons
from retinue.predict.evaluation import HeldOut
from retinue.predict.exclusions import Exclusions
from retinue.predict.ranking import Ranking
from retinue.predict.scoring import Lists, Scorer

OF_AUTO = ("goal", "budget", "validation")  # the settings that only a search has
LIST_LENGTH = 20
_LENGTHS = (10, LIST_LENGTH, 30, 40)  # settings are judged on all, since one length is too noisy
_SEARCH, _FINAL = 0.5, 0.45  # shares of the budget
_TRIALS = 8  # trials are made small enough for the search to afford this many
_MOST_CHAINS = 8  # of a trial
_POOLED = 3  # the rankings are judged on the chains of this many best trials
_GROWTH = 0.2  # the best number of topics grows as this power of the number of chains
_USUAL = Ranking(0.7)  # the other settings are judged under this ranking
_RANKINGS = (_USUAL, Ranking(0.7, 0.1), Ranking(0.5), Ranking(0.5, 0.1), Ranking())
_PLAN = ("num_chains", "num_sweeps", "num_warmup", "num_draws")


def choose_settings(
    graph: Graph, model: str | Model | None, given: Choice, job: Job, with_reasons: bool = True
) -> tuple[Choice, Mapping[str, Any] | None]:
    """Choose ``num_topics``, and for lists ``lambda1``, the ranking and the reasons.

    Returns the settings for the final fit, which keep to those ``given``, and a record of the
    search. ``budget`` is in seconds on two cores, counted by `Costs`. A fit that is resumed, or
    found in the checkpoint, keeps the choice that it made.
    """
    goal, budget = given.get("goal", "lists"), given.get("budget")
    held_out = given.get("validation")
    require_choice("goal", goal, "lists", "groups")
    require_number("budget", budget, 1, 10**7)
    if goal == "groups" and budget is not None:
        raise InputError('`budget` is for `goal="lists"`. Leave it out to find groups.')
    if job.cluster is not None:
        raise InputError("A cluster needs a number of topics. Choose it on one machine first.")
    given = {name: value for name, value in given.items() if name not in ("num_topics", *OF_AUTO)}
    if job.resume is not None:
        return given, None
    budget = float(usual_budget(graph) if budget is None else budget)
    plan = {name: given.pop(name) for name in _PLAN if name in given}
    plan = {name: require_count(name, n, int(name != "num_warmup")) for name, n in plan.items()}
    seed = require_count("seed", given.get("seed", 0), 0, 2**63 - 1)
    made = choose_model(model, given)
    for name, value in made.settings.items():
        if np.ndim(value):
            raise InputError(
                f"auto changes the topics and the edges, so `{name}` cannot be a list."
            )

    say = job.say

    def trial(train: Graph, **settings: Any) -> Sampled:
        settings = ({"plain": True} if goal == "lists" else {}) | given | settings
        return sample(train, model, settings, Job(cores=job.cores, progress=False))

    request = repr((budget, seed, made.name, made.settings, plan, "lambda1" in given))
    request += "" if goal == "lists" else f" for {goal}"
    request += "" if held_out is None else f" on {held_out}"
    request += "" if with_reasons else " with its reasons given"
    seeded = len(given["seeds"].names) if "seeds" in given else 0
    if (kept := job.kept(model)) is not None:
        record = kept.search or {}
        if record.get("request") != request or kept.problem.graph != graph:
            raise job.other_work("its edges or its settings differ from these")
    elif goal == "groups":
        with nothing_kept():
            number, trials = find_groups(graph, trial, say, seed, held_out, max(1, seeded))
        record = {"request": request, "trials": trials, "chosen": {"num_topics": number} | plan}
    else:
        dense, seconds = not isinstance(made.conditional(), Factors), _FINAL * CORES * budget
        with_lambda = model in (None, "polya-w") and made.exact and "lambda1" not in given
        fewest = max(2, seeded)
        start = _first_choice(graph, dense, with_lambda, fewest)
        shape = Costs(graph.num_edges, start["num_topics"], dense).plan(seconds, plan)
        search = _Search(trial, say, dense, _SEARCH * CORES * budget, job.cores, fewest)
        with nothing_kept():
            split = validation(graph, seed, held_out, say)
            chosen, ranking, reasons = search.run(split, start, shape, with_reasons)
        costs = Costs(graph.num_edges, chosen["num_topics"], dense)
        chosen = _for_more_chains(chosen, search, costs.plan(seconds, plan)["num_chains"], graph)
        costs = costs._replace(num_topics=chosen["num_topics"])
        movable = has_block_moves(made, Problem(graph, made, chosen["num_topics"]).data)
        plain = given.get("plain", not (movable and costs.affords_blocks(seconds, plan)))
        record = {
            "request": request,
            "budget": budget,
            "trials": search.trials,
            "chosen": chosen | costs._replace(plain=plain).plan(seconds, plan) | {"plain": plain},
            "ranking": ranking._asdict(),
        } | ({} if reasons is None else {"reasons": reasons._asdict()})
    shown = spelled(record["chosen"] | record.get("ranking", {}))
    say(f"Fitting all {graph.num_edges:,} edges with {shown}.")
    return given | record["chosen"], record


@dataclass
class _Search:
    """A climb along one setting at a time, for as long as the ``seconds`` last."""

    sample: Callable[..., Sampled]
    say: Callable[[str], None]
    dense: bool
    seconds: float
    cores: int | None
    fewest_topics: int
    trials: list[dict[str, Any]] = field(default_factory=list)

    def run(
        self, split: Split | None, start: Choice, shape: dict[str, int], with_reasons: bool
    ) -> tuple[Choice, Ranking, Reasons | None]:
        """Return the best choice found. Trials have the chains of ``shape``, but fewer of them."""
        if split is None:
            self.say("The graph is too small to compare settings on held-out edges.")
            return start, _USUAL, None
        train, held_out, readers = split
        costs = Costs(train.num_edges, start["num_topics"], self.dense)
        affordable = self.seconds / _TRIALS / costs.of(shape | {"num_chains": 1})
        shape = shape | {"num_chains": CORES * max(1, int(min(affordable, _MOST_CHAINS) / CORES))}
        draws = _POOLED * shape["num_chains"] * shape["num_draws"]
        self.seconds -= len(_RANKINGS) * draws * costs.draw
        if 2 * costs.of(shape) > self.seconds:
            self.say("The budget is too small to compare settings on held-out edges.")
            return start, _USUAL, None
        self.say(f"Trying settings on {len(held_out.reader):,} held-out edges, {spelled(shape)}:")

        most, excluded = _most_topics(train), Exclusions(train).table()
        leaders: list[tuple[float, Sampled]] = []

        def scorer_of(fits: list[Sampled], ranking: Ranking) -> Scorer:
            return Scorer(pair for fit in fits for pair in ranking.mixtures(fit))

        def measure(scorer: Scorer, choice: Choice, ranking: Choice, num_fits: int = 1) -> Choice:
            lists = list(scorer.best(readers, max(_LENGTHS), excluded, cores=self.cores))
            scores = ranking | _scores(held_out, lists)
            self.trials.append(choice | {"num_chains": num_fits * shape["num_chains"]} | scores)
            self.say(f"  {spelled(choice | scores)}")
            return scores

        def judge(choice: Choice) -> float:
            cost = costs._replace(num_topics=choice["num_topics"]).of(shape)
            if cost > self.seconds or not self.fewest_topics <= choice["num_topics"] <= most:
                return -1
            self.seconds -= cost
            trial = self.sample(train, **choice, **shape)
            scores = measure(scorer_of([trial], _USUAL), choice, _USUAL._asdict())
            score = scores["mean_recall"]
            leaders[:] = nlargest(_POOLED, [*leaders, (score, trial)], key=itemgetter(0))
            return score

        # K and lambda1 first move together. That holds the prior's strength, lambda1 N / K, whose
        # best value depends little on K.
        chosen = climb(start, [list(start)] + [["lambda1"]] * ("lambda1" in start), judge)
        if not leaders:
            return chosen, _USUAL, None
        # The best ranking shifts with the number of chains, so it is judged on many.
        self.say("Trying rankings on the chains of the best trials together:")
        fits = [trial for _, trial in leaders]

        def pooled(scorer: Scorer, ranking: Choice) -> float:
            return measure(scorer, {}, ranking, len(fits))["mean_recall"]

        recalls = {each: pooled(scorer_of(fits, each), each._asdict()) for each in _RANKINGS}
        ranking, recall = max(recalls.items(), key=itemgetter(1))
        if not with_reasons:
            return chosen, ranking, None
        self.say("Trying further reasons to follow:")
        reasons = choose_reasons(
            scorer_of(fits, ranking),
            split,
            recall,
            lambda scorer, names: pooled(scorer, ranking._asdict() | {"reasons": names}),
        )
        return chosen, ranking, reasons


def _scores(held_out: HeldOut, lists: list[Lists]) -> dict[str, float]:
    """Return the scores of lists of the usual length, and the mean recall of all the lengths."""
    at = {
        n: held_out.ranking_scores(((r, w[:, :n], s[:, :n]) for r, w, s in lists), n)
        for n in _LENGTHS
    }
    return at[LIST_LENGTH] | {"mean_recall": fmean(at[n][f"recall@{n}"] for n in _LENGTHS)}


def _for_more_chains(best: Choice, search: _Search, num_chains: int, graph: Graph) -> Choice:
    """Scale the best trial's topics, and its ``lambda1`` with them, to the final fit's chains.

    Small topics are noisy, and averaging over more chains takes more of that noise away.
    """
    if not search.trials or num_chains <= (tried := search.trials[0]["num_chains"]):
        return best
    wanted = int(_rounded(best["num_topics"] * (num_chains / tried) ** _GROWTH))
    topics = max(best["num_topics"], min(wanted, _most_topics(graph)))
    factor = topics / best["num_topics"]
    return {name: _rounded(value * factor) for name, value in best.items()} | {"num_topics": topics}


def _most_topics(graph: Graph) -> int:
    return min(MAX_TOPICS, graph.num_edges // 10)


def _first_choice(graph: Graph, dense: bool, with_lambda: bool, fewest: int) -> Choice:
    """About 150 edges a topic, but no fewer topics than by default, and a prior worth 30 edges."""
    most = min(graph.num_readers, graph.num_writers, 100 if dense else 3000)
    wanted = max(graph.num_edges / 150, usual_settings(graph)["num_topics"])
    topics = max(fewest, int(_rounded(min(wanted, most))))
    strength = {"lambda1": _rounded(min(30 * topics / graph.num_edges, 0.2))}
    return {"num_topics": topics, **(strength if with_lambda else {})}


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
