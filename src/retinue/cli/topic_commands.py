"""The commands that show what a fit found."""

from __future__ import annotations

from argparse import Namespace
from math import isnan

import retinue
from retinue.cli.flags import FIT, JSON, NAMES, OUTPUT, argument, command, count, given
from retinue.cli.printing import print_table, require_output, tell
from retinue.cli.reading_flags import add_reading_options, read_test_edges
from retinue.cli.saved_fits import as_ids, load_document_fit, load_graph_fit
from retinue.errors import InputError
from retinue.io.exporting import TABLE_FORMATS
from retinue.messages import printable


@command(
    FIT,
    count(10, "writers or words for each topic"),
    argument(
        "--by",
        choices=("consensus", "lift", "probability", "together"),
        help="the ranking (default: consensus, which lists a celebrity only where they belong; "
        "for documents, together)",
    ),
    NAMES,
    OUTPUT,
    JSON,
)
def topics(options: Namespace) -> None:
    """List the leading writers, or words, of each topic."""
    require_output(options.output, "table", options.fit, options.names)
    fit = retinue.load(options.fit)
    table = fit.named(fit.topics(options.n, **given(options, "by")), options.names)
    if options.output or options.json:
        return print_table(table, options)
    names = (
        table.get("writer_name", table.iloc[:, 2])
        .map(printable)
        .groupby(table["topic"])
        .agg(", ".join)
    )
    print("topic   size  stability  leading")
    for row in table[table["rank"] == 1].itertuples():
        stability = "-" if isnan(row.stability) else f"{row.stability:.2f}"
        seeded = fit.posterior.topic_names[row.topic]
        title = f"{printable(seeded)}: " if seeded else ""
        print(f"{row.topic:5}  {row.size:5.1%}  {stability:>9}  {title}{names[row.topic]}")


@command(
    FIT,
    argument("ids", metavar="ID", nargs="*", default=[], help="(default: all)"),
    argument(
        "--side",
        choices=("readers", "writers", "documents", "words"),
        help="(default: readers or documents)",
    ),
    argument(
        "--interval",
        type=float,
        default=0.9,
        metavar="X",
        help="the posterior mass between low and high (default: 0.9)",
    ),
    NAMES,
    OUTPUT,
    JSON,
)
def memberships(options: Namespace) -> None:
    """List each reader's topics (theta) or each topic's writers (phi), with intervals."""
    require_output(options.output, "table", options.fit, options.names)
    fit = retinue.load(options.fit)
    if isinstance(fit, retinue.Fit):
        side = options.side or "readers"
        known = fit.graph.readers if side == "readers" else fit.graph.writers
    else:
        side = options.side or "documents"
        known = fit.corpus.ids if side == "documents" else fit.corpus.vocabulary
    ids = as_ids(options.ids, known)
    if ids and side == "words" and isinstance(fit, retinue.DocumentFit):  # in any case or form
        codes = fit.corpus.find_words(ids)
        ids = [word if code < 0 else known[code] for word, code in zip(ids, codes, strict=True)]
    print_table(fit.memberships(side, ids, **given(options, "interval", "names")), options)


@command(
    FIT,
    argument(
        "-o",
        "--output",
        metavar="FILE",
        help="a table (.csv, .json or .parquet), or the graph for Gephi (.gexf or .graphml)",
    ),
    NAMES,
    JSON,
)
def clusters(options: Namespace) -> None:
    """Put each reader or document in one group: its leading topic."""
    from retinue.io.gephi import SUFFIXES

    as_graph = (options.output or "").lower().endswith(SUFFIXES)
    require_output(options.output, "graph" if as_graph else "table", options.fit, options.names)
    if not as_graph:
        return print_table(retinue.load(options.fit).clusters(names=options.names), options)
    if options.json:
        raise InputError(f"{options.output} names a graph, which cannot be JSON. Leave out --json.")
    retinue.load(options.fit).to_gephi(options.output, names=options.names)


@command(
    FIT,
    argument(
        "--table",
        choices=("statistics", "writers", "edges", "topics"),
        default="statistics",
        help="statistics of the two paths (the default), each writer's share, each edge's path, "
        "or the topics with the popularity path's edges put back in",
    ),
    argument("--test", metavar="EDGES", help="held-out edges to add to the statistics"),
    NAMES,
    OUTPUT,
    JSON,
    add_reading_options,
)
def paths(options: Namespace) -> None:
    """Show which follows a two-path fit owes to popularity."""
    require_output(options.output, "table", options.fit, options.test, options.names)
    fit = load_graph_fit(options.fit)
    test = options.test and read_test_edges(fit.graph, options)
    print_table(fit.named(getattr(fit.paths(test), options.table)(), options.names), options)


@command(
    FIT,
    count(10, "documents for each topic"),
    argument(
        "--any",
        dest="members_first",
        action="store_false",
        help="rank by importance alone, even documents that belong to other topics",
    ),
    argument("--flow", action="store_true", help="list the flow of links instead"),
    NAMES,
    OUTPUT,
    JSON,
)
def network(options: Namespace) -> None:
    """List each topic's most important documents, or the flow of links between topics."""
    require_output(options.output, "table", options.fit, options.names)
    fit = load_document_fit(options.fit)
    if options.flow:
        table = fit.link_flow()
    else:
        table = fit.important(options.n, members_first=options.members_first)
    print_table(fit.named(table, options.names), options)


@command(
    FIT,
    argument("folder", metavar="DIR", help="a folder, which is made if need be"),
    count(100, "rows for each topic"),
    argument("--interval", type=float, metavar="X", help="add intervals of this posterior mass"),
    argument("--format", choices=TABLE_FORMATS, default="csv", help="(default: csv)"),
    NAMES,
)
def export(options: Namespace) -> None:
    """Write a fit's memberships and topics to a folder, as CSV, JSON or Parquet."""
    keywords = given(options, "interval", "format", "names")
    written = retinue.load(options.fit).export(options.folder, options.n, **keywords)
    tell(f"Wrote {', '.join(map(str, written))}.")
