"""Blending the further reasons of `retinue.models.reasons` into the topics' scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.inference.em.reason_weights import learn_weights
from retinue.models.reasons import TOPICS, conditional, kind_of
from retinue.models.walks import Origins, Walks
from retinue.posterior.interface import Posterior
from retinue.posterior.sampled import Sampled
from retinue.predict.scoring import Scorer

if TYPE_CHECKING:
    import pandas as pd

_BATCH = 4096  # readers
_SAMPLED_SCORES, _FEWEST_SAMPLED = 2**29, 500  # for `new_perplexity`, in scores and in readers
_SCORES_AT_ONCE = 2**22
_LEAST_MASS = 1e-9  # of the topics, for a reader who already follows nearly everybody


class Reasons(NamedTuple):
    """What a fit has learned about why people follow. It is kept in the run's record, as JSON.

    Attributes
    ----------
    names
        The reasons besides the topics.
    weights
        A row for each kind of reader, with the weight of the topics and then of each of ``names``.
    shares
        The share of the held-out edges that each accounts for, in the same order.
    """

    names: list[str]
    weights: list[list[float]]
    shares: list[float]

    @classmethod
    def of(cls, posterior: Posterior) -> Reasons | None:
        """Return a fit's reasons, or None if it has only its topics."""
        search = posterior.run.search if isinstance(posterior, Sampled) else None
        record = (search or {}).get("reasons")
        return cls(**record) if record else None

    def __str__(self) -> str:
        each = zip((TOPICS, *self.names), self.shares, strict=True)
        return ", ".join(f"{name} {share:.0%}" for name, share in each)


def reason_shares(posterior: Posterior) -> pd.Series | None:
    """Return the share of follows that each reason accounts for, or None with topics alone."""
    import pandas as pd

    if (reasons := Reasons.of(posterior)) is None:
        return None
    return pd.Series(
        reasons.shares, pd.Index([TOPICS, *reasons.names], name="reason"), name="share"
    )


@dataclass(frozen=True, eq=False)
class Routes:
    """The reasons' q's, for the readers of a graph or for newcomers.

    ``known`` is true for the writers who are not new to each reader. Every q sums to one without
    them, but has a value for them too, so that any pair can be scored.
    """

    names: Sequence[str]
    walks: Walks
    origins: Origins
    known: sparse.csr_array

    @cached_property
    def kind(self) -> Vector:
        """The kind of each reader."""
        return kind_of(np.diff(self.origins.follows.indptr))

    @cached_property
    def reach(self) -> Vector:
        """For each reader, about how many steps their paths take."""
        steps = sum(self.walks.reach(name, self.origins) for name in self.names)
        return np.asarray(steps, np.int64)

    def topics(self, scorer: Scorer, readers: Vector) -> Vector:
        """Return the factor that turns each reader's scores from the topics into a q."""
        return 1 / np.maximum(scorer.mass_outside(readers, self.known[readers]), _LEAST_MASS)

    def unscaled(self, name: str, readers: Vector) -> tuple[sparse.csr_array, Vector]:
        """Return a reason's weights, and each row's factor: 0 if it leads to nobody new."""
        weights = self.walks.weights(name, self.origins.only(readers))
        old = weights.multiply(self.known[readers])
        leads_on = np.diff(weights.indptr) > np.diff(old.indptr)
        new = _totals(weights) - _totals(old)
        return weights, leads_on / np.where(leads_on, new, 1)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Some `Routes` with their weights, which have shape (kinds, reasons). It is a `Blend`."""

    paths: Routes
    weights: Matrix

    @property
    def reach(self) -> Vector:
        """For each reader, about how many steps their paths take."""
        return self.paths.reach

    def parts(self, scorer: Scorer, readers: Vector) -> tuple[Vector, dict[str, sparse.csr_array]]:
        """Return each reader's factor for the topics' scores, and what each reason adds to them."""
        of_topics, *of_others = self.weights[self.paths.kind[readers]].T
        added = {}
        for name, weight in zip(self.paths.names, of_others, strict=True):
            added[name], factor = self.paths.unscaled(name, readers)
            added[name].data *= np.repeat(weight * factor, np.diff(added[name].indptr))
            of_topics = of_topics + weight * (factor == 0)
        return (of_topics * self.paths.topics(scorer, readers)).astype(np.float32), added


class Observed(NamedTuple):
    """What each reason says about some held-out edges. The first column is the topics'.

    Attributes
    ----------
    q, leads_on
        Of shape (edges, reasons): the probability of the edge's writer, and whether the reason
        leads the edge's reader to anybody new.
    """

    names: list[str]
    kind: Vector
    q: Matrix
    leads_on: Matrix

    @classmethod
    def of(cls, scorer: Scorer, paths: Routes, reader: Vector, writer: Vector) -> Observed:
        """Look up edges that are in order of reader, and that the scorer's fit has not seen."""
        q = np.zeros((len(reader), 1 + len(paths.names)))
        q[:, 0], leads_on = scorer.pairs(reader, writer), np.ones(q.shape, bool)
        walking = scorer.with_readers(blend=Mixture(paths, np.zeros(0)))
        for batch in walking.batches(np.unique(reader), _BATCH):
            edges = slice(*np.searchsorted(reader, (batch[0], batch[-1] + 1)))
            rows = np.searchsorted(batch, reader[edges])
            q[edges, 0] *= paths.topics(scorer, batch)[rows]
            for column, name in enumerate(paths.names, 1):
                weights, factor = paths.unscaled(name, batch)
                q[edges, column] = weights[rows, writer[edges]] * factor[rows]
                leads_on[edges, column] = factor[rows] > 0
        q[:, 0] = np.maximum(q[:, 0], np.finfo(np.float32).tiny)
        return cls(list(paths.names), paths.kind[reader], q, leads_on)

    def learn(self, names: Sequence[str]) -> Reasons:
        """Return the weights and the shares of some of the reasons, beside the topics."""
        columns: Any = [0, *(1 + self.names.index(name) for name in names)]
        leads_on = self.leads_on[:, columns]
        q = np.where(leads_on, self.q[:, columns], self.q[:, :1])
        weights = learn_weights(self.kind, q)
        shares = (conditional(weights, self.kind, q) * leads_on).mean(axis=0)
        shares[0] += 1 - shares.sum()  # the topics chose wherever a reason led to nobody
        return Reasons(list(names), weights.tolist(), shares.tolist())


def new_perplexity(
    scorer: Scorer, known: sparse.csr_array, reader: Vector, writer: Vector
) -> float:
    """Return the perplexity of new edges, with the scores scaled to sum to one over new writers.

    ``known`` is true for the pairs that are not new. The scaling takes every score of a reader,
    so on a large graph only a fixed sample of the readers counts.
    """
    size = max(_FEWEST_SAMPLED, _SAMPLED_SCORES // known.shape[1])
    sample = np.random.default_rng(0).permutation(np.unique(reader))[:size]
    if not (kept := np.isin(reader, sample) & ~known[reader, writer]).any():
        return np.nan
    reader, writer = reader[kept], writer[kept]
    readers, row = np.unique(reader, return_inverse=True)
    totals = []
    for batch in scorer.batches(readers, max(1, _SCORES_AT_ONCE // known.shape[1])):
        scores = scorer.scores(batch)
        scores[known[batch].nonzero()] = 0
        totals.append(scores.sum(axis=1, dtype=float))
    return float(np.exp(-np.log(scorer.pairs(reader, writer) / np.concatenate(totals)[row]).mean()))


def _totals(table: sparse.csr_array) -> Vector:
    """Return the sums of the rows, in double precision."""
    return table @ np.ones(table.shape[1])
