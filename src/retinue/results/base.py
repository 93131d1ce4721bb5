"""What the results for graphs and for documents have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.io.atomic import FilePath, atomic_write, require_replaceable
from retinue.io.exporting import write_tables
from retinue.io.gephi import require_graph_file, write_graph
from retinue.posterior.estimates import Estimate
from retinue.posterior.interface import Posterior
from retinue.posterior.sampled import Sampled
from retinue.predict.memberships import clusters, memberships
from retinue.predict.naming import all_named
from retinue.predict.profiles import profile

if TYPE_CHECKING:
    import pandas as pd

    from retinue.diagnostics.held_out import Scores
    from retinue.diagnostics.verdict import Verdict


class Result(ABC):
    """A fitted model, which cannot be changed. It answers in the ids of the data.

    Topics are numbered the same way in every table: any seeded ones first, then from the largest.
    """

    posterior: Posterior

    @abstractmethod
    def topics(self, n: int = 10) -> pd.DataFrame:
        """List each topic's ``n`` leading writers or words."""

    def memberships(
        self,
        side: str | None = None,
        ids: Any = None,
        *,
        interval: float | None = 0.9,
        names: Any = None,
    ) -> pd.DataFrame:
        """Return theta or phi as a long table.

        Parameters
        ----------
        side
            ``"readers"`` or ``"documents"``, the default, gives theta, whose shares sum to 1 for
            each id. ``"writers"`` or ``"words"`` gives phi, whose shares sum to 1 for each topic.
        ids
            One id or several. By default, all. If that would pass two million rows, the table
            leaves out the small shares that come from the prior alone.
        interval
            The posterior mass between ``low`` and ``high``, over the draws of all the chains. None
            leaves them out, which is faster. A fit by EM has no intervals.

        Returns
        -------
        pandas.DataFrame
            The columns ``id``, ``topic``, ``share``, ``low`` and ``high``.

        Examples
        --------
        >>> fit = retinue.fit(retinue.planted_graph().graph, num_topics=5, num_sweeps=10)
        >>> table = fit.memberships(ids=7)
        >>> len(table), round(float(table["share"].sum()), 6)
        (5, 1.0)
        """
        return self.named(memberships(self.posterior, side, ids, interval), names, side)

    def profile(self, ids: Any = None, *, names: Any = None) -> pd.DataFrame:
        """Say in which topics one writer or word occurs, or several, or by default all.

        Returns
        -------
        pandas.DataFrame
            The columns ``id``, ``topic``, ``share`` and ``fame``. An id's shares, p(topic | id),
            sum to 1 over its edges that are in topics. ``fame`` is the share of its edges on the
            popularity path. If the model has no such path, it is the share that is spread over the
            topics just as the whole of the data is.

        Examples
        --------
        >>> fit = retinue.fit(retinue.planted_graph().graph, num_topics=5, num_sweeps=10)
        >>> round(float(fit.profile(7)["share"].sum()), 6)
        1.0
        """
        side = f"{self.posterior.axes.terms.column}s"
        return self.named(profile(self.posterior, ids), names, side)

    def clusters(self, *, names: Any = None) -> pd.DataFrame:
        """Put each reader or document in one group: its leading topic.

        In an undirected graph whose ties run within groups, an account takes the commonest leading
        topic of its neighbours instead. That changes only a few accounts.

        Returns
        -------
        pandas.DataFrame
            The columns ``id``, ``topic`` and ``share``, with one row for each id. A share well
            below 1 shows a reader or document that belongs to other groups too.

        Examples
        --------
        >>> fit = retinue.fit(retinue.planted_graph().graph, num_topics=5, num_sweeps=10)
        >>> fit.clusters().shape
        (400, 3)
        """
        return self.named(clusters(self.posterior), names)

    def named(self, table: pd.DataFrame, names: Any, side: str | None = None) -> pd.DataFrame:
        """Put display names beside the ids in one of the fit's tables. Every ``names=`` does this.

        Parameters
        ----------
        names
            A mapping or a Series from ids to names, or a table or a file of both. An id with no
            name stands for itself.
        side
            Whose ids are in the columns ``id`` and ``similar``. By default, readers' or documents'.

        Examples
        --------
        >>> fit = retinue.fit([("ann", "w1"), ("bob", "w1")], num_topics=1)
        >>> fit.named(fit.topics(), {"w1": "NASA"})["writer_name"].tolist()
        ['NASA']
        """
        return all_named(self.posterior, {"": table}, names, side)[""]

    def diagnose(self, test: Any = None) -> Verdict:
        """Say in plain words whether to trust this fit.

        With held-out data as ``test``, the verdict also says whether the fit predicts them better
        than a baseline with no topics.
        """
        from retinue.diagnostics.verdict import diagnose

        return diagnose(self.posterior, None if test is None else self._scores(test))

    def report(
        self,
        path: FilePath,
        *,
        test: Any = None,
        names: Any = None,
        readers: bool = False,
        title: str | None = None,
    ) -> Verdict:
        """Write one HTML page on which to explore the fit and judge it, and return the verdict.

        The page needs no network. Any writer, word or document can be looked up in it.

        Parameters
        ----------
        test
            Held-out edges or documents to score.
        names
            Display names of writers or documents: a mapping, a Series, or a table of ids and names.
        readers
            Whether a graph's readers and their topics are in the page too. By default they are
            not, since a page gets passed on.
        title
            The page's heading. By default it names the data's file.
        """
        from retinue.diagnostics.report import report

        if not isinstance(readers, bool):
            raise InputError(f"`readers` must be True or False, not {readers!r}.")
        require_replaceable(path, "report")
        diagnose = partial(self.diagnose, test)
        trust = getattr(self, "link_trust", "")
        page, verdict = report(
            self.posterior, self.settings, diagnose, self._important, trust, names, readers, title
        )
        with atomic_write(path, "report") as file:
            file.write(page.encode(errors="replace"))
        return verdict

    def to_arviz(
        self,
        *,
        theta: Any = None,
        phi: Any = None,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        prior_predictive: bool = False,
        num_draws: int | None = None,
        seed: int = 0,
        quiet: bool = False,
    ) -> Any:
        """Return the chains for ArviZ: their traces, or on request the posterior itself.

        With no arguments, the result is an `xarray.Dataset` of the traces, with a draw for each
        sweep after warm-up. Any request gives ArviZ's own container of groups instead. Its size is
        printed first, and it is refused if it would not fit in memory.

        Parameters
        ----------
        theta, phi
            The ids of readers or documents, and of writers or words, or True for all. Their shares
            join the ``posterior`` group, with every chain's topics aligned to the reported ones.
        log_likelihood
            Whether to add a value for each edge or token, for ``az.loo`` and ``az.compare``.
        posterior_predictive, prior_predictive
            Whether to draw a new writer for each edge, from the fit and from the model's prior.
            Writers are given by their positions in ``fit.graph.writers``, and words by theirs in
            the vocabulary, as they are in ``observed_data``.
        num_draws
            The draws of each chain. By default those that the fit kept, but with ``log_likelihood``
            at least 100 in all. For more than were kept, the chains run on from where they ended.
        seed
            The seed of these draws.
        quiet
            Whether to leave out the line that states the size.

        Examples
        --------
        >>> fit = retinue.fit(retinue.planted_graph().graph, num_topics=5, num_sweeps=10)
        >>> fit.to_arviz(theta=[7, 8]).posterior["theta"].dims
        ('chain', 'draw', 'reader_id', 'topic')
        """
        from retinue.diagnostics.inference_data import inference_data
        from retinue.diagnostics.traces import to_arviz

        wanted = {
            "log_likelihood": log_likelihood,
            "posterior_predictive": posterior_predictive,
            "prior_predictive": prior_predictive,
        }
        groups = [name for name, asked in wanted.items() if asked]
        if not groups and all(asked is None or asked is False for asked in (theta, phi, num_draws)):
            return to_arviz(self.posterior)
        return inference_data(self.posterior, theta, phi, groups, num_draws, seed, quiet)

    def to_networkx(self, *, names: Any = None) -> Any:
        """Return the edges, or the links of documents, as a `networkx.DiGraph` with topics on it.

        Each node has a ``kind``, and the ``topic`` and ``share`` of `clusters`. A writer who is not
        also a reader has the commonest topic of its edges. Each edge of a graph has its ``topic``
        from `Fit.labels`, and its number of copies as ``weight``. With ``names``, nodes have a
        ``name``.

        Nodes are the ids of the data. But if readers and writers are different things that share
        some ids, as user 7 and artist 7 do, the nodes are ``("reader", id)`` and
        ``("writer", id)``.

        Examples
        --------
        >>> fit = retinue.fit([("ann", "bob"), ("bob", "ann"), ("bob", "cy")], num_topics=1)
        >>> fit.to_networkx().nodes["cy"]
        {'kind': 'writer', 'topic': 0, 'share': 1.0}
        """
        from retinue.predict.labelled_graph import labelled_graph

        return labelled_graph(self.posterior, names)

    def to_gephi(self, path: FilePath, *, names: Any = None) -> None:
        """Write the graph of `to_networkx` to a file whose name ends in .gexf or .graphml."""
        require_graph_file(path)
        write_graph(self.to_networkx(names=names), path)

    def export(
        self,
        folder: FilePath,
        n: int = 100,
        *,
        interval: float | None = None,
        format: str = "csv",
        names: Any = None,
    ) -> list[Path]:
        """Write the fit's tables to a folder, and return their paths.

        There are ``memberships.csv`` (theta) and ``topics.csv``, with ``n`` rows for each topic.
        A fit of documents adds ``clusters.csv``, and with links ``important.csv`` and
        ``link_flow.csv``. The ``format`` may also be ``"json"`` or ``"parquet"``.
        """
        tables = {"memberships": self.memberships(interval=interval), "topics": self.topics(n)}
        tables = all_named(self.posterior, tables | self._more_tables(n), names)
        return write_tables(folder, tables, format)

    @abstractmethod
    def save(self, path: FilePath) -> None:
        """Write the fit to one file, which `retinue.load` opens."""

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, Any]:
        """Every choice that made this fit. A prior that is None was learned, or does not apply."""

    @property
    def trials(self) -> pd.DataFrame | None:
        """What ``num_topics="auto"`` tried and how each did on held-out data, or else None."""
        import pandas as pd

        search = self.posterior.run.search if isinstance(self.posterior, Sampled) else None
        return pd.DataFrame(search["trials"]) if search and "trials" in search else None

    @property
    def num_topics(self) -> int:
        """The number of topics, K."""
        return self.posterior.num_topics

    @property
    def topic_names(self) -> tuple[str | None, ...]:
        """Your name for each seeded topic, and None for each of the rest."""
        return self.posterior.topic_names

    @property
    def sizes(self) -> Vector:
        """Each topic's share of the edges or tokens."""
        return self.posterior.sizes

    @property
    def stability(self) -> Vector:
        """For each topic, how fully the other chains or restarts found it too, from 0 to 1."""
        return self.posterior.stability

    @property
    def theta(self) -> Estimate:
        """Each reader's or document's topics. ``numpy.asarray`` makes it a dense array."""
        return self.posterior.theta

    @property
    def phi(self) -> Estimate:
        """Each topic's writers or words. ``numpy.asarray`` makes it a dense array."""
        return self.posterior.phi

    @abstractmethod
    def describe(self) -> str:
        """Say what was fitted, and with which settings."""

    def __repr__(self) -> str:
        return f"{self.describe()}\n{self.diagnose().line}"

    def _repr_html_(self) -> str:
        from retinue.diagnostics.summary import NUM_MEMBERS, summary

        return summary(self.posterior, self.describe(), self.diagnose(), self.topics(NUM_MEMBERS))

    @abstractmethod
    def _scores(self, test: Any) -> Scores:
        """Score held-out data, beside the baseline."""

    def _important(self, members_first: bool = True) -> pd.DataFrame | None:
        """Return each topic's most important documents, if there are links to rank them by."""
        return None

    def _more_tables(self, n: int) -> dict[str, pd.DataFrame]:
        """Return the tables that `export` writes besides the memberships and the topics."""
        return {}
