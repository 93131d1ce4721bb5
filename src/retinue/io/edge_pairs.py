"""The pairs of ids in a source, numbered, with the value of each and whether it is an edge."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from retinue.arrays import Vector
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.batches import Batches
from retinue.io.columns import EdgeColumns, edge_columns
from retinue.io.graph_formats import open_edges
from retinue.io.options import Options
from retinue.io.table import Table
from retinue.io.tidy_rows import Rows, as_numbers
from retinue.io.times import Times

_ROUNDED = r"^-?\d([.,]\d+E1\d|([.,]\d+)?[eE]\+\d+)$"
_MADE_TABLES = ("adjacency", "baskets", "matrix", "lda-c", "pajek", "networkx")


class Pairs(NamedTuple):
    """Every row that has two ids, and a second time, reversed, if it goes both ways."""

    reader: Vector  # codes into `readers`
    writer: Vector
    readers: Ids
    writers: Ids
    value: Vector | None  # NaN where a cell is empty, and None if there is no such column
    low: Vector | None  # whether the value is too low for an edge, or None if none is
    reading: Reading
    time: Vector | None


def read_pairs(source: Any, options: Options) -> Pairs:
    """Read the pairs in anything that `read_edges` reads."""
    table, like = open_edges(source, options), options.like
    split = like.split if options.split is None else options.split
    columns = edge_columns(table, replace(options, split=split))
    least = options.min_value
    if least is not None and columns.value is None:
        raise InputError(f"`min_value` needs a column of {table.reading.source}. Give `values`.")
    least = like.min_value if least is None else least
    undirected = options.undirected
    if undirected is None and (table.reading.undirected or columns.direction is None):
        undirected = table.reading.undirected or like.undirected

    times = None if columns.time is None else Times(table, columns.time)
    used = (columns.value, columns.direction, *columns.doubtful, columns.time)
    others = [at for at in used if at is not None]
    rows = Rows(table, columns.ends, others, split if isinstance(split, str) else None)
    ends = [Batches(options.low_memory), Batches(options.low_memory)]
    values, row_numbers = [], []  # a reversed pair has the time of its row
    low, mirrored, num_rows = 0, 0, 0
    for block in rows:
        _refuse_doubt(table, block, columns)
        pair = block.select(map(str, columns.ends))
        if columns.value is not None:
            pair = pair.with_columns(value=as_numbers(table, block, columns.value, strict=True))
            low += int(_is_low(pair["value"].to_numpy(), least).sum())
        if times is not None:
            times.add(block)
            pair = pair.with_columns(row=pl.int_range(num_rows, num_rows := num_rows + len(pair)))
        if undirected is not False:
            both = (
                pair if undirected else pair.filter(_is_undirected(block[str(columns.direction)]))
            )
            pair, mirrored = _with_reverses(pair, both), mirrored + len(both)
        ends[0].add(pair[:, 0])
        ends[1].add(pair[:, 1])
        values += [column.to_numpy() for column in pair.select(pl.col("^value$"))]
        row_numbers += [column.to_numpy() for column in pair.select(pl.col("^row$"))]

    reading, time = _timed(table, columns, times, rows.reading, options)
    reading = _described(table, columns, reading, options)
    time = None if time is None else time[np.concatenate(row_numbers)]
    undirected = mirrored == reading.rows - reading.incomplete
    reading = replace(reading, split=split, min_value=least, low=low, undirected=undirected)
    if mirrored and not undirected:
        reading = reading.noting("The rows that say Undirected go both ways.")
    integers = [all(rows.integers)] * 2 if mirrored else rows.integers
    del table, rows, block, pair, times, row_numbers  # text is far larger than its codes
    (readers, reader), (writers, writer) = (end.finish() for end in ends)
    reading = _checked_spelling(writers, _checked_spelling(readers, reading))
    readers, writers = Ids(readers.packed, integers[0]), Ids(writers.packed, integers[1])
    value = np.concatenate(values) if values else None
    too_low = _is_low(value, least) if value is not None and low else None
    return Pairs(reader, writer, readers, writers, value, too_low, reading, time)


def _is_undirected(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.contains(r"(?i)undirected|false|no|^0").fill_null(False)


def _with_reverses(pairs: pl.DataFrame, both: pl.DataFrame) -> pl.DataFrame:
    """Add to ``pairs`` the reverses of ``both``, other than those from an id to itself."""
    reader, writer, *rest = pairs.columns
    both = both.filter(pl.col(reader).cast(pl.String) != pl.col(writer).cast(pl.String))
    reverses = both.select(pl.col(writer).alias(reader), pl.col(reader).alias(writer), *rest)
    return pl.concat([pairs, reverses], how="vertical_relaxed")


def _is_low(values: Vector, least: float | None) -> Vector:
    """A pair with no value is an edge, unless a threshold was asked for."""
    return values <= 0 if least is None else ~(values >= least)


def _refuse_doubt(table: Table, block: pl.DataFrame, columns: EdgeColumns) -> None:
    for at in columns.doubtful:
        if (low := as_numbers(table, block, at, strict=False) <= 0).any():
            row, label = block.filter(low).row(0, named=True), table.label(at)
            raise InputError(
                f"{table.where(row['line'])}: column {label} holds {row[str(at)]}. If it is a "
                f"rating, sign or click, pass `values={label if label.isdigit() else repr(label)}` "
                "to set aside the rows of 0 or less. If not, pass `values=False`."
            )


def _timed(
    table: Table, columns: EdgeColumns, times: Times | None, reading: Reading, options: Options
) -> tuple[Reading, Vector | None]:
    """Return the rows' times. Unreadable ones are an error only if they were asked for."""
    if times is None or columns.time is None:
        return replace(reading, times=False if options.times is False else None), None
    try:
        time, label = times.finish(), table.label(columns.time)
    except InputError as error:
        if options.times is not None:
            raise
        return reading.noting(f"Left the times unused. {error}"), None
    return replace(reading, times=label, time_position=columns.time, dates=times.dates), time


def _described(table: Table, columns: EdgeColumns, reading: Reading, options: Options) -> Reading:
    """Record the columns, so that they can be shown and a second source read in the same way."""
    if reading.format not in _MADE_TABLES or options.columns:
        labels = tuple(map(table.label, columns.ends))
        reading = replace(reading, columns=labels, positions=tuple(columns.ends))
    if columns.value is not None:
        reading = replace(reading, values=table.label(columns.value), value_position=columns.value)
    elif options.values is False:
        reading = replace(reading, values=False)
    if unused := ", ".join(map(table.label, columns.unused[:5])):
        reading = reading.noting(f"Left unused the numbers in column {unused} (see `values`).")
    return reading


def _checked_spelling(ids: Ids, reading: Reading) -> Reading:
    """Refuse ids that a spreadsheet has rounded, and mention those that were once floats."""
    if b"+" in ids.packed or (b"E" in ids.packed and b"E1" in ids.packed):
        text = ids.to_series()
        if len(rounded := text.filter(text.str.contains(_ROUNDED))):
            raise InputError(
                f"{reading.source}: the id {rounded[0]!r} is in exponent form, as when a "
                "spreadsheet has rounded it, so different ids may have become one. Export the "
                "original again, with the ids as text or whole numbers."
            )
    if re.fullmatch(r"\d+\.0+", first := str(ids[0])) and "as text" not in str(reading.notes):
        return reading.noting(f"Kept ids such as {first!r} as text, apart from whole numbers.")
    return reading
