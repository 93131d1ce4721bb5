"""The parts of a report, and their rendering as one HTML file that needs no other."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from retinue.diagnostics.advice import PLACEHOLDERS
from retinue.diagnostics.evidence import beside
from retinue.messages import counted
from retinue.posterior.alignment import RECURS

if TYPE_CHECKING:
    from retinue.diagnostics.inline_plots import InlinePlots

LONGEST_NAME = 80  # in a table. A name's own view has all of it


class Cell(NamedTuple):
    """Text in a table, which may lead to an ``address`` and may have a ``bar`` from 0 to 1."""

    text: str
    address: str = ""
    bar: float | None = None


class Listing(NamedTuple):
    """A table. Its first ``num_labels`` columns are words, and the rest are figures.

    It is folded away if it has a title.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    title: str = ""
    num_labels: int = 1


class Points(NamedTuple):
    """A list with bullets."""

    sentences: Sequence[str]


class Picture(NamedTuple):
    """Some plots, and what to look for in them."""

    plots: InlinePlots
    caption: str


class Section(NamedTuple):
    """A question, the sentence that answers it, and the evidence.

    Attributes
    ----------
    name
        The section's address, and its link at the top of the page.
    parts
        Paragraphs, which are strings, and anything else that report.html has a macro for.
    """

    name: str
    question: str
    answer: str
    parts: Sequence[Any] = ()


def render(template: str, **values: Any) -> str:
    """Fill in a template of the assets folder. All text is escaped."""
    return _jinja().get_template(template).render(values)


def render_report(**values: Any) -> str:
    """Return the page, with a policy that lets only its own script run."""
    style, script = (_asset(f"report.{kind}") for kind in ("css", "js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return render("report.html", style=style, script=script, script_hash=script_hash, **values)


def pack(data: Any) -> str:
    """Return what the script reads: JSON, gzipped, in base 64. No text in it can end a tag."""
    text = json.dumps(data, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), 4, mtime=0)).decode()


def address(noun: str, id_: object) -> str:
    """Return the address of the view of a topic, a writer, a word or a document."""
    return f"#{noun}={quote(str(id_), safe='', errors='replace')}"


def size_text(size: float) -> str:
    """Spell a topic's size."""
    return format(size, ".1%" if size >= 0.01 else ".2%")


def stability_text(stability: float) -> str:
    """Spell a topic's stability, so that it is plain whether the topic recurs."""
    return beside(stability, RECURS) if stability >= 0 else "unknown"


def _asset(name: str) -> str:
    jinja = _jinja()
    assert jinja.loader is not None
    return jinja.loader.get_source(jinja, name)[0]


@cache
def _jinja() -> Environment:
    jinja = Environment(
        loader=PackageLoader("retinue.diagnostics", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"kind": lambda part: type(part).__name__, "counted": counted}
    jinja.filters |= {"size": size_text, "stability": stability_text}
    jinja.globals |= {"RECURS": RECURS, "PLACEHOLDERS": PLACEHOLDERS}
    return jinja
