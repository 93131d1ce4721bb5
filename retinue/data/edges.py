"""Reading a graph from a file or a Python object."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.data.reading import Reading


def read_edges(source: Any, *, keep_repeats: bool = False, min_follows: int = 1) -> Graph:
    """Read a graph from a tab-separated file with a header, or from a DataFrame."""
    import polars as pl

    if isinstance(source, Graph):
        return source
    name = "a DataFrame" if hasattr(source, "columns") else str(source)
    if not hasattr(source, "columns"):
        source = pl.read_csv(source, separator="\t", infer_schema=False, quote_char=None)
    (readers, reader), (writers, writer) = (Ids.encode(source[c]) for c in source.columns[:2])
    reading = Reading(
        name, "table", rows=len(reader), keep_repeats=keep_repeats, min_follows=min_follows
    )
    return Graph.from_codes(reader, writer, readers, writers, reading)


@dataclass(frozen=True)
class Summary:
    """What a source holds and how it was read."""

    edges: int
    readers: int
    writers: int
    reading: Reading

    def to_dict(self) -> dict[str, Any]:
        """Return the summary, ready for JSON."""
        counts = {"edges": self.edges, "readers": self.readers, "writers": self.writers}
        return {**counts, **self.reading.to_dict()}


def inspect(source: Any, **options: Any) -> Summary:
    """Read a graph as `read_edges` does, and say what it holds."""
    graph = read_edges(source, **options)
    return Summary(graph.num_edges, graph.num_readers, graph.num_writers, graph.reading)
