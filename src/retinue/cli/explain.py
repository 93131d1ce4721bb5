"""Show the topics, and the reader's own follows, behind one recommendation."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from retinue.cli.output import print_json, printable
from retinue.cli.recommend import add_ranking_options, load_graph_fit


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT")
    add("reader", metavar="READER")
    add("writer", metavar="WRITER")
    add("-n", type=int, default=5, help="topics and follows to show (default: 5)")
    add("--json", action="store_true", help="print JSON")
    add_ranking_options(parser)


def run(options: Namespace) -> None:
    fit = load_graph_fit(options.fit).ranked(power=options.power, novelty=options.novelty)
    topics, follows = (
        fit.explain(options.reader, options.writer, options.n, by=by).to_dict("records")
        for by in ("topic", "follow")
    )
    score = sum(row["score"] for row in topics)
    if options.json:
        return print_json({"score": score, "topics": topics, "follows": follows})

    leading = fit.topics(3).groupby("topic")["writer"].agg(_names)
    names = {topic: f"topic {topic} ({writers})" for topic, writers in leading.items()}
    names |= {-1: "other topics, and those that do not recur", fit.num_topics: "popularity"}
    pair = f"{printable(options.writer)} | {printable(options.reader)}"
    print(f"{'p' if fit.ranking.plain else 'score'}({pair}) = {score:.4g}\n\nBy topic")
    for row in topics:
        through = f", through {_names(row['follows'])}" if row["follows"] else ""
        print(f"{row['share']:7.1%}  {names.get(row['topic'], 'an empty topic')}{through}")
    print("\nBy follow")
    for row in follows[:-1]:
        print(f"{row['share']:7.1%}  {printable(row['follow'])}")
    print(f"{follows[-1]['share']:7.1%}  other follows, and the prior")


def _names(ids: Iterable[object]) -> str:
    return ", ".join(map(printable, ids))
