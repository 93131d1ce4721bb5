"""Writing a file so that a crash or a full disk leaves the earlier one intact."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from retinue.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` only if the block ends without error.

    The folder must exist. A link is followed, and an existing file keeps its permissions.
    A failure to write raises `InputError`.
    """
    given = Path(path).expanduser()
    try:
        # A pipe or a device such as /dev/null must be written to, never replaced.
        if given.exists() and not given.is_file():
            with given.open("wb") as stream:
                yield stream
            return
        target = given.resolve()
        draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
        file = draft.open("xb")
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def require_writable(path: str | os.PathLike[str]) -> None:
    """Raise now the error that `atomic_write` would raise only after the work was done."""
    given = Path(path).expanduser()
    if given.is_dir() or not os.fspath(path):
        raise InputError(f"Cannot write {os.fspath(path)!r}: it is a folder. Give a file's name.")
    try:
        if not given.exists() or given.is_file():
            tempfile.TemporaryFile(dir=given.resolve().parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
