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
from retinue.io.columns import position
from retinue.io.edge_pairs import Pairs, read_pairs
from retinue.io.files import File
from retinue.io.headers import has_names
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
    reader_at, writer_at = (_named(table, graph, end) for end in (0, 1))
    several = sum(bool(table.filled(at)) for at in range(table.width)) > 1
    if not (pairs and several) or (reader_at is None and writer_at is not None):
        return _column(
            table, (find_named(table.names, "id") if writer_at is None else writer_at) or 0
        )
    found = read_asked_pairs(graph, source)
    is_writer = [(graph.writers.find(ids) >= 0).any() for ids in (found.readers, found.writers)]
    if is_writer == [True, False] and reader_at is None and not isinstance(source, list):
        raise InputError(
            f"{table.reading.source} has several columns, so it should hold pairs, but only its "
            "first holds writers of the fit. Name that column writer, or the two reader and writer."
        )
    return found


def read_asked_pairs(graph: Graph, source: Any, **options: Any) -> Pairs:
    """Read pairs as the graph's edges were read, but keep every row, in order and one way only."""
    if isinstance(source, Graph):
        source = source.to_frame()
    like = replace(graph.reading, min_value=None)
    known = graph.readers, graph.writers
    plain: dict[str, Any] = {"values": False, "times": False, "undirected": False}
    return read_pairs(source, Options(**plain | options, known=known, like=like))


def _named(table: Table, graph: Graph, end: int) -> int | None:
    """Find the readers' column (0) or the writers' (1), named as in a list or in the graph."""
    names = ("reader", "writer")[end], *graph.reading.columns[end : end + 1]
    return next((position(table, name) for name in names if has_names(table.names, [name])), None)


def _column(table: Table, at: int) -> list[str]:
    return as_text(pl.concat(Rows(table, [at], []), how="vertical_relaxed")[str(at)]).to_list()
