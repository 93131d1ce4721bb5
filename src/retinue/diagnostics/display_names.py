"""What the plots and the report call each id."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pandas as pd

from retinue.arrays import Vector
from retinue.data.ids import Ids
from retinue.posterior.interface import GRAPH, Posterior
from retinue.predict.naming import all_named


@dataclass(frozen=True, eq=False)
class Names:
    """The display name of each of ``ids``. With no ``given`` names, an id stands for itself."""

    ids: Ids
    given: Vector | None = None

    def __call__(self, codes: Any) -> list[str]:
        """Return the name of each code."""
        return [str(name) for name in (self.ids if self.given is None else self.given)[codes]]


def display_names(posterior: Posterior, source: Any, readers: bool = False) -> tuple[Names, Names]:
    """Return the names of the rows and of the columns. ``source`` is as in `Fit.named`.

    A graph's readers get names only if ``readers`` says that they are shown.
    """
    terms, rows, columns, *_ = posterior.axes
    if source is None:
        return Names(rows), Names(columns)
    if terms is not GRAPH:
        table = all_named(posterior, {"": pd.DataFrame({"id": rows[:]})}, source)[""]
        return Names(rows, table["name"].to_numpy()), Names(columns)
    sides = {"reader": rows, "writer": columns} if readers else {"writer": columns}
    tables = {side: pd.DataFrame({side: ids[:]}) for side, ids in sides.items()}
    given = {
        side: table.iloc[:, 1].to_numpy()
        for side, table in all_named(posterior, tables, source).items()
        if table.shape[1] > 1
    }
    return Names(rows, given.get("reader")), Names(columns, given.get("writer"))
