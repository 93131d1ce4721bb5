"""Print whom readers should follow next, as CSV: reader, rank, writer, score."""

from __future__ import annotations

import warnings
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

import retinue
from retinue.cli.output import print_table, require_result, tell
from retinue.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("fit", metavar="FIT")
    add("readers", metavar="READER", nargs="*")
    add("--all", action="store_true", help="recommend for every reader")
    add(
        "--follows",
        metavar="WRITER",
        nargs="+",
        help="recommend for a new reader who follows these",
    )
    add("-n", type=int, default=20, help="writers for each reader (default: 20)")
    add("--keep-seen", action="store_true", help="also list writers who are already followed")
    add(
        "--exclude-self",
        action=BooleanOptionalAction,
        help="leave out the writer with the reader's own id "
        "(default: if readers and writers are the same accounts)",
    )
    add_ranking_options(parser)
    add("-o", "--output", metavar="OUT.csv")


def run(options: Namespace) -> None:
    if options.all + bool(options.readers) + bool(options.follows) != 1:
        raise InputError("Name one or more readers, or else pass --all, or else --follows.")
    require_result(options.output, options.fit)
    fit = load_graph_fit(options.fit).ranked(power=options.power, novelty=options.novelty)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        table = fit.recommend(
            options.readers or None,
            options.n,
            follows=options.follows,
            exclude_seen=not options.keep_seen,
            exclude_self=options.exclude_self,
        )
    for warning in caught:
        tell(warning.message)
    print_table(table, options.output)


def add_ranking_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--power", type=float, help="below 1, lesser topics and writers gain (default: the fit's)")
    add("--novelty", type=float, help="above 0, less followed writers gain (default: the fit's)")


def load_graph_fit(path: str) -> retinue.Fit:
    """Open a fit that has readers and writers."""
    fit = retinue.load(path)
    if not isinstance(fit, retinue.Fit):
        raise InputError(f"{path} is a fit of documents. This command needs a fit of an edge list.")
    return fit
