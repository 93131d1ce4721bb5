"""Results go to standard output or a file, and everything else to standard error."""

from __future__ import annotations

import io
import json
import math
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from retinue.cli.flags import in_flags
from retinue.errors import InputError
from retinue.io.atomic import Kind, require_replaceable, write_errors
from retinue.messages import printable

if TYPE_CHECKING:
    import pandas as pd


def tell(message: object) -> None:
    """Say something that is not a result, with flags in the place of Python's keywords."""
    print(for_terminal(message), file=sys.stderr)


def for_terminal(message: object) -> str:
    """Return a message with flags for keywords, and with control characters escaped."""
    return "\n".join(map(printable, in_flags(str(message)).split("\n")))


def print_json(value: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_finite(value), indent=1))


def print_values(values: Mapping[str, Any], as_json: bool) -> None:
    """Print named values, one to a line or as a JSON object. Mappings of them go side by side."""
    if as_json:
        return print_json(dict(values))
    nested = all(isinstance(value, Mapping) for value in values.values())
    columns = list(values.values()) if nested else [values]
    rows = [[name, *(_spelled(column[name]) for column in columns)] for name in columns[0]]
    if nested:
        rows = [["", *values], *([cell * (cell != "nan") for cell in row] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_table(table: pd.DataFrame, options: Namespace) -> None:
    """Write a table where ``--output`` and ``--json`` say: by default as CSV on standard output."""
    from retinue.io.writing import write_table

    write_table(table, options.output or sys.stdout, format="json" if options.json else None)


def require_output(path: str | None, kind: Kind, *inputs: str | None) -> None:
    """Refuse, before any work is done, an output that may not be written or is also an input."""
    if path is None:
        return
    for source in filter(None, inputs):
        if os.path.isfile(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise InputError(f"The output {path} is also an input. Choose another name.")
    require_replaceable(path, kind)


@contextmanager
def checked_output() -> Iterator[None]:
    """Make standard output UTF-8, and raise `InputError` unless everything printed arrives.

    Python's own stream is not enough: under ``PYTHONUNBUFFERED`` it ignores a short write, and
    otherwise its last write fails only as the interpreter exits.
    """
    if sys.stdout is not sys.__stdout__:  # the caller collects the output
        yield
        return
    # If standard output was closed, a read-only file takes its place, so that writing fails.
    descriptor = sys.stdout.fileno() if sys.stdout else os.open(os.devnull, os.O_RDONLY)
    raw = _StandardOutput(descriptor, "w", closefd=False)
    stream = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", line_buffering=raw.isatty())
    with stream, redirect_stdout(stream):
        yield


class _StandardOutput(io.FileIO):
    def write(self, data: Any) -> int:
        with write_errors("to standard output"):
            return super().write(data)


def _spelled(value: Any) -> str:
    return format(value, ".6g" if isinstance(value, float) else "")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
