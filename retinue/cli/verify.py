"""Check samplers against their declared models."""

import runpy
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

import retinue
from retinue.cli.output import print_json
from retinue.inference.checks.result import CHECKS
from retinue.models.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        metavar="MODEL",
        nargs="*",
        help="a built-in model, or file.py:Name for your own, which runs that file (default: all)",
    )
    add("--conditional", metavar="file.py:name", help="if MODEL is a plain NumPyro function")
    add("--rule", metavar="NAME", help="exact or published (default: both)")
    add("--checks", metavar="A,B", help=f"some of {', '.join(CHECKS)} (default: all)")
    add("--seed", type=int, metavar="N", default=0, help="(default: 0)")
    add("--json", action="store_true", help="print JSON")
    add("--progress", action=BooleanOptionalAction, help="show a bar (default: in a terminal)")


def run(options: Namespace) -> int:
    with redirect_stdout(sys.stderr):  # what a user's code prints is not a result
        result = retinue.verify(
            *(_found(name) if ":" in name or ".py" in name else name for name in options.models),
            conditional=None if options.conditional is None else _found(options.conditional),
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


def _found(reference: str) -> Any:
    path, _, name = reference.rpartition(":")
    if not path:
        raise InputError(f"Name a file and something in it, as in model.py:Name, not {reference}.")
    if name not in _contents(path):
        raise InputError(f"{path} defines no {name}.")
    return _contents(path)[name]


@cache
def _contents(path: str) -> dict[str, Any]:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    sys.path.insert(0, str(Path(path).parent))  # as when Python runs it
    return runpy.run_path(path)
