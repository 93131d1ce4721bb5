"""Print each reader's topics (theta) or each topic's writers (phi), with intervals, as CSV."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.output import print_table, require_result


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT")
    add("ids", metavar="ID", nargs="*", help="by default, all")
    add(
        "--side",
        choices=("readers", "writers", "documents", "words"),
        help="(default: readers or documents)",
    )
    add("--interval", type=float, default=0.9, metavar="X", help="its mass (default: 0.9)")
    add("-o", "--output", metavar="OUT.csv")


def run(options: Namespace) -> None:
    require_result(options.output, options.fit)
    fit = retinue.load(options.fit)
    side = options.side or ("readers" if isinstance(fit, retinue.Fit) else "documents")
    table = fit.memberships(side, options.ids or None, interval=options.interval)
    print_table(table, options.output)
