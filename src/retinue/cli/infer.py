"""Print the topics of new documents, as CSV: id, topic, share."""

from argparse import ArgumentParser, Namespace

from retinue.cli.corpora import (
    add_link_options,
    load_documents,
    new_document_options,
    read_new_documents,
)
from retinue.cli.output import print_table, require_result
from retinue.io.options import add_reading_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT")
    parser.add_argument(
        "documents", metavar="DOCUMENTS", help="a table, a folder, or one text a line"
    )
    parser.add_argument("-o", "--output", metavar="OUT.csv")
    add_reading_options(parser)
    add_link_options(parser)


def run(options: Namespace) -> None:
    require_result(options.output, options.fit, options.documents, options.links)
    fit = load_documents(options.fit)
    new = read_new_documents(fit, options.documents, **new_document_options(options))
    print_table(fit.infer(new), options.output)
