"""Show which follows a two-path fit owes to popularity."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.corpora import read_test_edges
from retinue.cli.output import print_table, require_result
from retinue.errors import InputError
from retinue.io.options import add_reading_options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT")
    add(
        "--table",
        choices=("statistics", "writers", "edges", "topics"),
        default="statistics",
        help="statistics of the two paths (the default), each writer's share, each edge's path, "
        "or the topics with the popularity path's edges put back in",
    )
    add("--test", metavar="EDGES", help="held-out edges to add to the statistics")
    add("-o", "--output", metavar="OUT.csv")
    add_reading_options(parser)


def run(options: Namespace) -> None:
    require_result(options.output, options.fit, options.test)
    fit = retinue.load(options.fit)
    if not isinstance(fit, retinue.Fit):
        raise InputError(f"{options.fit} is a fit of documents, which have no popularity path.")
    test = options.test and read_test_edges(fit.graph, options)
    print_table(getattr(fit.paths(test), options.table)(), options.output)
