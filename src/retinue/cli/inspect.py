"""Say how an edge list or a table of documents is read, and what it holds."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.corpora import add_document_options, read_input
from retinue.cli.output import print_json
from retinue.io.options import add_reading_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="edges, documents, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_reading_options(parser)
    add_document_options(parser)


def run(options: Namespace) -> None:
    source = read_input(options)
    if isinstance(source, retinue.Graph):
        summary = retinue.inspect(source)
        values, text = summary.to_dict(), str(summary)
    else:
        values, text = source.summary(), source.describe()
    if options.json:
        print_json(values)
    else:
        print(text)
