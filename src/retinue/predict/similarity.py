"""Writers, or readers, whose edges lie in the same topics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Vector, pair_counts
from retinue.errors import require_choice, require_count
from retinue.posterior.sampled import Sampled
from retinue.predict.recommending import codes_of

if TYPE_CHECKING:
    import pandas as pd


# Each id is taken to have this many more edges, in topics of its own. Without them, a writer with
# one follower would be the perfect match of everyone in that follower's topic.
_UNSEEN = 5
_CELLS = 2**23  # similarities held at a time


def similar(posterior: Sampled, wanted: Any, n: int, side: str) -> pd.DataFrame:
    """Return the ``n`` readers or writers who are most like each of those ``wanted``."""
    import pandas as pd

    require_choice("side", side, "readers", "writers")
    n, ids = require_count("n", n), getattr(posterior.problem.graph, side)
    codes, size = codes_of(ids, wanted, side[:-1]), max(1, _CELLS // len(ids))
    found = []
    for start in range(0, len(codes), size):
        batch = codes[start : start + size]
        for code, row in zip(batch, _overlaps(posterior, side, batch), strict=True):
            row[code] = 0
            (others,) = np.nonzero(row)
            others = others[np.argsort(-row[others], kind="stable")[:n]]
            found.append((np.full(len(others), code), np.arange(len(others)), others, row[others]))
    code, rank, other, value = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return pd.DataFrame(
        {"id": ids[code], "rank": rank + 1, "similar": ids[other], "similarity": value}
    )


def _overlaps(posterior: Sampled, side: str, codes: Vector) -> Vector:
    """Return the mean over draws of sum_k sqrt(p(k | a) p(k | b)), for a in ``codes`` and all b."""
    data = posterior.problem.data
    end, degrees = (
        (data.writer, data.followers) if side == "writers" else (data.reader, data.follows)
    )
    own = np.flatnonzero(np.isin(end, codes))
    total = np.zeros((len(codes), len(degrees)))
    for draw in posterior.draws:
        topics = np.zeros(data.num_topics + 1, bool)
        topics[draw.labels[own]] = True
        topics[-1] = False  # the popularity path says nothing of anyone's interests
        edges = np.flatnonzero(topics[draw.labels])
        roots = pair_counts(draw.labels[edges], end[edges], (len(topics), len(degrees))).sqrt()
        total += (roots[:, codes].T @ roots).toarray()
    scale = 1 / np.sqrt(degrees + _UNSEEN)
    return total * scale[codes, None] * scale / len(posterior.draws)
