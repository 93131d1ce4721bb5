"""Declaring commands and their flags, and showing Python's keywords as those flags.

Each flag stores its value under the Python keyword that it sets (argparse's ``dest``). That is how
`given` passes flags on, and how `in_flags` finds the flag for a keyword in a message.
"""

from __future__ import annotations

import ast
import shlex
from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from re import Match
from typing import Any, NamedTuple, NoReturn

from retinue import __version__
from retinue.errors import KEYWORD

Declaration = Callable[[ArgumentParser], object]
Runner = Callable[[Namespace], int | None]

_actions: dict[str, list[Action]] = {}  # the flags of each keyword, filled in by `parse`


class Command(NamedTuple):
    """A function that runs a command, and the declarations of its arguments."""

    run: Runner
    arguments: Sequence[Declaration]


def command(*arguments: Declaration) -> Callable[[Runner], Command]:
    """Make a function into a command with the same name, whose help is the docstring."""
    return lambda run: Command(run, arguments)


def argument(*names: str, **details: Any) -> Declaration:
    """Declare one argument, in the terms of argparse's ``add_argument``."""
    return lambda parser: parser.add_argument(*names, **details)


class Setting(NamedTuple):
    """A flag that takes one value, and the Python keyword that it sets."""

    flag: str
    keyword: str
    type: Callable[[str], Any]
    help: str
    metavar: str = ""


@dataclass(frozen=True)
class Settings:
    """Flags that the help lists under one title."""

    title: str
    settings: Sequence[Setting]

    def __call__(self, parser: ArgumentParser) -> None:
        add = parser.add_argument_group(self.title).add_argument
        for flag, keyword, kind, text, metavar in self.settings:
            metavar = metavar or ("X" if kind is float else "NAME" if kind is str else "N")
            add(flag, dest=keyword, type=kind, metavar=metavar, help=text)

    def given(self, options: Namespace) -> dict[str, Any]:
        """Return those that the user gave, as keywords."""
        return given(options, *(setting.keyword for setting in self.settings))


def given(options: Namespace, *keywords: str) -> dict[str, Any]:
    """Return the keywords whose flags the user gave, so that the rest keep Python's defaults."""
    return {name: value for name in keywords if (value := getattr(options, name)) is not None}


def count(default: int, what: str) -> Declaration:
    """Declare ``-n``."""
    return argument("-n", type=int, default=default, help=f"{what} (default: {default})")


FIT = argument("fit", metavar="FIT", help="a file that `retinue fit` saved")
JSON = argument("--json", action="store_true", help="print JSON")
NAMES = argument("--names", metavar="FILE", help="a table of ids and their display names")
OUTPUT = argument(
    "-o",
    "--output",
    metavar="FILE",
    type=lambda name: None if name == "-" else name,  # standard output, which is the default
    help="write the table to a .csv, .json or .parquet file",
)
PROGRESS = argument(
    "--progress", action=BooleanOptionalAction, help="show a bar (default: in a terminal)"
)
SEED = argument("--seed", type=int, metavar="N", default=0, help="(default: 0)")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def parse(commands: Iterable[Command], arguments: Sequence[str] | None) -> Namespace:
    """Parse a command line. The result's ``run`` is the function of the chosen command."""
    top = _Parser(prog="retinue", description="Topics of follow graphs and linked documents.")
    top.add_argument("--version", action="version", version=f"retinue {__version__}")
    choices = top.add_subparsers(metavar="COMMAND", required=True)
    for run, declarations in commands:
        parser = choices.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        parser.set_defaults(run=run)
        for declare in declarations:
            declare(parser)
    options = top.parse_args(arguments)
    # Advice can be about another command, as when a report says how to fit again, so every
    # command's flags count. The chosen command comes last, and has the last word.
    for parser in (*choices.choices.values(), choices.choices[options.run.__name__]):
        declared = parser._actions
        _actions.update({a.dest: [b for b in declared if b.dest == a.dest] for a in declared})
    return options


def in_flags(message: str) -> str:
    """Rewrite the keywords in a message as flags: `` `num_sweeps=200` `` as ``--sweeps 200``.

    `errors.InputError` describes how keywords are written. Other text in backticks is left alone.
    """
    return KEYWORD.sub(_as_flags, message)


def _as_flags(match: Match[str]) -> str:
    keyword, key, source = match.groups()
    value: Any = source or ...  # an ellipsis stands for no particular value
    with suppress(ValueError, SyntaxError):
        value = ast.literal_eval(value)
    settings = {keyword: value}
    if keyword == "link_options" and (key or isinstance(value, dict)):
        settings = {f"links_{name}": v for name, v in ({key: value} if key else value).items()}
    if not settings.keys() <= _actions.keys():
        return match[0]
    return " ".join(_spelled(_actions[name], value) for name, value in settings.items())


def _spelled(actions: list[Action], value: Any) -> str:
    """Return what a user types to give a keyword this value."""
    action = next((a for a in actions if a.nargs == 0 and a.const is value), actions[0])
    names = action.option_strings
    if not names:
        return str(action.metavar)
    if isinstance(action, BooleanOptionalAction):
        return names[value is False]
    if action.nargs == 0 or value is ...:
        return names[-1]
    items = value if isinstance(value, tuple | list) else [value]
    words = ["none" if item is None else "tab" if item == "\t" else str(item) for item in items]
    return f"{names[-1]} {shlex.join(words if action.nargs else [','.join(words)])}"
