"""theta and phi as long tables in the user's ids."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Vector
from retinue.data.ids import Ids
from retinue.errors import require_number
from retinue.posterior.estimates import Estimate
from retinue.predict.recommending import codes_of

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 2_000_000
OTHER_TOPICS = -1


def reader_table(theta: Estimate, ids: Ids, wanted: Any, interval: float | None) -> pd.DataFrame:
    """Return id, topic, share: each reader's topics, largest first."""
    codes = codes_of(ids, wanted, "reader")
    readers, topics, rest = _entries(theta, codes, np.arange(theta.shape[1]), wanted is not None)
    return _table(theta, readers, topics, rest, interval, lambda r, k: (ids[r], k))


def writer_table(phi: Estimate, ids: Ids, wanted: Any, interval: float | None) -> pd.DataFrame:
    """Return id, topic, share: each topic's writers, largest first."""
    import pandas as pd

    codes = codes_of(ids, wanted, "writer")
    topics, writers, rest = _entries(phi, np.arange(phi.shape[0]), codes, wanted is not None)

    def named(topics: Vector, writers: Vector) -> tuple[Any, Vector]:
        if not rest:
            return ids[writers], topics
        return pd.array(ids[:]).take(writers, allow_fill=True), topics

    return _table(phi, topics, writers, rest, interval, named)


def _entries(
    estimate: Estimate, rows: Vector, columns: Vector, whole: bool
) -> tuple[Vector, Vector, bool]:
    """Return the entries to list, and whether that leaves some out."""
    if whole or len(rows) * len(columns) <= MOST_ROWS:
        return np.repeat(rows, len(columns)), np.tile(columns, len(rows)), False
    return *estimate.counted(), True


def _table(
    estimate: Estimate,
    rows: Vector,
    columns: Vector,
    rest: bool,
    interval: float | None,
    named: Callable[[Vector, Vector], tuple[Any, Vector]],
) -> pd.DataFrame:
    import pandas as pd

    require_number("interval", interval, 0.01, 0.9999)
    values = {"share": estimate.mean(rows, columns)}
    if interval is not None:
        values["low"], values["high"] = estimate.interval(rows, columns, interval)
    if rest:
        everyone = np.arange(estimate.shape[0])
        remainder = np.maximum(1 - np.bincount(rows, values["share"], len(everyone)), 0)
        rows, columns = np.r_[rows, everyone], np.r_[columns, np.full(len(everyone), OTHER_TOPICS)]
        blank = np.full(len(everyone), np.nan)
        values = {
            name: np.r_[v, remainder if name == "share" else blank] for name, v in values.items()
        }
    # Complex numbers sort by one part and then the other, and gain from the rows being in order.
    order = np.argsort(rows + 1j * np.where(columns < 0, 1, -values["share"]), kind="stable")
    ids, topics = named(rows[order], columns[order])
    return pd.DataFrame(
        {"id": ids, "topic": topics, **{name: v[order] for name, v in values.items()}}
    )
