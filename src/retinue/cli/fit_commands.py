"""The commands that start from a file of edges or documents."""

from __future__ import annotations

import os
from argparse import ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path

import retinue
from retinue.cli.flags import JSON, OUTPUT, PROGRESS, Setting, Settings, argument, command, given
from retinue.cli.model_flags import DOCUMENT_SETTINGS, HELD_PRIORS, PRIORS
from retinue.cli.printing import for_terminal, print_json, require_output, tell
from retinue.cli.reading_flags import (
    add_document_options,
    add_reading_options,
    read_input,
    reading_options,
)
from retinue.errors import InputError
from retinue.io.atomic import atomic_write, is_stream

FILE = argument(
    "file", metavar="FILE", help="edges, a table or folder of documents, or - for standard input"
)


@command(FILE, JSON, add_reading_options, add_document_options)
def inspect(options: Namespace) -> None:
    """Say how an edge list or a table of documents is read, and what it holds."""
    source = read_input(options)
    if isinstance(source, retinue.Graph):
        summary = retinue.inspect(source)
        values, text = summary.to_dict(), str(summary)
    else:
        values, text = source.summary(), source.describe()
    if options.json:
        print_json(values)
    else:
        print(for_terminal(text))


def _count_or_auto(text: str) -> int | str:
    if text != "auto" and not text.removeprefix("-").isdecimal():
        raise ArgumentTypeError(f"give a whole number or auto, not {text!r}")
    return text if text == "auto" else int(text)


def _reasons(text: str) -> bool | list[str]:
    return text == "all" if text in ("all", "none") else text.replace(",", " ").split()


RUN = Settings(
    "the model and the run",
    (
        Setting(
            "--model",
            "model",
            str,
            "lda, f2step, simple, polya-S, 2path-S, hyperprior-S, wlda-S or polya-S+wlda-S, where "
            "S is w, r or wr (default: polya-w); for documents, limtm (the default with links), "
            "plsa (without), link-prior or lda",
        ),
        Setting("--rule", "rule", str, "exact (the default for graphs) or published (for limtm)"),
        Setting("--topics", "num_topics", _count_or_auto, "a number, or auto to choose one"),
        Setting("--goal", "goal", str, "of --topics auto: lists (a graph's default) or groups"),
        Setting("--budget", "budget", float, "with --goal lists: about how many seconds to take"),
        Setting("--validation", "validation", str, "the edges that auto is judged on", "FILE"),
        Setting(
            "--reasons",
            "reasons",
            _reasons,
            "to follow, besides topics: some of back,neighbours,similar, or all that suit the "
            "graph, or none (the default, unless --topics auto finds that they help)",
            "NAMES",
        ),
        Setting("--chains", "num_chains", int, "more chains predict better (default: 4 or 8)"),
        Setting(
            "--sweeps", "num_sweeps", int, "each chain's, warm-up included (default: until settled)"
        ),
        Setting("--warmup", "num_warmup", int, "sweeps before any draw is kept (default: half)"),
        Setting("--draws", "num_draws", int, "draws kept from each chain (default: 5)"),
        Setting("--seed", "seed", int, "(default: 0)"),
        Setting("--seeds", "seeds", str, "topic names, and the writers or words in each", "FILE"),
        Setting("--cores", "cores", int, "chains that run at once (default: all cores)"),
        Setting("--shards", "shards", int, "run each chain on N cores (approximate)"),
        Setting("--device", "device", str, "cpu (the default), or gpu for lda and polya models"),
    ),
)
CLUSTER = Settings(
    "several processes (--cluster takes what is left out from Slurm or Open MPI)",
    (
        Setting("--coordinator", "coordinator", str, "where process 0 listens", "HOST:PORT"),
        Setting("--processes", "num_processes", int, "how many processes run this command"),
        Setting("--process-id", "process_id", int, "which one this is, from 0"),
        Setting("--timeout", "timeout", int, "wait for a process (default: 120)", "SECONDS"),
    ),
)


@command(
    FILE,
    argument("-o", "--output", metavar="FIT", required=True, help="where to save the fit"),
    argument(
        "--resume",
        action="store_true",
        help="go on from FIT's checkpoint, or give FIT more sweeps or chains",
    ),
    argument("--cluster", action="store_true", help="join the other processes of a job"),
    argument("--plain", action=BooleanOptionalAction, help="no merging and no block moves"),
    argument("--discount", action="store_const", const=True, help="simple: discount popularity"),
    PROGRESS,
    RUN,
    PRIORS,
    DOCUMENT_SETTINGS,
    add_reading_options,
    add_document_options,
    CLUSTER,
)
def fit(options: Namespace) -> None:
    """Fit a model to an edge list or to documents, and save the fit."""
    from retinue.models.names import DOCUMENT_MODELS

    output = options.output
    checkpoint = None if is_stream(output) else f"{output}.checkpoint"
    for path in (output, checkpoint):
        require_output(path, "fit", options.file, options.links, options.validation)
    keywords = given(options, "progress", "discount", "plain")
    for settings in (RUN, PRIORS, DOCUMENT_SETTINGS):
        keywords |= settings.given(options)
    if options.resume:
        if earlier := [path for path in (checkpoint, output) if path and _has_content(path)]:
            keywords["resume"] = earlier[0]
        else:
            tell(f"There is no {output} or checkpoint of it to resume, so this is a new fit.")
    joining = CLUSTER.given(options)
    cluster = retinue.Cluster(**joining) if joining or options.cluster else None

    source = read_input(options, options.model in DOCUMENT_MODELS, low_memory=cluster is not None)
    tell(source.reading if isinstance(source, retinue.Graph) else source.describe())
    result = retinue.fit(source, cluster=cluster, checkpoint=checkpoint, **keywords)
    if cluster is None or cluster.leads:
        result.save(output)
        if checkpoint:  # `fit` refuses the checkpoint of any other run
            Path(checkpoint).expanduser().unlink(missing_ok=True)
        tell(f"{result.describe()}\nSaved to {output}.")
        if cluster is None or "shards" not in result.settings:  # or it could run out of memory
            tell(result.diagnose().line)


def _has_content(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


PROTOCOL = Settings(
    "the experiment",
    (
        Setting("--rule", "rule", str, "published, exact or both (the default)"),
        Setting("--topics", "num_topics", int, "(default: 100)"),
        Setting("--sweeps", "num_sweeps", int, "each fit's, half of them warm-up (default: 100)"),
        Setting("--draws", "num_draws", int, "draws averaged in each fit (default: 5)"),
        Setting("--seeds", "num_seeds", int, "fits of each model that are tested (default: 5)"),
        Setting("--trials", "num_trials", int, "fits that tune each model, or 0 (default: 8)"),
        Setting("--seed", "seed", int, "decides the split and the chains (default: 0)"),
        Setting("--cores", "cores", int, "fits that run at once (default: all cores)"),
    ),
)


@command(
    argument("file", metavar="EDGES", help="an edge list, or - for standard input"),
    argument("--models", metavar="NAME", nargs="+", help="beside lda (default: the paper's 12)"),
    argument(
        "--own-path",
        action="store_true",
        help="also score test edges on their own path only, which is not a perplexity",
    ),
    argument(
        "--plain",
        action=BooleanOptionalAction,
        help="the paper's sweeps (the default), or merging and block moves for every model",
    ),
    argument("--json", action="store_true", help="print JSON, with every run and trial"),
    OUTPUT,
    argument("--plot", metavar="FILE", help="draw the table as a .png, .svg or .pdf"),
    PROGRESS,
    PROTOCOL,
    HELD_PRIORS,
    add_reading_options,
)
def compare(options: Namespace) -> None:
    """Rerun the paper's experiment: tune each model, and compare its perplexity with LDA's."""
    from retinue.comparison.comparison_table import spelled
    from retinue.io.writing import write_table

    output, plot = options.output, options.plot
    require_output(output, "table", options.file)
    require_output(plot, "plot", options.file)
    if plot and output and os.path.realpath(plot) == os.path.realpath(output):
        raise InputError(f"{plot} cannot hold both the table and the plot. Rename one.")
    if plot and (image := Path(plot).suffix[1:].lower()) not in ("png", "svg", "pdf"):
        raise InputError(f"Cannot draw {plot}. End its name with .png, .svg or .pdf.")
    keywords = given(options, "own_path", "plain", "progress")
    keywords |= PROTOCOL.given(options) | HELD_PRIORS.given(options)
    if options.models:
        keywords["models"] = " ".join(options.models).replace(",", " ").split()

    graph = retinue.read_edges(options.file, **reading_options(options))
    tell(graph.reading)
    result = retinue.compare(graph, **keywords)
    if options.json:
        print_json(result.to_dict())
    else:
        print(result)
    if output:
        write_table(result.table.assign(constants=result.table["constants"].map(spelled)), output)
    if plot:
        with atomic_write(plot, "plot") as file:
            result.plot().savefig(file, format=image)
