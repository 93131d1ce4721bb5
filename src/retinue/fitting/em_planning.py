"""From what a user asks of EM to a run: the defaults, the trust in links, `auto` and resuming."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.arrays import pair_counts
from retinue.data.corpus import Corpus
from retinue.data.graph import Graph
from retinue.data.seeds import NO_SEEDS
from retinue.errors import SMALLEST, InputError, require_choice, require_count, require_number
from retinue.fitting.em_fitting import solve
from retinue.fitting.grouping import find_groups, nothing_kept
from retinue.fitting.job import Job
from retinue.fitting.resuming import changed
from retinue.inference.em.solver import Search
from retinue.inference.em.surfer import Surfer
from retinue.limits import MAX_CHAINS, MAX_TOPICS
from retinue.machine.memory import require_memory
from retinue.models.limtm import LIMTM, belief, hops
from retinue.models.plsa import PLSA
from retinue.posterior.em_run import EMRun
from retinue.posterior.mode import Mode, Point
from retinue.posterior.settings import part

Settings = dict[str, Any]
USUAL_TOPICS = 10
# The paper names no value of xi, and has no prior on words, which the smallest eta stands for.
PAPER = {
    "xi": 0.5,
    "eta": SMALLEST,
    "direction": "directed",
    "start": "random",
    "num_text_rounds": 0,
    "num_restarts": 1,
}
_OF_LINKS = ("num_hops", "num_rankings")
_COUNTS = {"num_restarts": (1, MAX_CHAINS), "num_hops": (0, 100), "num_text_rounds": (0,)}
_MAY_GROW = ("num_restarts", "max_rounds")
_TRIAL = {"num_restarts": 2, "tolerance": 2e-3}
_FIRST_TRIAL = 6  # topics


def planned(corpus: Corpus, model: str | PLSA, given: Settings, job: Job) -> tuple[EMRun, PLSA]:
    """Return the run that is asked for, as far done as earlier work allows, and its model."""
    earlier, kept = job.earlier(None, EMRun), job.kept(None, EMRun)
    given, auto = dict(given), given.get("num_topics") == "auto"
    if auto:
        require_choice("goal", given.pop("goal"), "groups")
        if given.pop("budget", None) is not None:
            raise InputError('`budget` is for `goal="lists"`. Leave it out to find groups.')
        del given["num_topics"]
    settings, model = _settings(corpus, model, given, _choices(earlier) if earlier else {})
    run = EMRun(corpus, settings, earlier.choice if earlier else None)
    if auto and earlier is None:
        if kept is not None and kept.choice is None:
            raise job.other_work("it was given its number of topics")
        choice = kept.choice if kept and kept.choice else _choose_topics(run, model, job)
        run = EMRun(corpus, settings | choice["chosen"], choice)
        job.say(
            f"Fitting all {corpus.num_tokens:,} tokens with {run.settings['num_topics']} topics."
        )

    if earlier is not None and (difference := _difference(earlier, run, _MAY_GROW)):
        raise InputError(f"Cannot resume: {difference}. Give the same as then, or start a new fit.")
    if kept is not None and (difference := _difference(kept, run, _MAY_GROW * bool(earlier))):
        raise job.other_work(difference)
    return replace(run, states=(kept or earlier or run).states), model


def _settings(
    corpus: Corpus, model: str | PLSA, given: Settings, inherited: Mapping[str, Any]
) -> tuple[Settings, PLSA]:
    """Check the settings that were given, and add the rest."""
    name = model if isinstance(model, str) else model.name
    if isinstance(model, PLSA) and (repeated := [key for key in model.settings if key in given]):
        raise InputError(f"Give {', '.join(repeated)} to the model when you make it.")
    if (preset := given.get("preset")) is not None:
        require_choice("preset", preset, "paper")
    asked = {**inherited, **(PAPER if preset else {}), **_without_none(given)}
    if isinstance(model, str):
        model = part(PLSA if model == "plsa" else LIMTM, asked)
    seeds = asked.get("seeds", NO_SEEDS)
    # By default, there is room for what the seeds do not cover.
    num_topics = asked.get("num_topics", max(USUAL_TOPICS, 2 * len(seeds.names)))
    settings = {
        "model": name,
        "num_topics": require_count("num_topics", num_topics, high=MAX_TOPICS),
        "seed": require_count("seed", asked.get("seed", 0), 0, 2**63 - 1),
        **({"seeds": seeds} if seeds else {}),
        **model.settings,
        **(part(Surfer, asked).settings if isinstance(model, LIMTM) else {}),
        **part(Search, asked).settings,
    }
    for count in (*_COUNTS, "max_rounds", "num_rankings"):
        settings[count] = require_count(count, settings[count], *_COUNTS.get(count, ()))
    known = [*settings, "preset", "homophily"] if isinstance(model, LIMTM) else list(settings)
    known = [key for key in known[1:] if isinstance(model, LIMTM) or key not in _OF_LINKS]
    for key in given:
        if key not in (*known, "seeds"):
            listed = ", ".join(f"`{each}`" for each in known)
            raise InputError(f"{name} has no setting `{key}`. Its settings are {listed}.")
    if not isinstance(model, LIMTM):
        return {key: value for key, value in settings.items() if key not in _OF_LINKS}, model

    settings |= {key: asked[key] for key in ("preset", "homophily") if key in asked}
    require_number("homophily", settings.get("homophily"), 0, 1)
    if model.xi is None:
        if "homophily" not in settings and "xi" not in asked:
            from retinue.inference.em.homophily import homophily

            in_order = corpus.sorted_by_id()
            settings["homophily"] = homophily(in_order.counts, in_order.links)
        settings["xi"] = asked["xi"] if "xi" in asked else belief(settings["homophily"])
        model = replace(model, xi=settings["xi"])
    if "num_hops" not in asked and settings["start"] == "spectral" and corpus.num_links:
        settings["num_hops"] = hops(settings["xi"])
    if settings["xi"] and not corpus.num_links:
        message = f"There are no links for {name} to use. Give some, or use plsa."
        warnings.warn(message, stacklevel=6)
    return settings, model


def _without_none(given: Settings) -> Settings:
    """Leave out what was given as None, except the finding that links could not be tested."""
    return {key: value for key, value in given.items() if value is not None or key == "homophily"}


def _choose_topics(run: EMRun, model: PLSA, job: Job) -> Settings:
    """Search for the number of topics as for a graph's groups, with a token for each edge."""
    corpus, quiet = run.corpus, Job(cores=job.cores, progress=False)
    require_memory({"the size of the corpus": 60.0 * corpus.num_tokens})

    def trial(train: Graph, num_topics: int, **_: Any) -> Mode:
        rows = corpus.ids.find(train.readers)
        counts = pair_counts(train.reader, train.writer, (train.num_readers, train.num_writers))
        links, labels = corpus.links[rows][:, rows].sorted_indices(), np.full(len(rows), "", object)
        seen = Corpus(train.readers, train.writers, counts, links, labels)
        settings = {**run.settings, **_TRIAL, "num_topics": num_topics}
        with warnings.catch_warnings(action="ignore"):  # a trial need not settle
            best, restarts = solve(EMRun(seen, settings), model, quiet)
        point = Point(best.theta, best.parameters.beta.T, best.parameters.pi)
        return Mode(seen, point, restarts, settings)

    seed, fewest = run.settings["seed"], max(2, len(run.settings.get("seeds", NO_SEEDS).names))
    first = min(_FIRST_TRIAL, corpus.num_documents // 2)
    with nothing_kept():
        number, trials = find_groups(corpus.to_graph(), trial, job.say, seed, None, fewest, first)
    return {"trials": trials, "chosen": {"num_topics": number}}


def _choices(run: EMRun) -> Settings:
    """Return the settings that go on to a longer run, which ranks in every round if this did."""
    settings = {key: value for key, value in run.settings.items() if key != "listing"}
    if settings["start"] == "random" and settings.get("num_rankings") == settings["max_rounds"]:
        del settings["num_rankings"]
    return settings


def _difference(earlier: EMRun, run: EMRun, may_grow: tuple[str, ...]) -> str | None:
    """Say how ``run`` differs from ``earlier``, or return None if it goes on from it."""
    if earlier.corpus != run.corpus:
        return f"the earlier run is of {earlier.corpus}, whose documents or links differ from these"
    before: Settings = {"seeds": None, **_choices(earlier)}
    before |= {name: max(before[name], run.settings[name]) for name in may_grow}
    return changed(before, run.settings)
