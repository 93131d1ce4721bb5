"""The result of fitting a graph."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.errors import InputError, require_choice, require_count, require_number
from retinue.inference.draws import Chain, Draw
from retinue.io.atomic import FilePath
from retinue.models.model import Model
from retinue.posterior.alignment import Alignment
from retinue.posterior.run import Problem, Run
from retinue.posterior.sampled import Sampled
from retinue.posterior.saved import write_run
from retinue.posterior.settings import shown
from retinue.predict import evaluation, explaining, listing, similarity
from retinue.predict.blending import Reasons, reason_shares
from retinue.predict.exclusions import Exclusions
from retinue.predict.filters import Filter
from retinue.predict.ranking import Ranking
from retinue.predict.recommending import UNKNOWN, Recommender, Request
from retinue.results.base import Result

if TYPE_CHECKING:
    import pandas as pd

    from retinue.diagnostics.held_out import Scores
    from retinue.predict.factors import Vectors
    from retinue.predict.popularity_path import PathResults


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """A graph, a model and the draws kept from its chains. Make one with `retinue.fit`.

    Predictions average over every draw of every chain. Topics are those of one chain, since chains
    find different ones.

    Examples
    --------
    >>> train, test = retinue.planted_graph().graph.split(0.1, seed=0)
    >>> fit = retinue.fit(train, num_topics=5, num_sweeps=10)
    >>> list(fit.recommend(7, n=3).columns)
    ['reader', 'rank', 'writer', 'score']
    >>> bool(fit.evaluate(test)["recall@20"] > 0)
    True
    """

    posterior: Sampled

    def topics(self, n: int = 10, *, by: str = "consensus", names: Any = None) -> pd.DataFrame:
        """List each topic's ``n`` leading writers.

        Parameters
        ----------
        by
            ``"consensus"`` leads with the two best-known writers whose main topic this is, and goes
            on with those whom the chains agree are followed here and little elsewhere.
            ``"lift"`` ranks by phi_kw ln(phi_kw / pi_w), and ``"probability"`` by phi_kw.
        names
            Display names, as `named` takes them. The other tables take them too.

        Returns
        -------
        pandas.DataFrame
            The columns ``topic``, ``rank``, ``writer``, ``probability`` (phi_kw), ``size`` (the
            topic's share of the edges) and ``stability`` (from 0 to 1: how fully other chains found
            it too).
        """
        return self.named(listing.topics(self.posterior, n, by), names)

    def recommend(
        self,
        readers: Any = None,
        n: int = 20,
        *,
        follows: Any = None,
        exclude_seen: bool = True,
        exclude_self: bool | None = None,
        exclude_followers: bool = False,
        among: Any = None,
        exclude: Any = None,
        unknown: str = "error",
        names: Any = None,
    ) -> pd.DataFrame:
        """Return the ``n`` best writers for one reader, several, or by default all.

        Parameters
        ----------
        follows
            In place of ``readers``: the writers whom a new reader follows, or a mapping from the
            names of several new readers to their writers.
        exclude_seen
            Whether to leave out the writers whom the reader already follows, and those of any
            rows that were set aside for a low value.
        exclude_self
            Whether to leave out the writer with the reader's own id. By default that goes with
            ``exclude_seen``, if the graph shows that readers and writers are the same accounts.
        exclude_followers
            Whether to leave out those who follow the reader.
        among
            The only writers who may be listed: ids, or a table or file of them.
        exclude
            Writers to list for nobody, given in the same way. Or pairs of a reader and a writer,
            as `score` takes them.
        unknown
            What a reader whom the fit does not have gets: an ``"error"``, no rows (``"skip"``), or
            the most ``"popular"`` writers, scored by their share of the edges.

        Returns
        -------
        pandas.DataFrame
            The columns ``reader``, ``rank``, ``writer`` and ``score``, which is p(w | r) under the
            default `ranking` and with no further `reasons`.
        """
        n = require_count("n", n)
        require_choice("unknown", unknown, *UNKNOWN)
        wanted = Filter.of(self.graph, among, exclude)
        request = Request(n, exclude_seen, exclude_self, exclude_followers, wanted, unknown)
        if follows is None:
            return self.named(self.recommender.for_readers(readers, request), names)
        if readers is not None:
            raise InputError("Give either readers of the fit or a new reader's follows, not both.")
        return self.named(self.recommender.for_newcomers(follows, request), names)

    def score(
        self, pairs: Any, *, unknown: str | None = None, names: Any = None, **options: Any
    ) -> pd.DataFrame:
        """Return the score that `recommend` would give each pair of a reader and a writer.

        Parameters
        ----------
        pairs
            Anything that `read_edges` reads, or a mapping from readers to writers.
        unknown
            By default, a pair whose reader or writer the fit lacks scores NaN, with a warning.
            Or raise an ``"error"``, ``"skip"`` the pair, or give it the writer's share of the
            edges (``"popular"``).
        **options
            Those of `read_edges`, such as ``columns``.

        Returns
        -------
        pandas.DataFrame
            The columns ``reader``, ``writer`` and ``score``, in the order of the pairs.
        """
        if unknown is not None:
            require_choice("unknown", unknown, *UNKNOWN)
        table = self.recommender.for_pairs(pairs, unknown, **options)
        return self.named(table, names)

    def factors(self, rank: int | None = None) -> Vectors:
        """Return ``readers`` and ``writers``, whose product is the topics' score, and their ids.

        They are sparse and exact, with a column for each topic of each draw or chain. With
        ``rank``, they are dense, have that many columns, and only come close.
        """
        from retinue.predict.factors import factors

        return factors(self.recommender, rank)

    def ranked(
        self, *, power: float | None = None, novelty: float | None = None, reasons: bool = True
    ) -> Fit:
        """Return the same fit with another `ranking`.

        Power 1, novelty 0 and no further reasons give p(w | r).

        Parameters
        ----------
        power
            From 0.1 to 1. Below 1, a reader's lesser topics and a topic's lesser writers gain.
        novelty
            From 0 to 1. The topics' scores are divided by the writer's followers, raised to this.
        reasons
            If false, leave out any further `reasons`, and rank by the topics alone.
        """
        require_number("power", power, 0.1, 1)
        require_number("novelty", novelty, 0, 1)
        given = {"power": power, "novelty": novelty}
        chosen = self.ranking._asdict() | {k: float(v) for k, v in given.items() if v is not None}
        search = {**(self.run.search or {}), "ranking": chosen}
        if not reasons:
            search.pop("reasons", None)
        return Fit(Sampled(replace(self.run, search=search)))

    def explain(
        self, reader: Any, writer: Any, n: int | None = 10, *, by: str = "topic", names: Any = None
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
        pandas.DataFrame
            Those columns, ``score``, which adds up to the score of `recommend`, and ``share``.
            A fit with further `reasons` has the column ``reason`` too, and first a row for each
            that applies, such as "follows you".
        """
        return self.named(explaining.explain(self.recommender, reader, writer, by, n), names)

    def similar(
        self, ids: Any, n: int = 10, *, side: str = "writers", names: Any = None
    ) -> pd.DataFrame:
        """Return the ``n`` writers, or readers, whose topics are most like those of each id.

        The columns are ``id``, ``rank``, ``similar`` and ``similarity``, from 0 to 1.
        """
        return self.named(similarity.similar(self.posterior, ids, n, side), names, side)

    def update(
        self,
        edges: Any = None,
        *,
        num_sweeps: int | None = None,
        cores: int | None = None,
        progress: bool | None = None,
        **options: Any,
    ) -> Fit:
        """Return the fit with more edges, readers and writers. Its topics keep their numbers.

        Parameters
        ----------
        edges
            Anything that `read_edges` reads. It is read as the fit's graph was, unless ``options``
            say otherwise. Rows whose value is too low count as seen.
        num_sweeps
            How often the chains sweep the whole graph, once the new edges have labels. By default
            not at all, until a quarter of the edges have come since the last sweep. Then they run
            as long as the fit did.
        cores, progress
            As in `retinue.fit`.

        Examples
        --------
        >>> fit = retinue.fit(retinue.planted_graph().graph, num_topics=5, num_sweeps=10)
        >>> fit.update([(400, 3), (400, 25)]).graph.num_readers
        401
        """
        from retinue.io.held_out_reading import read_additions
        from retinue.posterior.updating import updated

        more = read_additions(self.graph, edges, **options)
        return Fit(updated(self.posterior, more, num_sweeps, cores, progress))

    def evaluate(
        self,
        test: Any,
        n: int = 20,
        *,
        exclude_self: bool | None = None,
        exclude_followers: bool = False,
        rivals: bool = False,
    ) -> pd.Series | pd.DataFrame:
        """Score held-out edges, given as a `Graph` or as anything that `read_edges` reads.

        With ``rivals``, the result is a DataFrame. Its column ``fit`` holds the scores, and it has
        another for each simple rule: ``popularity``, ``following back`` and ``neighbours``.
        With ``exclude_followers``, a reader's followers leave both the lists and the test edges.

        Returns
        -------
        pandas.Series
            ``perplexity``, of the topics' p(w | r); ``new_perplexity``, of the lists' scores scaled
            to sum to one over the writers who are new to the reader; of the lists of `recommend`,
            ``recall@n``, ``ndcg@n``, ``tail_recall@n`` (on the less followed half of the writers)
            and ``coverage@n`` (the share of writers in some list); and counts of edges: ``scored``;
            ``skipped``, made up of ``unknown_readers`` and ``unknown_writers``; and ``in_training``
            and ``self_follows``, which count towards perplexity but could never be recommended.
        """
        import pandas as pd

        edges = held_out_edges(self.graph, test)
        scores = evaluation.evaluate(self.recommender, edges, n, exclude_self, exclude_followers)
        if not rivals:
            return pd.Series(scores, dtype=object)
        others = evaluation.evaluate_rivals(
            self.recommender, edges, n, exclude_self, exclude_followers
        )
        columns = {"fit": scores, **others}.items()
        return pd.DataFrame({n: pd.Series(c, list(scores), object) for n, c in columns})

    def paths(self, test: Any = None) -> PathResults:
        """Return which edges a two-path model owes to popularity, and what sets them apart."""
        from retinue.predict.popularity_path import PathResults

        return PathResults(
            self.posterior, None if test is None else held_out_edges(self.graph, test)
        )

    def save(self, path: FilePath) -> None:
        """Write the fit to one file, which `retinue.load` opens."""
        write_run(path, self.run)

    @property
    def settings(self) -> dict[str, Any]:
        """Every choice that made this fit. A prior that is None was learned, or does not apply."""
        return self.run.settings

    @property
    def ranking(self) -> Ranking:
        """How lists are ordered: by p(w | r), unless ``"auto"`` or `ranked` chose otherwise."""
        return Ranking.of(self.posterior)

    @property
    def reasons(self) -> pd.Series:
        """The share of new follows that the topics, and each further reason, account for."""
        import pandas as pd

        shares = reason_shares(self.posterior)
        alone = pd.Series({"topics": 1.0}, name="share").rename_axis("reason")
        return alone if shares is None else shares

    @property
    def run(self) -> Run:
        """The run of the sampler, which is all that a fit file holds."""
        return self.posterior.run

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
    def chains(self) -> tuple[Chain, ...]:
        """Each chain's kept draws and traces, in its own labels."""
        return self.posterior.chains

    @property
    def draws(self) -> tuple[Draw, ...]:
        """The kept draws of all the chains."""
        return self.posterior.draws

    @property
    def labels(self) -> Vector:
        """Each edge's topic in the reported chain's last draw. K is the popularity path."""
        return self.posterior.labels

    @property
    def alignment(self) -> Alignment:
        """Every chain's match for each reported topic."""
        return self.posterior.alignment

    @cached_property
    def recommender(self) -> Recommender:
        """What scores pairs and makes lists. It keeps its tables from one call to the next."""
        return Recommender(self.posterior)

    @property
    def exclusions(self) -> Exclusions:
        """What is left out of the readers' lists."""
        return self.recommender.exclusions

    def _scores(self, test: Any) -> Scores:
        from retinue.diagnostics.held_out import graph_scores

        return graph_scores(self.recommender, held_out_edges(self.graph, test))

    def describe(self) -> str:
        """Say what was fitted, and with which settings."""
        settings, learned = self.settings, self.model.learned
        run = ("model", "side", "num_topics", "num_chains", *self.run.schedule._fields, "seed")
        chosen = shown(settings, *run)
        for name in learned:
            mean = np.mean([draw.learned[name].mean() for draw in self.draws])
            chosen.append(f"{name} learned (mean {mean:.3g})")
        ranking = "\nLists are ranked with power {:g} and novelty {:g}.".format(*self.ranking)
        reasons = Reasons.of(self.posterior)
        why = f"\nReasons to follow, weighed by a pseudo-likelihood: {reasons}."
        return (
            f"Fit of {self.model.name} with {self.num_topics:,} topics to {self.graph}\n"
            f"{len(self.chains)} x {settings['num_sweeps']:,} sweeps from seed {settings['seed']}, "
            f"{len(self.draws)} draws kept; {', '.join(chosen)}\n{self.run.note}"
            f"{'' if self.ranking.is_probability else ranking}"
            f"{'' if reasons is None else why}"
        )


def held_out_edges(graph: Graph, source: Any) -> Graph:
    """Read more edges the way that ``graph`` was read."""
    from retinue.io.held_out_reading import read_like

    return read_like(graph, source)
