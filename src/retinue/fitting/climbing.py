"""What both searches of `num_topics="auto"` do: hold out edges, and climb along settings."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.errors import InputError
from retinue.predict.evaluation import HeldOut

_MOST_READERS = 6_000  # a trial is judged on the lists of this many readers
_FEWEST_HELD_OUT = 30  # edges; fewer cannot tell settings apart

Choice = dict[str, Any]


def climb(start: Choice, moves: list[list[str]], judge: Callable[[Choice], float]) -> Choice:
    """Double, or else halve, each list of settings in ``moves`` for as long as the score rises."""
    best, score = start, judge(start)
    for names in moves:
        before = best
        for factor in (2, 0.5):
            while (reached := judge(choice := _moved(best, names, factor))) > score:
                best, score = choice, reached
            if best is not before:
                break
    return best


def validation(graph: Graph, seed: int) -> tuple[Graph, HeldOut, Vector] | None:
    """Return nine tenths of a graph, the other tenth, and the readers whose lists are judged."""
    with suppress(InputError):  # a part is empty, or the parts share no reader and writer
        train, test = graph.split(0.1, seed)
        held_out = HeldOut.of(train, test)
        if len(held_out.reader) >= _FEWEST_HELD_OUT:
            readers = np.random.default_rng(seed).permutation(held_out.rankers)
            return train, held_out, np.sort(readers[:_MOST_READERS])
    return None


def _moved(choice: Choice, names: list[str], factor: float) -> Choice:
    return choice | {name: type(choice[name])(choice[name] * factor) for name in names}


def spelled(values: dict[str, Any]) -> str:
    """Return settings and scores as one line of text."""
    return ", ".join(f"{name.removeprefix('num_')} {value:.5g}" for name, value in values.items())
