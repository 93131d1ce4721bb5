"""The parts that the reports of graphs and of documents have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from retinue.diagnostics import plots
from retinue.diagnostics.canvas import short
from retinue.diagnostics.page import Browser, Listing, Picture, Section, Topic
from retinue.posterior.alignment import RECURS

_MOST_NAMES = 40_000  # in the browser, which keeps the page to a few megabytes
_LONGEST_NAME = 60


def depth(num_topics: int) -> int:
    """Return how many names of each topic the page has room for."""
    return int(np.clip(_MOST_NAMES // num_topics, 10, 30))


def browser(fit: Any, lists: Mapping[str, tuple[pd.DataFrame, int]]) -> Browser:
    """Return a row for each topic that has entries, the largest first.

    ``lists`` maps a heading to a table of ``topic``, ``name`` and ``tip``, and how many to show.
    """
    entries: dict[int, list[list[tuple[str, str]]]] = {}
    for index, (table, _) in enumerate(lists.values()):
        table = table[table["topic"] < _MOST_NAMES // 10]
        for topic, name, tip in table[["topic", "name", "tip"]].itertuples(index=False):
            row = entries.setdefault(topic, [[] for _ in lists])
            row[index].append((short(name, _LONGEST_NAME), short(tip, _LONGEST_NAME)))
    topics = [Topic(k, fit.sizes[k], fit.stability[k], entries[k]) for k in sorted(entries)]
    return Browser(topics, list(lists), [shown for _, shown in lists.values()])


def topics_section(fit: Any, introduction: str, topics: Browser, stability: str) -> Section:
    """Return the browser and, where there are runs to compare, the plot of stability."""
    if left_out := fit.num_topics - len(topics.topics):
        introduction += f" {left_out:,} of the topics are empty or too small to list."
    parts: list[Any] = [introduction, topics]
    if np.isfinite(fit.stability).any() and fit.num_topics > 1:
        caption = f"{stability} From {RECURS}, the dashed line, a topic is said to recur."
        parts.append(Picture(plots.stability(fit), caption))
    return Section("Topics", parts)


def convergence_tables(table: pd.DataFrame) -> list[Listing]:
    """Return ArviZ's figures: a row for each kind of quantity, then all of them, folded away."""
    if table.empty:
        return []
    summary = table.groupby("quantity", sort=False, as_index=False).agg(
        **{
            "Traced": ("mean", "size"),
            "Median R-hat": ("r_hat", "median"),
            "Worst R-hat": ("r_hat", "max"),
            "Median bulk ESS": ("ess_bulk", "median"),
            "Median tail ESS": ("ess_tail", "median"),
        }
    )
    formats = {name: ".2f" if "R-hat" in name else ",.0f" for name in summary.columns[1:]}
    full = table.assign(which=table["which"].map(lambda text: short(text, _LONGEST_NAME)))
    every = {"mean": ".6g", "mcse": ".2g", "ess_bulk": ".0f", "ess_tail": ".0f", "r_hat": ".2f"}
    return [
        Listing(summary.rename(columns={"quantity": "Quantity"}), formats),
        Listing(full, every, "Each quantity, with its Monte Carlo error"),
    ]


def no_scores(parts: str, whole: str) -> Section:
    """Return the section on held-out scores when there is no test set."""
    how = (
        f"No held-out {parts} were given. For these scores, split the data with train, test = "
        f"{whole}.split(0.1) and fit the first part. Then call fit.report(path, test=test), or run "
        "retinue report with --test FILE."
    )
    return Section("Held-out scores", [how])


def settings_section(settings: Mapping[str, Any], notes: Sequence[str]) -> Section:
    """Return what was fitted, and how."""
    given = [
        f"{name} = {'as given' if np.ndim(value) else value}"
        for name, value in settings.items()
        if value is not None
    ]
    return Section("Settings", [", ".join(given), *notes])
