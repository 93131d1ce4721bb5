"""The options that say how to read a source, declared once for Python and the command line."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from retinue.errors import InputError

if TYPE_CHECKING:
    from retinue.data.ids import Ids

FORMATS = ("table", "adjacency", "baskets", "matrix", "documents")
_WITHOUT_FLAGS = ("known", "prefer", "low_memory")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class Options:
    """Checked reading options. `read_edges` describes each; ``None`` leaves it to the source."""

    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    columns: Sequence[str | int] | None = None
    skip: int = 0
    quotes: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    keep_repeats: bool = False
    min_follows: int = 1
    known: Sequence[Ids] = ()
    prefer: Sequence[str] = ()
    low_memory: bool = False

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.separator is not None:
            self.separator = _SEPARATORS.get(self.separator, self.separator)
            if not self.separator or set(self.separator) & set('"\r\n'):
                raise InputError(
                    f"--separator cannot be {self.separator!r}. Give tab, space, or the "
                    "characters between the cells."
                )
        if isinstance(self.columns, str):
            self.columns = [name.strip() for name in self.columns.split(",")]
        if self.skip < 0:
            raise InputError(f"--skip must be 0 or more, not {self.skip}.")
        if self.min_follows < 1:
            raise InputError(f"--min-follows must be 1 or more, not {self.min_follows}.")


def add_reading_options(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    """Add the options of `read_edges` to a parser, as one group.

    With a ``prefix`` they are for a second file, and are left out of the help.
    """
    group = parser.add_argument_group("reading the input")

    def add(flag: str, **details: Any) -> None:
        if prefix:
            details["help"] = argparse.SUPPRESS
        group.add_argument(flag.replace("--", f"--{prefix}"), **details)

    add(
        "--format",
        choices=FORMATS,
        help="table: one edge a row; adjacency: a reader, then its writers; "
        "baskets: one reader's writers a line; matrix: Matrix Market; documents: ids and texts",
    )
    add("--separator", metavar="TEXT", help="what divides the cells: tab, space, ',', '::', ...")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns",
    )
    add("--columns", metavar="A,B", help="the columns to read, by name or by number from 1")
    add("--skip", type=int, metavar="N", help="ignore the first N lines")
    add("--quotes", action=argparse.BooleanOptionalAction, help='whether " encloses cells')
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first with data)")
    add(
        "--keep-repeats",
        action="store_const",
        const=True,
        help="count an edge each time that it occurs, as for clicks",
    )
    add(
        "--min-follows",
        type=int,
        metavar="N",
        help="keep only the readers who follow at least N writers",
    )


def reading_options(namespace: argparse.Namespace, prefix: str = "") -> dict[str, Any]:
    """Return the reading options that were given, as keywords for `read_edges`."""
    prefix = prefix.replace("-", "_")
    flags = [option.name for option in fields(Options) if option.name not in _WITHOUT_FLAGS]
    given = {name: getattr(namespace, prefix + name) for name in flags}
    return {name: value for name, value in given.items() if value is not None}
