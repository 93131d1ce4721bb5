"""The commands that say how far to trust a fit or a sampler."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import retinue
from retinue.cli.flags import FIT, JSON, PROGRESS, SEED, argument, command, count
from retinue.cli.printing import for_terminal, print_json, print_values, require_output, tell
from retinue.cli.reading_flags import (
    add_link_options,
    add_reading_options,
    add_tokenizer,
    new_document_options,
    read_new_documents,
    read_test_edges,
    reading_options,
)
from retinue.cli.saved_fits import RANKING
from retinue.cli.user_code import blamed_on, defined_in_file
from retinue.errors import InputError
from retinue.inference.checks.outcome import CHECKS

_TEST = "edges or documents that the fit has not seen"


@command(
    FIT,
    argument("test", metavar="TEST", nargs="?", help=_TEST),
    count(20, "the length of each list"),
    argument(
        "--rivals", action="store_true", help="also score popularity, following back and neighbours"
    ),
    JSON,
    RANKING,
    add_reading_options,
    add_link_options,
)
def evaluate(options: Namespace) -> None:
    """Score a fit: on held-out edges or documents, or on the labels of its own documents."""
    fit, ranking = retinue.load(options.fit), RANKING.given(options)
    if isinstance(fit, retinue.Fit):
        if options.test is None or options.links:
            raise InputError(
                f"{options.fit} is a fit of a graph. Give TEST, its held-out edges, alone."
            )
        test = read_test_edges(fit.graph, options)
        scores = fit.ranked(**ranking).evaluate(test, options.n, rivals=options.rivals)
    elif ranking or options.rivals:
        raise InputError(
            "--power, --novelty and --rivals are for a fit of a graph. Leave them out."
        )
    elif options.test is None:
        scores = fit.evaluate(links=options.links)
    else:
        new = read_new_documents(fit, options.test, **new_document_options(options))
        scores = fit.evaluate(new)
    print_values(scores.to_dict(), options.json)


@command(
    FIT,
    argument("-o", "--output", required=True, metavar="REPORT.html", help="where to write it"),
    argument("--test", metavar="FILE", help=_TEST),
    argument("--names", metavar="FILE", help="a table of ids and their display names"),
    argument("--readers", action="store_true", help="put the readers and their topics in it too"),
    argument("--title", metavar="TEXT", help="its heading (default: the name of the data's file)"),
    add_reading_options,
    add_tokenizer,
)
def report(options: Namespace) -> None:
    """Write one HTML page on which to explore a fit's topics, and see whether to trust it."""
    require_output(options.output, "report", options.fit, options.test, options.names)
    fit = retinue.load(options.fit)
    test = options.test
    if test is not None and isinstance(fit, retinue.Fit):
        test = read_test_edges(fit.graph, options)
    elif test is not None and isinstance(fit, retinue.DocumentFit):
        given = reading_options(options) | {"tokenizer": options.tokenizer}
        test = read_new_documents(fit, test, **given).corpus
    keywords = {"names": options.names, "readers": options.readers, "title": options.title}
    print(for_terminal(fit.report(options.output, test=test, **keywords)))
    tell(f"Wrote {options.output}.")


@command(
    argument(
        "models",
        metavar="MODEL",
        nargs="*",
        help="a built-in model, or file.py:Name for your own, which runs that file (default: all)",
    ),
    argument(
        "--conditional",
        metavar="file.py:name",
        help="if MODEL is a NumPyro function: its conditional, or a dictionary of them by site",
    ),
    argument("--data", metavar="file.py:name", help="a dictionary of that function's arguments"),
    argument("--rule", metavar="NAME", help="exact or published (default: both)"),
    argument("--checks", metavar="A,B", help=f"some of {', '.join(CHECKS)} (default: all)"),
    SEED,
    JSON,
    PROGRESS,
)
def verify(options: Namespace) -> int:
    """Check samplers against their declared models."""
    files: dict[str, dict[str, Any]] = {}
    # What a user's code prints is not a result.
    with redirect_stdout(sys.stderr), blamed_on(files):
        result = retinue.verify(
            *(
                defined_in_file(m, files) if ":" in m or m.endswith(".py") else m
                for m in options.models
            ),
            conditional=None
            if options.conditional is None
            else defined_in_file(options.conditional, files),
            data=None if options.data is None else defined_in_file(options.data, files),
            rule=options.rule,
            checks=None if options.checks is None else options.checks.split(","),
            seed=options.seed,
            progress=options.progress,
        )
    if options.json:
        print_json(result.to_records())
    else:
        print(result)
    return 0 if result.passed else 1
