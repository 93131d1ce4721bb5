"""Print whom readers should follow next, as CSV: reader, rank, writer, score."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.output import print_table, require_output
from retinue.models.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument("readers", metavar="READER", nargs="*")
    parser.add_argument("--all", action="store_true", help="recommend for every reader")
    parser.add_argument("-n", type=int, default=20, help="writers for each reader (default: 20)")
    parser.add_argument("-o", "--output", metavar="OUT.csv")


def run(options: Namespace) -> None:
    if options.all == bool(options.readers):
        raise InputError("Name one or more readers, or else pass --all.")
    require_output(options.output, options.fit)
    table = retinue.load(options.fit).recommend(options.readers or None, options.n)
    print_table(table, options.output)
