"""Simple rules for recommending, which a fit should beat before it is shipped.

Each rule scores a few writers for a reader. Ties go to the more followed writer, and so do the
places that are left over.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, marks
from retinue.data.graph import Graph
from retinue.posterior.sampled import followed
from retinue.predict.scoring import Lists

MEANINGS = {
    "popularity": "gives everyone the most followed writers whom they do not yet follow",
    "following back": "gives a reader their own followers",
    "neighbours": "gives a reader the writers whom the most similar readers follow",
}
_NEIGHBOURS = 50  # the similar readers who count
_MOST_FOLLOWERS = 5_000  # sharing a writer with more says little, and would take quadratic time
_CELLS = 4_000_000  # scores held at a time


class Rival(NamedTuple):
    """A rule: ``scores`` gives a sparse row for each of some readers, at a ``cost`` for each."""

    scores: Callable[[Vector], sparse.csr_array]
    cost: Vector


def rivals(graph: Graph, same_accounts: bool) -> dict[str, Rival]:
    """Return the rules that apply to a graph, by the names in `MEANINGS`."""
    follows = followed(graph).astype(np.float32)
    nothing = sparse.csr_array(follows.shape, dtype=np.float32)
    tables = {"popularity": nothing}
    if same_accounts:
        reader = graph.readers.find(graph.writers)[graph.writer]
        writer = graph.writers.find(graph.readers)[graph.reader]
        both = (reader >= 0) & (writer >= 0)
        if not graph.has(reader[both], writer[both]).all():  # or nobody is left to follow back
            tables["following back"] = marks(reader[both], writer[both], follows.shape)
    rules = {name: Rival(t.__getitem__, np.diff(t.indptr)) for name, t in tables.items()}
    return rules | {"neighbours": _neighbours(follows)}


def lists_of(
    rival: Rival, readers: Vector, n: int, excluded: sparse.csr_array, followers: Vector
) -> Iterator[Lists]:
    """Yield a rule's ``n`` best writers for batches of readers, as `Scorer.best` does."""
    by_fame = np.argsort(-followers, kind="stable")
    fame, n = np.argsort(by_fame), min(n, len(followers))
    barred = np.diff(excluded.indptr)[readers]
    work = np.cumsum(rival.cost[readers] + barred + n) // _CELLS
    for start, end in pairwise([*np.flatnonzero(np.diff(work, prepend=-1)), len(readers)]):
        batch = readers[start:end]
        # Enough of the most followed writers to fill each list, with a score below any other.
        widths = np.minimum(barred[start:end] + n, len(followers))
        rows = np.repeat(np.arange(len(batch)), widths)
        famous = marks(rows, by_fame[_places(rows)], (len(batch), len(followers)))
        scores = rival.scores(batch).astype(float).maximum(famous * 1e-30)
        row, writer, score = _largest(scores - scores * excluded[batch], n, fame)
        best, values = np.zeros((len(batch), n), int), np.full((len(batch), n), -1.0)
        best[row, _places(row)], values[row, _places(row)] = writer, score
        yield batch, best, values


def _neighbours(follows: sparse.csr_array) -> Rival:
    """Add up the follows of the readers who are nearest by cosine, weighted by that cosine."""
    degrees, followers = np.diff(follows.indptr), np.bincount(follows.indices)
    unit = sparse.diags_array(degrees**-0.5).tocsr() @ follows
    telling = followers <= _MOST_FOLLOWERS
    by_writer = (unit @ sparse.diags_array(telling * 1.0)).T.tocsr()
    everyone = np.arange(len(degrees))

    def scores(batch: Vector) -> sparse.csr_array:
        cosines = unit[batch] @ by_writer
        cosines -= cosines * marks(np.arange(len(batch)), batch, cosines.shape)
        row, neighbour, cosine = _largest(cosines, _NEIGHBOURS, everyone)
        return sparse.csr_array((cosine, (row, neighbour)), cosines.shape) @ follows

    met = np.minimum(follows @ (followers * telling), len(degrees)).astype(np.int64)
    return Rival(scores, met + min(_NEIGHBOURS * int(degrees.mean() + 1), len(followers)))


def _largest(table: sparse.csr_array, n: int, precedence: Vector) -> tuple[Vector, Vector, Vector]:
    """Return the rows, columns and values of each row's ``n`` largest positive cells, in order."""
    least = np.zeros(table.shape[0])
    for row in np.flatnonzero(np.diff(table.indptr) > n):  # far quicker than sorting every cell
        least[row] = np.partition(table.data[table.indptr[row] : table.indptr[row + 1]], -n)[-n]
    cells = table.tocoo()
    wanted = (cells.data > 0) & (cells.data >= least[cells.row])
    rows, columns, values = cells.row[wanted], cells.col[wanted], cells.data[wanted]
    order = np.lexsort((precedence[columns], -values, rows))
    order = order[_places(rows[order]) < n]
    return rows[order], columns[order], values[order]


def _places(rows: Vector) -> Vector:
    """Number the entries of each row from 0, given their sorted rows."""
    return np.arange(len(rows)) - np.searchsorted(rows, rows)
