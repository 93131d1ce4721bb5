"""What `compare` found: a table with its uncertainty, and the plot of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from retinue.arrays import Vector

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from retinue.comparison.cases import Case
    from retinue.comparison.chain_scores import LogScores


class Outcome(NamedTuple):
    """One case's tuning, and its log scores by seed (rows) and reader (columns)."""

    model: str
    rule: str
    constants: Mapping[str, Any]
    trials: tuple[tuple[Mapping[str, Any], float], ...]
    normalised: Vector
    own_path: Vector | None

    @classmethod
    def of(cls, case: Case, scores: Sequence[LogScores]) -> Outcome:
        """Gather a case and its scores under each seed."""
        trials = tuple((case.constants(point), value) for point, value in case.tried.items())
        normalised, own_path = zip(*scores, strict=True)
        own = None if own_path[0] is None else np.stack(own_path)
        return cls(
            case.name, case.rule, case.constants(case.best), trials, np.stack(normalised), own
        )


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Test perplexities beside LDA's. Make one with `compare`."""

    _outcomes: tuple[Outcome, ...]
    _edges: Vector  # each reader's number of test edges
    _protocol: Mapping[str, Any]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each model and rule.

        ``perplexity`` is the geometric mean over seeds, and ``sd`` the spread between them.
        ``change`` is against LDA, so -0.05 is 5% better, and its 95% interval runs from ``low`` to
        ``high``. ``constants`` are keywords for `fit`. If asked for, ``own_path_score`` and
        ``own_path_change`` come from numbers that do not sum to 1: they are not perplexities.
        """
        rows, lda = [], self._outcomes[0].normalised
        for outcome in self._outcomes:
            each = self._perplexities(outcome.normalised)
            change, low, high = paired_change(outcome.normalised, lda, self._edges)
            row = {
                "model": outcome.model,
                "rule": outcome.rule,
                "perplexity": np.exp(np.log(each).mean()),
                "sd": each.std(ddof=1) if len(each) > 1 else np.nan,
                "change": change,
                "low": low,
                "high": high,
                "constants": dict(outcome.constants),
            }
            if outcome.own_path is not None:
                row["own_path_score"] = np.exp(np.log(self._perplexities(outcome.own_path)).mean())
                row["own_path_change"] = paired_change(outcome.own_path, lda, self._edges)[0]
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def runs(self) -> pd.DataFrame:
        """The test ``perplexity`` of each ``model``, ``rule`` and ``seed``."""
        rows = [
            (outcome.model, outcome.rule, self._protocol["seed"] + number, value)
            for outcome in self._outcomes
            for number, value in enumerate(self._perplexities(outcome.normalised), 1)
        ]
        return pd.DataFrame(rows, columns=["model", "rule", "seed", "perplexity"])

    @property
    def trials(self) -> pd.DataFrame:
        """The ``constants`` tried for each model, in order, and their ``validation`` perplexity."""
        rows = [
            (outcome.model, outcome.rule, dict(constants), value)
            for outcome in self._outcomes
            for constants, value in outcome.trials
        ]
        return pd.DataFrame(rows, columns=["model", "rule", "constants", "validation"])

    @property
    def protocol(self) -> dict[str, Any]:
        """The run's settings, its counts of edges, and the perplexity of popularity alone."""
        return dict(self._protocol)

    def to_dict(self) -> dict[str, Any]:
        """Return the protocol, and the three tables as lists of records."""
        tables = {"table": self.table, "runs": self.runs, "trials": self.trials}
        return {**self.protocol, **{name: t.to_dict("records") for name, t in tables.items()}}

    def plot(self) -> Figure:
        """Draw each model's perplexity as a bar from LDA's, after the paper's Figure 2."""
        from retinue.comparison.bar_chart import bars

        return bars(self.table)

    def __repr__(self) -> str:
        shown = self._shown()
        widths = [max(len(name), *map(len, cells)) for name, cells in shown.items()]
        lines = [
            "  ".join(
                cell.ljust(width) if name in ("model", "rule", "constants") else cell.rjust(width)
                for name, cell, width in zip(shown, row, widths, strict=True)
            ).rstrip()
            for row in [shown.columns, *shown.to_numpy()]
        ]
        return "\n".join([*lines, "", fill(self._caption(), 100)])

    def _repr_html_(self) -> str:
        table = self._shown().to_html(index=False, border=0)
        return f"{table}<p>{escape(self._caption())}</p>"

    def _perplexities(self, logs: Vector) -> Vector:
        return np.exp(-logs.sum(axis=1) / self._edges.sum())

    def _shown(self) -> pd.DataFrame:
        table = self.table
        table.loc[0, ["change", "low", "high"]] = np.nan  # LDA against itself

        def text(form: str, *columns: str) -> list[str]:
            return ["" if np.isnan(r).any() else form.format(*r) for r in table[[*columns]].values]

        shown = {
            "model": table["model"],
            "rule": table["rule"],
            "perplexity": text("{:,.1f}", "perplexity"),
            "sd": text("{:,.1f}", "sd"),
            "against LDA": text("{:+.1%}", "change"),
            "95% interval": text("{:+.1%} to {:+.1%}", "low", "high"),
        }
        if "own_path_change" in table:
            shown["own path*"] = text("{:+.1%}", "own_path_change")
        return pd.DataFrame({**shown, "constants": table["constants"].map(spelled)})

    def _caption(self) -> str:
        caption = (
            "Lower is better. Each model: {num_seeds} x {num_sweeps:,} sweeps with {num_topics:,} "
            "topics on {training_edges:,} edges, scored on {scored:,} others; {skipped:,} more had "
            "a reader or writer unseen in training. Popularity alone scores "
            "{popularity_perplexity:,.1f}. "
        ).format(**self._protocol)
        tuned = any(outcome.trials for outcome in self._outcomes)
        caption += "Constants were chosen on validation edges." if tuned else "Nothing was tuned."
        if self._protocol["num_seeds"] == 1:
            caption += " One seed gives no interval."
        if any(outcome.own_path is not None for outcome in self._outcomes):
            caption += (
                " *Not a perplexity: each test edge is scored on its own path only, by numbers "
                "that do not sum to 1."
            )
        return caption


def paired_change(logs: Vector, baseline: Vector, edges: Vector) -> tuple[float, float, float]:
    """Return the relative change in perplexity, and the ends of its 95% interval.

    ``logs`` and ``baseline`` hold summed log scores by seed and reader, and ``edges`` each
    reader's number of edges. The variance is the seeds' plus the readers', since one reader's
    edges are not independent, with Satterthwaite's degrees of freedom. Noise that belongs to a seed
    and a reader together counts in both, so the interval errs on the wide side.
    """
    loss = (baseline - logs) / edges.sum()
    by_seed = loss.sum(axis=1)
    mean = by_seed.mean()
    sizes = np.array(loss.shape)
    if sizes.min() < 2:
        return np.expm1(mean), np.nan, np.nan
    by_reader = loss.mean(axis=0) - mean * edges / edges.sum()
    parts = np.array([by_seed.var(ddof=1) / sizes[0], by_reader.var(ddof=1) * sizes[1]])
    margin = 0.0
    if parts.any():
        freedom = parts.sum() ** 2 / (parts**2 / (sizes - 1)).sum()
        margin = stdtrit(freedom, 0.975) * np.sqrt(parts.sum())
    return np.expm1(mean), np.expm1(mean - margin), np.expm1(mean + margin)


def spelled(constants: Mapping[str, Any]) -> str:
    """Return settings on one line, as in ``alpha=0.1 beta=0.01``."""
    return " ".join(
        f"{name}={'given' if np.ndim(value) else str(value).removesuffix('.0')}"
        for name, value in constants.items()
    )
