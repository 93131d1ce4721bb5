"""Finding the functions and classes of a user's own that a command line names."""

from __future__ import annotations

import builtins
import pkgutil
import runpy
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from traceback import extract_tb
from typing import Any

from retinue.errors import InputError


def function_named(reference: str) -> Any:
    """Return the function ``file.py:name``, or ``module.name`` of an installed module."""
    files: dict[str, dict[str, Any]] = {}
    with redirect_stdout(sys.stderr), blamed_on(files):  # what it prints is not a result
        if ".py:" in reference or reference.endswith(".py"):
            return defined_in_file(reference, files)
        built_in = hasattr(builtins, reference.partition(".")[0])
        try:
            return pkgutil.resolve_name("builtins:" * built_in + reference)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"Cannot find {reference} ({error}). Install its package, or name a file and a "
                "function in it, as in mine.py:split."
            ) from error


def defined_in_file(reference: str, files: dict[str, dict[str, Any]]) -> Any:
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
def blamed_on(paths: Container[str]) -> Iterator[None]:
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
