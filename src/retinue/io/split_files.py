"""Splitting a file of edges into two files that need no reading options."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from retinue.data.graph import Graph
from retinue.data.reading import Reading
from retinue.io import column_names as usual
from retinue.io.edge_pairs import read_pairs
from retinue.io.edges import COUNTED_FORMATS, graph_of, require_edges
from retinue.io.options import Options


def read_rows(source: Any, **options: Any) -> Graph:
    """Read as `read_edges` does, but keep every row, so that each has its own value and time."""
    given = Options(**options)
    pairs = read_pairs(source, given)
    keep_repeats = pairs.reading.format not in COUNTED_FORMATS or bool(given.keep_repeats)
    return require_edges(graph_of(pairs, keep_repeats, given.min_follows))


def rows_of(graph: Graph) -> pl.DataFrame:
    """Return a table that is read back as this graph, with its values, times and seen pairs.

    A seen pair has a value that is too low whether or not the threshold is given again.
    """
    reading, table = graph.reading, _table(graph)
    if graph.seen is not None:
        too_low = min(0.0, (1.0 if reading.min_value is None else reading.min_value) - 1)
        table = table if "value" in table else table.with_columns(value=1.0)
        seen = _table(graph.seen).with_columns(value=too_low)
        table = pl.concat([table, seen.select(table.columns)])
    table = table.with_columns(_whole_if_possible(table[name]) for name in table.columns[2:])
    if reading.dates and "time" in table:
        moments = (table["time"] * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        whole_days = (table["time"] % 86_400 == 0).all()
        table = table.with_columns(moments.dt.to_string("%F" if whole_days else "%F %T%.f"))
    return table.rename(_own_names(reading), strict=False)


def _table(graph: Graph) -> pl.DataFrame:
    readers, writers = graph.readers.to_series(), graph.writers.to_series()
    ends = {"reader": readers.gather(graph.reader), "writer": writers.gather(graph.writer)}
    return pl.DataFrame(ends | graph.columns).fill_nan(None)


def _whole_if_possible(column: pl.Series) -> pl.Series:
    numbers = column.drop_nulls().to_numpy()
    whole = ((numbers == np.rint(numbers)) & (np.abs(numbers) < 2**63)).all()
    return column.cast(pl.Int64) if whole else column


def _own_names(reading: Reading) -> dict[str, str]:
    """Return the source's names for the columns, where they would be recognised unaided."""
    names = {}
    if usual.find_pair(reading.columns) == [0, 1]:
        names["reader"], names["writer"] = reading.columns
    if isinstance(reading.values, str) and usual.is_named(reading.values, usual.VALUES):
        names["value"] = reading.values
    if isinstance(reading.times, str) and usual.find_named([reading.times], usual.MOMENTS) == 0:
        names["time"] = reading.times
    return names
