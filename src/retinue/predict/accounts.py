"""Whether a reader and a writer with the same id are the same account."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from retinue.arrays import Vector

_SAMPLE = 20_000  # the patterns are counted on about this many edges
_DEVIATIONS = 3.0  # standard deviations by which two counts must differ


def same_accounts(follows: sparse.csr_array, as_writer: Vector, named: bool) -> bool:
    """Return whether ids that readers and writers share stand for the same things.

    Names do not coincide by chance, so a shared name settles it. Numbers do: user 7 need not be
    artist 7. So we count three patterns that only true accounts would show (follows of oneself,
    follows that are returned, and triangles), once taking reader 7 for writer 7 and once, as a
    control, for the next writer. If the counts clearly differ, the numbers are the same accounts.

    Parameters
    ----------
    follows
        The graph, as a table of readers by writers.
    as_writer
        The code of the writer who has each reader's id, or -1.
    named
        Whether some shared id is not a number.
    """
    (shared,) = np.nonzero(as_writer >= 0)
    if named or not len(shared):
        return named
    own, control = (
        _patterns(follows, shared, np.roll(as_writer[shared], shift)) for shift in (0, 1)
    )
    # Counts that differ by less than half may only reflect how the numbers were handed out.
    gap = np.abs(own - control)
    clear = (gap > _DEVIATIONS * np.sqrt(own + control)) & (2 * gap > np.minimum(own, control))
    return bool(clear.any())


def _patterns(follows: sparse.csr_array, readers: Vector, writers: Vector) -> Vector:
    """Count loops, returned follows and triangles, if ``readers`` are ``writers``, one for one."""
    as_reader, as_writer = np.full(follows.shape[1], -1), np.full(follows.shape[0], -1)
    as_reader[writers], as_writer[readers] = readers, writers
    edges = np.arange(0, follows.nnz, 1 + follows.nnz // _SAMPLE)
    reader = np.searchsorted(follows.indptr, edges, "right") - 1
    friend = as_reader[follows.indices[edges]]
    pair = (friend >= 0) & (friend != reader)
    reader, friend = reader[pair], friend[pair]
    first, end = follows.indptr[friend], follows.indptr[friend + 1]
    theirs = follows.indices[np.random.default_rng(0).integers(first, end)]
    both = as_writer[reader] >= 0
    pairs = (readers, writers), (friend[both], as_writer[reader[both]]), (reader, theirs)
    return np.array([follows[rows, columns].sum() for rows, columns in pairs])
