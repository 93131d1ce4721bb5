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

_ROUNDED = re.compile(rb"[eE]\+\d+\0")
_MADE_TABLES = ("adjacency", "baskets", "matrix", "lda-c", "pajek", "networkx")


class Pairs(NamedTuple):
    """Every row that has two ids, in the order given, and once more if it goes both ways.

    Attributes
    ----------
    reader, writer, readers, writers
        The codes at the two ends of each pair, and the ids behind them.
    value
        Each pair's value, which is NaN if its cell is empty. None if there is no such column.
    low
        Whether each pair's value is too low for an edge. None if no value is.
    reading
        How the source was read.
    """

    reader: Vector
    writer: Vector
    readers: Ids
    writers: Ids
    value: Vector | None
    low: Vector | None
    reading: Reading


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

    others = [at for at in (columns.value, columns.direction, *columns.doubtful) if at is not None]
    rows = Rows(table, columns.ends, others, split or None)
    ends, values = [Batches(options.low_memory) for _ in range(2)], []
    low_rows, mirrored, all_mirrored = 0, False, True
    for block in rows:
        _refuse_doubt(table, block, columns)
        pair = block.select(map(str, columns.ends))
        if columns.value is not None:
            pair = pair.with_columns(value=as_numbers(table, block, columns.value, strict=True))
            low_rows += int(_is_low(pair["value"].to_numpy(), least).sum())
        both = pl.repeat(bool(undirected), len(block), eager=True)
        if undirected is None:
            kinds = block[str(columns.direction)].cast(pl.String).fill_null("")
            both = kinds.str.contains("(?i)undirected")
        pieces, all_mirrored = [pair.get_columns()], all_mirrored and both.all()
        if both.any():
            loop = pair[:, 0].cast(pl.String) == pair[:, 1].cast(pl.String)
            reader, writer, *value = pair.filter(both & ~loop)
            pieces, mirrored = [*pieces, [writer, reader, *value]], True
        for reader, writer, *value in pieces:
            ends[0].add(reader)
            ends[1].add(writer)
            values += [column.to_numpy() for column in value]

    reading = _described(table, columns, rows.reading, options)
    reading = replace(reading, split=split, min_value=least, low=low_rows, undirected=all_mirrored)
    if mirrored and not all_mirrored:
        reading = reading.noting("The rows that say Undirected go both ways.")
    integers = [all(rows.integers)] * 2 if mirrored else rows.integers
    del table, rows, block, pair, pieces, reader, writer  # text is far larger than its codes
    (readers, reader_codes), (writers, writer_codes) = (end.finish() for end in ends)
    for ids in (readers, writers):
        reading = _checked_spelling(ids, reading)
    readers, writers = (
        replace(readers, integers=integers[0]),
        replace(writers, integers=integers[1]),
    )
    numbers = np.concatenate(values) if values else None
    low = _is_low(numbers, least) if numbers is not None and low_rows else None
    return Pairs(reader_codes, writer_codes, readers, writers, numbers, low, reading)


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
    if b"+" in ids.packed and _ROUNDED.search(ids.packed):
        text = ids.to_series()
        if len(rounded := text.filter(text.str.contains(r"^-?\d([.,]\d+)?[eE]\+\d+$"))):
            raise InputError(
                f"{reading.source}: the id {rounded[0]!r} is in exponent form, as when a "
                "spreadsheet has rounded it, so different ids may have become one. Export the "
                "original again, with the ids as text or whole numbers."
            )
    if re.fullmatch(r"\d+\.0+", first := str(ids[0])) and "as text" not in str(reading.notes):
        return reading.noting(f"Kept ids such as {first!r} as text, apart from whole numbers.")
    return reading
