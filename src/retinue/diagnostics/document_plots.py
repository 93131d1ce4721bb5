"""The plots that only fits of documents have. `plots` offers them with the rest."""

from __future__ import annotations

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from retinue.diagnostics.canvas import (
    BLUE,
    FAINT,
    INK,
    ORANGE,
    describe,
    legend,
    logarithmic,
    panels,
    short,
)
from retinue.errors import InputError
from retinue.posterior.interface import Fitted, Posterior, posterior_of
from retinue.posterior.mode import Mode
from retinue.predict import listing
from retinue.predict.link_summaries import link_flow

MOST_TOPICS = 20  # in the flow map


def restarts(posterior: Mode) -> Figure:
    """Trace each run of EM: its likelihood, and how far each round moved theta."""
    figure, (left, right) = panels(2, 2.9)
    for index, restart in enumerate(posterior.restarts):
        kept, rounds = index == 0, 1 + np.arange(len(restart.change))
        style = {"color": BLUE if kept else FAINT, "zorder": 2 + kept, "markevery": [-1]}
        left.plot(rounds, restart.log_likelihood / posterior.corpus.num_tokens, ".-", **style)
        right.plot(rounds, np.maximum(restart.change, 1e-9), ".-", **style)
    left.ticklabel_format(axis="y", useOffset=False)
    logarithmic(right, "y")
    right.axhline(posterior.search.tolerance, color=ORANGE, ls="--", lw=1, label="settled below")
    ends = [
        restart.log_likelihood[-1] / posterior.corpus.num_tokens for restart in posterior.restarts
    ]
    steps = posterior.restarts[0].change
    shows = f"The restarts end between {min(ends):.3f} and {max(ends):.3f}."
    describe(left, "Fit to the data (log likelihood per token)", "round", shows=shows)
    shows = f"In the reported restart it goes from {steps[0]:.2g} to {steps[-1]:.2g}."
    describe(right, "Change in a document's topics", "round", shows=shows)
    for ax in (left, right):
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    keys = [Line2D([], [], color=BLUE, label="the reported restart")]
    keys += [Line2D([], [], color=FAINT, label="other restarts")] * (len(ends) > 1)
    legend(figure, "outside lower center", handles=[*keys, right.lines[-1]], ncols=3)
    return figure


def flow_map(fit: Fitted | Posterior) -> Figure:
    """Show where the links of each of the largest topics go."""
    posterior = posterior_of(fit)
    links = posterior.axes.links
    if links is None or not links.nnz:
        raise InputError("A flow map needs a fit of documents that have links.")
    size, theta = min(posterior.num_topics, MOST_TOPICS), posterior.mean_theta
    theta = np.c_[theta[:, :size], theta[:, size:].sum(axis=1)]  # the other topics count as one
    flow = link_flow(links, theta)
    share, lift = (
        flow[n].to_numpy().reshape(size + 1, -1)[:size, :size] for n in ("share", "lift")
    )
    words = (
        listing.topics(posterior, 3, "lift")
        .groupby("topic")["word"]
        .agg(lambda w: ", ".join(map(str, w)))
    )

    figure, (ax,) = panels(1, 1.3 + min(0.4 * size, 6.4))
    scale = LinearSegmentedColormap.from_list("lift", ["#f0d3b6", "#fafafa", BLUE])
    colours = {"cmap": scale, "vmin": -3, "vmax": 3}
    cells = ax.pcolormesh(np.log2(np.maximum(lift, 1e-9)), edgecolors="white", lw=1, **colours)
    for (row, column), value in np.ndenumerate(share):
        if value >= 0.05:
            colour = "white" if lift[row, column] > 3.5 else INK
            place = {"ha": "center", "va": "center", "size": 8.5 if size < 15 else 7}
            ax.text(column + 0.5, row + 0.5, f"{value:.0%}", color=colour, **place)
    middles = np.arange(size) + 0.5
    labels = [f"{short(words.get(topic, ''), 36)} · {topic}" for topic in range(size)]
    ax.set_yticks(middles, labels, parse_math=False)
    ax.set_xticks(middles, range(size))
    ax.invert_yaxis()
    ax.grid(False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    describe(
        ax, "Where each topic's links go", "topic linked to, with its share of the row's links"
    )
    bar = figure.colorbar(cells, ticks=range(-3, 4), extend="both", aspect=30, pad=0.02)
    bar.set_ticklabels(["1/8", "1/4", "1/2", "1", "2", "4", "8"], size=9, color=INK)
    bar.set_label("colour: times as many as by chance", size=9.5, color=INK)
    bar.ax.spines[:].set_visible(False)
    return figure
