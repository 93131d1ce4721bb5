"""The sections of the report on whether what is common everywhere floods the topics."""

from __future__ import annotations

import numpy as np
import pandas as pd

from retinue.diagnostics.canvas import short
from retinue.diagnostics.celebrities import listings
from retinue.diagnostics.directory import Directory
from retinue.diagnostics.page import LONGEST_NAME, Cell, Listing, Section, address
from retinue.diagnostics.topic_views import Topics
from retinue.messages import counted
from retinue.models.paths import Paths
from retinue.posterior.interface import GRAPH, Posterior
from retinue.posterior.sampled import Sampled
from retinue.predict.popularity_path import PathResults

_PATH_STATISTICS = {
    "mean entropy of p(z | w)": "mean spread of the writer over topics (entropy)",
    "mean entropy of p(z | r)": "mean spread of the reader over topics (entropy)",
}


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
    if isinstance(posterior, Sampled) and isinstance(posterior.problem.model, Paths):
        parts.append(_path_statistics(posterior))
    return Section("Celebrities", "Do celebrities flood the topics?", answer, parts)


def on_fame(posterior: Posterior) -> str:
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


def _path_statistics(posterior: Sampled) -> Listing:
    """Say how the edges that are owed to fame differ from those in topics."""
    table = PathResults(posterior).statistics().drop(columns="edges")

    def spelt(value: float) -> str:
        return "none" if np.isnan(value) else format(value, ".3g" if value < 100 else ",.0f")

    rows = [
        [_PATH_STATISTICS.get(name, str(name)).capitalize(), spelt(on_path), spelt(in_topics)]
        for name, on_path, in_topics, _ in table.itertuples(index=False)
    ]
    title = "How the edges that are owed to fame differ from the rest"
    return Listing(["Statistic", "Owed to fame", "In topics"], rows, title)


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
    rows: list[list[str | Cell]] = [
        [
            Cell(short(name, LONGEST_NAME), address(side.noun, id_)),
            f"{count:,}",
            *(Cell(f"{number:,}", bar=number / num_topics) for number in held),
        ]
        for id_, name, count, *held in table.drop(columns="code").itertuples(index=False)
    ]
    return Listing([*headings, "Top tens, as listed", f"Top tens, by {plain}"], rows)
