"""Where the most followed writers went."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from retinue.diagnostics.display_names import Names
from retinue.posterior.sampled import Sampled
from retinue.predict import listing

NUM_CELEBRITIES = 10


def celebrity_table(
    posterior: Sampled, names: Any = None, topics: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Describe the most followed writers. ``topics`` is `Fit.topics`, if it is at hand.

    The columns are ``name``, ``followers``, ``listed`` and ``by_probability`` (the top tens that
    hold the writer, under the usual ranking and by probability), ``on_path`` (the share of their
    edges on the popularity path), ``topic`` (the one with most of their edges) and ``in_topic``.
    """
    followers, graph, labels = (
        posterior.problem.data.followers,
        posterior.problem.graph,
        posterior.labels,
    )
    codes = np.argsort(-followers, kind="stable")[:NUM_CELEBRITIES]
    edges = [
        np.bincount(labels[graph.writer == c], minlength=posterior.num_topics + 1) for c in codes
    ]
    shares = np.array(edges) / followers[codes, None]

    def listings(table: pd.DataFrame) -> list[int]:
        listed = table["writer"][table["rank"] <= 10]
        return [int((listed == writer).sum()) for writer in graph.writers[codes]]

    return pd.DataFrame(
        {
            "name": Names.of(graph.writers, names)(codes),
            "followers": followers[codes],
            "listed": listings(
                listing.topics(posterior, 10, "consensus") if topics is None else topics
            ),
            "by_probability": listings(listing.topics(posterior, 10, "probability")),
            "on_path": shares[:, -1],
            "topic": shares[:, :-1].argmax(axis=1),
            "in_topic": shares[:, :-1].max(axis=1),
        }
    )
