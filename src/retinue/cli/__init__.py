"""The command line: a thin layer over the Python interface, with a module for each command."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from retinue import __version__
from retinue.errors import InputError

COMMANDS = (
    "demo inspect fit topics memberships recommend explain similar paths network infer evaluate "
    "export report compare verify"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    if arguments is None:
        # The process is ours. Searching the imported libraries for cycles, as they load and again
        # at exit, would take a fifth of a small command's time.
        gc.set_threshold(500_000)
        atexit.register(gc.freeze)
    parser = _Parser(prog="retinue", description="Topics of follow graphs and linked documents.")
    parser.add_argument("--version", action="version", version=f"retinue {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS.split():
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a locale's own encoding may not hold every id
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = options.run(options)
        sys.stdout.flush()
    except InputError as error:
        print(f"retinue: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"retinue: {str(interrupt) or 'Stopped.'}", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as when piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0
