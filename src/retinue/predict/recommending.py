"""Whom each reader should follow next."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, count, marks
from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.data.spelling import id_text
from retinue.errors import InputError
from retinue.models.core.predictive import as_table
from retinue.models.walks import Origins
from retinue.posterior.sampled import Sampled
from retinue.predict.blending import Mixture, Reasons
from retinue.predict.exclusions import Exclusions
from retinue.predict.filters import Filter, asked_pairs, listed, some
from retinue.predict.fold_in import new_readers
from retinue.predict.ranking import Ranking
from retinue.predict.scoring import Lists, Scorer

if TYPE_CHECKING:
    import pandas as pd


__all__ = ["Exclusions", "Recommender", "Request", "codes_of"]

UNKNOWN = ("error", "skip", "popular")


class Request(NamedTuple):
    """The arguments of `Fit.recommend` that shape each list."""

    n: int
    exclude_seen: bool = True
    exclude_self: bool | None = None
    exclude_followers: bool = False
    filter: Filter = Filter()
    unknown: str = "error"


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
        """The scores of all pairs, under the fit's ranking and with its reasons."""
        scorer = Scorer(Ranking.of(self.posterior).mixtures(self.posterior))
        if (reasons := Reasons.of(self.posterior)) is None:
            return scorer
        paths = self.exclusions.paths(reasons.names)
        return scorer.with_readers(blend=Mixture(paths, np.array(reasons.weights)))

    @cached_property
    def exclusions(self) -> Exclusions:
        """What is left out of the readers' lists."""
        return Exclusions(self.graph)

    def for_readers(self, readers: Any, request: Request) -> pd.DataFrame:
        """Return the best writers for some readers, or for all if ``readers`` is None."""
        ids, (n, seen, oneself, followers, wanted, unknown) = self.graph.readers, request
        readers = None if readers is None else listed(readers)
        codes = codes_of(ids, readers, "reader", unknown)
        excluded = wanted.barred(self.graph, ids)
        excluded += [table] if (table := self.exclusions.table(seen, oneself)) is not None else []
        excluded += [self.exclusions.followers] if followers else []
        lists = self.scorer.best(codes[codes >= 0], n, excluded, wanted.among)
        return self._table(lists, _names(ids, readers, codes), codes >= 0, request)

    def for_newcomers(self, follows: Any, request: Request) -> pd.DataFrame:
        """Return the best writers for new readers, given the writers whom they follow."""
        writers, named = self.graph.writers, isinstance(follows, Mapping)
        follows = follows if named else {"new": follows}
        if not follows:
            raise InputError("`follows` is empty. Give the writers whom the new reader follows.")
        request = request if named else request._replace(exclude_self=False)
        names = np.fromiter(follows, object)
        each = [_known_follows(writers, who, ids, request.unknown) for who, ids in follows.items()]
        placed = np.array([len(codes) > 0 for codes in each])
        if not (known := [codes for codes in each if len(codes)]):
            return self._table([], names, placed, request)

        everyone = np.arange(len(known))
        rows = np.repeat(everyone, [len(codes) for codes in known])
        seen = marks(rows, np.concatenate(known), (len(known), len(writers)))
        degrees, power = self.posterior.problem.data.follows, Ranking.of(self.posterior).power
        theta, blend = new_readers(self.scorer, degrees, known, power), self.scorer.blend
        if isinstance(blend, Mixture):
            selves = sparse.csr_array((len(known), self.graph.num_readers), dtype=bool)
            origins = Origins(seen.astype(np.float32), selves)
            blend = replace(blend, paths=replace(blend.paths, origins=origins, known=seen))
        excluded = self._barred(names[placed], request) + [seen] * bool(request.exclude_seen)
        scorer = self.scorer.with_readers(theta, blend)
        lists = scorer.best(everyone, request.n, excluded, request.filter.among)
        return self._table(lists, names, placed, request)

    def for_pairs(self, source: Any, unknown: str | None, **options: Any) -> pd.DataFrame:
        """Return the score of each pair, in order."""
        import pandas as pd

        if isinstance(source, list | tuple | Mapping | pd.DataFrame) and not len(source):
            none = {"reader": self.graph.readers[:0], "writer": self.graph.writers[:0]}
            return pd.DataFrame(none | {"score": np.zeros(0, np.float32)})
        pairs, table, codes = asked_pairs(self.graph, source, **options), {}, []
        if (reading := pairs.reading).incomplete:
            line = f", line {reading.first_incomplete}" if reading.first_incomplete else ""
            raise InputError(
                f"{reading.source}{line}: a pair lacks an id, so the scores would not line up with "
                "the rows. Fill it in, or remove it."
            )
        for noun, ids, asked, rows in (
            ("reader", self.graph.readers, pairs.readers, pairs.reader),
            ("writer", self.graph.writers, pairs.writers, pairs.writer),
        ):
            found = codes_of(ids, asked, noun, unknown or "skip")
            table[noun] = _names(ids, asked, found)[rows]
            codes.append(found[rows])
        (reader, writer), scores = codes, np.full(len(pairs.reader), np.nan, np.float32)
        known = (reader >= 0) & (writer >= 0)
        scores[known] = self.scorer.pairs(reader[known], writer[known])
        if unknown == "popular":
            scores[~known] = np.append(self._popularity, 0)[writer[~known]]
        if unknown is None and not known.all():
            first = known.argmin()
            warnings.warn(
                f"{(~known).sum():,} of the {len(known):,} pairs have no score, because the fit "
                f"lacks one of their ids, as in {some(ids[first] for ids in table.values())}.",
                stacklevel=3,
            )
        frame = pd.DataFrame(table | {"score": scores})
        return frame[known].reset_index(drop=True) if unknown == "skip" else frame

    @cached_property
    def _popularity(self) -> Vector:
        """Each writer's share of the edges."""
        return count(self.graph.writer, self.graph.num_writers) / self.graph.num_edges

    @cached_property
    def _popular_scorer(self) -> Scorer:
        return Scorer([(as_table(np.ones((1, 1))), as_table(self._popularity[None]))])

    def _barred(self, names: Vector, request: Request) -> list[sparse.csr_array]:
        """Return the tables of what to leave out for readers whom the fit does not have."""
        graph, excluded = self.graph, request.filter.barred(self.graph, names)
        oneself = request.exclude_self
        if oneself is None:
            oneself = request.exclude_seen and self.exclusions.same_accounts
        (rows,) = np.nonzero((own := graph.writers.find(names)) >= 0)
        selves = marks(rows, own[rows], (len(names), graph.num_writers))
        if oneself:
            excluded.append(selves)
        if request.exclude_followers:  # an account can have followers, and yet follow nobody
            excluded.append(self.exclusions.followers_of(selves))
        if request.exclude_seen and graph.seen is not None:  # all their rows may have been low
            excluded += Filter(pairs=graph.seen).barred(graph, names)
        return excluded

    def _table(
        self, lists: Iterable[Lists], names: Vector, placed: Vector, request: Request
    ) -> pd.DataFrame:
        """Return the ``lists`` of the readers who were ``placed``, and any for the rest."""
        import pandas as pd

        shape = len(names), min(request.n, self.graph.num_writers)
        best, scores = np.zeros(shape, np.int32), np.full(shape, -1, np.float32)
        groups = [(np.flatnonzero(placed), lists)]
        if request.unknown == "popular" and len(rest := np.flatnonzero(~placed)):
            theta = self._popular_scorer.theta
            alike = theta._replace(cells=theta.cells[rest * 0], left=theta.left[rest * 0])
            scorer = self._popular_scorer.with_readers(alike)
            excluded, among = self._barred(names[rest], request), request.filter.among
            groups.append((rest, scorer.best(np.arange(len(rest)), request.n, excluded, among)))
        for rows, batches in groups:
            for batch, writers, values in batches:
                own, rows = np.split(rows, [len(batch)])
                best[own], scores[own] = writers, values
        rows, ranks = np.nonzero(scores >= 0)
        return pd.DataFrame(
            {
                "reader": names[rows],
                "rank": ranks + 1,
                "writer": self.graph.writers[best[rows, ranks]],
                "score": scores[rows, ranks],
            }
        )


def codes_of(ids: Ids, wanted: Any, noun: str, unknown: str | None = None) -> Vector:
    """Return the codes of one id, of several, or of all if ``wanted`` is None.

    An unknown id is an error, unless the caller has an ``unknown`` that allows it. It is then -1.
    """
    if wanted is None:
        return np.arange(len(ids), dtype=np.int32)
    wanted = wanted if isinstance(wanted, Ids) else listed(wanted)
    if not len(wanted):
        raise InputError(f"Name at least one {noun}.")
    codes = ids.find(wanted)
    if (codes < 0).any() and unknown in (None, "error"):
        remedy = ' To go on, pass `unknown="skip"` or `unknown="popular"`.' if unknown else ""
        raise InputError(
            f"The fit has no {noun} {str(wanted[(codes < 0).argmax()])!r}. "
            f"Its {noun}s include {some(ids[:3])}.{remedy}"
        )
    return codes


def _names(ids: Ids, given: Any, codes: Vector) -> Vector:
    """Return some ids as the fit spells them. Unknown ones are numbers only if all can be."""
    if (codes >= 0).all():
        return ids[codes]
    names = np.array([id_text(id) for id in given], object)
    names[codes >= 0] = [str(id) for id in ids[codes[codes >= 0]]]
    numbers = ids.integers and all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names)
    return np.array([int(name) for name in names]) if numbers else names


def _known_follows(writers: Ids, name: Any, ids: Any, unknown: str) -> Vector:
    ids = listed(ids)
    codes = writers.find(ids)
    if not (codes >= 0).any() and unknown == "error":
        raise InputError(
            f"The fit knows none of the {len(ids):,} follows of reader {str(name)!r}. "
            f"Its writers include {some(writers[:3])}."
        )
    if (codes >= 0).any() and (lost := [ids[at] for at in np.flatnonzero(codes < 0)]):
        warnings.warn(
            f"The fit does not know {len(lost):,} of the follows of reader {str(name)!r}, "
            f"such as {some(lost[:3])}, and left them out.",
            stacklevel=4,
        )
    return np.unique(codes[codes >= 0])
