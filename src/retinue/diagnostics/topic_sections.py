"""The sections of the report on what was found: the topics, the celebrities and the links."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from retinue.diagnostics import topic_map
from retinue.diagnostics.canvas import short
from retinue.diagnostics.celebrities import listings
from retinue.diagnostics.directory import Directory
from retinue.diagnostics.page import Cell, Listing, Section, address
from retinue.diagnostics.topic_views import TOP, Topics
from retinue.messages import counted
from retinue.posterior.alignment import RECURS
from retinue.posterior.interface import GRAPH
from retinue.posterior.sampled import Sampled

LONGEST_NAME = 80
_MOST_CIRCLES, _MOST_LABELS, _LONGEST_LABEL = 1_000, 80, 18
# The fewest pixels for a unit of the map, on each kind of screen in report.css.
_SCREENS = {"wide": 1.03, "medium": 0.66, "narrow": 0.58}
_REASONS = {
    "topics": "the writer is famous or suits the reader's topics",
    "back": "the writer already follows the reader",
    "neighbours": "the reader's neighbours in the graph follow the writer",
    "similar": "similar readers follow the writer",
}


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


def common_columns(topics: Topics, columns: Directory) -> Section:
    """Say whether the most followed writers, or the commonest words, are in many topics' lists."""
    posterior, noun = topics.posterior, columns.noun
    lists = {"listed": topics.leading()[noun], "plain": topics.leading("probability")[noun]}
    table = listings(columns.ids, columns.counts, columns.names, **lists)
    of_graph = posterior.axes.terms is GRAPH
    who = "most followed writers" if of_graph else "commonest words"
    answer = _on_flooding(table, who, len(topics.numbers), "probability")
    text = (
        f"The {who} turn up everywhere, so they can crowd into every topic's top ten and make the "
        "topics look alike. The table counts the top tens that hold each of them: as they are "
        "listed above, and if each topic simply listed its likeliest members."
    )
    listing = _flooding_table(table, columns, len(topics.numbers), "probability")
    if not of_graph:
        return Section("Common words", "Do common words flood the topics?", answer, [text, listing])
    assert columns.profiles is not None
    fame = columns.profiles.fame[table["code"]]
    listing = Listing(
        [*listing.headings, "Owed to fame"],
        [[*row, Cell(f"{f:.1%}", bar=f)] for row, f in zip(listing.rows, fame, strict=True)],
    )
    parts = [f"{text} {on_fame(posterior)}", listing]
    return Section("Celebrities", "Do celebrities flood the topics?", answer, parts)


def on_fame(posterior: Any) -> str:
    """Say what the share owed to fame means under this model."""
    if isinstance(posterior, Sampled) and posterior.problem.model.has_path:
        return (
            "This model puts each edge down either to a topic or to fame, which draws readers "
            "whatever their interests."
        )
    return (
        "Fame draws readers whatever their interests, so it is measured by how much of a writer's "
        "following is spread over the topics just as all edges are."
    )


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


def most_linked(topics: Topics, rows: Directory, by_importance: pd.DataFrame) -> Section:
    """Say whether the documents with the most links are in many topics' lists."""
    assert topics.important is not None
    lists = {"listed": topics.important["id"], "plain": by_importance["id"]}
    table, size = listings(rows.ids, rows.counts, rows.names, **lists), topics.posterior.num_topics
    text = (
        "A document that everything links to is important in every topic, so each topic lists its "
        "own documents first. The table counts the top tens that hold each of the most linked: as "
        "they are listed, and if importance alone decided."
    )
    return Section(
        "Celebrities",
        "Do much-linked documents flood the topics?",
        _on_flooding(table, "most linked documents", size, "importance"),
        [text, _flooding_table(table, rows, size, "importance")],
    )


def link_flow(topics: Topics, columns: Directory, notes: Sequence[str]) -> Section:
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
    parts = [*notes, text, Listing(headings, rows, num_labels=2)]
    return Section("Links", "Where do the links go?", answer, parts)


def _on_flooding(table: pd.DataFrame, who: str, num_topics: int, plain: str) -> str:
    """Say how many top tens hold the same celebrity. Two may be right, and a third is a flood."""
    worst, worst_plain = (table.loc[table[column].idxmax()] for column in ("listed", "plain"))
    most, of_all = worst["listed"], f"of the {counted(num_topics, 'topic')}"
    if most > 2:
        answer = "Yes." if most > min(num_topics / 3, 20) else "A little."
        answer += f" “{short(worst['name'], LONGEST_NAME)}” is in the top ten of {most:,} {of_all}."
    else:
        where = f"more than {most}" if most else "any"
        answer = f"No. None of the {len(table)} {who} is in the top ten of {where} {of_all}."
    if worst_plain["plain"] > most:
        name = short(worst_plain["name"], LONGEST_NAME)
        answer += f" By {plain} alone, “{name}” would be in {worst_plain['plain']:,}."
    return answer


def _flooding_table(table: pd.DataFrame, side: Directory, num_topics: int, plain: str) -> Listing:
    headings = [side.noun.capitalize(), f"{side.counted_noun.capitalize()}s"]
    rows = [
        [
            Cell(short(name, LONGEST_NAME), address(side.noun, id_)),
            f"{count:,}",
            *(Cell(f"{number:,}", bar=number / num_topics) for number in held),
        ]
        for id_, name, count, *held in table.drop(columns="code").itertuples(index=False)
    ]
    return Listing([*headings, "Top tens, as listed", f"Top tens, by {plain}"], rows)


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
