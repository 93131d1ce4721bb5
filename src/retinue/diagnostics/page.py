"""The parts of a report, and their rendering as one HTML file that needs no other."""

from __future__ import annotations

import base64
import hashlib
import io
import warnings
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import matplotlib
import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from retinue.diagnostics.verdict import Verdict
from retinue.posterior.alignment import RECURS


class Picture(NamedTuple):
    """A plot, and what to look for in it."""

    figure: Figure
    caption: str


class Listing(NamedTuple):
    """A table, with a format for each column of numbers. It is folded away if it has a title."""

    table: pd.DataFrame
    formats: Mapping[str, str]
    title: str = ""


class Topic(NamedTuple):
    """A row of the topic browser. ``lists`` holds names and their tooltips, under each heading."""

    number: int
    size: float
    stability: float
    lists: Sequence[Sequence[tuple[str, str]]]


class Browser(NamedTuple):
    """The searchable topics. Each list shows its first few names, and others once they match."""

    topics: Sequence[Topic]
    headings: Sequence[str]
    shown: Sequence[int]


class Section(NamedTuple):
    """A heading over paragraphs, which are strings, and the other parts above."""

    title: str
    parts: Sequence[str | Picture | Listing | Browser]


def render(title: str, subtitle: str, verdict: Verdict, sections: Sequence[Section]) -> str:
    """Return the page. All text is escaped, and its policy lets only its own script run."""
    template, style, script = (
        (files("retinue.diagnostics") / "assets" / f"report.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    jinja = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters |= {"image": _image, "cell": _cell, "kind": lambda part: type(part).__name__}
    return jinja.from_string(template).render(
        title=title,
        subtitle=subtitle,
        verdict=verdict,
        sections=sections,
        recurs=RECURS,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _image(figure: Figure) -> str:
    """Return a data address of an SVG whose text is left for the browser's fonts to draw."""
    svg = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "retinue"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _cell(value: Any, spec: str = "") -> str:
    return "n/a" if pd.isna(value) else format(value, spec)
