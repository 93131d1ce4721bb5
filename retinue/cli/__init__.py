"""The command line: a thin layer over the Python interface, with a module for each command."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import NoReturn

from retinue.models.errors import InputError

_MODULES = [import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)]
COMMANDS = [module for module in _MODULES if hasattr(module, "run")]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    parser = _Parser(prog="retinue", description="Topics and recommendations from follow graphs.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for module in COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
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
