"""The sections of the report on what was found: the topics, the reasons and the links."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from retinue.diagnostics import topic_map
from retinue.diagnostics.canvas import short
from retinue.diagnostics.directory import Directory
from retinue.diagnostics.page import LONGEST_NAME, Cell, Listing, Section, address
from retinue.diagnostics.topic_views import TOP, Topics
from retinue.messages import counted
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import GRAPH

_MOST_CIRCLES, _MOST_LABELS, _LONGEST_LABEL = 1_000, 80, 18
# The fewest pixels for a unit of the map, on each kind of screen in report.css.
_SCREENS = {"wide": 1.03, "medium": 0.66, "narrow": 0.58}
_REASONS = {
    "topics": "the writer is famous or suits the reader's topics",
    "back": "the writer already follows the reader",
    "neighbours": "the reader's neighbours in the graph follow the writer",
    "similar": "similar readers follow the writer",
}
_ON_TRUST = (
    "The links also help to form the topics, with a weight xi from 0 (not at all) to 1. Unless it "
    "is given, it is set before fitting, from the words at the links' ends. {}"
)


class Row(NamedTuple):
    """A topic in the table of all topics."""

    number: int
    name: str | None
    size: float
    stability: float
    leading: Sequence[Cell]
    important: Sequence[Cell]


class Circle(NamedTuple):
    """A topic on the map. ``screens`` are those on which its label has room.

    A large circle has ``more`` names under its label.
    """

    topic: Row
    x: float
    y: float
    radius: float
    label: str
    more: Sequence[str]
    screens: Sequence[str]


class Overview(NamedTuple):
    """The map of the topics, and their table."""

    circles: Sequence[Circle]
    rows: Sequence[Row]


def all_topics(topics: Topics, columns: Directory, rows: Directory | None) -> Section:
    """Map the topics, and list each one's leading members."""
    posterior = topics.posterior
    terms, sizes, stability = posterior.axes.terms, posterior.sizes, posterior.stability
    leading = _linked(topics.leading(), topics.leading()["code"], columns)
    important = {}
    if topics.important is not None and rows is not None:
        first = topics.important[topics.important["rank"] <= 3]
        important = _linked(first, rows.ids.find(first["id"]), rows)
    table = [
        Row(k, posterior.topic_names[k], sizes[k], stability[k], leading[k], important.get(k, ()))
        for k in topics.numbers.tolist()
    ]
    group = "whom the same readers follow" if terms is GRAPH else "that the same documents use"
    answer = f"The fit has {counted(posterior.num_topics, 'topic')}"
    if np.isfinite(stability).all():
        recur = stability >= RECURS
        answer += (
            f", and {recur.sum():,} of them came back when it was repeated. Those hold "
            f"{sizes[recur].sum():.0%} of the {terms.unit}s"
        )
    text = f"A topic is a group of {terms.column}s {group}. Open one to see its members."
    if left_out := posterior.num_topics - len(table):
        text += f" {left_out:,} of the topics are empty or too small to list."
    overview = Overview(_circles(topics, table[:_MOST_CIRCLES]) if len(table) > 1 else [], table)
    return Section("Topics", "What are the topics?", f"{answer}.", [text, overview])


def reasons(shares: pd.Series) -> Section:
    """Say what share of new follows each reason accounts for."""
    words = [_REASONS.get(name, name) for name in shares.index]
    answer = (
        f"The commonest reason is that {words[shares.argmax()]}: {shares.max():.0%} of follows."
    )
    text = (
        "This fit recommends by more than its topics. The weight of each reason was learned on "
        "follows that were held out of it."
    )
    rows = [
        [reason.capitalize(), Cell(f"{share:.1%}", bar=share)]
        for reason, share in zip(words, shares, strict=True)
    ]
    table = Listing(["Reason", "Share of follows"], rows)
    return Section("Reasons", "Why do readers follow?", answer, [text, table])


def link_flow(topics: Topics, columns: Directory, trust: str) -> Section:
    """Say where the links of each topic's documents go."""
    assert topics.flow is not None
    within = topics.flow[topics.flow["source"] == topics.flow["target"]].set_index("source")
    total = topics.flow["links"].sum()
    by_chance = (within["links"] / within["lift"]).sum() / total
    answer = (
        f"{within['links'].sum() / total:.0%} of the links stay within a topic, where chance alone "
        f"would keep {by_chance:.0%}."
    )
    leading = _linked(topics.leading(), topics.leading()["code"], columns)

    def topic(k: int, arrow: str = "") -> Cell:
        words = topics.posterior.topic_names[k] or ", ".join(cell.text for cell in leading[k][:3])
        return Cell(f"{arrow}Topic {k}: {words}", address("topic", k))

    flows = topics.main_flows("source", 2)
    elsewhere = flows[flows["source"] != flows["target"]].drop_duplicates("source")
    rows = []
    for k in topics.numbers.tolist():
        kept, other = np.nan_to_num(within["share"][k]), elsewhere[elsewhere["source"] == k]
        onward = [
            (topic(o.target, "→ "), Cell(f"{o.share:.1%}", bar=o.share)) for o in other.itertuples()
        ]
        target, share = onward[0] if onward else ("", "")
        rows.append([topic(k), target, share, Cell(f"{kept:.1%}", bar=kept)])
    text = (
        "Each link is shared out among the topics of the documents at its two ends. Open a topic "
        "for more of where its links go and come from."
    )
    headings = [
        "From topic",
        "→ The other topic that it links to most",
        "Links that go there",
        "Links that stay",
    ]
    parts = [*[_ON_TRUST.format(trust)] * bool(trust), text, Listing(headings, rows, num_labels=2)]
    return Section("Links", "Where do the links go?", answer, parts)


def _linked(table: pd.DataFrame, codes: Any, side: Directory) -> dict[int, list[Cell]]:
    """Return, for each topic of a table, the names of its ``codes`` with their addresses."""
    cells: dict[int, list[Cell]] = {}
    for topic, id_, name in zip(table["topic"], side.ids[codes], side.names(codes), strict=True):
        cells.setdefault(topic, []).append(Cell(short(name, LONGEST_NAME), address(side.noun, id_)))
    return {topic: listed[:TOP] for topic, listed in cells.items()}


def _circles(topics: Topics, rows: Sequence[Row]) -> list[Circle]:
    sizes = np.array([row.size for row in rows])
    centres, radii = topic_map.circles(topics.likeness[: len(rows), : len(rows)], sizes)
    labels = [short(row.name or row.leading[0].text, _LONGEST_LABEL) for row in rows]
    room = [
        topic_map.labelled(
            scale * (centres[:, ::-1] if screen == "narrow" else centres), labels, _MOST_LABELS
        )
        for screen, scale in _SCREENS.items()
    ]
    screens = [list(compress(_SCREENS, shown)) for shown in zip(*room, strict=True)]
    more = [
        [short(cell.text, int(radius / 4)) for cell in row.leading[not row.name :][:2]]
        * (radius > 50)
        for row, radius in zip(rows, radii.tolist(), strict=True)
    ]
    x, y = (centres / [topic_map.WIDTH, topic_map.HEIGHT]).T
    return list(map(Circle, rows, x, y, radii / topic_map.WIDTH, labels, more, screens))
