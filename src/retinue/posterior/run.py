"""A run of the Gibbs sampler, finished or not: what it samples, and how far its chains have got."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.data.seeds import NO_SEEDS, Seeds
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.io.archive import Arrays, inside, under
from retinue.limits import MAX_TOPICS
from retinue.messages import counted
from retinue.models.core.conditional import Prior
from retinue.models.core.counts import CountTables, Data
from retinue.models.core.predictive import Predictive
from retinue.models.model import Model
from retinue.models.restoring import model_from_saved, saved_name

# The fields of a run that a fit file leaves out when they have their default.
_OPTIONAL = ("shards", "device", "search", "until_settled", "plain", "numbering", "unswept")


@dataclass(frozen=True, eq=False)
class Problem:
    """A model with some number of topics, set to explain a graph."""

    graph: Graph
    model: Model
    num_topics: int
    seeds: Seeds = NO_SEEDS

    @cached_property
    def data(self) -> Data:
        """The edges as the model sees them."""
        graph = self.graph
        sizes = graph.num_readers, graph.num_writers, self.num_topics
        as_writers = partial(graph.writers.find, graph.readers)
        seeds = self.seeds.table(graph.writers, self.num_topics) if self.seeds else None
        data = Data(graph.reader, graph.writer, *sizes, as_writers, seeds=seeds, value=graph.value)
        return self.model.weigh(data.rounded())

    @cached_property
    def prior(self) -> Prior:
        """The model's constants, and the starting values of what it learns."""
        return self.model.checked_prior(self.data)

    def prior_of(self, draw: Draw) -> Prior:
        """Return the prior with a draw's learned values."""
        return self.model.settle(self.data, self.prior, draw.learned)

    def predictive(self, draw: Draw, for_intervals: bool = False) -> Predictive:
        """Return what a draw predicts, if asked under `Model.interval_prior`."""
        tables, prior = CountTables(self.data, draw.labels), self.prior_of(draw)
        if for_intervals:
            prior = self.model.interval_prior(tables, prior)
        return self.model.predictive(tables, prior)


@dataclass(frozen=True, eq=False)
class Run:
    """Everything that a fit file holds. A chain that has not begun is None.

    ``watched`` has a row for each pair of a reader and a writer whose probability is traced.
    ``shards`` and ``device`` choose the sampler. ``search`` is plain JSON: what was tried, if the
    settings were chosen automatically. With ``until_settled``, the schedule is lengthened if the
    chains have not settled by its end. ``plain`` says that the chains only sweep, one label at a
    time, whether that was asked for or is all that the model and the sampler allow.

    A run that was updated has a ``numbering``: the reported ``chain`` and its ``labels``, as they
    were before. ``unswept`` counts the edges that came after the chains' last sweep.
    """

    problem: Problem
    seed: int
    schedule: Schedule
    watched: Vector
    chains: tuple[Chain | None, ...]
    shards: int = 1
    device: str = "cpu"
    search: Mapping[str, Any] | None = None
    until_settled: bool = False
    plain: bool = True
    numbering: Mapping[str, Any] | None = None
    unswept: int = 0

    @property
    def sweeps_done(self) -> int:
        """The sweeps of all chains together."""
        return sum(chain.latest.sweep for chain in self.chains if chain)

    @property
    def sweeps_wanted(self) -> int:
        """The sweeps that all chains together will have done at the end of the schedule."""
        return len(self.chains) * self.schedule.num_sweeps

    @property
    def finished(self) -> bool:
        """Whether every chain has reached the end of the schedule."""
        return self.sweeps_done == self.sweeps_wanted

    @property
    def settings(self) -> dict[str, Any]:
        """Every choice that the result depends on, but for the graph."""
        return {
            "model": self.problem.model.name,
            **self.problem.model.settings,
            "num_topics": self.problem.num_topics,
            "num_chains": len(self.chains),
            **self.schedule._asdict(),
            "seed": self.seed,
            "plain": self.plain,
            **self._seeds,
            **self._unless_default("shards", "device"),
        }

    @property
    def note(self) -> str:
        """How the sampler that ran relates to the declared model."""
        later = (
            f" Updates have since added {counted(self.unswept, 'edge')}, labelled approximately."
        )
        return self._on_sampler + (later if self.unswept else "")

    @property
    def _on_sampler(self) -> str:
        model = self.problem.model
        if self.device == "gpu":
            return "The sampler is exact and uncollapsed: it draws theta and phi, then all labels."
        if self.shards == 1:
            return model.note
        late = (
            f"This fit is approximate: its {self.shards} shards saw each other's changes to the "
            f"topics' sizes only {self.shards} times a sweep."
        )
        return late if model.exact else f"{model.note} {late}"

    @property
    def _seeds(self) -> dict[str, Seeds]:
        return {"seeds": self.problem.seeds} if self.problem.seeds else {}

    def _unless_default(self, *names: str) -> dict[str, Any]:
        chosen = {name: getattr(self, name) for name in names}
        return {name: value for name, value in chosen.items() if value != getattr(Run, name)}

    def to_archive(self) -> tuple[dict[str, Any], Arrays]:
        """Return the header and the arrays of a fit file."""
        model = self.problem.model
        large = {name: v for name, v in model.settings.items() if isinstance(v, np.ndarray)}
        arrays = {"watched": self.watched, **inside("settings", large)}
        arrays |= inside("graph", self.problem.graph.to_arrays())
        chains, chain_arrays = pack_chains(self.chains)
        header = {
            "model": saved_name(model),
            "settings": {name: v for name, v in model.settings.items() if name not in large},
            "num_topics": self.problem.num_topics,
            "seed": self.seed,
            "schedule": self.schedule._asdict(),
            **self._seeds,
            **self._unless_default(*_OPTIONAL),
            "chains": chains,
        }
        return header, arrays | chain_arrays

    @classmethod
    def from_archive(
        cls, header: Mapping[str, Any], arrays: Arrays, model: type[Model] | Model | None = None
    ) -> Run:
        """Rebuild a run, raising an error unless its parts agree."""
        if not (1 <= header["num_topics"] <= MAX_TOPICS and header["chains"]):
            raise ValueError("its numbers of topics and chains are impossible")
        graph = Graph.from_arrays(under("graph", arrays))
        settings = {**header["settings"], **under("settings", arrays)}
        restored = model_from_saved(header["model"], settings, model)
        seeds = Seeds.of(header.get("seeds", ()))
        problem = Problem(graph, restored, int(header["num_topics"]), seeds)
        chains = unpack_chains(problem, header["chains"], arrays)
        chosen = {name: header[name] for name in _OPTIONAL if name in header}
        schedule = Schedule(**header["schedule"])
        if not 0 <= schedule.num_warmup < schedule.num_sweeps:
            raise ValueError("its warm-up does not fit its sweeps")
        if (kept := chosen.get("numbering")) is not None:
            whole = sorted(kept["labels"]) == list(range(problem.num_topics))
            if not whole or kept["chain"] not in range(len(chains)):
                raise ValueError("its numbering does not fit its topics")
        return cls(problem, header["seed"], schedule, arrays["watched"], chains, **chosen)


def pack_chains(chains: Sequence[Chain | None]) -> tuple[list[Any], dict[str, Any]]:
    """Return the sweeps at which each chain has draws, and all of their arrays by name."""
    sweeps, arrays = [], dict[str, Any]()
    for index, chain in enumerate(chains):
        sweeps.append(
            chain and {"latest": chain.latest.sweep, "kept": [d.sweep for d in chain.draws]}
        )
        if chain:
            arrays |= inside(f"chain{index}/trace", chain.trace)
            for draw in (*chain.draws, chain.latest):
                values = {"labels": draw.labels, **inside("learned", draw.learned)}
                arrays |= inside(f"chain{index}/sweep{draw.sweep}", values)
    return sweeps, arrays


def unpack_chains(problem: Problem, sweeps: list[Any], arrays: Arrays) -> tuple[Chain | None, ...]:
    """Undo `pack_chains`, raising an error unless the chains fit ``problem``."""
    num_edges, highest = problem.graph.num_edges, problem.num_topics - (not problem.model.has_path)

    def draw(arrays: Arrays, sweep: int) -> Draw:
        labels, learned = arrays[f"sweep{sweep}/labels"], under(f"sweep{sweep}/learned", arrays)
        if labels.shape != (num_edges,) or labels.dtype.kind != "u" or labels.max() > highest:
            raise ValueError("its labels do not fit its graph")
        if set(learned) != set(problem.model.learned):
            raise ValueError("its hyperparameters do not fit its model")
        return Draw(sweep, labels, learned)

    def chain(arrays: Arrays, own: Mapping[str, Any]) -> Chain:
        draws = tuple(draw(arrays, sweep) for sweep in own["kept"])
        trace = under("trace", arrays)
        if trace["sizes"].shape != (own["latest"], problem.num_topics + 1):
            raise ValueError("its traces do not fit its topics")
        return Chain(draw(arrays, own["latest"]), draws, trace)

    return tuple(
        own and chain(under(f"chain{index}", arrays), own) for index, own in enumerate(sweeps)
    )
