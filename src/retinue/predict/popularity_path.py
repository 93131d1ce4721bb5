"""What a two-path fit says about each edge: was it owed to a topic, or to popularity?"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.special import entr

from retinue.arrays import Vector, count
from retinue.data.graph import Graph
from retinue.errors import InputError
from retinue.models.core.counts import CountTables
from retinue.models.paths import Paths
from retinue.posterior.estimates import Estimate, dirichlets
from retinue.posterior.pairs import pair_probabilities
from retinue.posterior.sampled import Sampled
from retinue.predict import listing
from retinue.predict.evaluation import HeldOut

if TYPE_CHECKING:
    import pandas as pd


_CELLS = 2**21  # entries of a dense block of edges by topics


@dataclass(frozen=True, eq=False, repr=False)
class PathResults:
    """The paths of a ``2path`` or ``hyperprior`` fit, and of held-out edges if some are given."""

    posterior: Sampled
    test: Graph | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.posterior.problem.model, Paths):
            name = self.posterior.problem.model.name
            raise InputError(f"{name} has no popularity path. Fit a 2path or hyperprior model.")

    @cached_property
    def popularity(self) -> Vector:
        """For each edge of the graph, the share of draws that put it on the popularity path."""
        draws, path = self.posterior.draws, self.posterior.num_topics
        return sum((draw.labels == path for draw in draws), np.zeros(1)) / len(draws)

    def edges(self) -> pd.DataFrame:
        """Return ``reader``, ``writer``, ``popularity`` and the likelier ``path`` of each edge."""
        path = np.where(self.popularity > 0.5, "popularity", "topic")
        return self.posterior.problem.graph.to_frame().assign(popularity=self.popularity, path=path)

    def writers(self) -> pd.DataFrame:
        """Return each writer's ``followers`` and the share owed to ``popularity``, most first."""
        import pandas as pd

        data = self.posterior.problem.data
        share = count(data.writer, data.num_writers, self.popularity) / data.followers
        order = np.argsort(-data.followers, kind="stable")
        writers = self.posterior.problem.graph.writers[order]
        return pd.DataFrame(
            {"writer": writers, "followers": data.followers[order], "popularity": share[order]}
        )

    def statistics(self) -> pd.DataFrame:
        """Return the paper's Table 3, for the training edges and for any held-out ones.

        Each edge counts towards both paths by its probability of each. Degrees and entropies (in
        nats) are those of the training graph. Held-out edges of unknown ids are left out.
        """
        import pandas as pd

        data = self.posterior.problem.data
        parts = {"training": (data.reader, data.writer, self.popularity)}
        if self.test is not None:
            held_out = HeldOut.of(self.posterior.problem.graph, self.test)
            pairs = held_out.reader, held_out.writer
            parts["held-out"] = (*pairs, self._held_out_popularity(*pairs))
        tables = CountTables(data, self.posterior.labels)
        by_writer, by_reader = _entropies(tables.writers), _entropies(tables.readers)
        rows: list[tuple[Any, ...]] = []
        for edges, (reader, writer, chance) in parts.items():
            rows.append((edges, "share of edges", chance.mean(), 1 - chance.mean()))
            for statistic, values in {
                "mean followers of the writer": data.followers[writer],
                "mean follows of the reader": data.follows[reader],
                "mean entropy of p(z | w)": by_writer[writer],
                "mean entropy of p(z | r)": by_reader[reader],
            }.items():
                means = (w @ values / w.sum() if w.any() else np.nan for w in (chance, 1 - chance))
                rows.append((edges, statistic, *means))
        table = pd.DataFrame(rows, columns=["edges", "statistic", "popularity", "topic"])
        return table.assign(ratio=table["popularity"] / table["topic"])

    def topics(self, n: int = 10, *, relabel: bool = True, by: str = "probability") -> pd.DataFrame:
        """List the topics as `Fit.topics` does, with the popularity path's edges put back in.

        Each such edge goes to a topic drawn in proportion to theta_rk phi_kw. Comparing with
        ``relabel=False`` shows which celebrities the path kept out, as in the paper's Figure 3.
        """
        posterior = self.posterior
        if not relabel:
            return listing.topics(posterior, n, by)
        data, labels = posterior.problem.data, posterior.labels
        rng, topics = np.random.default_rng(posterior.run.seed), np.arange(posterior.num_topics)
        on_path = np.flatnonzero(labels == posterior.num_topics)
        for edges in np.array_split(on_path, 1 + len(on_path) * posterior.num_topics // _CELLS):
            theta = _block(posterior.theta, data.reader[edges], topics)
            running = (theta * _block(posterior.phi, topics, data.writer[edges]).T).cumsum(axis=1)
            labels[edges] = (running < rng.random((len(edges), 1)) * running[:, -1:]).sum(axis=1)
        tables = CountTables(data, labels)
        prior = posterior.problem.prior_of(posterior.chains[posterior.reference.chain].latest)
        predictive = posterior.problem.model.predictive(tables, prior)
        phi = Estimate([dirichlets(predictive, topics)[1].mean])
        columns = {"size": tables.topics / data.num_edges, "stability": posterior.stability}
        return listing.top_columns(phi, posterior.axes, n, by, **columns)

    def _held_out_popularity(self, readers: Vector, writers: Vector) -> Vector:
        """Return p(popularity path | r, w) by Bayes' rule, with both terms averaged over draws."""
        by_path, in_all = np.zeros((2, len(readers)))
        for draw in self.posterior.draws:
            theta, phi = self.posterior.problem.predictive(draw).mixture()
            path = np.full(len(readers), self.posterior.num_topics)
            by_path += theta.entries(readers, path) * phi.entries(path, writers)
            in_all += pair_probabilities(theta, phi, readers, writers)
        return by_path / in_all

    def __repr__(self) -> str:
        return self.statistics().to_string(index=False, float_format="{:.3f}".format)


def _block(estimate: Estimate, rows: Vector, columns: Vector) -> Vector:
    means = estimate.mean(np.repeat(rows, len(columns)), np.tile(columns, len(rows)))
    return means.reshape(len(rows), len(columns))


def _entropies(table: sparse.csr_array) -> Vector:
    """Return the entropy of each column of counts; 0 for an empty one."""
    shares = table.data / table.sum(axis=0)[table.indices]
    return np.bincount(table.indices, entr(shares), table.shape[1])
