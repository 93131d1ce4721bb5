"""A plain NumPyro function and a plain conditional, dressed as a model so they can be checked."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from retinue.errors import InputError
from retinue.models.core.conditional import Conditional, Prior
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.model import Model

_SIZES = ("num_readers", "num_writers", "num_topics", "num_edges")
_ARRAYS = ("reader", "writer", "follows", "followers")


class ByName(NamedTuple):
    """A conditional that asks for the counts and sizes that it needs by its parameters' names."""

    function: Callable[..., Any]

    def __call__(self, counts: Counts, prior: Prior) -> Any:
        offered = {"n_rk": counts.reader, "n_kw": counts.writer, "n_k": counts.topic}
        offered |= {**prior.reader, **prior.writer}
        offered |= {name: len(prior.shared[name]) for name in _SIZES}
        offered |= {name: offered[name].astype(int) for name in ("reader", "writer")}
        return jnp.asarray(self.function(**asked_for(self.function, offered)))


@dataclass(frozen=True, kw_only=True, eq=False)
class Plain(Model):
    """Two functions whose parameters are filled in by name. `retinue.verify` lists the names."""

    story: Callable[..., Any]
    weights: Callable[..., Any]

    @property
    def name(self) -> str:
        return getattr(self.story, "__name__", "model")

    def prior(self, data: Data) -> Prior:
        return Prior(
            # Each size is the length of an empty array, so it is still a plain int once traced.
            shared={name: np.empty((getattr(data, name), 0)) for name in _SIZES},
            reader={"reader": np.arange(data.num_readers), "follows": data.follows},
            writer={"writer": np.arange(data.num_writers), "followers": data.followers},
        )

    def declare(self, data: Data, prior: Prior) -> None:
        self.story(**asked_for(self.story, graph_arguments(data)))

    def conditional(self) -> Conditional:
        return ByName(self.weights)

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        return np.nan


def graph_arguments(data: Data) -> dict[str, Any]:
    """Return what a NumPyro function may ask of a graph, by name."""
    arrays = {name: jnp.asarray(getattr(data, name)) for name in _ARRAYS}
    return arrays | {name: int(getattr(data, name)) for name in _SIZES}


def asked_for(function: Callable[..., Any], offered: dict[str, Any]) -> dict[str, Any]:
    """Return those of the offered values that a function names as its parameters."""
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            return offered
        if name not in offered and parameter.default is parameter.empty:
            raise InputError(
                f"{getattr(function, '__name__', 'The function')} asks for {name}. Give it a "
                f"default value, pass it in `data`, or use one of {', '.join(offered)}."
            )
    return {name: offered[name] for name in parameters if name in offered}
