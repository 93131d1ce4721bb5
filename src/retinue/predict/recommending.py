"""Whom each reader should follow next."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, marks
from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.errors import InputError
from retinue.posterior.sampled import Sampled, followed
from retinue.predict.accounts import same_accounts
from retinue.predict.fold_in import new_readers
from retinue.predict.ranking import Ranking
from retinue.predict.scoring import Lists, Scorer

if TYPE_CHECKING:
    import pandas as pd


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
            return self._both if oneself else self._followed
        return self._selves if oneself else None

    def are_selves(self, readers: Vector, writers: Vector, oneself: bool | None) -> Vector:
        """Return which pairs `table` leaves out because the reader and the writer are one."""
        same_id = self._as_writer[readers] == writers
        if oneself is None:
            oneself = bool(same_id.any()) and self.same_accounts
        return same_id & oneself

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
        return self._followed + self._selves


@dataclass(frozen=True, eq=False)
class Recommender:
    """Lists writers from a posterior. Its tables are built when they are first needed."""

    posterior: Sampled

    @property
    def graph(self) -> Graph:
        """The edges that were fitted."""
        return self.posterior.problem.graph

    @cached_property
    def scorer(self) -> Scorer:
        """The scores of all pairs, under the fit's ranking."""
        return Scorer(Ranking.of(self.posterior).mixtures(self.posterior))

    @cached_property
    def exclusions(self) -> Exclusions:
        """What is left out of the readers' lists."""
        return Exclusions(self.graph)

    def for_readers(
        self, readers: Any, n: int, exclude_seen: bool, exclude_self: bool | None
    ) -> pd.DataFrame:
        """Return the ``n`` best writers for readers of the fit."""
        codes = codes_of(self.graph.readers, readers, "reader")
        lists = self.scorer.best(codes, n, self.exclusions.table(exclude_seen, exclude_self))
        return _table(lists, self.graph.readers, self.graph.writers)

    def for_newcomers(
        self, follows: Any, n: int, exclude_seen: bool, exclude_self: bool | None
    ) -> pd.DataFrame:
        """Return the ``n`` best writers for new readers, given the writers whom they follow."""
        writers, named = self.graph.writers, isinstance(follows, Mapping)
        follows = follows if named else {"new": follows}
        if not follows:
            raise InputError("`follows` is empty. Give the writers whom the new reader follows.")
        known = [_known_follows(writers, name, ids) for name, ids in follows.items()]
        barred = known if exclude_seen else [codes[:0] for codes in known]
        if exclude_self is None:
            exclude_self = exclude_seen and named and self.exclusions.same_accounts
        if named and exclude_self:
            selves = writers.find(list(follows))[:, None]
            barred = [np.append(b, own[own >= 0]) for b, own in zip(barred, selves, strict=True)]
        everyone = np.arange(len(known))
        rows = np.repeat(everyone, [len(codes) for codes in barred])
        excluded = marks(rows, np.concatenate(barred), (len(known), len(writers)))
        degrees, power = self.posterior.problem.data.follows, Ranking.of(self.posterior).power
        theta = new_readers(self.scorer, degrees, known, power)
        names = np.fromiter(follows, object)
        return _table(self.scorer.best(everyone, n, excluded, theta), names, writers)


def codes_of(ids: Ids, wanted: Any, noun: str) -> Vector:
    """Return the codes of one id, of several, or of all if ``wanted`` is None."""
    if wanted is None:
        return np.arange(len(ids), dtype=np.int32)
    wanted = _listed(wanted)
    if not wanted:
        raise InputError(f"Name at least one {noun}.")
    codes = ids.find(wanted)
    if (codes < 0).any():
        raise InputError(
            f"The fit has no {noun} {str(wanted[(codes < 0).argmax()])!r}. "
            f"Its {noun}s include {_some(ids[:3])}."
        )
    return codes


def _known_follows(writers: Ids, name: Any, ids: Any) -> Vector:
    ids = _listed(ids)
    codes = writers.find(ids)
    if not (codes >= 0).any():
        raise InputError(
            f"The fit knows none of the {len(ids):,} follows of reader {str(name)!r}. "
            f"Its writers include {_some(writers[:3])}."
        )
    if unknown := [id for id, code in zip(ids, codes, strict=True) if code < 0]:
        warnings.warn(
            f"The fit does not know {len(unknown):,} of the follows of reader {str(name)!r}, "
            f"such as {_some(unknown[:3])}, and left them out.",
            stacklevel=4,
        )
    return np.unique(codes[codes >= 0])


def _table(lists: Iterable[Lists], readers: Ids | Vector, writers: Ids) -> pd.DataFrame:
    import pandas as pd

    codes, best, scores = (np.concatenate(parts) for parts in zip(*lists, strict=True))
    rows, ranks = np.nonzero(scores >= 0)
    return pd.DataFrame(
        {
            "reader": readers[codes][rows],
            "rank": ranks + 1,
            "writer": writers[best[rows, ranks]],
            "score": scores[rows, ranks],
        }
    )


def _listed(ids: Any) -> list[Any]:
    return list(ids) if np.iterable(ids) and not np.isscalar(ids) else [ids]


def _some(ids: Iterable[Any]) -> str:
    return ", ".join(repr(str(id)) for id in ids)
