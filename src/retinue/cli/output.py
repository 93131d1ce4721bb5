"""Results go to standard output or a file, and everything else to standard error."""

from __future__ import annotations

import json
import math
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from retinue.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def tell(message: object) -> None:
    """Say something that is not a result."""
    print(message, file=sys.stderr)


def print_json(value: Any) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_finite(value), indent=1))


def print_values(values: Mapping[str, Any], as_json: bool) -> None:
    """Print named values, one to a line or as a JSON object."""
    if as_json:
        return print_json(dict(values))
    width = max(map(len, values))
    for name, value in values.items():
        print(f"{name:<{width}}  {format(value, '.6g' if isinstance(value, float) else '')}")


def print_table(table: pd.DataFrame, path: str | None) -> None:
    """Write CSV to a file, or to standard output."""
    from retinue.io.writing import write_table

    write_table(table, path or sys.stdout)


def printable(value: object) -> str:
    """Spell an id so that it cannot move a terminal's cursor or break a line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def require_output(path: str | None, *inputs: str | None) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of the inputs."""
    from retinue.io.atomic import require_writable

    if path is None:
        return
    require_writable(path)
    for source in filter(None, inputs):
        if os.path.isfile(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise InputError(f"The output {path} is also an input. Choose another name.")


def require_result(path: str | None, *inputs: str | None) -> None:
    """Refuse what `require_output` does, and a table, page or plot in the place of a fit."""
    from retinue.io.archive import holds_fit

    require_output(path, *inputs)
    if path is not None and holds_fit(path):
        raise InputError(f"{path} is a fit, which this output would destroy. Choose another name.")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
