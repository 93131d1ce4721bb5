"""Write one HTML page that says whether to trust a fit, with its topics and checks."""

from argparse import ArgumentParser, Namespace

import retinue
from retinue.cli.corpora import read_new_documents, read_test_edges
from retinue.cli.output import require_result, tell
from retinue.io.options import add_reading_options, reading_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument("-o", "--output", required=True, metavar="REPORT.html")
    parser.add_argument(
        "--test", metavar="FILE", help="edges or documents that the fit has not seen"
    )
    parser.add_argument("--names", metavar="FILE", help="a table of ids and their display names")
    add_reading_options(parser)


def run(options: Namespace) -> None:
    from retinue.diagnostics.report import write_report

    require_result(options.output, options.fit, options.test, options.names)
    fit = retinue.load(options.fit)
    test = options.test
    if test is not None and isinstance(fit, retinue.Fit):
        test = read_test_edges(fit.graph, options)
    elif test is not None:
        test = read_new_documents(fit, test, **reading_options(options)).corpus
    print(write_report(fit, options.output, test=test, names=options.names))
    tell(f"Wrote {options.output}.")
