"""From a graph, a model and settings to the draws of the Gibbs sampler."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.arrays import Matrix
from retinue.data.graph import Graph
from retinue.data.seeds import NO_SEEDS
from retinue.errors import InputError, require_choice, require_count
from retinue.fitting.defaults import usual_settings
from retinue.fitting.job import Job
from retinue.fitting.resuming import continued
from retinue.fitting.settling import FIRST_SWEEPS
from retinue.fitting.spreading import spill_graph, spilled_draws
from retinue.inference.course import has_block_moves
from retinue.inference.draws import Schedule
from retinue.inference.traced_pairs import choose_pairs, likely_pairs
from retinue.limits import MAX_CHAINS, MAX_SHARDS, MAX_TOPICS, require_size
from retinue.models.model import Model
from retinue.models.names import DEFAULT, model_named
from retinue.models.restoring import model_from_saved, saved_name
from retinue.posterior.run import Problem, Run
from retinue.posterior.sampled import Sampled

# The settings of a run. Any others are the model's.
_SIZES = ("num_topics", "num_chains", *Schedule._fields)
RUN_SETTINGS = (*_SIZES, "seed", "seeds", "shards", "device", "plain")
_DEFAULTS = {"num_sweeps": FIRST_SWEEPS, "num_draws": 5, "seed": 0, "shards": 1, "device": "cpu"}


def sample(
    graph: Graph,
    model: str | Model | None,
    settings: Mapping[str, Any],
    job: Job,
    watch: Graph | None = None,
    search: Mapping[str, Any] | None = None,
    usual: Mapping[str, int] | None = None,
) -> Sampled:
    """Run every chain to its end.

    ``watch`` and ``search`` are as in `retinue.fit`. ``usual`` has the values for settings that are
    left out, if they are not those that suit a graph.
    """
    run = _planned(graph, model, settings, job, search, usual or usual_settings(graph))
    if in_parts := job.cluster is not None and run.shards > 1:
        run = replace(run, chains=tuple(map(spilled_draws, run.chains)))
        spill_graph(run)
    if not (any(run.chains) or len(run.watched)):
        run = replace(run, watched=_watched(run.problem, watch))
    if in_parts:  # choosing the pairs brought more of the graph into memory
        spill_graph(run)

    # JAX is imported only now, so that its memory does not add to that of the whole graph.
    from retinue.fitting.sampling import finish

    return finish(run, job)


def choose_model(
    model: str | Model | None, settings: Mapping[str, Any], earlier: Model | None = None
) -> Model:
    """Return the model that was given or named. An ``earlier`` one supplies what is left out."""
    own = {name: value for name, value in settings.items() if name not in RUN_SETTINGS}
    if isinstance(model, Model):
        if own:
            raise InputError(f"Give {', '.join(own)} to the model when you make it.")
        return model
    if earlier is None or model not in (None, earlier.name):
        return model_named(DEFAULT if model is None else model, **own)
    if not own:
        return earlier
    return model_from_saved(saved_name(earlier), earlier.settings | own, earlier)


def _planned(
    graph: Graph,
    model: str | Model | None,
    given: Mapping[str, Any],
    job: Job,
    search: Mapping[str, Any] | None,
    usual: Mapping[str, int],
) -> Run:
    """Return the run that is asked for, with as much of it done as earlier work allows."""
    earlier = job.earlier(model)
    inherited = earlier.settings if earlier else {}
    settings = {**_DEFAULTS, **usual, **inherited, **given}

    def count(name: str, low: int = 1, high: int = 2**31 - 1) -> int:
        return require_count(name, settings[name], low, high)

    sweeps = count("num_sweeps")
    if "num_warmup" not in given and sweeps != inherited.get("num_sweeps"):
        settings["num_warmup"] = sweeps // 2
    schedule = Schedule(sweeps, count("num_warmup", 0, sweeps - 1), count("num_draws"))
    chains, seed = (None,) * count("num_chains", high=MAX_CHAINS), count("seed", 0, 2**63 - 1)
    shards, device = count("shards", high=min(MAX_SHARDS, graph.num_writers)), settings["device"]
    require_choice("device", device, "cpu", "gpu")
    if device == "gpu" and shards > 1:
        raise InputError("A chain runs on shards or a GPU, not on both. Leave one out.")
    require_size(graph.num_edges, shards)
    model = choose_model(model, given, earlier.problem.model if earlier else None)
    if (seeds := settings.get("seeds", NO_SEEDS)) and (device == "gpu" or shards > 1):
        raise InputError("`seeds` need one core for each chain. Leave out `shards` and `device`.")
    if "num_topics" not in {*given, *inherited}:  # leave room for what the seeds do not cover
        settings["num_topics"] = max(settings["num_topics"], 2 * len(seeds.names))
    problem = Problem(graph, model, count("num_topics", high=MAX_TOPICS), seeds)
    # A longer warm-up would restart some models, and no shard's process holds the whole graph.
    open_ended = earlier.until_settled if earlier else shards == 1 and not model.depends_on_warmup
    until_settled = open_ended and not given.keys() & {"num_sweeps", "num_warmup"}
    no_pairs = np.zeros((0, 2))
    run = Run(problem, seed, schedule, no_pairs, chains, shards, device, search, until_settled)
    if not isinstance(plain := settings.get("plain", False), bool | np.bool_):
        raise InputError(f"`plain` must be True or False, not {plain!r}.")
    if not plain and shards == 1 and device == "cpu" and has_block_moves(model, problem.data):
        run = replace(run, plain=False)
    return continued(run, earlier, job)


def _watched(problem: Problem, held_out: Graph | None) -> Matrix:
    """Return the pairs of a reader and a writer whose probability is to be traced."""
    if held_out is None:
        return likely_pairs(problem.data)
    order = np.random.default_rng(0).permutation(held_out.num_edges)
    readers = problem.graph.readers.find(held_out.readers)[held_out.reader[order]]
    writers = problem.graph.writers.find(held_out.writers)[held_out.writer[order]]
    known = (readers >= 0) & (writers >= 0)
    return choose_pairs(problem.data, readers[known], writers[known])
