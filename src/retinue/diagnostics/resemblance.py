"""The predictive checks: how far data simulated from a fit resemble the real data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from retinue.arrays import Matrix, Vector
from retinue.diagnostics import replicas
from retinue.diagnostics.canvas import BLUE, FAINT, INK, describe, legend, logarithmic, panels
from retinue.posterior.interface import Posterior, Terms

NUM_COMMONEST = 40


@dataclass(frozen=True, eq=False)
class Resemblance:
    """Real counts beside simulated ones.

    Attributes
    ----------
    num_rows
        How many rows were simulated. In large data they are a random sample.
    levels, at_least, simulated_at_least
        Some numbers of rows, and how many columns have at least so many: in the data, and in each
        simulation.
    together, simulated_together, baseline_together
        For each pair of the commonest columns, one more than the rows that have both: in the data,
        and on average in simulations from the fit and from the columns' frequencies alone.
    """

    terms: Terms
    num_rows: int
    levels: Vector
    at_least: Vector
    simulated_at_least: Matrix
    together: Vector
    simulated_together: Vector
    baseline_together: Vector

    @classmethod
    def of(cls, posterior: Posterior, seed: int = 0) -> Resemblance:
        """Simulate data from a fit, and count."""
        observed, simulated, by_popularity = replicas.replicate(posterior, seed)
        followers = np.bincount(observed.indices, minlength=1)
        levels = np.unique(np.geomspace(1, followers.max(initial=1), 60).round())
        commonest = np.argsort(-followers, kind="stable")[:NUM_COMMONEST]
        together = [
            1 + np.mean([replicas.followed_together(graph, commonest) for graph in graphs], axis=0)
            for graphs in ([observed], simulated, by_popularity)
        ]
        curves = np.array([replicas.at_least(graph, levels) for graph in (observed, *simulated)])
        return cls(
            posterior.axes.terms, observed.shape[0], levels, curves[0], curves[1:], *together
        )

    def near(self, simulated: Vector) -> float:
        """Return the share of pairs whose simulated count is within a factor of two of the real."""
        close = np.abs(np.log2(simulated / self.together)) <= 1
        return float(close.mean()) if len(close) else 1.0

    def figure(self) -> Figure:
        """Plot how common the columns are, alone and in pairs."""
        figure, (left, right) = panels(2, 3.7)
        self._alone(left)
        self._in_pairs(right)
        return figure

    def _alone(self, ax: Any) -> None:
        _, row, column, *_ = self.terms
        levels, curves = self.levels, self.simulated_at_least
        middle = np.median(curves, axis=0)
        ax.fill_between(levels, curves.min(axis=0), curves.max(axis=0), color=BLUE, alpha=0.2, lw=0)
        ax.plot(levels[middle > 0], middle[middle > 0], color=BLUE, label="simulated from the fit")
        ax.plot(levels, self.at_least, ".", color=INK, ms=4, label="real")
        ax.set(xlim=(0.8, 1.3 * levels[-1]), ylim=(0.7, 1.5 * max(self.at_least[0], 1)))
        logarithmic(ax, "xy")
        half = len(levels) // 2
        shows = (
            f"{self.at_least[half]:,} {column}s have {levels[half]:,.0f} {row}s or more in the "
            f"real data, and {middle[half]:,.0f} in simulated data. For one {row} or more, the "
            f"numbers are {self.at_least[0]:,} and {middle[0]:,.0f}."
        )
        labels = f"with at least so many {row}s", f"{column}s"
        describe(ax, f"How common {column}s are", *labels, shows=shows)
        legend(ax, "lower left")

    def _in_pairs(self, ax: Any) -> None:
        _, row, column, _, baseline = self.terms
        drawn = self.baseline_together, self.simulated_together
        for counts, colour, label in zip(
            drawn, (FAINT, BLUE), (f"{baseline} alone", "the fit"), strict=True
        ):
            ax.plot(self.together, counts, ".", color=colour, ms=4.5, alpha=0.6, mew=0, label=label)
        ends = 0.8, 1.3 * np.max([self.together, *drawn], initial=2)
        ax.plot(ends, ends, color=INK, linewidth=0.8, label="a perfect match")
        ax.set(xlim=ends, ylim=ends)
        logarithmic(ax, "xy")
        shows = (
            f"Simulated against real counts for {len(self.together):,} pairs of {column}s. The fit "
            f"is within a factor of two for {self.near(drawn[1]):.0%} of them, and {baseline} "
            f"alone for {self.near(drawn[0]):.0%}."
        )
        labels = f"real {row}s with both, plus one", "simulated"
        describe(ax, f"Which {column}s go together", *labels, shows=shows)
        legend(ax, "upper left", handletextpad=0.4)
