"""Check samplers against their declared models."""

import runpy
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Container, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from traceback import extract_tb
from typing import Any

import retinue
from retinue.cli.output import print_json
from retinue.errors import InputError
from retinue.inference.checks.outcome import CHECKS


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
    files: dict[str, dict[str, Any]] = {}
    # What a user's code prints is not a result.
    with redirect_stdout(sys.stderr), _blamed_on(files):
        result = retinue.verify(
            *(_found(m, files) if ":" in m or m.endswith(".py") else m for m in options.models),
            conditional=None if options.conditional is None else _found(options.conditional, files),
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


def _found(reference: str, files: dict[str, dict[str, Any]]) -> Any:
    """Return what ``file.py:name`` refers to. ``files`` holds the contents of those already run."""
    path, _, name = reference.rpartition(":")
    if not path:
        raise InputError(f"Name a file and something in it, as in model.py:Name, not {reference}.")
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    if path not in files:
        sys.path.insert(0, str(Path(path).parent))  # as when Python runs it
        files[path] = {}
        files[path] = runpy.run_path(path)
    if name not in files[path]:
        raise InputError(f"{path} defines no {name}.")
    return files[path][name]


@contextmanager
def _blamed_on(paths: Container[str]) -> Iterator[None]:
    """Turn an error in a user's own code into one message with its line."""
    try:
        yield
    except InputError:
        raise
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from error
    except Exception as error:
        for frame in reversed(extract_tb(error.__traceback__)):
            if frame.filename in paths:
                raise InputError(f"{frame.filename}, line {frame.lineno}: {error!r}.") from error
        raise
