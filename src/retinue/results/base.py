"""What the results for graphs and for documents have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retinue.arrays import Vector
from retinue.io.atomic import FilePath, atomic_write, require_replaceable
from retinue.io.exporting import write_tables
from retinue.posterior.estimates import Estimate
from retinue.posterior.interface import Posterior
from retinue.predict.memberships import memberships

if TYPE_CHECKING:
    import pandas as pd

    from retinue.diagnostics.held_out import Scores
    from retinue.diagnostics.verdict import Verdict


class Result(ABC):
    """A fitted model, which cannot be changed. It answers in the ids of the data.

    Topics are numbered from the largest, the same way in every table.
    """

    posterior: Posterior

    @abstractmethod
    def topics(self, n: int = 10) -> pd.DataFrame:
        """List each topic's ``n`` leading writers or words."""

    def memberships(
        self, side: str | None = None, ids: Any = None, *, interval: float | None = 0.9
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
            The posterior mass between ``low`` and ``high``. None leaves them out, which is faster.
            A fit by EM has no intervals.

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
        return memberships(self.posterior, side, ids, interval)

    def diagnose(self, test: Any = None) -> Verdict:
        """Say in plain words whether to trust this fit.

        With held-out data as ``test``, the verdict also says whether the fit predicts them better
        than a baseline with no topics.
        """
        from retinue.diagnostics.verdict import diagnose

        return diagnose(self.posterior, None if test is None else self._scores(test))

    def report(self, path: FilePath, *, test: Any = None, names: Any = None) -> Verdict:
        """Write the diagnostics as one HTML page that needs no network, and return the verdict.

        Parameters
        ----------
        test
            Held-out edges or documents to score.
        names
            Display names of writers or documents: a mapping, a Series, or a table of ids and names.
        """
        from retinue.diagnostics.report import report

        require_replaceable(path, "report")
        page, verdict = report(
            self.posterior,
            self.settings,
            self.topics,
            lambda: self.diagnose(test),
            names,
            self._important(),
        )
        with atomic_write(path, "report") as file:
            file.write(page.encode(errors="replace"))
        return verdict

    def to_arviz(self) -> Any:
        """Return the chains' traces, with a draw for each sweep after warm-up, for ArviZ."""
        from retinue.diagnostics.traces import to_arviz

        return to_arviz(self.posterior)

    def export(
        self, folder: FilePath, n: int = 100, *, interval: float | None = None
    ) -> list[Path]:
        """Write the fit's tables to a folder as CSV files, and return their paths.

        There are ``memberships.csv`` (theta) and ``topics.csv``, with ``n`` rows for each topic.
        A fit of documents adds ``clusters.csv``, and with links ``important.csv`` and
        ``link_flow.csv``.
        """
        tables = {"memberships": self.memberships(interval=interval), "topics": self.topics(n)}
        return write_tables(folder, tables | self._more_tables(n))

    @abstractmethod
    def save(self, path: FilePath) -> None:
        """Write the fit to one file, which `retinue.load` opens."""

    @property
    @abstractmethod
    def settings(self) -> Mapping[str, Any]:
        """Every choice that made this fit. A prior that is None was learned, or does not apply."""

    @property
    def num_topics(self) -> int:
        """The number of topics, K."""
        return self.posterior.num_topics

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

    @abstractmethod
    def _scores(self, test: Any) -> Scores:
        """Score held-out data, beside the baseline."""

    def _important(self) -> pd.DataFrame | None:
        """Return each topic's most important documents, if there are links to rank them by."""
        return None

    def _more_tables(self, n: int) -> dict[str, pd.DataFrame]:
        """Return the tables that `export` writes besides the memberships and the topics."""
        return {}
