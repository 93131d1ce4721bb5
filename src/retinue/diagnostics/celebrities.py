"""Where the most followed writers went, or the commonest words, or the most linked documents."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from retinue.arrays import Vector
from retinue.data.ids import Ids
from retinue.diagnostics.display_names import Names, display_names
from retinue.posterior.sampled import Sampled
from retinue.predict import listing

NUM_CELEBRITIES = 10


def listings(ids: Ids, counts: Vector, names: Names, **lists: pd.Series) -> pd.DataFrame:
    """Return the ``code``, ``id``, ``name`` and ``count`` of the ids with the highest ``counts``.

    Each of ``lists`` holds the ids in all topics' top tens under some ranking. It gives a column:
    how many of the top tens hold the id.
    """
    codes = np.argsort(-counts, kind="stable")[: min(NUM_CELEBRITIES, np.count_nonzero(counts))]
    held = {name: [int((ten == id_).sum()) for id_ in ids[codes]] for name, ten in lists.items()}
    return pd.DataFrame(
        {"code": codes, "id": ids[codes], "name": names(codes), "count": counts[codes], **held}
    )


def celebrity_table(posterior: Sampled, names: Any = None) -> pd.DataFrame:
    """Describe the most followed writers.

    The columns are ``name``, ``followers``, ``listed`` and ``by_probability`` (the top tens that
    hold the writer, under the usual ranking and by probability), ``on_path`` (the share of their
    edges on the popularity path), ``topic`` (the one with most of their edges) and ``in_topic``.
    """
    graph, labels = posterior.problem.graph, posterior.labels
    table = listings(
        graph.writers,
        posterior.axes.frequencies,
        display_names(posterior, names)[1],
        listed=listing.topics(posterior, 10, "consensus")["writer"],
        by_probability=listing.topics(posterior, 10, "probability")["writer"],
    )
    size = posterior.num_topics + 1
    edges = [np.bincount(labels[graph.writer == code], minlength=size) for code in table["code"]]
    shares = np.array(edges) / table[["count"]].to_numpy()
    table = table.drop(columns=["code", "id"]).rename(columns={"count": "followers"})
    topical = shares[:, :-1]
    return table.assign(
        on_path=shares[:, -1], topic=topical.argmax(axis=1), in_topic=topical.max(axis=1)
    )
