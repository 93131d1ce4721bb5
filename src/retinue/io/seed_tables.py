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
from retinue.io.table import Table, open_source, open_table
from retinue.io.tidy_rows import Rows, as_numbers

_NAMES = ("topic label category", "member writer word term seed", "weight count prior")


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
    if table.width < 2:
        raise InputError(
            f"{table.reading.source} needs a row for each of the `seeds`: a topic's name, a writer "
            "or word, and if you wish a weight."
        )
    topic_at, member_at, *weight_at = _columns(table)
    frame = pl.concat(Rows(table, [topic_at, member_at], weight_at), how="vertical_relaxed")
    weights: Any = [None] * len(frame)
    for at in weight_at:  # text that is no number is passed on, to be refused by its member's name
        cells = as_numbers(table, frame, at, strict=False), as_text(frame[str(at)])
        weights = [text or None if x is None else x for x, text in zip(*cells, strict=True)]
    topics, members = (as_text(frame[str(at)]) for at in (topic_at, member_at))
    return list(zip(topics, members, weights, strict=True))


def _columns(table: Table) -> list[int]:
    """Return the positions of the topic, the member and any weight: by name, or else in order."""
    named = [find_named(table.names, choices) for choices in _NAMES]
    spare = (at for at in range(table.width) if at not in named and table.filled(at))
    topic, member = (next(spare, index) if at is None else at for index, at in enumerate(named[:2]))
    weight = named[2] if table.names else next(spare, None)
    for at in spare if weight is None else ():
        if all(cell[0].isdigit() for cell in table.filled(at)):
            raise InputError(
                f"{table.reading.source} has numbers under {table.label(at)!r}. If they weigh the "
                "`seeds`, name that column weight, and otherwise remove it."
            )
    return [topic, member] if weight is None else [topic, member, weight]
