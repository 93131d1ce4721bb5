"""A run of the Gibbs sampler, finished or not: what it samples, and how far its chains have got."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from retinue.archive import Arrays, inside, under
from retinue.data.graph import Graph
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.models.conditional import Prior
from retinue.models.counts import Data, Tally, Vector
from retinue.models.errors import InputError
from retinue.models.model import Model
from retinue.models.names import NAMES, model_named
from retinue.models.predictive import Predictive


@dataclass(frozen=True, eq=False)
class Problem:
    """A model with some number of topics, set to explain a graph."""

    graph: Graph
    model: Model
    num_topics: int

    @cached_property
    def data(self) -> Data:
        """The edges as the model sees them."""
        graph = self.graph
        sizes = graph.num_readers, graph.num_writers, self.num_topics
        data = Data(graph.reader, graph.writer, *sizes, lambda: graph.writers.find(graph.readers))
        return self.model.weigh(data)

    @cached_property
    def prior(self) -> Prior:
        """The model's constants, and the starting values of what it learns."""
        return self.model.prior(self.data)

    def prior_of(self, draw: Draw) -> Prior:
        """Return the prior with a draw's learned values."""
        return self.model.settle(self.data, self.prior, draw.learned)

    def predictive(self, draw: Draw) -> Predictive:
        """Return what a draw predicts."""
        return self.model.predictive(Tally(self.data, draw.labels), self.prior_of(draw))


@dataclass(frozen=True, eq=False)
class Run:
    """Everything that a fit file holds. A chain that has not begun is None.

    ``watched`` has a row for each pair of a reader and a writer whose chance is traced.
    """

    problem: Problem
    seed: int
    schedule: Schedule
    watched: Vector
    chains: tuple[Chain | None, ...]

    @property
    def sweeps_done(self) -> int:
        """The sweeps of all chains together."""
        return sum(chain.latest.sweep for chain in self.chains if chain)

    @property
    def finished(self) -> bool:
        """Whether every chain has reached the end of the schedule."""
        return self.sweeps_done == len(self.chains) * self.schedule.num_sweeps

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
        }

    def to_archive(self) -> tuple[dict[str, Any], Arrays]:
        """Return the header and the arrays of a fit file."""
        model = self.problem.model
        large = {name: v for name, v in model.settings.items() if isinstance(v, np.ndarray)}
        arrays = {"watched": self.watched, **inside("settings", large)}
        arrays |= inside("graph", self.problem.graph.to_arrays())
        chains = []
        for index, chain in enumerate(self.chains):
            chains.append(
                chain and {"latest": chain.latest.sweep, "kept": [d.sweep for d in chain.draws]}
            )
            if chain:
                arrays |= inside(f"chain{index}/trace", chain.trace)
                for draw in (*chain.draws, chain.latest):
                    values = {"labels": draw.labels, **inside("learned", draw.learned)}
                    arrays |= inside(f"chain{index}/sweep{draw.sweep}", values)
        header = {
            "model": model.name,
            "settings": {name: v for name, v in model.settings.items() if name not in large},
            "num_topics": self.problem.num_topics,
            "seed": self.seed,
            "schedule": self.schedule._asdict(),
            "chains": chains,
        }
        return header, arrays

    @classmethod
    def from_archive(
        cls, header: Mapping[str, Any], arrays: Arrays, model: type[Model] | Model | None = None
    ) -> Run:
        """Rebuild a run, raising an error unless its parts agree."""
        graph = Graph.from_arrays(under("graph", arrays))
        settings = {**header["settings"], **under("settings", arrays)}
        problem = Problem(
            graph, _model(header["model"], settings, model), int(header["num_topics"])
        )

        def draw(arrays: Arrays, sweep: int) -> Draw:
            labels, learned = arrays[f"sweep{sweep}/labels"], under(f"sweep{sweep}/learned", arrays)
            highest = problem.num_topics - (not problem.model.has_path)
            if (
                labels.shape != (graph.num_edges,)
                or labels.dtype.kind != "u"
                or labels.max() > highest
            ):
                raise ValueError("its labels do not fit its graph")
            if set(learned) != set(problem.model.learned):
                raise ValueError("its hyperparameters do not fit its model")
            return Draw(sweep, labels, learned)

        def chain(arrays: Arrays, sweeps: Mapping[str, Any]) -> Chain:
            draws = tuple(draw(arrays, sweep) for sweep in sweeps["kept"])
            return Chain(draw(arrays, sweeps["latest"]), draws, under("trace", arrays))

        chains = tuple(
            sweeps and chain(under(f"chain{index}", arrays), sweeps)
            for index, sweeps in enumerate(header["chains"])
        )
        return cls(
            problem, header["seed"], Schedule(**header["schedule"]), arrays["watched"], chains
        )


def _model(name: str, settings: dict[str, Any], own: type[Model] | Model | None) -> Model:
    if name in NAMES:
        return model_named(name, **{key: v for key, v in settings.items() if key != "side"})
    if own is None:
        raise InputError(
            f"This fit is of {name}, which is not a built-in model, and a fit file holds no code. "
            f"Open it in Python with retinue.load(path, model={name})."
        )
    model = (own if isinstance(own, type) else type(own))(**settings)
    if model.name != name:
        raise InputError(f"This fit is of {name}, not of {model.name}.")
    return model
