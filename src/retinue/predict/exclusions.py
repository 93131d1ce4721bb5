"""Which writers are not new to each reader of a graph, and so are left out of their list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, marks
from retinue.data.graph import Graph
from retinue.errors import InputError
from retinue.models.walks import Walks
from retinue.posterior.sampled import followed
from retinue.predict.accounts import same_accounts
from retinue.predict.blending import Routes


@dataclass(frozen=True, eq=False)
class Exclusions:
    """What is left out of the lists of a graph's readers."""

    graph: Graph

    @cached_property
    def same_accounts(self) -> bool:
        """Whether a reader and a writer with the same id are one account."""
        shared = self.graph.readers.keep(self._as_writer >= 0)
        named = bool(shared.packed.translate(None, b"-0123456789\0"))
        return same_accounts(self._followed, self._as_writer, named)

    def table(self, seen: bool = True, oneself: bool | None = None) -> sparse.csr_array | None:
        """Return a table of readers by writers that is true for the pairs to leave out.

        By default a reader is left out of their own list if the writers they follow are.
        """
        if oneself is None:
            oneself = seen and self.same_accounts
        if seen:
            return self._both if oneself else self._seen
        return self._selves if oneself else None

    def are_selves(self, readers: Vector, writers: Vector, oneself: bool | None) -> Vector:
        """Return which pairs `table` leaves out because the reader and the writer are one."""
        same_id = self._as_writer[readers] == writers
        if oneself is None:
            oneself = bool(same_id.any()) and self.same_accounts
        return same_id & oneself

    @cached_property
    def followers(self) -> sparse.csr_array:
        """A table of readers by writers that is true where the writer follows the reader."""
        return self.followers_of(self._selves)

    def followers_of(self, accounts: sparse.csr_array) -> sparse.csr_array:
        """Given a table that marks a writer in each row, mark those who follow that writer."""
        if not self.same_accounts:
            raise InputError(
                "`exclude_followers` needs readers and writers to be the same accounts, and in "
                "this graph they are not."
            )
        return accounts @ self._followed.T @ self._selves

    def paths(self, names: Sequence[str]) -> Routes:
        """Return some reasons' distributions over the writers who are new to each reader."""
        return Routes(names, self._walks, self._walks.readers, self.table())

    @cached_property
    def _walks(self) -> Walks:
        return Walks(self._followed.astype(np.float32), self._as_writer)

    @cached_property
    def _seen(self) -> sparse.csr_array:
        """The follows, and the rows that were set aside for a low value."""
        if self.graph.seen is None:
            return self._followed
        return self._followed + marks(*self.graph.pairs_of(self.graph.seen), self._followed.shape)

    @cached_property
    def _as_writer(self) -> Vector:
        return self.graph.writers.find(self.graph.readers)

    @cached_property
    def _followed(self) -> sparse.csr_array:
        return followed(self.graph)

    @cached_property
    def _selves(self) -> sparse.csr_array:
        (shared,) = np.nonzero(self._as_writer >= 0)
        return marks(shared, self._as_writer[shared], self._followed.shape)

    @cached_property
    def _both(self) -> sparse.csr_array:
        return self._seen + self._selves
