"""`compare`: the experiment of Cha et al. (2013, section 5) on any graph."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass
from typing import Any

import numpy as np

from retinue.comparison.cases import PAPER_CASES, Case, Point, make_cases
from retinue.comparison.chain_scores import LogScores, one_chain
from retinue.comparison.comparison_table import Comparison, Outcome
from retinue.data.graph import Graph
from retinue.errors import InputError, require_count
from retinue.fitting.entry import as_graph
from retinue.fitting.sampling import memory_needs
from retinue.inference.course import has_block_moves
from retinue.inference.draws import Schedule
from retinue.limits import MAX_TOPICS
from retinue.machine.memory import require_memory
from retinue.machine.threads import Threads, available_cores
from retinue.messages import progress_bar
from retinue.models.model import Model
from retinue.posterior.run import Problem, Run
from retinue.predict.evaluation import HeldOut, perplexity


def compare(
    graph: Any,
    models: str | Model | Sequence[str | Model] = PAPER_CASES,
    *,
    rule: str = "both",
    num_topics: int = 100,
    num_sweeps: int = 100,
    num_draws: int = 5,
    num_seeds: int = 5,
    num_trials: int = 8,
    own_path: bool = False,
    plain: bool = True,
    seed: int = 0,
    cores: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Comparison:
    """Tune models on a tenth of the edges, and compare their perplexity with LDA's on another.

    Every fit is one chain on the other four fifths, with half of its sweeps as warm-up. Priors are
    tuned, not learned, under both rules, so that the rules differ in their samplers alone.

    Parameters
    ----------
    graph
        A `Graph`, or anything that `read_edges` reads.
    models
        Names of built-in models: by default, the paper's twelve cases. LDA is always among them.
        A `Model` object is run with the settings that it has, and is not tuned.
    rule
        ``"published"``, ``"exact"`` or ``"both"``. Where the two are one sampler, it runs once.
    num_topics, num_sweeps, num_draws
        As in `fit`.
    num_seeds
        How many fits of each model are scored on the test edges. An interval takes two or more.
    num_trials
        LDA's priors are tuned until this many fits in a row bring no gain. Every other model
        starts from those priors, and gets this many fits to tune them and its own constants.
        With 0, the priors are 0.1 and 0.01, and the constants are the paper's, rescaled.
    own_path
        Also score each test edge of a two-path model on its own path only. That is not a
        perplexity: it is here to examine the paper's figure.
    plain
        Whether every fit only sweeps, as in the paper. If not, every fit merges topics and moves
        blocks, as `fit` does by default, and a model that cannot is refused.
    seed
        Decides the split and the chains. The result is the same on any number of cores.
    cores, progress
        As in `fit`.
    **settings
        Constants to hold instead of tuning, in each model that has them: ``path_share=0.0872``.

    Examples
    --------
    >>> graph = retinue.planted_graph().graph
    >>> quick = {"num_topics": 5, "num_sweeps": 10, "num_seeds": 2, "num_trials": 0}
    >>> retinue.compare(graph, "polya-w", rule="exact", **quick).table["model"].tolist()
    ['lda', 'polya-w']
    """
    num_topics = require_count("num_topics", num_topics, high=MAX_TOPICS)
    num_sweeps = require_count("num_sweeps", num_sweeps)
    schedule = Schedule(num_sweeps, num_sweeps // 2, require_count("num_draws", num_draws))
    num_seeds = require_count("num_seeds", num_seeds, high=10_000)
    num_trials = require_count("num_trials", num_trials, 0, 10_000)
    seed = require_count("seed", seed, 0)
    cores = available_cores() if cores is None else require_count("cores", cores)
    train, validation, test = three_parts(as_graph(graph), seed)
    cases = make_cases(_listed(models), rule, settings, train.num_readers / num_topics)
    for case in cases:  # a model that cannot take this graph says so before any work is done
        problem = Problem(train, case.model(case.origin), num_topics)
        if not (plain or has_block_moves(problem.model, problem.data)):
            raise InputError(
                f"This sampler of {case.name} has no block moves, so the comparison would be "
                'unfair. Give `rule="exact"`, and only models that have them.'
            )
        run = Run(problem, seed, schedule, np.zeros((0, 2), int), (None,) * cores, plain=plain)
        require_memory(memory_needs(run, cores))

    total = num_seeds * len(cases) + num_trials * sum(bool(case.start) for case in cases[1:])
    with progress_bar(progress, desc="tuning", total=total, unit="fit", smoothing=0) as bar:
        bench = _Bench(train, num_topics, schedule, plain, cores, bar)
        if num_trials:
            _tune(bench, cases, validation, seed, num_trials)
        bar.set_description("testing")
        # These seeds are new: a setting was chosen partly for its luck with the tuning seed.
        seeds = range(seed + 1, seed + 1 + num_seeds)
        jobs = [(case.model(case.best), each) for case in cases for each in seeds]
        scores = iter(bench.score(jobs, test, own_path))

    followers = np.bincount(train.writer)
    return Comparison(
        tuple(Outcome.of(case, [next(scores) for _ in seeds]) for case in cases),
        np.unique(test.reader, return_counts=True)[1],
        {
            "num_topics": num_topics,
            **schedule._asdict(),
            "plain": plain,
            "num_seeds": num_seeds,
            "num_trials": num_trials,
            "seed": seed,
            "training_edges": train.num_edges,
            "scored": len(test.reader),
            "skipped": test.counts()["skipped"],
            "popularity_perplexity": perplexity(followers[test.writer] / train.num_edges),
        },
    )


def three_parts(graph: Graph, seed: int) -> tuple[Graph, HeldOut, HeldOut]:
    """Split the edges 80/10/10 into training, validation and test parts."""
    try:
        train, rest = graph.split(0.2, seed)
        validation, test = (HeldOut.of(train, part) for part in rest.split(0.5, seed))
    except InputError as error:
        raise InputError(
            f"{graph} is too small or too sparse to compare models on: each held-out tenth needs "
            "an edge whose reader and writer are among the other edges."
        ) from error
    return train, validation, test


@dataclass
class _Bench:
    """Fits models to the training edges, several at once, and scores them."""

    train: Graph
    num_topics: int
    schedule: Schedule
    plain: bool
    cores: int
    bar: Any

    def score(
        self, jobs: Sequence[tuple[Model, int]], edges: HeldOut, own_path: bool = False
    ) -> list[LogScores]:
        """Return the scores of each pair of a model and a seed, in order."""

        def run(model: Model, seed: int) -> LogScores:
            problem = Problem(self.train, model, self.num_topics)
            fit = one_chain(problem, seed, self.schedule, self.plain, threads.pause)
            return LogScores.of(fit, edges, own_path)

        with Threads(self.cores) as threads:
            futures = [threads.submit(run, *job) for job in jobs]
            for future in as_completed(futures):
                future.result()
                self.bar.update()
        return [future.result() for future in futures]


def _tune(bench: _Bench, cases: list[Case], edges: HeldOut, seed: int, num_trials: int) -> None:
    """Fill in what each case has tried. Only the validation ``edges`` are in sight."""

    def attempt(trials: list[tuple[Case, Point]]) -> None:
        scores = bench.score([(case.model(point), seed) for case, point in trials], edges)
        for (case, point), score in zip(trials, scores, strict=True):
            case.tried[point] = float(np.exp(-score.normalised.sum() / len(edges.reader)))

    lda, *others = cases
    while points := lda.next_batch(patience=num_trials):
        bench.bar.total += len(points)
        attempt([(lda, point) for point in points])
    others = [case for case in others if case.start]
    for case in others:
        case.begin_at(lda)
    for _ in range(num_trials):
        trials = [(case, point) for case in others if (point := case.next_trial()) is not None]
        bench.bar.total -= len(others) - len(trials)
        attempt(trials)


def _listed(models: Any) -> list[str | Model]:
    listed = list(models) if isinstance(models, list | tuple) else [models]
    for model in listed:
        if not isinstance(model, str | Model):
            raise InputError(f"Cannot compare {model!r}. Give a list of names or of Model objects.")
    return listed
