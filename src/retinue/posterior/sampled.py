"""The posterior that the chains of a Gibbs sampler give."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, count, frozen, marks
from retinue.data.corpus import Corpus
from retinue.data.graph import Graph
from retinue.data.seeds import Seeds
from retinue.inference.draws import Chain, Draw
from retinue.inference.em.solver import Restart
from retinue.models.core.predictive import Table
from retinue.posterior.alignment import Alignment, Reference, align, choose_reference
from retinue.posterior.drift import Drift, drift, persistence
from retinue.posterior.estimates import Dirichlets, Estimate, dirichlets
from retinue.posterior.interface import GRAPH, Axes, Posterior
from retinue.posterior.intervals import Spread, spreads
from retinue.posterior.run import Problem, Run

# Intervals use every draw, unless that means counting more labels than this. Then they use each
# chain's latest draws, but no fewer than this many in all.
_MOST_LABELS, _FEWEST_DRAWS = 2_000_000, 16


@dataclass(frozen=True, eq=False)
class Sampled(Posterior):
    """The draws of a finished run on a graph.

    Predictions average over every draw of every chain, while theta and phi are those of the
    `reference` chain. Their intervals come from all the chains, aligned to that one.
    """

    run: Run

    @property
    def problem(self) -> Problem:
        """The graph, the model and the number of topics."""
        return self.run.problem

    @property
    def num_topics(self) -> int:
        return self.problem.num_topics

    @property
    def seeds(self) -> Seeds:
        return self.problem.seeds

    @property
    def chains(self) -> tuple[Chain, ...]:
        """Each chain's kept draws and traces, in its own numbering of the topics."""
        return tuple(chain for chain in self.run.chains if chain)

    @property
    def draws(self) -> tuple[Draw, ...]:
        """The kept draws of all the chains."""
        return tuple(draw for chain in self.chains for draw in chain.draws)

    @cached_property
    def reference(self) -> Reference:
        """The chain whose topics are reported, and its label for each of them."""
        if (kept := self.run.numbering) is not None:
            return Reference(kept["chain"], np.array(kept["labels"]), len(self.seeds.names))
        return choose_reference(self.chains, len(self.seeds.names))

    @cached_property
    def alignment(self) -> Alignment:
        """Every chain's match for each reported topic."""
        return align(self.chains, self.reference)

    @cached_property
    def drift(self) -> Drift:
        """How fast the chains' fit to the data is still improving."""
        return drift(self.run)

    @cached_property
    def persistence(self) -> float:
        """The share of edges whose label is the same in a chain's first and last draws."""
        return persistence(self.chains, self.num_topics)

    @property
    def labels(self) -> Vector:
        """Each edge's topic in the reference chain's last draw. K is the popularity path."""
        number = np.append(np.argsort(self.reference.labels), self.num_topics)
        return number.astype(np.uint16)[self.chains[self.reference.chain].latest.labels]

    @property
    def axes(self) -> Axes:
        graph = self.problem.graph
        return Axes(GRAPH, graph.readers, graph.writers, self.problem.data.followers)

    @property
    def theta(self) -> Estimate:
        return self._estimates[0]

    @property
    def phi(self) -> Estimate:
        return self._estimates[1]

    @cached_property
    def sizes(self) -> Vector:
        labels = self.chains[self.reference.chain].latest.labels
        sizes = count(labels, self.num_topics + 1, self.problem.data.weight)
        return frozen(sizes[self.reference.labels] / sizes.sum())

    @property
    def stability(self) -> Vector:
        return frozen(self.alignment.stability)

    def observed(self) -> sparse.csr_array:
        return followed(self.problem.graph)

    def mixtures(self) -> Iterator[tuple[Table, Table]]:
        # The chains' last draws come first, for callers that have time for only a few.
        latest_first = sorted(self.draws, key=lambda draw: -draw.sweep)
        return (self.problem.predictive(draw).mixture() for draw in latest_first)

    def aligned(
        self, chain: int, draw: Draw, for_intervals: bool = False
    ) -> tuple[Dirichlets, Dirichlets]:
        """Return theta and phi given a draw of some chain, in the reported topics."""
        return dirichlets(
            self.problem.predictive(draw, for_intervals), self.alignment.labels[chain]
        )

    @cached_property
    def spreads(self) -> tuple[Spread, Spread]:
        wanted = max(_FEWEST_DRAWS, _MOST_LABELS // self.problem.graph.num_edges)
        each = -(-wanted // len(self.chains))
        return spreads(
            self.aligned(index, draw, for_intervals=True)
            for index, chain in enumerate(self.chains)
            for draw in chain.draws[-each:]
        )

    @cached_property
    def _estimates(self) -> tuple[Estimate, Estimate]:
        chain, labels = self.chains[self.reference.chain], self.reference.labels
        draws = (dirichlets(self.problem.predictive(draw), labels) for draw in chain.draws)
        thetas, phis = zip(*((theta.mean, phi.mean) for theta, phi in draws), strict=True)
        return Estimate(thetas), Estimate(phis)


@dataclass(frozen=True, eq=False)
class SampledCorpus(Sampled):
    """The draws of a run on ``corpus.to_graph()``, which leaves out the empty documents.

    Attributes
    ----------
    neighbours
        The links that the model follows, if any. An empty document takes the topics of the
        documents that lead to it, or else those of the whole corpus.
    restarts
        The runs of EM that gave the model its prior, if it has one from the links.
    """

    corpus: Corpus
    neighbours: sparse.csr_array | None = None
    restarts: tuple[Restart, ...] = ()

    @property
    def axes(self) -> Axes:
        return Axes.of_corpus(self.corpus)

    @cached_property
    def theta(self) -> Estimate:
        draws = super().theta.draws
        return Estimate([self._with_empty_documents(draw).normalised() for draw in draws])

    def aligned(
        self, chain: int, draw: Draw, for_intervals: bool = False
    ) -> tuple[Dirichlets, Dirichlets]:
        theta, phi = super().aligned(chain, draw, for_intervals)
        counts = self._with_empty_documents(theta.counts)
        return Dirichlets(counts.normalised(), counts), phi

    def observed(self) -> sparse.csr_array:
        return self.corpus.counts > 0

    def mixtures(self) -> Iterator[tuple[Table, Table]]:
        return Posterior.mixtures(self)  # from theta, which has a row for every document

    def _with_empty_documents(self, table: Table) -> Table:
        """Put the graph's rows in the corpus's order, and add those of documents with no words."""
        counts, empty = self._empty_counts, np.flatnonzero(self.corpus.lengths == 0)
        rows = np.argsort(np.concatenate([self.corpus.graph_rows, empty]))
        cells = sparse.vstack([table.cells, sparse.csr_array(counts)], "csr")
        left = np.pad(table.left, ((0, len(counts)), (0, 0)))
        return Table(cells[rows], left[rows], table.right)

    @cached_property
    def _empty_counts(self) -> Matrix:
        empty = self.corpus.lengths == 0
        counts = np.tile(self.sizes + 1e-9, (int(empty.sum()), 1))
        if self.neighbours is not None and empty.any():
            inward = self.neighbours.T.tocsr()[empty][:, self.corpus.graph_rows]
            counts += inward @ np.asarray(super().theta)
        return counts


def followed(graph: Graph) -> sparse.csr_array:
    """Return a table of readers by writers that is true where one follows the other."""
    return marks(graph.reader, graph.writer, (graph.num_readers, graph.num_writers))
