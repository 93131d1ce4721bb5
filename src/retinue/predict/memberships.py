"""theta and phi as long tables in the user's ids."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Vector
from retinue.data.ids import Ids
from retinue.errors import require_choice, require_number
from retinue.posterior.estimates import Estimate
from retinue.posterior.interface import Posterior
from retinue.predict.recommending import codes_of

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 2_000_000  # a longer table lists only the entries that hold data


def memberships(
    posterior: Posterior, side: str | None, wanted: Any, interval: float | None
) -> pd.DataFrame:
    """Return theta or phi, for the ``wanted`` rows or columns or else for all."""
    terms, rows, columns, *_ = posterior.axes
    if side is not None:
        require_choice("side", side, f"{terms.row}s", f"{terms.column}s")
    if side != f"{terms.column}s":
        codes = None if wanted is None else codes_of(rows, wanted, terms.row)
        return theta_table(posterior.theta, rows, codes, interval)
    codes = None if wanted is None else codes_of(columns, wanted, terms.column)
    topic, column, values = _entries(posterior.phi, None, codes, interval)
    return _frame(columns[column], topic, values)


def theta_table(
    theta: Estimate, ids: Ids, codes: Vector | None = None, interval: float | None = None
) -> pd.DataFrame:
    """Return ``id``, ``topic`` and ``share`` for some rows or for all, the largest share first."""
    row, topic, values = _entries(theta, codes, None, interval)
    return _frame(ids[row], topic, values)


def _entries(
    estimate: Estimate, rows: Vector | None, columns: Vector | None, interval: float | None
) -> tuple[Vector, Vector, dict[str, Vector]]:
    """Return the rows, columns and values to list, sorted by row and then by falling share."""
    require_number("interval", interval, 0.01, 0.9999)
    height, width = estimate.shape
    if rows is None and columns is None and height * width > MOST_ROWS:
        row, column = estimate.leading()
    else:
        rows = np.arange(height) if rows is None else rows
        columns = np.arange(width) if columns is None else columns
        row, column = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
    values = {"share": estimate.mean(row, column)}
    if interval is not None and estimate.evidence is not None:
        values["low"], values["high"] = estimate.interval(row, column, interval)
    # Complex numbers sort by their real part and then by the other, faster than `lexsort` here.
    order = np.argsort(row - 1j * values["share"], kind="stable")
    return row[order], column[order], {name: value[order] for name, value in values.items()}


def _frame(ids: Vector, topics: Vector, values: dict[str, Vector]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame({"id": ids, "topic": topics, **values})
