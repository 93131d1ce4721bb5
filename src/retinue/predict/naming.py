"""Display names beside the ids in a table of results."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.data.spelling import id_text
from retinue.posterior.interface import GRAPH, Axes, Posterior
from retinue.posterior.sampled import Sampled
from retinue.predict.recommending import Exclusions

if TYPE_CHECKING:
    import pandas as pd

    from retinue.io.name_tables import NameTable

# Whose ids each column holds. Those of `id` and `similar` depend on what was asked for.
_HOLDS = {"reader": "readers", "writer": "writers", "follow": "writers", "follows": "writers"}


def all_named(
    posterior: Posterior, tables: Mapping[str, pd.DataFrame], names: Any, side: str | None = None
) -> dict[str, pd.DataFrame]:
    """Put a column of names after each column of ids in some tables, unless ``names`` is None.

    The names of ``id`` are in ``name``, those of ``writer`` in ``writer_name``, and so on. An id
    with no name stands for itself. ``side`` says whose ids are in ``id``: by default the rows'.
    """
    if names is None:
        return dict(tables)
    from retinue.io.name_tables import read_name_table

    axes = posterior.axes
    holds = _HOLDS | dict.fromkeys(("id", "similar"), side or f"{axes.terms.row}s")
    shown = {holds[column] for table in tables.values() for column in table if column in holds}
    if axes.terms is GRAPH:
        source = read_name_table(names, axes.rows, axes.columns)
        sides = _described(posterior, source, "writers" if "writers" in shown else "readers")
    else:
        source, sides = read_name_table(names, axes.rows), {"documents"}
    if not sides & shown:
        whose = " and ".join(sorted(sides))
        warnings.warn(f"The `names` are those of {whose}, and this table has none.", stacklevel=4)
    _warn_if_of_other_data(source, axes, sides)
    name_of = dict(zip(source.ids, source.names, strict=True))
    wanted = [column for column, held in holds.items() if held in sides]
    return {title: _with_names(table, wanted, name_of) for title, table in tables.items()}


def _warn_if_of_other_data(source: NameTable, axes: Axes, sides: set[str]) -> None:
    """Warn of names whose ids match only by chance, as the numbers of two data sets do.

    A catalogue names nearly all of the fit's ids, and a list made for the fit has no others.
    """
    described = [axes.columns if side == "writers" else axes.rows for side in sorted(sides)]
    codes = [ids.find(source.ids) for ids in described]
    unknown = int((np.max(codes, axis=0) < 0).sum())
    unnamed = min(
        1 - len(np.unique(found[found >= 0])) / len(ids)
        for ids, found in zip(described, codes, strict=True)
    )
    if unknown > max(1, 0.01 * len(source.ids)) and unnamed > 0.01:  # one may be a header
        warnings.warn(
            f"The `names` may be of other data: {unknown:,} of their {len(source.ids):,} ids are "
            f"not in the fit, and {unnamed:.0%} of the fit's ids have no name.",
            stacklevel=5,
        )


def _described(posterior: Posterior, source: NameTable, likelier: str) -> set[str]:
    """Return whether a table names the readers of a graph, its writers, or both.

    User 7 may not be film 7, and then one name cannot serve for both. The header decides, or else
    the side that has mostly the same ids as the table, or else the ``likelier`` side.
    """
    assert isinstance(posterior, Sampled)
    graph = posterior.problem.graph
    sides = {"writers": graph.writers, "readers": graph.readers}
    found = {side: np.count_nonzero(ids.find(source.ids) >= 0) for side, ids in sides.items()}
    if Exclusions(graph).same_accounts:
        return set(sides)
    if not all(found.values()) or (graph.writers.find(graph.readers) < 0).all():
        return {side for side, number in found.items() if number}
    if source.lean:
        return {"readers" if source.lean < 0 else "writers"}
    overlap = {side: n / (len(sides[side]) + len(source.ids) - n) for side, n in found.items()}
    return {max(sides, key=lambda side: (max(overlap[side], 0.5), side == likelier))}


def _with_names(
    table: pd.DataFrame, columns: Iterable[str], name_of: Mapping[str, str]
) -> pd.DataFrame:
    import pandas as pd

    def name(id: Any) -> str:
        return name_of.get(text := id_text(id)) or text

    table = table.copy(deep=False)
    for column in filter(table.__contains__, columns):
        if column == "follows":  # each cell lists several
            title, cells = "follow_names", [type(ids)(map(name, ids)) for ids in table[column]]
        else:
            codes, ids = pd.factorize(table[column])  # an empty cell has the code -1
            title = "name" if column == "id" else f"{column}_name"
            cells = np.array([*map(name, ids), None], object)[codes]
        table.insert(table.columns.get_loc(column) + 1, title, cells)
    return table
