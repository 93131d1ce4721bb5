"""The edges on which `num_topics="auto"` compares settings."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from retinue.data.graph import Graph
from retinue.errors import InputError
from retinue.predict.evaluation import HeldOut

_SHARE = 0.1
_FEWEST_HELD_OUT = 30  # edges; fewer cannot tell settings apart
_CHOSEN = {"random": "at random", "time": "the latest", "last": "each reader's last"}


class Validation(NamedTuple):
    """The graph that trials fit, the edges that judge them, and in words how those were chosen."""

    train: Graph
    held_out: HeldOut
    how: str


def validation_split(graph: Graph, seed: int, given: Graph | None = None) -> Validation | None:
    """Return the ``given`` edges, or else a tenth of the graph's, or None if it is too small.

    Edges with times are split by time, as the future will test them. But where most of the latest
    edges come from new readers or go to new writers, too few could be scored. Each reader's last
    edges are then held out instead.
    """
    if given is not None:
        held_out = HeldOut.of(graph, given)
        if (usable := int(held_out.listable.sum())) < _FEWEST_HELD_OUT:
            raise InputError(
                f"`validation` needs at least {_FEWEST_HELD_OUT} edges that are not fitted too, "
                f"between readers and writers of the graph. It has {usable}."
            )
        return Validation(graph, held_out, "as given")
    for by in ["random"] if graph.time is None else ["time", "last", "random"]:
        with suppress(InputError):  # a part is empty, or the parts share no reader and writer
            train, test = graph.split(_SHARE, seed, by=by)
            held_out, wanted = HeldOut.of(train, test), _SHARE * graph.num_edges
            # Tied times can also make the latest edges far more than were wanted.
            fair = (
                by != "time" or wanted / 2 <= len(held_out.reader) <= test.num_edges <= 3 * wanted
            )
            if fair and len(held_out.reader) >= _FEWEST_HELD_OUT:
                return Validation(train, held_out, _CHOSEN[by])
    return None
