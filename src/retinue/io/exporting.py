"""Writing several tables together."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.errors import InputError, require_choice
from retinue.io.atomic import FilePath, as_path, atomic_write

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

TABLE_FORMATS = ("csv", "json", "parquet")


def write_tables(
    folder: FilePath, tables: Mapping[str, pd.DataFrame], format: str = "csv"
) -> list[Path]:
    """Write each table to a folder, as ``NAME.csv`` or in another of the `TABLE_FORMATS`."""
    require_choice("format", format, *TABLE_FORMATS)
    folder = as_path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    paths = [folder / f"{name}.{format}" for name in tables]
    write_together(dict(zip(paths, tables.values(), strict=True)))
    return paths


def write_together(tables: Mapping[FilePath, pd.DataFrame | pl.DataFrame]) -> None:
    """Write each table to its path, replacing no earlier file until all are written."""
    from retinue.io.writing import format_of, write_table

    with ExitStack() as drafts:
        for path, table in tables.items():
            file = drafts.enter_context(atomic_write(path, "table"))
            write_table(table, file, format=format_of(path))
            file.flush()
