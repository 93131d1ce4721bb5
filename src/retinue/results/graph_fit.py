"""The fitted result."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.errors import InputError, require_choice, require_number
from retinue.inference.draws import Chain, Draw
from retinue.io.archive import FilePath, write_archive
from retinue.io.exporting import write_tables
from retinue.models.model import Model
from retinue.posterior.alignment import Alignment, Reference, align, choose_reference
from retinue.posterior.estimates import Estimate, estimates
from retinue.posterior.run import Problem, Run
from retinue.predict import evaluation, explaining, listing, memberships, recommending, similarity
from retinue.predict.ranking import Ranking
from retinue.predict.scoring import Scorer

if TYPE_CHECKING:
    import pandas as pd

    from retinue.diagnostics.verdict import Verdict
    from retinue.results.path_results import PathResults


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A graph, a model and the draws kept from its chains. Make one with `fit` or `load`.

    Predictions average over every draw of every chain. Topics are those of one chain, since chains
    find different ones; they are numbered from the largest, the same way in every table.
    """

    run: Run

    def topics(self, n: int = 10, *, by: str = "consensus") -> pd.DataFrame:
        """List each topic's ``n`` leading writers.

        Parameters
        ----------
        by
            ``"consensus"`` leads with the two best-known writers whose main topic this is, and goes
            on with those whom the chains agree are followed here and little elsewhere.
            ``"lift"`` ranks by phi_kw ln(phi_kw / pi_w), and ``"probability"`` by phi_kw.

        Returns
        -------
        The columns ``topic``, ``rank``, ``writer``, ``probability`` (phi_kw), ``size`` (the topic's
        share of the edges) and ``stability`` (from 0 to 1: how fully other chains found it too).
        """
        return listing.topics(self, n, by)

    def memberships(
        self, side: str = "readers", ids: Any = None, *, interval: float | None = 0.9
    ) -> pd.DataFrame:
        """Return theta or phi as a long table of ``id``, ``topic``, ``share``, ``low``, ``high``.

        Parameters
        ----------
        side
            ``"readers"`` gives theta, whose shares sum to 1 for each id. ``"writers"`` gives phi,
            whose shares sum to 1 for each topic.
        ids
            One id or several. By default, all. If that would pass two million rows, the entries
            that hold no edge are summed into one: topic -1 of a reader, or no id for a topic.
        interval
            The posterior mass between ``low`` and ``high``. None leaves them out, which is faster.
        """
        require_choice("side", side, "readers", "writers")
        if side == "readers":
            return memberships.reader_table(self.theta, self.graph.readers, ids, interval)
        return memberships.writer_table(self.phi, self.graph.writers, ids, interval)

    def recommend(
        self,
        readers: Any = None,
        n: int = 20,
        *,
        follows: Any = None,
        exclude_seen: bool = True,
        exclude_self: bool | None = None,
    ) -> pd.DataFrame:
        """Return the ``n`` best writers for one reader, several, or by default all.

        Parameters
        ----------
        follows
            In place of ``readers``: the writers whom a new reader follows, or a mapping from the
            names of several new readers to their writers.
        exclude_seen
            Whether to leave out the writers whom the reader already follows.
        exclude_self
            Whether to leave out the writer with the reader's own id. By default that goes with
            ``exclude_seen``, if the graph shows that readers and writers are the same accounts.

        Returns
        -------
        The columns ``reader``, ``rank``, ``writer`` and ``score``, which is p(w | r) under the
        default `ranking`.
        """
        if follows is None:
            return recommending.recommend(self, readers, n, exclude_seen, exclude_self)
        if readers is not None:
            raise InputError("Give either readers of the fit or a new reader's follows, not both.")
        return recommending.recommend_new(self, follows, n, exclude_seen, exclude_self)

    def ranked(self, *, power: float | None = None, novelty: float | None = None) -> Fit:
        """Return the same fit with another `ranking`. Power 1 and novelty 0 give p(w | r).

        Parameters
        ----------
        power
            From 0.1 to 1. Below 1, a reader's lesser topics and a topic's lesser writers gain.
        novelty
            From 0 to 1. Scores are divided by the writer's followers, raised to this.
        """
        require_number("power", power, 0.1, 1)
        require_number("novelty", novelty, 0, 1)
        given = {"power": power, "novelty": novelty}
        chosen = self.ranking._asdict() | {k: float(v) for k, v in given.items() if v is not None}
        return Fit(replace(self.run, search={**(self.run.search or {}), "ranking": chosen}))

    def explain(
        self, reader: Any, writer: Any, n: int | None = 10, *, by: str = "topic"
    ) -> pd.DataFrame:
        """Split a writer's score into its ``n`` largest parts, or all, and a row of the rest.

        Parameters
        ----------
        by
            ``"topic"`` gives a row for each ``topic``, with the reader's ``follows`` that count
            most in it. Topic -1 is the rest, which holds the topics of other chains that match no
            reported topic; topic `num_topics` is the popularity path.
            ``"follow"`` gives a row for each ``follow`` of the reader. The rest has no follow, and
            holds what the prior gives to any reader.

        Returns
        -------
        Those columns, ``score``, which adds up to the score of `recommend`, and ``share``.
        """
        return explaining.explain(self, reader, writer, by, n)

    def similar(self, ids: Any, n: int = 10, *, side: str = "writers") -> pd.DataFrame:
        """Return the ``n`` writers, or readers, whose topics are most like those of each id.

        The columns are ``id``, ``rank``, ``similar`` and ``similarity``, from 0 to 1.
        """
        return similarity.similar(self, ids, n, side)

    def evaluate(self, test: Any, n: int = 20, *, exclude_self: bool | None = None) -> pd.Series:
        """Score held-out edges, given as a `Graph` or as anything that `read_edges` reads.

        Returns
        -------
        ``perplexity``; of the lists of `recommend`, ``recall@n``, ``ndcg@n``, ``tail_recall@n``
        (on the less followed half of the writers) and ``coverage@n`` (the share of writers in some
        list); and counts of edges: ``scored``; ``skipped``, made up of ``unknown_readers`` and
        ``unknown_writers``; and ``in_training``, which count towards perplexity but could never be
        recommended.
        """
        import pandas as pd

        from retinue.io.held_out_reading import read_like

        return pd.Series(
            evaluation.evaluate(self, read_like(self.graph, test), n, exclude_self), dtype=object
        )

    def export(
        self, folder: FilePath, n: int = 100, *, interval: float | None = None
    ) -> list[Path]:
        """Write ``memberships.csv`` (theta) and ``topics.csv`` (``n`` writers a topic)."""
        tables = {"memberships": self.memberships(interval=interval), "topics": self.topics(n)}
        return write_tables(folder, tables)

    def paths(self, test: Any = None) -> PathResults:
        """Return which edges a two-path model owes to popularity, and what sets them apart."""
        from retinue.results.path_results import PathResults

        return PathResults(self, test)

    def to_arviz(self) -> Any:
        """Return the traces of every sweep after warm-up, for ArviZ."""
        from retinue.diagnostics.traces import to_arviz

        return to_arviz(self)

    def diagnose(self, test: Any = None) -> Verdict:
        """Say in plain words whether to trust this fit, and score it on ``test`` if given."""
        from retinue.diagnostics.verdict import diagnose

        return diagnose(self, test)

    def report(self, path: FilePath, *, test: Any = None, names: Any = None) -> None:
        """Write one HTML page of diagnostics, with scores on ``test`` and display ``names``."""
        from retinue.diagnostics.report import write_report

        write_report(self, path, test=test, names=names)

    def save(self, path: FilePath) -> None:
        """Write the fit to one file, which `retinue.load` opens."""
        write_archive(path, "graph", *self.run.to_archive())

    @property
    def settings(self) -> dict[str, Any]:
        """Every choice that made this fit. A prior that is None was learned, or does not apply."""
        return self.run.settings

    @property
    def trials(self) -> pd.DataFrame | None:
        """What ``num_topics="auto"`` tried and how each did on held-out edges, or else None."""
        import pandas as pd

        trials = (self.run.search or {}).get("trials")
        return None if trials is None else pd.DataFrame(trials)

    @property
    def ranking(self) -> Ranking:
        """How lists are ordered: by p(w | r), unless ``"auto"`` or `ranked` chose otherwise."""
        return Ranking(**(self.run.search or {}).get("ranking", {}))

    @property
    def problem(self) -> Problem:
        """The graph, the model and the number of topics together."""
        return self.run.problem

    @property
    def graph(self) -> Graph:
        """The edges that were fitted."""
        return self.problem.graph

    @property
    def model(self) -> Model:
        """The model, with its settings."""
        return self.problem.model

    @property
    def num_topics(self) -> int:
        """K."""
        return self.problem.num_topics

    @property
    def chains(self) -> tuple[Chain, ...]:
        """Each chain's kept draws and traces, in its own labels."""
        return tuple(chain for chain in self.run.chains if chain)

    @property
    def draws(self) -> tuple[Draw, ...]:
        """The kept draws of all the chains."""
        return tuple(draw for chain in self.chains for draw in chain.draws)

    @cached_property
    def reference(self) -> Reference:
        """The chain whose topics are reported, and its label for each."""
        return choose_reference(self.chains)

    @property
    def labels(self) -> Vector:
        """Each edge's topic in the last draw of that chain; `num_topics` is the popularity path."""
        number = np.append(np.argsort(self.reference.labels), self.num_topics)
        return number.astype(np.uint16)[self.chains[self.reference.chain].latest.labels]

    @cached_property
    def sizes(self) -> Vector:
        """Each topic's share of the edges."""
        sizes = self.chains[self.reference.chain].trace["sizes"][-1].astype(float)
        return sizes[self.reference.labels] / sizes.sum()

    @cached_property
    def alignment(self) -> Alignment:
        """Every chain's match for each reported topic."""
        return align(self.chains, self.reference)

    @property
    def stability(self) -> Vector:
        """For each topic, the share of its edges that other chains also keep together."""
        return self.alignment.stability

    @property
    def theta(self) -> Estimate:
        """Each reader's topics."""
        return self._estimates[0]

    @property
    def phi(self) -> Estimate:
        """Each topic's writers."""
        return self._estimates[1]

    @cached_property
    def scorer(self) -> Scorer:
        """The scores of batches of readers."""
        return Scorer(self.ranking.mixtures(self.problem, self.chains))

    @cached_property
    def exclusions(self) -> recommending.Exclusions:
        """What is left out of the readers' lists."""
        return recommending.Exclusions(self.graph)

    @cached_property
    def _estimates(self) -> tuple[Estimate, Estimate]:
        chain, labels = self.chains[self.reference.chain], self.reference.labels
        return estimates([(self.problem.predictive(draw), labels) for draw in chain.draws])

    def __repr__(self) -> str:
        settings, learned = self.settings, self.model.learned
        run = ("model", "side", "num_topics", "num_chains", *self.run.schedule._fields, "seed")
        chosen = [
            f"{name} {'given' if np.ndim(value) else value}"
            for name, value in settings.items()
            if name not in run and value is not None
        ]
        for name in learned:
            mean = np.mean([draw.learned[name].mean() for draw in self.draws])
            chosen.append(f"{name} learned (mean {mean:.3g})")
        ranking = "\nLists are ranked with power {:g} and novelty {:g}.".format(*self.ranking)
        return (
            f"Fit of {self.model.name} with {self.num_topics:,} topics to {self.graph}\n"
            f"{len(self.chains)} x {settings['num_sweeps']:,} sweeps from seed {settings['seed']}, "
            f"{len(self.draws)} draws kept; {', '.join(chosen)}\n{self.run.note}"
            f"{'' if self.ranking.plain else ranking}"
        )
