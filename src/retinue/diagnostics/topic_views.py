"""What a report holds on each topic: its members, its matches in other runs, and its neighbours."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from retinue.arrays import Matrix, Vector, pair_counts
from retinue.diagnostics.directory import thousandths
from retinue.diagnostics.topic_map import likeness
from retinue.posterior.alignment import match
from retinue.posterior.interface import Posterior
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled, SampledCorpus
from retinue.predict import listing
from retinue.predict.word_lists import leading_words

MOST_TOPICS = 4_000
TOP = 10  # the length of a topic's short list
_ALL_MEMBERS, _SOME_MEMBERS = 150_000, 40_000  # up to the first all are listed, or else the second
_MOST_RUNS, _NEIGHBOURS, _MATCH_MEMBERS = 8, 5, 4


@dataclass(frozen=True, eq=False)
class Topics:
    """The topics of a report.

    Attributes
    ----------
    usual_ranking
        The ranking of `Fit.topics` when none is asked for.
    important, flow
        The tables of `DocumentFit.important` and `DocumentFit.link_flow`, if there are links.
    """

    posterior: Posterior
    usual_ranking: str
    important: pd.DataFrame | None = None
    flow: pd.DataFrame | None = None

    @cached_property
    def num_members(self) -> Vector:
        """How many columns have counts in each topic."""
        return np.bincount(self.posterior.phi.counted()[0], minlength=self.posterior.num_topics)

    @cached_property
    def numbers(self) -> Vector:
        """The topics that are listed: those that have members, unless there are thousands."""
        return np.flatnonzero(self.num_members)[:MOST_TOPICS]

    @property
    def depth(self) -> int:
        """How many members of a topic the page has room for."""
        if self.num_members.sum() <= _ALL_MEMBERS:
            return int(self.num_members.max(initial=1))
        return max(TOP, _SOME_MEMBERS // len(self.numbers))

    @cached_property
    def rankings(self) -> dict[str, pd.DataFrame]:
        """The table of `Fit.topics` under each ranking, the usual first, with a ``code`` column."""
        posterior, tables = self.posterior, {}
        terms, _, columns, *_ = posterior.axes
        offered = [
            by for by in listing.RANKINGS if by != "consensus" or isinstance(posterior, Sampled)
        ]
        for by in dict.fromkeys([self.usual_ranking, *offered]):
            if isinstance(posterior, Mode | SampledCorpus):
                table = leading_words(posterior, posterior.corpus, self.depth, by)
            else:
                table = listing.topics(posterior, self.depth, by)
            table = table[table["topic"].isin(self.numbers)]
            tables[by] = table.assign(code=columns.find(table[terms.column]))
        return tables

    def leading(self, by: str | None = None) -> pd.DataFrame:
        """Return each topic's short list."""
        table = self.rankings[by or self.usual_ranking]
        return table[table["rank"] <= TOP]

    @cached_property
    def likeness(self) -> Matrix:
        """How alike the listed topics are."""
        return likeness(self.posterior, self.numbers)

    def needed_columns(self) -> Vector:
        """Return the codes of the writers or words that `views` mentions."""
        matched = [codes for run in self._runs for codes in (run[2] or {}).values()]
        return np.concatenate([table["code"] for table in self.rankings.values()] + matched)

    def needed_rows(self) -> Vector:
        """Return the codes of the documents that `views` mentions."""
        if self.important is None:
            return np.zeros(0, int)
        return self.posterior.axes.rows.find(self.important["id"])

    def views(self, column_places: Vector, row_places: Vector | None) -> dict[int, dict[str, Any]]:
        """Return each topic's view, ready for JSON. Ids are places in the page's directories."""
        views: dict[int, dict[str, Any]] = {}
        rankings = {by: _by_topic(table, "code") for by, table in self.rankings.items()}
        members = pd.concat(self.rankings.values()).drop_duplicates(["topic", "code"])
        members = members.sort_values(["topic", "probability"], ascending=[True, False])
        codes, weights = _by_topic(members, "code"), _by_topic(members, "probability")
        for index, topic in enumerate(self.numbers.tolist()):
            alike, own = self.likeness[index], pd.Index(codes[topic])
            near = np.argsort(-alike, kind="stable")
            near = near[(near != index) & (alike[near] >= 0.005)][:_NEIGHBOURS]
            views[topic] = {
                "numMembers": int(self.num_members[topic]),
                "members": column_places[own].tolist(),
                "weights": [float(f"{100 * weight:.3g}") for weight in weights[topic]],
                "orders": {by: own.get_indexer(r[topic]).tolist() for by, r in rankings.items()},
                "runs": [
                    [run, f"{overlap[topic]:.2f}", led and column_places[led[topic]].tolist()]
                    for run, overlap, led in self._runs
                ],
                "near": [[int(self.numbers[other]), f"{alike[other]:.2f}"] for other in near],
            }
        if self.important is not None and self.flow is not None and row_places is not None:
            self._add_links(views, self.important.assign(place=row_places[self.needed_rows()]))
        return views

    def main_flows(self, end: str, n: int) -> pd.DataFrame:
        """Return the ``n`` largest flows from each ``"source"`` or into each ``"target"``."""
        assert self.flow is not None
        flow = self.flow.assign(
            share=self.flow["links"] / self.flow.groupby(end)["links"].transform("sum")
        )
        listed = flow["source"].isin(self.numbers) & flow["target"].isin(self.numbers)
        flow = flow[listed & (flow["share"] >= 0.005)]
        return flow.sort_values([end, "share"], ascending=[True, False]).groupby(end).head(n)

    def _add_links(self, views: Mapping[int, dict[str, Any]], important: pd.DataFrame) -> None:
        for topic, rows in important[important["topic"].isin(self.numbers)].groupby("topic"):
            weights = [float(f"{100 * weight:.3g}") for weight in rows["importance"]]
            columns = rows["place"].tolist(), weights, thousandths(rows["share"])
            views[topic]["important"] = list(zip(*columns, strict=True))
        for key, end, other in (("linksTo", "source", "target"), ("linksFrom", "target", "source")):
            for topic, rows in self.main_flows(end, _NEIGHBOURS).groupby(end):
                lifts = [f"{lift:.1f}" for lift in rows["lift"]]
                ends, shares = rows[other].tolist(), thousandths(rows["share"])
                views[topic][key] = list(zip(ends, shares, lifts, strict=True))

    @cached_property
    def _runs(self) -> list[tuple[int, Vector, dict[int, Vector] | None]]:
        """Each other run's number, its overlap with each topic, and who leads its match there."""
        posterior = self.posterior
        if isinstance(posterior, Mode):
            clusters = posterior.mean_theta.argmax(axis=1)
            return [
                (run, match(clusters, restart.clusters, posterior.num_topics)[1], None)
                for run, restart in enumerate(posterior.restarts[1:_MOST_RUNS], 2)
            ]
        assert isinstance(posterior, Sampled)
        data, (reference, labels, overlap) = posterior.problem.data, posterior.alignment
        runs: list[Any] = []
        for index, chain in enumerate(posterior.chains[:_MOST_RUNS]):
            if index != reference:
                shape = data.num_topics, data.num_writers
                counts, led = pair_counts(chain.latest.labels, data.writer, shape), {}
                for topic in self.numbers.tolist():
                    own = slice(*counts.indptr[labels[index, topic] :][:2])
                    writers, edges = counts.indices[own], counts.data[own].astype(float)
                    score = edges * (edges / data.followers[writers]) ** 2  # as by consensus
                    length = _MATCH_MEMBERS if overlap[index, topic] else 0
                    led[topic] = writers[np.argsort(-score, kind="stable")[:length]]
                runs.append((index + 1, overlap[index], led))
        return runs


def _by_topic(table: pd.DataFrame, column: str) -> dict[int, Vector]:
    return {topic: values.to_numpy() for topic, values in table.groupby("topic")[column]}
