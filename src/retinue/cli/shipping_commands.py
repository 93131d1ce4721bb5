"""The commands that a recommender in service needs: a fair test, and tomorrow's edges."""

from __future__ import annotations

import os
from argparse import Namespace

from retinue.cli.flags import FIT, PROGRESS, SEED, argument, command, given
from retinue.cli.printing import require_output, tell
from retinue.cli.reading_flags import add_reading_options, reading_options
from retinue.cli.saved_fits import load_graph_fit
from retinue.errors import InputError
from retinue.messages import counted


@command(
    argument("file", metavar="EDGES", help="an edge list, or - for standard input"),
    argument("--train", metavar="FILE", required=True, help="a .csv, .json or .parquet file"),
    argument("--test", metavar="FILE", required=True, help="another, for the held-out edges"),
    argument(
        "--by",
        choices=("random", "time", "last"),
        default="random",
        help="hold out random edges (the default), the latest of all, or each reader's last",
    ),
    argument("--share", type=float, default=0.1, metavar="X", help="to hold out (default: 0.1)"),
    SEED,
    add_reading_options,
)
def split(options: Namespace) -> None:
    """Divide an edge list into edges to fit and edges to test the fit on."""
    from retinue.io.exporting import write_together
    from retinue.io.split_files import read_rows, rows_of

    paths = options.train, options.test
    if len({os.path.realpath(os.path.expanduser(path)) for path in paths}) < 2:
        raise InputError(f"{options.test} cannot hold both parts. Rename one.")
    for path in paths:
        require_output(path, "table", options.file)
    graph = read_rows(options.file, **reading_options(options))
    tell(graph.reading)
    train, test = graph.split(options.share, options.seed, by=options.by)
    write_together({options.train: rows_of(train), options.test: rows_of(test)})
    tell(f"Wrote {train} to {options.train}, and {test} to {options.test}.")
    if late := graph.num_edges - train.num_edges - test.num_edges:
        tell(f"Left out {counted(late, 'repeat')} of a training edge in the test period.")
    if graph.reading.undirected:
        tell("Give `undirected=True` again when you fit, so that later files are read with it.")
    if (least := graph.reading.min_value) is not None:
        tell(
            f"Give `min_value={least:g}` again when you fit, so that later files are read with it."
        )


@command(
    FIT,
    argument("edges", metavar="NEW_EDGES", nargs="?", help="read as the fit's own edges were"),
    argument("-o", "--output", metavar="NEW_FIT", required=True, help="which may be FIT itself"),
    argument(
        "--sweeps",
        dest="num_sweeps",
        type=int,
        metavar="N",
        help="of the whole graph (default: none, until a quarter of the edges are new)",
    ),
    argument("--cores", type=int, metavar="N", help="(default: all)"),
    PROGRESS,
    add_reading_options,
)
def update(options: Namespace) -> None:
    """Add edges, readers and writers to a fit, whose topics keep their numbers."""
    from retinue.io.held_out_reading import read_additions

    if options.edges is None and not options.num_sweeps:
        raise InputError("Give NEW_EDGES, or --sweeps to run the chains on the fit's own edges.")
    require_output(options.output, "fit", options.edges)
    fit = load_graph_fit(options.fit)
    more = read_additions(fit.graph, options.edges, **reading_options(options))
    if more is not None:
        tell(more.reading)
    result = fit.update(more, **given(options, "num_sweeps", "cores", "progress", "undirected"))
    result.save(options.output)
    added = (
        counted(getattr(result.graph, f"num_{noun}s") - getattr(fit.graph, f"num_{noun}s"), noun)
        for noun in ("edge", "reader", "writer")
    )
    tell("Added {}, {} and {}.".format(*added))
    tell(f"{result.describe()}\nSaved to {options.output}.")
