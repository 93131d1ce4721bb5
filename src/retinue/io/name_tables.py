"""Reading a table of ids and their display names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
import polars as pl

from retinue.data.cells import as_text, tidy
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.data.spelling import id_text
from retinue.errors import InputError
from retinue.io.column_names import find_named, lean, words_of
from retinue.io.options import Options
from retinue.io.table import open_table
from retinue.io.tidy_rows import Rows


class NameTable(NamedTuple):
    """Ids as text, and their names.

    ``lean`` is negative if the header says that they are readers, and positive for writers.
    """

    ids: pl.Series
    names: pl.Series
    lean: int


def read_name_table(source: Any, *known: Ids) -> NameTable:
    """Read a mapping, a Series or a table, which must name at least one of the ``known`` ids."""
    if isinstance(source, Mapping | pd.Series):
        rows = [(id_text(key), str(name)) for key, name in source.items() if pd.notna(name)]
        heading = source.index.name if isinstance(source, pd.Series) else None
        source = pd.DataFrame(rows, columns=[f"{heading or ''} id", "name"])
    # A header that is taken for data matches no id, so there is no need to ask about it.
    table = open_table(source, Options(known=known, like=Reading(header=False), columns=(1, 2)))
    if table.width < 2:
        raise InputError(f"{table.reading.source} needs a column of ids and one of names.")
    if (id_at := find_named(table.names, "id")) is None:
        id_at = next((at for at, name in enumerate(table.names[:2]) if "id" in words_of(name)), 0)
    others = ["" if at == id_at else name for at, name in enumerate(table.names)]
    name_at = find_named(others, "name title label")
    name_at = int(not id_at) if name_at is None else name_at
    frame = pl.concat(Rows(table, [id_at], [name_at]), how="vertical_relaxed")
    listed = as_text(frame[str(id_at)])
    if not any((ids.find(listed) >= 0).any() for ids in known):
        raise InputError(
            f"None of the named ids, such as {listed[0]!r}, is in the fit, whose ids include "
            f"{str(known[-1][0])!r}. Give ids in the first column and names in the second."
        )
    names = tidy(as_text(frame[str(name_at)]), guarded=table.reading.separator is not None)
    return NameTable(listed, names.fill_null(""), lean(table.label(id_at)))
