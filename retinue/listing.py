"""The writers that stand for each topic."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from retinue.data.ids import Ids
from retinue.estimates import Estimate
from retinue.limits import require_count
from retinue.models.counts import Vector
from retinue.models.model import require_choice

if TYPE_CHECKING:
    import pandas as pd


def top_writers(
    phi: Estimate, ids: Ids, followers: Vector, n: int, by: str, **by_topic: Vector
) -> pd.DataFrame:
    """Return topic, rank, writer, probability, and a column for each array in ``by_topic``.

    Only writers with edges in a topic are listed, so an empty topic has no rows.
    """
    import pandas as pd

    require_choice("by", by, "lift", "probability")
    topics, writers = phi.counted()
    probability = score = phi.mean(topics, writers)
    if by == "lift":
        score = probability * np.log(probability * followers.sum() / followers[writers])
    order = np.lexsort((-score, topics))
    rank = np.arange(len(order)) - np.searchsorted(topics, topics)
    listed = rank < require_count("n", n)
    order, topics = order[listed], topics[listed]
    return pd.DataFrame(
        {
            "topic": topics,
            "rank": rank[listed] + 1,
            "writer": ids[writers[order]],
            "probability": probability[order],
            **{name: values[topics] for name, values in by_topic.items()},
        }
    )
