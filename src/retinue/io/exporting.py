"""Writing several tables to a folder."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.errors import InputError
from retinue.io.atomic import FilePath, as_path, atomic_write

if TYPE_CHECKING:
    import pandas as pd


def write_tables(folder: FilePath, tables: Mapping[str, pd.DataFrame]) -> list[Path]:
    """Write each table as ``NAME.csv``, replacing no earlier file until all are written."""
    from retinue.io.writing import write_table

    folder = as_path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    paths = [folder / f"{name}.csv" for name in tables]
    with ExitStack() as drafts:
        for path, table in zip(paths, tables.values(), strict=True):
            file = drafts.enter_context(atomic_write(path, "table"))
            write_table(table, file)
            file.flush()
    return paths
