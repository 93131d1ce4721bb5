"""What every fit has in common, whether it is of a graph or of documents, sampled or by EM.

The data are a table of counts. Its *rows* are readers or documents, and its *columns* are writers
or words. A topic model explains it by theta, each row's distribution over the topics, and phi,
each topic's distribution over the columns.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, frozen, rows_to_one
from retinue.data.corpus import Corpus
from retinue.data.ids import Ids
from retinue.data.seeds import NO_SEEDS, Seeds
from retinue.models.core.predictive import Table
from retinue.posterior.estimates import Estimate
from retinue.posterior.intervals import Spread


class Terms(NamedTuple):
    """The words for the data in tables and messages.

    Attributes
    ----------
    whole, row, column
        The data, one of its rows, and one of its columns.
    unit
        What is counted, and carries a topic.
    baseline
        The prediction that knows only how common each column is.
    """

    whole: str
    row: str
    column: str
    unit: str
    baseline: str


GRAPH = Terms("graph", "reader", "writer", "edge", "popularity")
CORPUS = Terms("corpus", "document", "word", "token", "word frequencies")


class Axes(NamedTuple):
    """The rows and columns of the data.

    Attributes
    ----------
    rows, columns
        Their ids.
    frequencies
        Each column's total count.
    links
        The links between the rows of a corpus. A graph has None.
    """

    terms: Terms
    rows: Ids
    columns: Ids
    frequencies: Vector
    links: sparse.csr_array | None = None

    @classmethod
    def of_corpus(cls, corpus: Corpus) -> Axes:
        """Return the documents and words of a corpus."""
        return cls(CORPUS, corpus.ids, corpus.vocabulary, corpus.frequencies, corpus.links)


class Posterior(ABC):
    """What a fit has learned from several independent *runs*: chains, or restarts of EM.

    Runs find different topics, so the topics are those of the best run, numbered from the largest
    after any that were seeded. The other runs say how stable each one is.
    """

    @property
    @abstractmethod
    def axes(self) -> Axes:
        """The rows and columns that theta and phi refer to."""

    @property
    @abstractmethod
    def theta(self) -> Estimate:
        """Each row's distribution over the topics."""

    @property
    @abstractmethod
    def phi(self) -> Estimate:
        """Each topic's distribution over the columns."""

    @property
    @abstractmethod
    def sizes(self) -> Vector:
        """Each topic's share of the data."""

    @property
    @abstractmethod
    def stability(self) -> Vector:
        """How fully the other runs found each topic too, from 0 to 1. NaN if there is one run."""

    @abstractmethod
    def observed(self) -> sparse.csr_array:
        """Return a table of rows by columns that is true where the data hold a count."""

    def mixtures(self) -> Iterator[tuple[Table, Table]]:
        """Yield, for each draw, two tables whose product is p(column | row)."""
        return zip(self.theta.draws, self.phi.draws, strict=True)

    @property
    def spreads(self) -> tuple[Spread, Spread] | None:
        """What gives the intervals of theta and of phi. A point estimate has None."""
        return None

    @property
    def seeds(self) -> Seeds:
        """What the user said of some topics beforehand."""
        return NO_SEEDS

    @property
    def topic_names(self) -> tuple[str | None, ...]:
        """The user's name for each seeded topic, and None for each of the rest."""
        names = self.seeds.names
        return names + (None,) * (self.num_topics - len(names))

    @property
    def num_topics(self) -> int:
        """K."""
        return len(self.sizes)

    @cached_property
    def mean_theta(self) -> Matrix:
        """The mean of theta as a dense array, of shape (rows, topics)."""
        return frozen(rows_to_one(np.asarray(self.theta)))

    @cached_property
    def mean_phi(self) -> Matrix:
        """The mean of phi as a dense array, of shape (topics, columns)."""
        return frozen(rows_to_one(np.asarray(self.phi)))


class Fitted(Protocol):
    """A result of `retinue.fit`, as the layers beneath the results see it."""

    @property
    def posterior(self) -> Posterior: ...


def posterior_of(fit: Fitted | Posterior) -> Posterior:
    """Return the posterior of a result, or the posterior that was given."""
    return fit if isinstance(fit, Posterior) else fit.posterior
