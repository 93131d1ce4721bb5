"""Writers, or readers, whose edges lie in the same topics."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, pair_counts
from retinue.errors import require_choice, require_count
from retinue.posterior.sampled import Sampled
from retinue.predict.recommending import codes_of

if TYPE_CHECKING:
    import pandas as pd


# Each id is taken to have this many more edges, in topics of its own. Without them, a writer with
# one follower would be the perfect match of everyone in that follower's topic.
_UNSEEN = 5
_CELLS = 2**23  # similarities held at a time
_FEWEST_EDGES = (16, 4, 1)  # of the ids that `nearest` tries in each of its rounds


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


def nearest(
    posterior: Sampled, codes: Vector, n: int, side: str, most_work: float
) -> tuple[Matrix, Matrix]:
    """Return the lists of `similar` for thousands of ids, as rows of codes and of similarities.

    Only as many of the first ``codes`` get a row as take about ``most_work`` multiplications. A
    short list is padded with similarities of 0.

    An id with d edges is at most sqrt(d / (d + 5)) like any other. So the ids with many edges are
    tried first, and the rest, who are far more, only for the lists that they could still enter.
    """
    end, degrees = _ends(posterior, side)
    shape, scale = (posterior.num_topics, len(degrees)), np.sqrt(degrees + _UNSEEN)
    counts = sparse.vstack([pair_counts(d.labels, end, shape) for d in posterior.draws], "csr")
    roots = counts.astype(np.float32).T.tocsr().sqrt()
    roots.data /= np.repeat(scale * np.sqrt(len(posterior.draws)), np.diff(roots.indptr))
    tried = [np.flatnonzero(degrees >= fewest) for fewest in _FEWEST_EDGES]
    rounds = [(others, roots[others].T.tocsr()) for others in tried if len(others)]
    ceiling = np.sqrt(degrees) / scale
    beyond = [np.delete(ceiling, others).max(initial=0) for others, _ in rounds]

    found, values = np.zeros((len(codes), n), int), np.zeros((len(codes), n))
    size, done, work = min(512, max(1, _CELLS // len(degrees))), 0, 0
    while done < len(codes) and work < most_work:
        rows = np.arange(done, min(done + size, len(codes)))
        done += len(rows)
        for (others, theirs), highest in zip(rounds, beyond, strict=True):
            own = roots[codes[rows]]
            work += np.diff(theirs.indptr)[own.indices].sum()
            alike = own @ theirs
            for row, (start, stop) in zip(rows, pairwise(alike.indptr), strict=True):
                other, value = alike.indices[start:stop], alike.data[start:stop]
                least = np.partition(value, -n - 1)[-n - 1] if len(value) > n else 0
                (best,) = np.nonzero(value >= least)
                best = best[others[other[best]] != codes[row]]
                best = best[np.lexsort((other[best], -value[best]))[:n]]
                found[row, : len(best)], values[row, : len(best)] = others[other[best]], value[best]
            rows = rows[values[rows, -1] < ceiling[codes[rows]] * highest]
    return found[:done], values[:done]


def _ends(posterior: Sampled, side: str) -> tuple[Vector, Vector]:
    """Return each edge's code on one side, and each code's number of edges."""
    data = posterior.problem.data
    return (data.writer, data.followers) if side == "writers" else (data.reader, data.follows)


def _overlaps(posterior: Sampled, side: str, codes: Vector) -> Vector:
    """Return the mean over draws of sum_k sqrt(p(k | a) p(k | b)), for a in ``codes`` and all b."""
    end, degrees = _ends(posterior, side)
    own = np.flatnonzero(np.isin(end, codes))
    total = np.zeros((len(codes), len(degrees)))
    for draw in posterior.draws:
        topics = np.zeros(posterior.num_topics + 1, bool)
        topics[draw.labels[own]] = True
        topics[-1] = False  # the popularity path says nothing of anyone's interests
        edges = np.flatnonzero(topics[draw.labels])
        roots = pair_counts(draw.labels[edges], end[edges], (len(topics), len(degrees))).sqrt()
        total += (roots[:, codes].T @ roots).toarray()
    scale = 1 / np.sqrt(degrees + _UNSEEN)
    return total * scale[codes, None] * scale / len(posterior.draws)
