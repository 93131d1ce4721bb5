"""What a fit file holds for each kind of posterior. docs/fitting.md describes the format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.data.corpus import Corpus
from retinue.errors import InputError
from retinue.inference.em.solver import Restart
from retinue.inference.em.surfer import Surfer
from retinue.io.archive import Arrays, inside, read_archive, under, write_archive
from retinue.io.atomic import FilePath
from retinue.models.model import Model
from retinue.posterior.em_run import EMRun, restored
from retinue.posterior.mode import Mode, Point
from retinue.posterior.run import Run
from retinue.posterior.sampled import Sampled, SampledCorpus
from retinue.posterior.settings import part

OwnModel = type[Model] | Model | None  # a user's own model, whose code a fit file cannot hold


def write_run(path: FilePath, run: Run | EMRun) -> None:
    """Write the fit of a graph, or the checkpoint of any fit."""
    write_archive(path, "graph" if isinstance(run, Run) else "em", *run.to_archive())


def write_documents(
    path: FilePath, posterior: Mode | SampledCorpus, settings: Mapping[str, Any]
) -> None:
    """Write a fit of documents."""
    # A model's arrays, such as weights, are saved with its run.
    plain = {name: value for name, value in settings.items() if not isinstance(value, np.ndarray)}
    header: dict[str, Any] = {"settings": plain, "restarts": len(posterior.restarts)}
    arrays = inside("corpus", posterior.corpus.to_arrays())
    for index, restart in enumerate(posterior.restarts):
        arrays |= inside(f"restart{index}", restart._asdict())
    if isinstance(posterior, Mode):
        arrays |= inside("point", posterior.point._asdict())
        header["choice"] = posterior.choice
    else:
        header["gibbs"], sampled = posterior.run.to_archive()
        arrays |= inside("gibbs", sampled)
    write_archive(path, "documents", header, arrays)


def read_posterior(path: FilePath, own: OwnModel = None) -> tuple[Sampled | Mode, dict[str, Any]]:
    """Return what a file holds, finished or not, and its settings."""
    if isinstance(held := _read(path, own), EMRun):
        raise InputError(
            f"{path} is the checkpoint of an unfinished fit. To finish it, fit again with `resume`."
        )
    return held


def _read(path: FilePath, own: OwnModel) -> tuple[Sampled | Mode, dict[str, Any]] | EMRun:
    with read_archive(path) as (header, arrays):
        if header["kind"] == "em":
            return EMRun.from_archive(header, arrays)
        if header["kind"] == "graph":
            run = Run.from_archive(header, arrays, own)
            return Sampled(run), run.settings
        posterior, settings = _documents(header, arrays, own), restored(header["settings"])
        if isinstance(posterior, Sampled) and not posterior.restarts:
            settings = settings | posterior.run.settings
        return posterior, settings


def read_run(path: FilePath, own: OwnModel = None) -> Run | EMRun:
    """Return the run of a fit or of a checkpoint."""
    return held if isinstance(held := _read(path, own), EMRun) else run_of(held[0])


def run_of(posterior: object) -> Run | EMRun:
    """Return the run that a posterior could be resumed from."""
    assert isinstance(posterior, Sampled | Mode)
    return posterior.run


def _documents(header: Mapping[str, Any], arrays: Arrays, own: OwnModel) -> Mode | SampledCorpus:
    """Rebuild the posterior of a corpus, raising an error unless its parts agree."""
    corpus, settings = Corpus.from_arrays(under("corpus", arrays)), header["settings"]
    size, num_topics, surfer = corpus.num_documents, settings["num_topics"], part(Surfer, settings)
    restarts = tuple(Restart(**under(f"restart{i}", arrays)) for i in range(header["restarts"]))
    if any(r.clusters.shape != (size,) or r.clusters.max() >= num_topics for r in restarts):
        raise ValueError("its restarts do not fit its corpus")
    if "gibbs" not in header:
        point = Point(**under("point", arrays))
        shapes = [(size, num_topics), (num_topics, corpus.num_words), (num_topics,)]
        if [table.shape for table in point] != shapes or not restarts:
            raise ValueError("its topics do not fit its corpus")
        return Mode(corpus, point, restarts, restored(settings), header.get("choice"))
    run = Run.from_archive(header["gibbs"], under("gibbs", arrays), own)
    problem = run.problem
    if not run.finished or problem.graph != corpus.to_graph() or problem.num_topics != num_topics:
        raise ValueError("its chains do not fit its corpus")
    if restarts and run.search is None:
        run = replace(run, search={"settings": settings})
    neighbours = surfer.followed(corpus.links) if settings.get("xi") else None
    return SampledCorpus(run, corpus, neighbours, restarts)
