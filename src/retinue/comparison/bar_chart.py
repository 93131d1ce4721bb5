"""A comparison as a bar chart, after Figure 2 of Cha et al. (2013)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from retinue.diagnostics.canvas import BLUE, FAINT, INK, ORANGE, describe, panels, short

if TYPE_CHECKING:
    import pandas as pd

_RULES = {
    "published": (ORANGE, "published rule"),
    "exact": (BLUE, "exact conditional"),
    "both": (FAINT, "the two coincide"),
    "as given": ("#2a9d78", "as given"),
}
_LINEAR = 0.1  # beyond this change the axis is logarithmic, or one poor model would hide the rest
_TICKS = np.array([-0.5, -0.2, -0.1, -0.05, -0.02, 0, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 3, 10, 100])


def bars(table: pd.DataFrame) -> Figure:
    """Draw the changes of `Comparison.table` with their intervals, and list the perplexities."""
    new_model = table["model"] != table["model"].shift()
    table = table.assign(place=np.arange(len(table)) + 0.5 * new_model.cumsum())
    figure, (ax,) = panels(1, 1.4 + 0.17 * table["place"].max(), width=7.6)
    ax.set_xscale("symlog", linthresh=_LINEAR, linscale=1.2)
    for rule, rows in table.groupby("rule", sort=False):
        colour, label = _RULES[rule]
        ax.barh(rows["place"], rows["change"], 0.85, color=colour, label=label)
    ax.hlines(table["place"], table["low"], table["high"], color=INK, linewidth=1)
    if "own_path_change" in table:
        style = {"color": INK, "marker": "x", "linestyle": "none", "markersize": 5}
        label = "own path only: not a perplexity"
        ax.plot(table["own_path_change"], table["place"], label=label, **style)
    ax.axvline(0, color=INK, linewidth=0.8)

    ends = table.filter(["change", "low", "high", "own_path_change"]).to_numpy()
    low, high = min(1.1 * np.nanmin(ends) - 0.005, -0.025), max(1.1 * np.nanmax(ends), 0.025)
    ticks = _TICKS[(np.abs(_TICKS) != 0.02) | (high - low < 0.2)]
    ax.set_xticks(ticks, [f"{tick:+.0%}" if tick else "LDA" for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlim=(low, high), ylim=(table["place"].max() + 0.9, -0.4))
    places = table.groupby(new_model.cumsum())["place"].mean()
    ax.set_yticks(places, [short(name) for name in table["model"][new_model]], parse_math=False)
    ax.grid(False, axis="y")
    for place, value in zip(table["place"], table["perplexity"], strict=True):
        where = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
        style = {"ha": "right", "va": "center", "size": 8.5, "color": INK}
        ax.annotate(f"{value:,.1f}", (1, place), (40, 0), **where, **style)
    scale = f"; logarithmic beyond {_LINEAR:.0%}" if max(-low, high) > 1.2 * _LINEAR else ""
    describe(
        ax, "Test perplexity", f"change against LDA, with 95% intervals (left is better{scale})"
    )
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=9, handlelength=1)
    return figure
