"""Fit a model to an edge list or to documents, and save the fit."""

import os
import re
import warnings
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from contextlib import suppress

import retinue
from retinue.cli.corpora import SETTINGS as DOCUMENT_SETTINGS
from retinue.cli.corpora import add_document_options, read_input
from retinue.cli.output import require_output, tell
from retinue.cli.placement import add_placement_options, placement_options, saves
from retinue.errors import InputError
from retinue.io.options import add_reading_options
from retinue.models.names import DOCUMENT_MODELS


def count_or_auto(text: str) -> int | str:
    if text != "auto" and not text.lstrip("-").isdecimal():
        raise ArgumentTypeError(f"give a whole number or auto, not {text!r}")
    return text if text == "auto" else int(text)


# Each flag, the keyword of `retinue.fit` that it sets, its type and its help.
RUN = (
    (
        "--model",
        "model",
        str,
        "lda, f2step, simple, polya-S, 2path-S, hyperprior-S, wlda-S or "
        "polya-S+wlda-S, where S is w, r or wr (default: polya-w); for documents, limtm "
        "(the default with links), plsa (without), link-prior or lda",
    ),
    ("--rule", "rule", str, "exact (the default for graphs) or published (the default of limtm)"),
    ("--topics", "num_topics", count_or_auto, "a number, or auto to choose it on held-out edges"),
    ("--budget", "budget", float, "with --topics auto: about how many seconds to take"),
    ("--chains", "num_chains", int, "more chains predict better (default: 4 or 8)"),
    ("--sweeps", "num_sweeps", int, "each chain's sweeps, warm-up included (default: 100)"),
    ("--warmup", "num_warmup", int, "sweeps before any draw is kept (default: half)"),
    ("--draws", "num_draws", int, "draws kept from each chain (default: 5)"),
    ("--seed", "seed", int, "(default: 0)"),
    ("--cores", "cores", int, "chains that run at once (default: all cores)"),
)
SETTINGS = (
    ("--alpha", "alpha", float, "each topic's prior count in a reader (default: learned)"),
    ("--beta", "beta", float, "each writer's prior count in a topic (default: learned)"),
    ("--lambda1", "lambda1", float, "polya-w, -wr: the odds of popularity (default: 0.1, 0.2)"),
    ("--lambda2", "lambda2", float, "polya-r, -wr: the strength of activeness (default: 20)"),
    ("--c1", "c1", float, "2path-w, -wr: the writers' constant (default: 4.2)"),
    ("--c4", "c4", float, "2path-r, -wr: the readers' constant (default: 8.6)"),
    ("--path-share", "path_share", float, "2path: the path's share of edges, in place of those"),
    ("--weights", "weights", str, "wlda: frequency (the default), probability, pagerank or pmi"),
    ("--c2", "c2", float, "wlda-w, -r: the constant of the weights (default: 2)"),
    ("--c3", "c3", float, "wlda-wr: the constant of the weights (default: 2)"),
    (
        "--popular-cut",
        "popular_cut",
        int,
        "f2step: followers beyond which one is popular (default: 100)",
    ),
    ("--filter-share", "filter_share", float, "f2step: the filter's threshold (default: 0.05)"),
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        metavar="FILE",
        help="edges, a table or folder of documents, or - for standard input",
    )
    add("-o", "--output", metavar="FIT", required=True, help="where to save the fit")
    add("--resume", action="store_true", help="go on from FIT's checkpoint, or run FIT for longer")
    add("--progress", action=BooleanOptionalAction, help="show a bar (default: in a terminal)")
    model = parser.add_argument_group("priors and constants")
    documents = parser.add_argument_group("models of documents")
    for group, flags in ((parser, RUN), (model, SETTINGS), (documents, DOCUMENT_SETTINGS)):
        for flag, keyword, kind, text in flags:
            metavar = "X" if kind is float else "NAME" if kind is str else "N"
            group.add_argument(flag, dest=keyword, type=kind, metavar=metavar, help=text)
    model.add_argument("--discount", action="store_const", const=True, help="simple: discount pi")
    add_reading_options(parser)
    add_document_options(parser)
    add_placement_options(parser)


def run(options: Namespace) -> None:
    from retinue.fitting.resuming import require_replaceable

    require_output(options.output, options.file, options.links)
    require_replaceable(options.output)
    checkpoint = f"{options.output}.checkpoint"
    require_replaceable(checkpoint)
    earlier = [path for path in (checkpoint, options.output) if os.path.isfile(path)]
    if options.resume and not earlier:
        tell(f"There is no {options.output} or checkpoint of it to resume, so this is a new fit.")
    flags = {keyword: flag for flag, keyword, _, _ in RUN + SETTINGS + DOCUMENT_SETTINGS}
    flags["discount"] = "--discount"
    given = {name: value for name in flags if (value := getattr(options, name)) is not None}

    def in_flags(message: str) -> str:
        return re.sub(r"(?<!\S)\w+_\w+(?=[,.]?(\s|$))", lambda m: flags.get(m[0], m[0]), message)

    placement = placement_options(options)
    documents = options.model in DOCUMENT_MODELS
    source = read_input(options, documents, low_memory="cluster" in placement)
    tell(source.reading if isinstance(source, retinue.Graph) else source.describe())
    resume = earlier[0] if options.resume and earlier else None
    try:
        given |= {"progress": options.progress, "checkpoint": checkpoint, "resume": resume}
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell(in_flags(f"Warning: {message}"))
            fit = retinue.fit(source, **given, **placement)
    except InputError as error:
        raise InputError(in_flags(str(error))) from error
    if not saves(placement):
        return
    fit.save(options.output)
    with suppress(FileNotFoundError):
        os.remove(checkpoint)
    tell(f"{fit}\nSaved to {options.output}.")
