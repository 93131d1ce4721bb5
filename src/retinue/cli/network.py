"""Print each topic's most important documents, or the flow of links between topics, as CSV."""

from argparse import ArgumentParser, Namespace

from retinue.cli.corpora import load_documents
from retinue.cli.output import print_table, require_result


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT")
    add("-n", type=int, default=10, help="documents for each topic (default: 10)")
    add("--any", action="store_true", help="rank by importance alone, even outside a topic")
    add("--flow", action="store_true", help="print the flow of links instead")
    add("-o", "--output", metavar="OUT.csv")


def run(options: Namespace) -> None:
    require_result(options.output, options.fit)
    fit = load_documents(options.fit)
    table = (
        fit.link_flow() if options.flow else fit.important(options.n, members_first=not options.any)
    )
    print_table(table, options.output)
