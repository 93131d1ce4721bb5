"""List the leading writers of each topic."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from math import isnan
from typing import TYPE_CHECKING

import retinue
from retinue.cli.output import print_json, printable

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument("-n", type=int, default=10, help="writers for each topic (default: 10)")
    parser.add_argument(
        "--by",
        choices=("consensus", "lift", "probability"),
        help="the ranking (default: consensus, which lists a celebrity only where they belong; "
        "for documents, lift)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(options: Namespace) -> None:
    ranking = {"by": options.by} if options.by else {}
    topics = retinue.load(options.fit).topics(options.n, **ranking)
    if options.json:
        print_json(topics.to_dict("records"))
    else:
        print(*lines(topics), sep="\n")


def lines(topics: pd.DataFrame) -> list[str]:
    """Return a heading, and a line for each topic."""
    result = ["topic   size  stability  leading"]
    names = topics.iloc[:, 2].map(printable).groupby(topics["topic"]).agg(", ".join)
    for row in topics[topics["rank"] == 1].to_dict("records"):
        stability = "-" if isnan(row["stability"]) else f"{row['stability']:.2f}"
        result.append(
            f"{row['topic']:5}  {row['size']:5.1%}  {stability:>9}  {names[row['topic']]}"
        )
    return result
