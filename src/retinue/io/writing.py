"""Writing tables as CSV that a spreadsheet opens safely."""

from __future__ import annotations

import os
from typing import IO, TYPE_CHECKING, Any

import polars as pl

from retinue.data.cells import as_column, guard
from retinue.io.atomic import atomic_write

if TYPE_CHECKING:
    import pandas as pd

_ROWS = 1 << 18


def write_table(
    frame: pd.DataFrame | pl.DataFrame,
    target: str | os.PathLike[str] | IO[Any],
    *,
    header: bool = True,
) -> None:
    """Write the columns of a DataFrame, but not its index, as CSV in UTF-8.

    Text that a spreadsheet would run as a formula gets an apostrophe in front, which
    `read_edges` takes off again.

    Parameters
    ----------
    frame
        A pandas or polars DataFrame.
    target
        A path, which is replaced only once all is written, or a text or binary stream.
    header
        Whether to write the names. Turn it off to add more rows to a stream.
    """
    if isinstance(target, str | os.PathLike):
        with atomic_write(target) as file:
            write_table(frame, file, header=header)
        return
    names = guard(pl.Series([str(name) for name in frame.columns], dtype=pl.String))
    for start in range(0, max(len(frame), 1), _ROWS):
        part = frame[start : start + _ROWS]
        columns = (guard(as_column(part[name], ids=False)) for name in frame.columns)
        table = pl.DataFrame(dict(zip(names, columns, strict=True)))
        text = table.write_csv(include_header=header and not start)
        target.write(text if hasattr(target, "encoding") else text.encode())
