"""Writing a table: as CSV that a spreadsheet opens safely, as JSON or as Parquet."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal

import polars as pl

from retinue.data.cells import as_column, guard
from retinue.io.atomic import FilePath, atomic_write
from retinue.messages import CONTROLS, printable

if TYPE_CHECKING:
    import pandas as pd

_ROWS = 1 << 18  # text is made this many rows at a time, to bound the memory that it takes


def write_table(
    frame: pd.DataFrame | pl.DataFrame,
    target: FilePath | IO[Any],
    *,
    format: Literal["csv", "json", "parquet"] | None = None,
) -> None:
    """Write the columns of a DataFrame, but not its index.

    In CSV, text that a spreadsheet would run as a formula, such as ``@ann``, gets an apostrophe in
    front, which `read_edges` takes off again. A terminal runs no formulas, so it is shown the text
    as it is, with control characters escaped. JSON and Parquet hold every value unchanged.

    Parameters
    ----------
    frame
        A pandas or polars DataFrame.
    target
        A path, which is replaced only once all is written, or a text or binary stream.
    format
        By default, JSON for a path that ends in ``.json``, Parquet for ``.parquet``, and otherwise
        CSV. JSON is a list with an object for each row. Text is in UTF-8.
    """
    if isinstance(target, str | os.PathLike):
        with atomic_write(target, "table") as file:
            write_table(frame, file, format=format or format_of(target))
    elif format == "parquet":
        # polars would report a full disk in an error of its own, so we do the writing.
        _in_polars(frame).write_parquet(packed := io.BytesIO())
        target.write(packed.getbuffer())
    else:
        starts = range(0, max(len(frame), 1), _ROWS)
        parts = (_in_polars(frame[start : start + _ROWS]) for start in starts)
        for text in _json(parts) if format == "json" else _csv(parts, target.isatty()):
            target.write(text if hasattr(target, "encoding") else text.encode())


def format_of(path: FilePath) -> Literal["csv", "json", "parquet"]:
    """Return the format that a file's name asks for."""
    suffix = Path(path).suffix.lower()
    return "json" if suffix == ".json" else "parquet" if suffix == ".parquet" else "csv"


def _in_polars(frame: pd.DataFrame | pl.DataFrame) -> pl.DataFrame:
    columns = {str(name): as_column(frame[name], ids=False) for name in frame.columns}
    return pl.DataFrame(columns).fill_nan(None)


def _csv(parts: Iterator[pl.DataFrame], terminal: bool) -> Iterator[str]:
    protect = _escape if terminal else guard
    for index, part in enumerate(parts):
        names = protect(pl.Series(part.columns, dtype=pl.String))
        table = pl.DataFrame(dict(zip(names, map(protect, part), strict=True)))
        yield table.write_csv(include_header=index == 0)


def _escape(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and column.str.contains(CONTROLS.pattern).any():
        return pl.Series([text and printable(text) for text in column], dtype=pl.String)
    return column


def _json(parts: Iterator[pl.DataFrame]) -> Iterator[str]:
    floats = pl.col(pl.Float32, pl.Float64)
    for index, part in enumerate(parts):
        rows = part.with_columns(pl.when(floats.is_finite()).then(floats)).iter_rows(named=True)
        yield (",\n" if index else "[\n") + ",\n".join(map(json.dumps, rows))
    yield "\n]\n"
