"""Whom each reader should follow next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.limits import require_count
from retinue.models.counts import Vector
from retinue.models.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from retinue.result import Fit


def recommend(fit: Fit, readers: Any, n: int, exclude_seen: bool) -> pd.DataFrame:
    """See `Fit.recommend`."""
    import pandas as pd

    graph = fit.graph
    codes = codes_of(graph.readers, readers, "reader")
    batches = fit.scorer.best(
        codes, require_count("n", n), followed(graph) if exclude_seen else None
    )
    codes, writers, scores = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    rows, ranks = np.nonzero(scores >= 0)
    return pd.DataFrame(
        {
            "reader": graph.readers[codes[rows]],
            "rank": ranks + 1,
            "writer": graph.writers[writers[rows, ranks]],
            "score": scores[rows, ranks],
        }
    )


def followed(graph: Graph) -> sparse.csr_array:
    """Return the graph as a table of readers by writers."""
    shape = graph.num_readers, graph.num_writers
    return sparse.csr_array((np.ones(graph.num_edges, bool), (graph.reader, graph.writer)), shape)


def codes_of(ids: Ids, wanted: Any, noun: str) -> Vector:
    """Return the codes of one id, of several, or of all if ``wanted`` is None."""
    if wanted is None:
        return np.arange(len(ids), dtype=np.int32)
    wanted = [wanted] if np.isscalar(wanted) else list(wanted)
    if not wanted:
        raise InputError(f"Name at least one {noun}.")
    codes = ids.find(wanted)
    if (codes < 0).any():
        raise InputError(
            f"The fit has no {noun} {str(wanted[(codes < 0).argmax()])!r}. "
            f"Its {noun}s include {', '.join(repr(str(known)) for known in ids[:3])}."
        )
    return codes
