"""Reading held-out edges the way that a fit's own were read."""

from __future__ import annotations

from typing import Any

from retinue.data.graph import Graph
from retinue.io.edges import read_edges


def read_like(graph: Graph, source: Any, **options: Any) -> Graph:
    """Read edges from the columns that ``graph`` came from, if the header has them.

    A first row with one of the graph's ids is data. ``options`` are those of `read_edges`.
    """
    known = (graph.readers, graph.writers)
    return read_edges(source, known=known, prefer=graph.reading.columns, **options)
