"""theta and phi as long tables in the user's ids."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Vector, marks
from retinue.data.ids import Ids
from retinue.errors import require_choice, require_number
from retinue.posterior.estimates import Estimate
from retinue.posterior.interface import GRAPH, Posterior
from retinue.predict.listing import with_topic_names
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
    require_number("interval", interval, 0.01, 0.9999)
    of_columns = side == f"{terms.column}s"
    ids, term = (columns, terms.column) if of_columns else (rows, terms.row)
    codes = None if wanted is None else codes_of(ids, wanted, term)
    if of_columns:
        row, column, share = _entries(posterior.phi, None, codes)
        table = _frame(ids[column], row, share)
    else:
        row, column, share = _entries(posterior.theta, codes, None)
        table = _frame(ids[row], column, share)
    if interval is not None and (spreads := posterior.spreads):
        # The lower end of a spike's central interval, such as 1e-26, rests wholly on the prior.
        # Phi's prior is only an estimate, and far too uncertain for that.
        ends = spreads[of_columns].interval(row, column, share, interval, from_zero=of_columns)
        table["low"], table["high"] = ends
    return with_topic_names(table, posterior)


def theta_table(theta: Estimate, ids: Ids) -> pd.DataFrame:
    """Return ``id``, ``topic`` and ``share`` for all rows, the largest share first."""
    row, topic, share = _entries(theta, None, None)
    return _frame(ids[row], topic, share)


def clusters(posterior: Posterior) -> pd.DataFrame:
    """Return each row's ``id``, its leading ``topic``, and that topic's ``share``."""
    return with_topic_names(_frame(posterior.axes.rows[:], *leading_topics(posterior)), posterior)


def leading_topics(posterior: Posterior) -> tuple[Vector, Vector]:
    """Return each row's leading topic, and that topic's share.

    The model does not know that a reader and a writer can be one account, so theta misses the
    plainest sign of an account's group: that of its neighbours. In an undirected graph each account
    therefore takes the commonest leading topic of its neighbours, or its own if that ties. But if
    most accounts would change, the ties run between groups and not within them, and none does.
    """
    (terms, rows, columns, *_), theta = posterior.axes, posterior.theta
    topic, share = theta.largest()
    if terms != GRAPH or rows != columns or ((ties := posterior.observed()) != ties.T).nnz:
        return topic, share
    accounts = np.arange(len(rows))
    own = marks(accounts, topic, theta.shape).astype(float)
    voted = (ties @ own + own / 2).argmax(axis=1)
    return (voted, theta.mean(accounts, voted)) if np.mean(voted == topic) > 0.5 else (topic, share)


def _entries(
    estimate: Estimate, rows: Vector | None, columns: Vector | None
) -> tuple[Vector, Vector, Vector]:
    """Return the rows, columns and shares to list, sorted by row and then by falling share."""
    height, width = estimate.shape
    if rows is None and columns is None and height * width > MOST_ROWS:
        row, column = estimate.leading()
    else:
        rows = np.arange(height) if rows is None else rows
        columns = np.arange(width) if columns is None else columns
        row, column = np.repeat(rows, len(columns)), np.tile(columns, len(rows))
    share = estimate.mean(row, column)
    # Complex numbers sort by their real part and then by the other, faster than `lexsort` here.
    order = np.argsort(row - 1j * share, kind="stable")
    return row[order], column[order], share[order]


def _frame(ids: Vector, topics: Vector, shares: Vector) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame({"id": ids, "topic": topics, "share": shares})
