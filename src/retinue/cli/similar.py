"""Print the writers, or readers, most like some others, as CSV: id, rank, similar, similarity."""

from argparse import ArgumentParser, Namespace

from retinue.cli.output import print_table, require_result
from retinue.cli.recommend import load_graph_fit


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT")
    add("ids", metavar="ID", nargs="+")
    add("--side", choices=("writers", "readers"), default="writers", help="(default: writers)")
    add("-n", type=int, default=10, help="matches for each id (default: 10)")
    add("-o", "--output", metavar="OUT.csv")


def run(options: Namespace) -> None:
    require_result(options.output, options.fit)
    table = load_graph_fit(options.fit).similar(options.ids, options.n, side=options.side)
    print_table(table, options.output)
