"""Say how an edge list is read, and what it holds."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.output import print_json
from retinue.data.options import add_reading_options, reading_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an edge list, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_reading_options(parser)


def run(options: Namespace) -> None:
    summary = retinue.inspect(options.file, **reading_options(options))
    if options.json:
        print_json(summary.to_dict())
    else:
        print(summary)
