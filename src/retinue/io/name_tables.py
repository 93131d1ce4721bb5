"""Reading a table of ids and their display names."""

from __future__ import annotations

from typing import Any

import polars as pl

from retinue.arrays import Vector
from retinue.data.cells import as_text, tidy
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.column_names import find_named
from retinue.io.options import Options
from retinue.io.table import open_table
from retinue.io.tidy_rows import Rows


def read_names(source: Any, ids: Ids) -> tuple[Vector, list[str]]:
    """Return the code among ``ids`` of each row of a table (-1 if it is unknown), and its name."""
    # A header that is taken for data matches no id, so there is no need to ask about it.
    options = Options(known=(ids,), like=Reading(header=False), columns=(1, 2))
    table = open_table(source, options)
    if table.width < 2:
        raise InputError(f"{table.reading.source} needs a column of ids and one of names.")
    id_at = find_named(table.names, "id") or 0
    others = ["" if at == id_at else name for at, name in enumerate(table.names)]
    name_at = find_named(others, "name title label")
    name_at = int(not id_at) if name_at is None else name_at
    frame = pl.concat(Rows(table, [id_at], [name_at]), how="vertical_relaxed")
    listed = as_text(frame[str(id_at)])
    if not ((codes := ids.find(listed)) >= 0).any():
        raise InputError(
            f"None of the named ids, such as {listed[0]!r}, is in the fit, whose ids include "
            f"{str(ids[0])!r}. Give ids in the first column and names in the second."
        )
    return codes, tidy(as_text(frame[str(name_at)])).fill_null("").to_list()
