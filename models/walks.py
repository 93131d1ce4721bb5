"""Where each reason of ``reasons.py`` leads a reader. These are its q's, before they are scaled.

Let A_rw be 1 if r follows w. Account v has d_v follows and f_v followers.

    back(w | r)       = A_wr (m_w + 1/2) / (d_w + 2)
    neighbours(w | r) = sum over v of (A_rv + A_vr) A_vw / (d_v + f_v)
    similar(w | r)    = sum over the 50 readers v most like r of s_rv^2 X_vw

    s_rv = sum over w of A_rw X_vw,    X_vw = A_vw / (d_v^(1/2) f_w^(1/4))

Following back goes to r's followers, and most to those who are often followed back: m_w of w's
follows are returned. The neighbours' path takes one step along a follow in either direction, and
then one forwards. Both need readers and writers to be the same accounts. The path of similar
readers is its form for users and items.

No path passes through a hub: v has at most 1,000 follows, and the w of s_rv at most 1,000
followers. A hub's terms would be slight, and would cost the square of its degree.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, marks

MOST_SIMILAR = 50
HUB = 1000


class Origins(NamedTuple):
    """The readers from whom walks start, with a row for each in both tables.

    ``follows`` has a column for each writer. ``selves`` has one for each reader of the graph, and
    marks the row's own. A newcomer's row of it is empty.
    """

    follows: sparse.csr_array
    selves: sparse.csr_array

    def only(self, rows: Vector) -> Origins:
        """Return some of the readers."""
        return Origins(self.follows[rows], self.selves[rows])


@dataclass(frozen=True, eq=False)
class Walks:
    """The paths through a graph. Each takes a reader to some accounts, and each account onwards.

    Attributes
    ----------
    follows
        A, of readers by writers.
    as_writer
        The code of the writer who is the same account as each reader, or -1.
    """

    follows: sparse.csr_array
    as_writer: Vector

    @cached_property
    def readers(self) -> Origins:
        """The graph's own readers."""
        everyone = np.arange(len(self.as_writer))
        return Origins(self.follows, marks(everyone, everyone, (len(everyone),) * 2))

    def weights(self, reason: str, origins: Origins) -> sparse.csr_array:
        """Return how strongly a reason leads each reader to each writer."""
        return self.accounts(reason, origins) @ self.onwards(reason)

    def accounts(self, reason: str, origins: Origins) -> sparse.csr_array:
        """Return the weight of each account v, among the graph's readers, for each reader r."""
        if reason == "similar":
            similarity = origins.follows @ self._to_similar
            return _largest(similarity - similarity.multiply(origins.selves)).power(2)
        followers = origins.selves @ self._followers
        return followers if reason == "back" else followers + origins.follows @ self._selves.T

    def onwards(self, reason: str) -> sparse.csr_array:
        """Return the weight with which each account v passes a reader on to each writer w."""
        return getattr(self, f"_{reason}")

    def reach(self, reason: str, origins: Origins) -> Vector:
        """Return about how many terms there are in each reader's `weights`."""
        lengths = np.diff(self.onwards(reason).indptr)
        if reason == "similar":
            usual = np.square(lengths, dtype=float).sum() / max(lengths.sum(), 1)
            return origins.follows @ np.diff(self._to_similar.indptr) + MOST_SIMILAR * usual
        return self.accounts(reason, origins) @ (lengths + 1)

    @cached_property
    def _back(self) -> sparse.csr_array:
        returned = (self.follows @ self._selves.T).multiply(self._followers).sum(axis=1)
        return _scaled(self._selves, (returned + 0.5) / (self._d + 2))

    @cached_property
    def _neighbours(self) -> sparse.csr_array:
        return _scaled(self.follows, (self._d <= HUB) / (self._d + self._selves @ self._f))

    @cached_property
    def _similar(self) -> sparse.csr_array:
        by_writer = _scaled(self.follows.T.tocsr(), np.maximum(self._f, 1) ** -0.25)
        return _scaled(by_writer.T.tocsr(), (self._d <= HUB) / np.sqrt(self._d))

    @cached_property
    def _to_similar(self) -> sparse.csr_array:
        return _scaled(self._similar.T.tocsr(), self._f <= HUB)

    @cached_property
    def _selves(self) -> sparse.csr_array:
        """Readers by writers: 1 where the two are one account."""
        (both,) = np.nonzero(self.as_writer >= 0)
        return marks(both, self.as_writer[both], self.follows.shape).astype(np.float32)

    @cached_property
    def _followers(self) -> sparse.csr_array:
        """Readers by readers: 1 where the column follows the row."""
        return (self.follows @ self._selves.T).T.tocsr()

    @cached_property
    def _d(self) -> Vector:
        return self.follows.sum(axis=1)

    @cached_property
    def _f(self) -> Vector:
        return self.follows.sum(axis=0)


def _scaled(table: sparse.csr_array, factors: Vector) -> sparse.csr_array:
    """Multiply each row by its factor, and drop the rows whose factor is zero."""
    return sparse.diags_array(factors.astype(np.float32), format="csr") @ table


def _largest(table: sparse.csr_array) -> sparse.csr_array:
    """Keep the `MOST_SIMILAR` largest entries of each row, less any that tie with the next."""
    for start, end in pairwise(table.indptr.tolist()):
        if end - start > MOST_SIMILAR:
            row = table.data[start:end]
            # The margin keeps rounding from breaking a tie.
            row[row <= np.partition(row, -MOST_SIMILAR - 1)[-MOST_SIMILAR - 1] * (1 + 1e-5)] = 0
    table.eliminate_zeros()
    return table.sorted_indices()
