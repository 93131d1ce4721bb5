"""`fit` and `load`: from a graph or a file to a result."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.errors import InputError, require_choice, require_count
from retinue.fitting.cluster import Cluster
from retinue.fitting.defaults import usual_settings
from retinue.fitting.resuming import require_same
from retinue.fitting.spreading import spill_graph, spilled_draws
from retinue.inference.draws import Schedule
from retinue.inference.traced_pairs import choose_pairs, likely_pairs
from retinue.io.archive import FilePath, read_archive
from retinue.io.atomic import require_replaceable
from retinue.io.options import Options
from retinue.limits import MAX_SHARDS, MAX_TOPICS, require_size
from retinue.machine.threads import available_cores
from retinue.models.model import Model
from retinue.models.names import DEFAULT, DOCUMENT_MODELS, model_named
from retinue.posterior.run import Problem, Run
from retinue.results.graph_fit import Fit


def fit(
    graph: Any,
    model: str | Model | None = None,
    *,
    num_topics: int | Literal["auto"] | None = None,
    num_chains: int | None = None,
    num_sweeps: int | None = None,
    num_warmup: int | None = None,
    num_draws: int | None = None,
    seed: int | None = None,
    cores: int | None = None,
    shards: int | None = None,
    device: str | None = None,
    cluster: Cluster | None = None,
    progress: bool | None = None,
    watch: Any = None,
    checkpoint: FilePath | None = None,
    resume: Fit | Run | FilePath | None = None,
    search: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Fit:
    """Fit a topic model to a graph by collapsed Gibbs sampling. Documents give a `DocumentFit`.

    Parameters
    ----------
    graph
        A `Graph`, or anything that `read_edges` reads. Or a `Corpus`, or documents with ``links=``.
    model
        The name of a built-in model (by default ``"polya-w"``), or a `Model` of your own.
    num_topics
        By default, a number that suits the graph. ``"auto"`` chooses on held-out edges.
    num_chains
        By default, a number that suits the graph. Predictions average over chains, and gain more
        from them than from sweeps.
    num_sweeps, num_warmup
        Each chain's sweeps in all (100), and how many of them come before any draw (half).
    num_draws
        How many draws each chain keeps (5), evenly spaced after warm-up.
    seed
        0 by default. The same seed gives the same fit on any number of cores.
    cores
        How many cores to use. By default, all.
    shards
        How many cores each chain runs on: 1 by default. More make the sampler approximate.
    device
        ``"cpu"`` by default. ``"gpu"`` runs ``lda`` or an exact polya model on another exact
        sampler, which needs more sweeps.
    cluster
        The other processes that make this same call. They share out the shards if there are any,
        and otherwise the chains. Each returns the fit that one process would.
    progress
        Whether to show a progress bar. By default, in a terminal or a notebook.
    watch
        Held-out edges, a few of whose probabilities are traced for the diagnostics. By default,
        likely pairs that are not in the graph.
    checkpoint
        A file that keeps the work so far. If it holds this same run, sampling goes on from there.
    resume
        An earlier fit or checkpoint to go on from, which also supplies any setting left out.
        Only ``num_sweeps`` may differ from it, and with more sweeps the warm-up and the draws.
    search
        A record, in plain JSON, of how the settings were chosen. It is kept with the fit.
    **settings
        The model's own, such as ``rule``, ``alpha``, ``beta``, ``lambda1`` or ``path_share``;
        and the options of `read_edges`, if ``graph`` is still to be read.
    """
    options = {
        "num_chains": num_chains,
        "num_sweeps": num_sweeps,
        "num_warmup": num_warmup,
        "num_draws": num_draws,
        "seed": seed,
        "cores": cores,
        "shards": shards,
        "device": device,
        "cluster": cluster,
        "progress": progress,
        "watch": watch,
        "checkpoint": checkpoint,
        "resume": resume,
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if checkpoint is not None:
        require_replaceable(checkpoint, "fit")
    if is_documents(graph, model, settings):
        from retinue.fitting.corpus_fitting import fit_documents

        given |= {} if num_topics is None else {"num_topics": num_topics}
        return fit_documents(graph, model, **given, **settings)  # type: ignore[return-value]
    reading = {f.name: settings.pop(f.name) for f in fields(Options) if f.name in settings}
    if cluster is not None and not isinstance(graph, Graph):
        reading.setdefault("low_memory", True)
    if reading:
        from retinue.io.edges import read_edges

        graph = read_edges(graph, **reading)
    if num_topics == "auto":
        if cluster is not None:
            raise InputError("A cluster needs a number of topics. Choose it on one machine first.")
        from retinue.fitting.tuning import fit_auto

        return fit_auto(as_graph(graph), model, **given, **settings)
    if "budget" in settings:
        raise InputError("A budget is for --topics auto. Give that too, or leave it out.")
    cores = available_cores() if cores is None else require_count("cores", cores)
    if not isinstance(cluster, Cluster | None):
        raise InputError(f"cluster must be a retinue.Cluster, not {cluster!r}.")
    own = model if isinstance(model, Model) else None
    earlier = resume.run if isinstance(resume, Fit) else resume
    if earlier is not None and not isinstance(earlier, Run):
        earlier = read_run(earlier, own)
    known = earlier.settings if earlier else {}

    def choose(
        name: str, given: int | None, default: int, low: int = 1, high: int = 2**31 - 1
    ) -> int:
        return require_count(name, known.get(name, default) if given is None else given, low, high)

    sweeps = choose("num_sweeps", num_sweeps, 100)
    if sweeps != known.get("num_sweeps"):
        known.pop("num_warmup", None)
    schedule = Schedule(
        sweeps,
        choose("num_warmup", num_warmup, sweeps // 2, 0, sweeps - 1),
        choose("num_draws", num_draws, 5),
    )
    graph = as_graph(graph)
    usual = usual_settings(graph)
    chains = (None,) * choose("num_chains", num_chains, usual["num_chains"], high=100_000)
    seed = choose("seed", seed, 0, 0, 2**63 - 1)
    num_topics = choose("num_topics", num_topics, usual["num_topics"], high=MAX_TOPICS)
    model = _model(model, settings, earlier)

    shards = choose("shards", shards, 1, high=min(MAX_SHARDS, graph.num_writers))
    device = known.get("device", "cpu") if device is None else device
    require_choice("device", device, "cpu", "gpu")
    if device == "gpu" and shards > 1:
        raise InputError("A chain runs on shards or a GPU, not on both. Leave one out.")
    require_size(graph.num_edges, shards)
    problem = Problem(graph, model, num_topics)

    run = Run(problem, seed, schedule, np.zeros((0, 2)), chains, shards, device, search)
    if earlier is not None:
        require_same(earlier, run)
    elif checkpoint is not None and Path(checkpoint).expanduser().exists():
        earlier = _same_run(checkpoint, own, run)
    if earlier is not None:
        run = replace(run, watched=earlier.watched, chains=earlier.chains, search=earlier.search)
    resumed = earlier is not None
    del earlier  # and with it a second copy of the graph
    if in_parts := cluster is not None and shards > 1:
        run = replace(run, chains=tuple(map(spilled_draws, run.chains)))
        spill_graph(run)
    if not resumed:
        run = replace(run, watched=_watched(problem, watch))
    if in_parts:
        spill_graph(run)

    # JAX is imported only now, so that its memory does not add to that of the whole graph.
    from retinue.fitting.sampling import finish

    return Fit(finish(run, cores, progress, checkpoint, cluster.peers if cluster else None))


def load(path: FilePath, model: type[Model] | Model | None = None) -> Fit:
    """Open a saved fit. A fit of a model of your own needs that model's class."""
    with read_archive(path) as (header, arrays):
        if header["kind"] != "graph":
            from retinue.results.document_fit import DocumentFit

            return DocumentFit.from_archive(header, arrays)  # type: ignore[return-value]
        run = Run.from_archive(header, arrays, model)
    if not run.finished:
        raise InputError(
            f"{path} is the checkpoint of an unfinished fit. Finish it with "
            "`retinue fit --resume`, or with retinue.fit(graph, resume=path)."
        )
    return Fit(run)


def read_run(path: FilePath, model: type[Model] | Model | None = None) -> Run:
    """Open a saved fit or a checkpoint."""
    with read_archive(path) as (header, arrays):
        if header["kind"] != "graph":
            raise InputError(f"{path} holds a fit of {header['kind']}, not of a graph.")
        return Run.from_archive(header, arrays, model)


def is_documents(source: Any, model: Any, settings: dict[str, Any]) -> bool:
    """Return whether a fit is of documents rather than of a graph."""
    linked = "links" in settings or model in DOCUMENT_MODELS
    return linked or type(source).__name__ == "Corpus"


def as_graph(source: Any) -> Graph:
    """Return ``source`` as a graph, without importing the readers if it is one."""
    if isinstance(source, Graph):
        return source
    from retinue.io.edges import read_edges

    return read_edges(source)


def _same_run(checkpoint: FilePath, own: Model | None, run: Run) -> Run | None:
    with suppress(InputError):  # a checkpoint of another run is replaced, as its fit would be
        found = read_run(checkpoint, own)
        require_same(found, run)
        if found.schedule == run.schedule:
            return found
    return None


def _model(model: str | Model | None, settings: dict[str, Any], earlier: Run | None) -> Model:
    if isinstance(model, Model):
        if settings:
            raise InputError(f"Give {', '.join(settings)} to the model when you make it.")
        return model
    if earlier is None or model not in (None, earlier.problem.model.name):
        return model_named(DEFAULT if model is None else model, **settings)
    before = earlier.problem.model
    if not settings:
        return before
    inherited = {name: value for name, value in before.settings.items() if name != "side"}
    return model_named(before.name, **(inherited | settings))


def _watched(problem: Problem, watch: Any) -> Vector:
    if watch is None:
        return likely_pairs(problem.data)
    graph, held_out = problem.graph, as_graph(watch)
    order = np.random.default_rng(0).permutation(held_out.num_edges)
    readers = graph.readers.find(held_out.readers)[held_out.reader[order]]
    writers = graph.writers.find(held_out.writers)[held_out.writer[order]]
    known = (readers >= 0) & (writers >= 0)
    return choose_pairs(problem.data, readers[known], writers[known])
