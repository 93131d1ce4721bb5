"""Graphs small enough to check on, and settings at which each model is far from LDA on them."""

from __future__ import annotations

from typing import Any

import numpy as np

from retinue.models.core.counts import Data
from retinue.models.model import Model
from retinue.models.names import model_named


def _graph(*follows: list[int]) -> Data:
    reader = np.repeat(np.arange(len(follows), dtype=np.int32), [len(own) for own in follows])
    writer = np.concatenate(follows).astype(np.int32)
    num_readers, num_writers = len(follows), int(writer.max()) + 1
    # Reader i is writer i where there is one, so that PageRank weights exist.
    as_writers = np.where(np.arange(num_readers) < num_writers, np.arange(num_readers), -1)
    return Data(reader, writer, num_readers, num_writers, 2, as_writers.copy)


# Readers, writers and topics differ in number, so that mistaking one for another shows. A writer
# or a reader with one edge is a special case in the kernel, and is closed to the popularity path.
SMALL = _graph([0, 1, 2], [0, 1], [0], [1])
TRANSPOSED = _graph([0, 1, 2], [0, 1, 3], [0])
# Large enough that the labels say something about the hyperparameters.
MEDIUM = _graph(*([0, 1, 0, 2, 1, 0, 3, 4, 0, 1, 2, 0][:size] for size in (12, 9, 7, 5, 4, 2, 1)))


def fixture_model(name: str, rule: str) -> Model:
    """Return a built-in model. The paper's constants would make it plain LDA on so few edges."""
    model = model_named(name, rule=rule)
    usual = model.settings
    wanted: dict[str, Any] = {
        "alpha": 0.5,
        "beta": 0.3,
        "lambda1": 0.8,
        "lambda2": 1.5,
        "popular_cut": 2,
        "c2": 1.5,
        "c3": 2.2,
    }
    settings = {key: value for key, value in wanted.items() if usual.get(key) is not None}
    if "path_share" in usual:
        # The published rule for both sides multiplies two odds, each of which is below one.
        settings["path_share"] = 0.45 if (name, rule) == ("2path-wr", "published") else 0.3
    return model_named(name, rule=rule, **settings)
