"""The look that all plots share, set on each figure and never globally."""

from __future__ import annotations

import io
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

INK, FAINT, GRID = "#22303c", "#9aa5b1", "#e9edf1"
BLUE, ORANGE = "#2166ac", "#d9730d"
CHAINS = (BLUE, ORANGE, "#2a9d78", "#8e5db7", "#c2455c", "#7a6a3a", "#39a7c9", "#667788")


class Plot(Figure):
    """A matplotlib figure that a notebook displays once, with no need of pyplot."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def panels(count: int, height: float, columns: int = 2, width: float = 9.6) -> tuple[Plot, Any]:
    """Return a figure and its ``count`` axes, in rows that are each ``height`` inches tall."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Plot(figsize=(width, height * rows), dpi=100, layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, hspace=0.06)  # type: ignore[union-attr, call-arg]
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(FAINT)
        ax.tick_params(which="both", color=FAINT, labelcolor=INK, labelsize=9)
        ax.grid(color=GRID, linewidth=0.8)
        ax.set_axisbelow(True)
    return figure, axes


def describe(ax: Any, title: str, x: str = "", y: str = "", *, shows: str = "") -> None:
    """Name a panel and its axes. A dollar sign in a user's id stays one.

    ``shows`` says what is in the panel, for a reader of the report who cannot see it.
    """
    ax.set_label(shows)
    ax.set_title(title, loc="left", fontsize=10.5, weight="bold", color=INK, parse_math=False)
    ax.set_xlabel(x, fontsize=9.5, color=INK)
    ax.set_ylabel(y, fontsize=9.5, color=INK)


def legend(ax: Any, where: Any = "best", **options: Any) -> None:
    """Add a legend with no frame."""
    ax.legend(loc=where, frameon=False, fontsize=9, labelcolor=INK, **options)


def logarithmic(ax: Any, which: str) -> None:
    """Put ``"x"``, ``"y"`` or ``"xy"`` on a log scale, with plain numbers at the ticks."""
    for name in which:
        ax.set(**{f"{name}scale": "log"})
        axis = getattr(ax, f"{name}axis")
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=(1,) if high > 60 * low else (1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())


def short(text: object, length: int = 28) -> str:
    """Return a user's text on one line of at most ``length`` characters."""
    line = "".join(c if c.isprintable() else " " for c in str(text))
    return line if len(line) <= length else f"{line[: length - 1]}…"
