"""What both searches of `num_topics="auto"` do: hold out edges, and climb along settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.predict.evaluation import HeldOut
from retinue.predict.validating import validation_split

_MOST_READERS = 6_000  # a trial is judged on the lists of this many readers

Choice = dict[str, Any]


class Split(NamedTuple):
    """The graph that trials fit, the edges that judge them, and whose lists are judged."""

    train: Graph
    held_out: HeldOut
    readers: Vector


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


def validation(
    graph: Graph, seed: int, given: Graph | None = None, say: Callable[[str], None] | None = None
) -> Split | None:
    """Hold out some edges, unless they are ``given``. Return None if the graph is too small."""
    if (split := validation_split(graph, seed, given)) is None:
        return None
    if say is not None:
        say(f"Edges held out: {split.how}.")
    readers = np.random.default_rng(seed).permutation(split.held_out.rankers)
    return Split(split.train, split.held_out, np.sort(readers[:_MOST_READERS]))


def _moved(choice: Choice, names: list[str], factor: float) -> Choice:
    return choice | {name: type(choice[name])(choice[name] * factor) for name in names}


def spelled(values: dict[str, Any]) -> str:
    """Return settings and scores as one line of text."""
    return ", ".join(
        f"{name.removeprefix('num_')} {value:{'.5g' if isinstance(value, float) else ''}}"
        for name, value in values.items()
    )
