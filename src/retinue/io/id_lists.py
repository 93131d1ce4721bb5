"""Reading the ids, and the pairs of ids, that a question to a fit is about."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from retinue.data.cells import as_text
from retinue.data.graph import Graph
from retinue.errors import InputError
from retinue.io.column_names import find_named
from retinue.io.edge_pairs import Pairs, read_pairs
from retinue.io.files import File
from retinue.io.options import Options
from retinue.io.table import EmptyError, Table, open_source, open_table
from retinue.io.tidy_rows import Rows

_NO_SEPARATOR = "\x1f"  # no line holds this, so each is read as one cell


def read_writers_or_pairs(graph: Graph, source: Any, pairs: bool) -> list[str] | Pairs:
    """Return the writers in a table, or with ``pairs`` its pairs if it has several columns.

    A text is one writer a line if a tenth of its lines are writers of the graph, whatever commas
    or spaces they hold.
    """
    source = open_source(source, Options())
    if isinstance(source, File) and source.kind == "text":
        with suppress(InputError):
            as_lines = Options(format="table", separator=_NO_SEPARATOR, header=False)
            lines = _column(open_table(source, as_lines), 0)
            known = graph.writers.find(lines) >= 0
            if known.mean() >= 0.1:
                return lines[int(not known[0]) :]  # a first line that is no writer is a header
    try:
        # A header that is taken for data matches no id, so there is no need to ask about it.
        like = replace(graph.reading, header=False)
        table = open_table(source, Options(known=(graph.readers, graph.writers), like=like))
    except EmptyError:
        return []
    if pairs and table.width > 1:
        return read_asked_pairs(graph, source)
    named = [name for name in ("writer", *graph.reading.columns[1:]) if name in table.names]
    at = table.names.index(named[0]) if named else find_named(table.names, "id")
    return _column(table, at or 0)


def read_asked_pairs(graph: Graph, source: Any, **options: Any) -> Pairs:
    """Read pairs as the graph's edges were read, but keep every row, in order and one way only."""
    if isinstance(source, Graph):
        source = source.to_frame()
    like = replace(graph.reading, min_value=None)
    known = graph.readers, graph.writers
    plain = {"values": False, "times": False, "undirected": False}
    return read_pairs(source, Options(**plain | options, known=known, like=like))


def _column(table: Table, at: int) -> list[str]:
    return as_text(pl.concat(Rows(table, [at], []), how="vertical_relaxed")[str(at)]).to_list()
