"""Reading seeds from a table, with a row for each topic and member, or from a JSON dictionary."""

from __future__ import annotations

import json
from typing import Any

import polars as pl

from retinue.data.cells import as_text
from retinue.data.ids import Ids
from retinue.data.seeds import seed_rows
from retinue.errors import InputError
from retinue.io.column_names import find_named
from retinue.io.files import File
from retinue.io.options import Options
from retinue.io.table import open_source, open_table
from retinue.io.tidy_rows import Rows, as_numbers


def read_seed_rows(source: Any, ids: Ids) -> list[tuple[Any, Any, Any]]:
    """Return rows of a topic's name, a member and a weight, which is None if there is none."""
    options = Options(known=(ids,), columns=(1, 2))
    source = open_source(source, options)
    if isinstance(source, File) and source.name.lower().endswith(".json"):
        try:
            parsed = json.loads(b"".join(source.parts.values()))
        except ValueError as error:
            raise InputError(f"{source.name} is not valid JSON: {error}.") from None
        if isinstance(parsed, dict):
            return seed_rows(parsed)
    table = open_table(source, options)
    if table.width not in (2, 3):
        raise InputError(
            f"{table.reading.source} needs a row for each of the `seeds`: a topic's name, a writer "
            "or word, and if you wish a weight."
        )
    topic_at = find_named(table.names, "topic label category") or 0
    member_at, *rest = (at for at in range(table.width) if at != topic_at)
    frame = pl.concat(Rows(table, [topic_at, member_at], rest), how="vertical_relaxed")
    weights = as_numbers(table, frame, rest[0], strict=True) if rest else [None] * len(frame)
    topics, members = (as_text(frame[str(at)]) for at in (topic_at, member_at))
    return list(zip(topics, members, weights, strict=True))
