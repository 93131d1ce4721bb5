"""A matplotlib figure as parts of a page, which wrap on a phone and follow the page's colours."""

from __future__ import annotations

import io
import re
import warnings
from typing import Any, NamedTuple
from xml.etree import ElementTree

import matplotlib
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from retinue.diagnostics.canvas import CHAINS, FAINT, GRID, INK

# report.css gives each of these variables a light and a dark value.
_VARIABLES = {INK: "var(--ink)", FAINT: "var(--faint)", GRID: "var(--grid)"}
_VARIABLES |= {colour: f"var(--chain{index})" for index, colour in enumerate(CHAINS)}
_SIZE, _AXES = (3.5, 2.5), (0.2, 0.19, 0.76, 0.78)  # in inches, and as shares of that


class Key(NamedTuple):
    """An entry of a legend. Its ``mark`` is ``line``, ``dashes``, ``dot`` or ``area``."""

    label: str
    colour: str
    mark: str


class Panel(NamedTuple):
    """One pair of axes. Its title and its legend are left to the page, where they can wrap."""

    title: str
    description: str
    svg: str
    keys: list[Key]


class InlinePlots(NamedTuple):
    """The panels of a figure, and the legend that they share."""

    panels: list[Panel]
    keys: list[Key]


def take_apart(figure: Figure) -> InlinePlots:
    """Draw each pair of axes on its own. The figure is of no further use."""
    shared = [key for legend in figure.legends for key in _take_keys(legend)]
    figure.set_layout_engine("none")
    figure.set_size_inches(_SIZE)
    panels = []
    for ax in figure.axes:
        for other in figure.axes:
            other.set_visible(other is ax)
        title, legend = ax.get_title("left").replace("\n", " "), ax.get_legend()
        ax.set_title("", loc="left")
        ax.set_position(_AXES)
        keys = _take_keys(legend) if legend else []
        panels.append(Panel(title, str(ax.get_label()), _svg(figure, title), keys))
    return InlinePlots(panels, shared)


def _take_keys(legend: Legend) -> list[Key]:
    legend.set_visible(False)
    keys = []
    for handle, text in zip(legend.legend_handles, legend.texts, strict=True):
        if isinstance(handle, Line2D):
            colour: Any = handle.get_color()
            mark = {"None": "dot", "--": "dashes"}.get(str(handle.get_linestyle()), "line")
        else:
            assert isinstance(handle, Patch)
            colour, mark = handle.get_facecolor(), "area"
        keys.append(Key(text.get_text(), _VARIABLES[to_hex(colour)], mark))
    return keys


def _svg(figure: Figure, salt: str) -> str:
    """Return an SVG element whose colours and fonts are the page's."""
    file = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": salt}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="svg", transparent=True)
    root = ElementTree.fromstring(file.getvalue())
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if not child.tag.endswith(("metadata", "style"))]
        element.text, element.tail = (
            element.text if element.tag in ("text", "tspan") else None,
            None,
        )
        attributes = {name.rpartition("}")[2]: value for name, value in element.items()}
        if element.tag == "g":
            attributes.pop("id", None)  # they would repeat from one panel to the next
        for name in attributes.keys() & {"d", "x", "y"}:
            attributes[name] = " ".join(re.sub(r"(\.\d)\d+", r"\1", attributes[name]).split())
        if style := attributes.get("style"):
            attributes["style"] = re.sub(
                "#[0-9a-f]{6}", lambda c: _VARIABLES.get(c[0], c[0]), style
            )
        element.attrib = attributes
    root.attrib = {"viewBox": root.attrib["viewBox"], "aria-hidden": "true"}
    return ElementTree.tostring(root, "unicode")
