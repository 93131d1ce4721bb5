"""Score a fit: on held-out edges or documents, or on the labels of its own documents."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.corpora import (
    add_link_options,
    new_document_options,
    read_new_documents,
    read_test_edges,
)
from retinue.cli.output import print_values
from retinue.cli.recommend import add_ranking_options
from retinue.errors import InputError
from retinue.io.options import add_reading_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument(
        "test", metavar="TEST", nargs="?", help="edges or documents that the fit has not seen"
    )
    parser.add_argument("-n", type=int, default=20, help="the length of each list (default: 20)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_ranking_options(parser)
    add_reading_options(parser)
    add_link_options(parser)


def run(options: Namespace) -> None:
    fit = retinue.load(options.fit)
    if not isinstance(fit, retinue.Fit):
        if (options.power, options.novelty) != (None, None):
            raise InputError("--power and --novelty are for a fit of a graph. Leave them out.")
        if options.test is None:
            scores = fit.evaluate(links=options.links)
        else:
            given = new_document_options(options)
            scores = fit.evaluate(read_new_documents(fit, options.test, **given))
    elif options.test is None or options.links:
        raise InputError(
            f"{options.fit} is a fit of a graph. Give TEST, its held-out edges, alone."
        )
    else:
        fit = fit.ranked(power=options.power, novelty=options.novelty)
        scores = fit.evaluate(read_test_edges(fit.graph, options), options.n)
    print_values(scores.to_dict(), options.json)
