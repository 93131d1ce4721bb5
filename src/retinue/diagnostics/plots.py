"""The report's plots, one at a time. Each takes a fit and returns a matplotlib figure."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from retinue.arrays import Vector
from retinue.diagnostics.canvas import (
    BLUE,
    CHAINS,
    FAINT,
    GRID,
    INK,
    ORANGE,
    describe,
    legend,
    logarithmic,
    panels,
    short,
)
from retinue.diagnostics.celebrities import celebrity_table
from retinue.diagnostics.display_names import Names, display_names
from retinue.diagnostics.document_plots import flow_map, restarts
from retinue.diagnostics.held_out import Scores, graph_scores
from retinue.diagnostics.resemblance import Resemblance
from retinue.diagnostics.traces import FEWEST_SWEEPS, to_arviz
from retinue.errors import InputError
from retinue.io.held_out_reading import read_like
from retinue.messages import counted
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import GRAPH, Fitted, Posterior, posterior_of
from retinue.posterior.mode import Mode
from retinue.posterior.sampled import Sampled
from retinue.predict.recommending import Recommender

__all__ = [
    "celebrities",
    "flow_map",
    "held_out",
    "predictive_checks",
    "ranks",
    "stability",
    "traces",
]

_MOST_POINTS = 250  # of one trace
_MOST_PANELS = 6


def traces(fit: Fitted | Posterior, *, names: Any = None) -> Figure:
    """Trace the log joint, learned values, topics' sizes and predictions, a line for each chain.

    For a fit by EM, trace each restart's likelihood and steps.

    Examples
    --------
    >>> from retinue.diagnostics import plots
    >>> fit = retinue.fit(retinue.planted_graph().graph, num_topics=5, num_sweeps=10)
    >>> plots.traces(fit).savefig("traces.png")
    """
    posterior = posterior_of(fit)
    if isinstance(posterior, Mode):
        return restarts(posterior)
    assert isinstance(posterior, Sampled)
    reported, (sweeps, warmup, _) = posterior.reference.chain, posterior.run.schedule
    chains = sorted(range(len(posterior.chains)), key=lambda c: c != reported)[: len(CHAINS)]
    data = to_arviz(posterior, warmup=True).isel(chain=chains)
    data = data.isel(draw=slice(None, None, -(-sweeps // _MOST_POINTS)))
    series = _traced(
        posterior, data, names if isinstance(names, Names) else display_names(posterior, names)[1]
    )

    figure, axes = panels(len(series), 2.5, columns=3)
    for ax, (title, values) in zip(axes, series, strict=True):
        ax.axvspan(0, warmup + 0.5, color=GRID, alpha=0.6, linewidth=0)
        for colour, chain, line in zip(CHAINS, chains, values.values, strict=False):
            style = {"lw": 1.5, "zorder": 3} if chain == reported else {"lw": 0.8, "alpha": 0.85}
            ax.plot(data["draw"], line, color=colour, marker="." * (sweeps < 3), **style)
        # The first sweeps lie far off, and would flatten the part that matters.
        late = values.values[:, data["draw"].values > warmup // 3]
        if late.size and (spread := np.ptp(late)) > 1e-9:
            ax.set_ylim(late.min() - 0.1 * spread, late.max() + 0.1 * spread)
        ax.set_xlim(0, sweeps)
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
        ax.ticklabel_format(axis="y", useOffset=False, style="plain")
        first, last = values.values[:, 0], values.values[:, -1]
        shows = (
            f"Over {counted(sweeps, 'sweep')}, the reported chain goes from {first[0]:.4g} to "
            f"{last[0]:.4g}. The chains end between {last.min():.4g} and {last.max():.4g}."
        )
        describe(
            ax,
            textwrap.fill(title, 29, break_on_hyphens=False, break_long_words=False),
            "sweep",
            shows=shows,
        )
    keys: list[Any] = [
        Line2D(
            [], [], color=colour, label=f"chain {chain + 1}{' (reported)' * (chain == reported)}"
        )
        for chain, colour in sorted(zip(chains, CHAINS, strict=False))
    ]
    keys.append(Patch(color=GRID, label="warm-up"))
    legend(figure, "outside lower center", handles=keys, ncols=5)
    return figure


def _traced(posterior: Sampled, data: Any, names: Names) -> list[tuple[str, Any]]:
    """Return the title and the values of each panel of `traces`. No title names a reader."""
    terms, _, _, frequencies, _ = posterior.axes
    titles = {
        "log_joint": f"Fit to the data (log joint per {terms.unit})",
        "path_share": "Share of edges owed to fame",
    }
    series = [
        (
            titles.get(name, f"Learned prior {name.replace('_total', ', summed')}"),
            values / frequencies.sum() if name == "log_joint" else values,
        )
        for name, values in data.data_vars.items()
        if values.ndim == 2
    ]
    predictions = [
        (f"One {terms.row}'s chance of picking {short(name, 34)}", data["predictive"][..., index])
        for index, name in enumerate(names(posterior.run.watched[:2, 1]))
    ]
    shares = [
        (f"Topic {topic}'s share of {terms.unit}s", data["topic_share"][..., topic])
        for topic in range(min(posterior.num_topics, 2))
    ]
    return series + (shares[:1] + predictions + shares[1:])[: max(_MOST_PANELS - len(series), 0)]


def ranks(fit: Fitted | Posterior) -> Figure:
    """Have ArviZ compare the chains' ranks of the log joint and of the largest topic's share."""
    import arviz as az
    from matplotlib import pyplot

    data = to_arviz(posterior_of(fit)).isel(topic=0, drop=True)
    if data.sizes["chain"] < 2 or data.sizes["draw"] < FEWEST_SWEEPS:
        raise InputError(f"Ranks need two chains with {FEWEST_SWEEPS} sweeps each after warm-up.")
    az.plot_rank(data[[name for name in ("log_joint", "topic_share") if name in data]])
    figure = pyplot.gcf()  # the generations of ArviZ return different things
    pyplot.close(figure)
    figure.set_size_inches(9.6, 3)
    figure.set_layout_engine("constrained")
    return figure


def stability(fit: Fitted | Posterior) -> Figure:
    """Plot how fully other chains found each topic, against the topic's size."""
    posterior = posterior_of(fit)
    figure, (ax,) = panels(1, 3.2)
    used = np.flatnonzero((posterior.sizes > 0) & np.isfinite(posterior.stability))
    sizes, overlap = 100 * posterior.sizes[used], posterior.stability[used]
    many = len(used) > 300
    for wanted, colour, words in (
        (overlap >= RECURS, BLUE, "recur"),
        (overlap < RECURS, ORANGE, "do not"),
    ):
        style = {"s": 7 if many else 30, "alpha": 0.8, "linewidths": 0, "rasterized": many}
        label = f"{wanted.sum():,} {words}"
        ax.scatter(sizes[wanted], overlap[wanted], color=colour, label=label, **style)
    for index in _apart(np.log(sizes), overlap) if 0 < len(used) <= 50 else ():
        place = sizes[index], overlap[index]
        ax.annotate(used[index], place, (4, 3), textcoords="offset points", size=8, color=INK)
    ax.axhline(RECURS, color=FAINT, linewidth=1, linestyle="--")
    ax.set_ylim(0, 1.05)
    if len(used):
        ax.set_xlim(sizes.min() / 1.6, sizes.max() * 1.6)
        logarithmic(ax, "x")
        legend(ax, "lower right", ncols=2, bbox_to_anchor=(1, 0.98), handletextpad=0)
    else:
        ax.text(0.5, 0.7, "One run cannot show it", ha="center", transform=ax.transAxes)
    describe(ax, "Which topics recur", "topic's size, %", "stability")
    return figure


def held_out(fit: Fitted | Posterior, test: Any) -> Figure:
    """Set held-out scores beside the baseline's, and show what averaging more chains gains."""
    scores = test
    if not isinstance(scores, Scores):
        recommender = Recommender(_of_graph(fit))
        scores = graph_scores(recommender, read_like(recommender.graph, test))
    several = len(scores.by_chains) > 1
    count = scores.table.shape[1] + several
    figure, axes = panels(count, 2.6, columns=4, width=9.6 if count > 1 else 4.8)
    for ax, (measure, column) in zip(axes, scores_with_rivals(scores).items(), strict=False):
        values = column.dropna()
        labels = [textwrap.fill(label, 10, break_long_words=False) for label in values.index]
        bars = ax.bar(labels, values, 0.6, color=[BLUE] + [FAINT] * (len(values) - 1))
        ax.tick_params(axis="x", labelsize=9 if len(values) < 3 else 7)
        lower = measure == "perplexity"
        ax.bar_label(bars, fmt="{:,.0f}" if lower else "{:.3f}", size=9, color=INK, padding=2)
        ax.margins(y=0.15)
        ax.grid(False)
        ax.set_yticks([])
        ax.spines["left"].set_visible(False)
        title = measure.capitalize().replace("Ndcg", "NDCG")
        describe(ax, title, f"{'lower' if lower else 'higher'} is better")
    if several:
        draw_gain_from_chains(axes[-1], scores)
    return figure


def scores_with_rivals(scores: Scores) -> pd.DataFrame:
    """Return the scores of the fit, the baseline and the simple rules, in one table."""
    table = scores.table.rename({"fit": "this fit"})
    return pd.concat([table, scores.rivals]) if len(scores.rivals) else table


def draw_gain_from_chains(ax: Any, scores: Scores) -> None:
    """Plot the held-out perplexity of the average of one chain, of two, and so on."""
    curve = scores.by_chains
    ax.plot(curve, "o-", color=BLUE, markersize=4, label="this fit")
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    ax.ticklabel_format(axis="y", useOffset=False)
    shows = (
        f"It is {curve.iloc[0]:,.0f} with one chain, and {curve.iloc[-1]:,.0f} with {len(curve)}."
    )
    describe(ax, "Perplexity by chains", "chains averaged", shows=shows)
    legend(ax, "upper right")


def predictive_checks(fit: Fitted | Posterior, *, seed: int = 0) -> Figure:
    """Compare how common writers or words are, alone and in pairs, with data drawn from the fit."""
    return Resemblance.of(posterior_of(fit), seed).figure()


def celebrities(fit: Fitted | Posterior, *, names: Any = None) -> Figure:
    """Show how many topics list each of the most followed writers, and where their edges are."""
    posterior = _of_graph(fit)
    table = celebrity_table(posterior, names)
    height = 0.27 * max(len(table), 6)
    figure, (left, right) = panels(2, 1.2 + height)
    rows = np.arange(len(table))
    labels = [f"{short(n, 24)} ({f:,})" for n, f in table[["name", "followers"]].values]
    rankings = (
        ("by_probability", "by probability alone", FAINT),
        ("listed", "as retinue lists", BLUE),
    )
    for shift, (column, label, colour) in zip((-0.19, 0.19), rankings, strict=True):
        bars = left.barh(rows + shift, table[column], 0.38, color=colour, label=label)
        left.bar_label(bars, size=8, color=INK, padding=2)
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    left.margins(x=0.1)
    left.set_yticks(rows, labels, parse_math=False)
    describe(left, "Top tens that list them", f"topics, of {posterior.num_topics:,}")

    start = np.zeros(len(table))
    parts = [
        (table["on_path"], ORANGE, "popularity path"),
        (table["in_topic"], BLUE, "main topic"),
        (1 - table["on_path"] - table["in_topic"], "#c9d9ea", "other topics"),
    ]
    for shares, colour, label in parts[not table["on_path"].any() :]:
        bars = right.barh(rows, shares, 0.7, start, color=colour, label=label)
        start = start + shares.to_numpy()
        if colour == BLUE:
            topics = [
                f"topic {k}" if s > 0.18 else ""
                for k, s in zip(table["topic"], shares, strict=True)
            ]
            right.bar_label(bars, topics, label_type="center", color="white", size=8)
    right.set(xlim=(0, 1), yticks=[])
    right.xaxis.set_major_formatter(PercentFormatter(1))
    describe(right, "Where their edges are", "share of their edges")
    for ax in (left, right):
        ax.set_ylim(len(table) - 0.5, -0.5)
        ax.grid(False, axis="y")
        below = {"bbox_to_anchor": (0.5, -0.45 / height), "columnspacing": 1}
        legend(ax, "upper center", ncols=3, handlelength=1, **below)
    return figure


def _apart(x: Vector, y: Vector) -> list[int]:
    """Return the points, earlier ones first, whose labels do not overprint."""
    chosen: list[int] = []
    for index in range(len(x)):
        near = abs(x[chosen] - x[index]) < (np.ptp(x) + 1) / 45
        near &= abs(y[chosen] - y[index]) < 0.05
        chosen += [] if near.any() else [index]
    return chosen


def _of_graph(fit: Fitted | Posterior) -> Sampled:
    posterior = posterior_of(fit)
    if not isinstance(posterior, Sampled) or posterior.axes.terms is not GRAPH:
        raise InputError("This plot is of a graph's fit. For documents, use fit.report(path).")
    return posterior
