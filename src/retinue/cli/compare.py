"""Rerun the paper's experiment: tune each model, and compare its perplexity with LDA's."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from os.path import realpath
from pathlib import Path

import retinue
from retinue.cli.fit import SETTINGS
from retinue.cli.output import print_json, print_table, require_result, tell
from retinue.errors import InputError
from retinue.io.options import add_reading_options, reading_options

# Each flag, the keyword of `retinue.compare` that it sets, its type and its help.
PROTOCOL = (
    ("--rule", "rule", str, "published, exact or both (the default)"),
    ("--topics", "num_topics", int, "(default: 100)"),
    ("--sweeps", "num_sweeps", int, "each fit's sweeps, half of them warm-up (default: 100)"),
    ("--draws", "num_draws", int, "draws averaged in each fit (default: 5)"),
    ("--seeds", "num_seeds", int, "fits of each model that are tested (default: 5)"),
    ("--trials", "num_trials", int, "fits that tune each model; 0 tunes nothing (default: 8)"),
    ("--seed", "seed", int, "decides the split and the chains (default: 0)"),
    ("--cores", "cores", int, "fits that run at once (default: all cores)"),
)
_IMAGES = ("png", "svg", "pdf")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="EDGES", help="an edge list, or - for standard input")
    add("--models", metavar="NAME", nargs="+", help="beside lda (default: the paper's twelve)")
    add(
        "--own-path",
        action="store_true",
        help="also score test edges on their own path only, which is not a perplexity",
    )
    add("--json", action="store_true", help="print JSON, with every run and trial")
    add("-o", "--output", metavar="CSV", help="also write the table to a file")
    add("--plot", metavar="FILE", help="draw the table as a .png, .svg or .pdf")
    add("--progress", action=BooleanOptionalAction, help="show a bar (default: in a terminal)")
    held = parser.add_argument_group("priors and constants to hold instead of tuning")
    for flag, keyword, kind, text in PROTOCOL:
        add(flag, dest=keyword, type=kind, metavar="N" if kind is int else "NAME", help=text)
    for flag, keyword, parse, text in SETTINGS:
        metavar, what = "NAME" if parse is str else "X", text.partition(" (default")[0]
        held.add_argument(flag, dest=keyword, type=parse, metavar=metavar, help=what)
    add_reading_options(parser)


def run(options: Namespace) -> None:
    from retinue.comparison.comparison_table import spelled
    from retinue.io.atomic import atomic_write

    require_result(options.output, options.file)
    require_result(options.plot, options.file)
    if options.plot and options.output and realpath(options.plot) == realpath(options.output):
        raise InputError(f"{options.plot} cannot hold both the table and the plot. Rename one.")
    image = options.plot and Path(options.plot).suffix[1:].lower()
    if options.plot is not None and image not in _IMAGES:
        raise InputError(f"Cannot draw {options.plot}. End its name with .png, .svg or .pdf.")
    flags = {keyword: flag for flag, keyword, _, _ in PROTOCOL + SETTINGS}
    given = {name: value for name in flags if (value := getattr(options, name)) is not None}
    if options.models:
        given["models"] = " ".join(options.models).replace(",", " ").split()

    graph = retinue.read_edges(options.file, **reading_options(options))
    tell(graph.reading)
    try:
        result = retinue.compare(
            graph, own_path=options.own_path, progress=options.progress, **given
        )
    except InputError as error:
        first, _, rest = str(error).partition(" ")
        raise InputError(f"{flags.get(first, first)} {rest}") from error
    if options.json:
        print_json(result.to_dict())
    else:
        print(result)
    if options.output:
        table = result.table
        print_table(table.assign(constants=table["constants"].map(spelled)), options.output)
    if options.plot:
        with atomic_write(options.plot) as file:
            result.plot().savefig(file, format=image)
