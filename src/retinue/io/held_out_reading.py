"""Reading held-out edges the way that a fit's own were read."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import polars as pl

from retinue.data.graph import Graph
from retinue.data.growing import joined_seen
from retinue.data.ids import Ids
from retinue.errors import InputError
from retinue.io.edge_pairs import read_pairs
from retinue.io.edges import graph_of, read_edges
from retinue.io.options import Options
from retinue.io.table import EmptyError

# Ways in which two files come to spell one id differently, and how to take each away.
_RESPELLINGS = {
    "a decimal point, as when a gap in a column made it floats": pl.all().str.replace(r"\.0*$", ""),
    "leading zeros": pl.all().str.replace(r"^0+(\d)", "$1"),
    "upper and lower case": pl.all().str.to_lowercase(),
}


def read_like(graph: Graph, source: Any, **options: Any) -> Graph:
    """Read more edges as ``graph`` was read. ``options`` are those of `read_edges`.

    Ids that are the graph's own in another spelling are an error if no reader, or no writer, is
    known. Otherwise the result's ``reading`` mentions them.
    """
    return _same_spelling(graph, read_edges(source, like=graph, **options))


def read_additions(graph: Graph, source: Any, **options: Any) -> Graph | None:
    """Read as `read_like` does. But there may be only low values, or no rows, which gives None."""
    if source is None:
        return None
    if isinstance(source, Graph):
        options = {"undirected": graph.reading.undirected} | options
        more = read_like(graph, source, **options) if source.num_edges else source
        if (least := graph.reading.min_value) is None or more.reading.min_value is not None:
            return more
        kept = more.at_least(least)
        return kept.having_seen(joined_seen(kept.seen, more.seen)) if kept is not more else more
    given = Options(**options, like=graph.reading, known=(graph.readers, graph.writers))
    try:
        pairs = read_pairs(source, given)
    except EmptyError:
        return None
    return _same_spelling(graph, graph_of(pairs, graph.reading.keep_repeats, given.min_follows))


def _same_spelling(graph: Graph, edges: Graph) -> Graph:
    for known, given in ((graph.readers, edges.readers), (graph.writers, edges.writers)):
        found = known.find(given) >= 0
        if not found.all() and (cause := respelling(known, given.keep(~found))):
            if not found.any():
                raise InputError(f"{edges.reading.source}: {cause} Spell the ids in one way.")
            edges = replace(edges, reading=edges.reading.noting(cause))
    return edges


def respelling(known: Ids, unknown: Ids) -> str:
    """Name the cause, if some ``unknown`` ids are ``known`` ones in another spelling."""
    frames = [ids.to_series().to_frame("id") for ids in (unknown, known)]
    for cause, plain in _RESPELLINGS.items():
        ours, theirs = (frame.with_columns(plain=plain) for frame in frames)
        if 2 * len(same := ours.join(theirs, on="plain").sort("id")) >= len(unknown):
            given, fitted = same["id"][0], same["id_right"][0]
            return f"The id {given!r} is not the fit's {fitted!r}: they differ by {cause}."
    return ""
