"""Adding edges to a graph."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from retinue.arrays import Vector
from retinue.data.edge_arrays import as_keys
from retinue.data.graph import Graph
from retinue.data.ids import Ids


def grown(graph: Graph, more: Graph) -> Graph:
    """Return the graph of both sets of edges and of seen pairs, as if they were read together.

    It has values and times if ``graph`` does. New edges that have no time are taken to be as late
    as the latest.
    """
    seen = joined_seen(graph.seen, more.seen)
    return (_joined(graph, more) if more.num_edges else graph).having_seen(seen)


def joined_seen(seen: Graph | None, more: Graph | None) -> Graph | None:
    """Return two sets of seen pairs as one. Either may be missing."""
    return _joined(seen, more) if seen and more else seen or more


def places_in(whole: Graph, part: Graph) -> Vector:
    """Return the position of each edge of ``part`` among the edges of ``whole``."""
    keys = as_keys(*whole.codes_of(part))  # in order, as codes follow the order of the ids
    copy = np.arange(len(keys)) - np.searchsorted(keys, keys)
    return np.searchsorted(as_keys(whole.reader, whole.writer), keys) + copy


def _joined(graph: Graph, more: Graph) -> Graph:
    readers, reader = _union(graph.readers, graph.reader, more.readers, more.reader)
    writers, writer = _union(graph.writers, graph.writer, more.writers, more.writer)
    columns = {}
    for name, column in graph.columns.items():
        missing = np.full(more.num_edges, np.fmax.reduce(column) if name == "time" else np.nan)
        columns[name] = np.concatenate([column, more.columns.get(name, missing)])
    reading = graph.reading.of_part(graph.reading.source, len(reader))
    return Graph.from_codes(reader, writer, readers, writers, reading, columns)


def _union(ids: Ids, codes: Vector, more: Ids, more_codes: Vector) -> tuple[Ids, Vector]:
    """Return all the ids, and both lists of codes in their numbering."""
    added = more.to_series()
    union, code = Ids.encode(pl.concat([ids.to_series(), added]))
    # Ids that were given as integers stay so, even if the new ones come from a file.
    integers = ids.integers and added.str.contains(r"^(0|-?[1-9][0-9]*)$").all()
    both = np.concatenate([code[codes], code[len(ids) + more_codes]])
    return replace(union, integers=integers), both
