"""The commands that make predictions from a fit."""

from __future__ import annotations

from argparse import BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path

from retinue.cli.flags import FIT, JSON, NAMES, OUTPUT, argument, command, count, given
from retinue.cli.printing import print_json, print_table, require_output
from retinue.cli.reading_flags import (
    add_link_options,
    add_reading_options,
    new_document_options,
    read_new_documents,
    reading_options,
)
from retinue.cli.saved_fits import (
    RANKING,
    as_id,
    as_ids,
    load_document_fit,
    load_graph_fit,
    load_ranked_fit,
)
from retinue.errors import InputError
from retinue.messages import printable

_UNKNOWN = ("error", "skip", "popular")


@command(
    FIT,
    argument("readers", metavar="READER", nargs="*", default=[], help="readers of the fit"),
    argument("--all", action="store_true", help="recommend for every reader"),
    argument(
        "--follows", metavar="WRITER", nargs="+", help="recommend for a newcomer who follows these"
    ),
    count(20, "writers for each reader"),
    argument(
        "--keep-seen",
        dest="exclude_seen",
        action="store_false",
        help="also list writers who are already followed",
    ),
    argument(
        "--exclude-self",
        action=BooleanOptionalAction,
        help="leave out the writer with the reader's own id "
        "(default: if readers and writers are the same accounts)",
    ),
    argument("--exclude-followers", action="store_true", help="leave out who follows the reader"),
    argument("--among", metavar="FILE", type=Path, help="list only these writers, one a line"),
    argument(
        "--exclude",
        metavar="FILE",
        type=Path,
        help="leave out these writers, or reader,writer pairs",
    ),
    argument(
        "--unknown",
        choices=_UNKNOWN,
        default="error",
        help="for a reader whom the fit lacks (default: error)",
    ),
    NAMES,
    OUTPUT,
    JSON,
    RANKING,
)
def recommend(options: Namespace) -> None:
    """List whom readers should follow next: reader, rank, writer, score."""
    if options.all + bool(options.readers) + bool(options.follows) != 1:
        raise InputError("Name one or more readers, or else pass --all, or else --follows.")
    require_output(
        options.output, "table", options.fit, options.among, options.exclude, options.names
    )
    fit = load_ranked_fit(options)
    table = fit.recommend(
        as_ids(options.readers, fit.graph.readers),
        options.n,
        follows=as_ids(options.follows, fit.graph.writers),
        exclude_seen=options.exclude_seen,
        exclude_self=options.exclude_self,
        **given(options, "exclude_followers", "among", "exclude", "unknown", "names"),
    )
    print_table(table, options)


@command(
    FIT,
    argument("pairs", metavar="PAIRS", help="a table of readers and writers"),
    argument(
        "--unknown", choices=_UNKNOWN, help="for an id that the fit lacks (default: an empty score)"
    ),
    NAMES,
    OUTPUT,
    JSON,
    RANKING,
    add_reading_options,
)
def score(options: Namespace) -> None:
    """Score given pairs as `recommend` would: reader, writer, score."""
    require_output(options.output, "table", options.fit, options.pairs, options.names)
    fit, reading = load_ranked_fit(options), reading_options(options)
    print_table(fit.score(options.pairs, **given(options, "unknown", "names"), **reading), options)


@command(
    FIT,
    argument("--rank", type=int, metavar="N", help="N dense factors (default: sparse and exact)"),
    OUTPUT,
    JSON,
    RANKING,
)
def factors(options: Namespace) -> None:
    """List vectors whose product is the topics' score: side, id, factor, value."""
    require_output(options.output, "table", options.fit)
    print_table(load_ranked_fit(options).factors(options.rank).to_frame(), options)


@command(
    FIT,
    argument("reader", metavar="READER"),
    argument("writer", metavar="WRITER"),
    count(5, "topics and follows to show"),
    NAMES,
    JSON,
    RANKING,
)
def explain(options: Namespace) -> None:
    """Show the reasons, the topics and the reader's own follows behind one recommendation."""
    fit = load_ranked_fit(options)
    reader = as_id(options.reader, fit.graph.readers)
    writer = as_id(options.writer, fit.graph.writers)
    topics, follows = (
        fit.explain(reader, writer, options.n, by=by, names=options.names).to_dict("records")
        for by in ("topic", "follow")
    )
    total = sum(row["score"] for row in topics)
    if options.json:
        return print_json({"score": total, "topics": topics, "follows": follows})

    shown = "writer_name" if options.names else "writer"
    leading = fit.topics(3, names=options.names).groupby("topic")[shown].agg(_listed)
    names = {topic: f"topic {topic} ({writers})" for topic, writers in leading.items()}
    names |= {-1: "other topics, and those that do not recur", fit.num_topics: "popularity"}
    pair = f"{printable(writer)} | {printable(reader)}"
    is_probability = fit.ranking.is_probability and len(fit.reasons) == 1
    print(f"{'p' if is_probability else 'score'}({pair}) = {total:.4g}")
    further = sum(row.get("reason", "topics") != "topics" for row in topics)
    if further:
        print("\nBesides the topics")
    for at, row in enumerate(topics):
        if at == further:
            print("\nBy topic")
        part = row["reason"] if at < further else names.get(row["topic"], "an empty topic")
        through = (
            f", through {_listed(row.get('follow_names', row['follows']))}"
            if row["follows"]
            else ""
        )
        print(f"{row['share']:7.1%}  {part}{through}")
    print("\nBy follow")
    for row in follows[further:-1]:
        print(f"{row['share']:7.1%}  {printable(row.get('follow_name', row['follow']))}")
    print(f"{follows[-1]['share']:7.1%}  other follows, and the prior")


@command(
    FIT,
    argument("ids", metavar="ID", nargs="+", help="writers or readers of the fit"),
    argument(
        "--side", choices=("writers", "readers"), default="writers", help="(default: writers)"
    ),
    count(10, "matches for each id"),
    NAMES,
    OUTPUT,
    JSON,
)
def similar(options: Namespace) -> None:
    """List the writers, or readers, most like some others: id, rank, similar, similarity."""
    require_output(options.output, "table", options.fit, options.names)
    fit = load_graph_fit(options.fit)
    ids = as_ids(options.ids, getattr(fit.graph, options.side))
    print_table(fit.similar(ids, options.n, side=options.side, names=options.names), options)


@command(
    FIT,
    argument("documents", metavar="DOCUMENTS", help="a table, a folder, or one text a line"),
    OUTPUT,
    JSON,
    add_reading_options,
    add_link_options,
)
def infer(options: Namespace) -> None:
    """List the topics of new documents: id, topic, share."""
    require_output(options.output, "table", options.fit, options.documents, options.links)
    fit = load_document_fit(options.fit)
    new = read_new_documents(fit, options.documents, **new_document_options(options))
    print_table(fit.infer(new), options)


def _listed(ids: Iterable[object]) -> str:
    return ", ".join(map(printable, ids))
