"""Write a fit's memberships and topics to a folder, as CSV files."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.output import tell


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("-n", type=int, default=100, help="rows for each topic (default: 100)")
    parser.add_argument("--interval", type=float, metavar="X", help="add intervals of this mass")


def run(options: Namespace) -> None:
    paths = retinue.load(options.fit).export(options.folder, options.n, interval=options.interval)
    tell(f"Wrote {', '.join(map(str, paths))}.")
