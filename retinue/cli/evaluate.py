"""Score a fit on held-out edges: perplexity, recall and NDCG."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.output import print_values
from retinue.data.options import add_reading_options, reading_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument("test", metavar="TEST", help="an edge list that the fit has not seen")
    parser.add_argument("-n", type=int, default=20, help="the length of each list (default: 20)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_reading_options(parser)


def run(options: Namespace) -> None:
    fit = retinue.load(options.fit)
    test = retinue.read_edges(options.test, **reading_options(options))
    print_values(fit.evaluate(test, options.n).to_dict(), options.json)
