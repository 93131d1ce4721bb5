"""Writing files so that nothing is lost. Every output goes through `atomic_write`.

One rule decides whether an output may replace a file: **the file must be empty, or an earlier
output of the same kind.** A fit is known by its first bytes. Nothing in a table tells ours from a
user's own, so retinue records a checksum of every other file that it writes, and knows those by it.
A file that was edited since then has another checksum, and is safe too.
"""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

import platformdirs

from retinue.errors import InputError

FilePath = str | os.PathLike[str]
Kind = Literal["fit", "table", "report", "plot", "graph"]  # a checkpoint is a fit

# Every fit begins with the ZIP entry of its header, so even one that is cut short is known by it.
_FIT_START = re.compile(rb"PK\x03\x04.{26}fit\.json", re.DOTALL)


def as_path(path: FilePath) -> Path:
    """Return a path with a leading ``~`` expanded, if it names a known home folder."""
    return Path(os.path.expanduser(path))


def require_replaceable(path: FilePath, kind: Kind) -> None:
    """Refuse a path where writing would fail, or would destroy anything but an earlier output.

    `atomic_write` checks this itself. Call it before long work, to refuse before that is done.
    """
    target = as_path(path)
    with write_errors(path):
        if target.is_dir() or os.path.basename(path) == "":
            raise InputError(f"Cannot write {os.fspath(path)!r}: it is a folder. Name a file.")
        if is_stream(target):
            return
        tempfile.TemporaryFile(dir=Path(os.path.realpath(target)).parent).close()
        try:
            target.open("r+b").close()  # a file that was made read-only stays as it is
        except FileNotFoundError:
            return
        if not (target.is_file() and _is_empty_or_ours(target, kind)):
            ours = "a retinue fit" if kind == "fit" else f"a {kind} as retinue wrote it"
            raise InputError(
                f"{path} exists and is not {ours}, so it was left alone. "
                "Choose another name, or remove the file."
            )


@contextmanager
def atomic_write(path: FilePath, kind: Kind) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` only if the block ends without error.

    The folder must exist. A symbolic link is followed, and an existing file keeps its permissions.
    A failure to write raises `InputError`, and so does a file that may not be replaced.
    """
    require_replaceable(path, kind)
    target = as_path(path)
    with write_errors(path):
        if is_stream(target):
            with target.open("wb") as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            if kind != "fit":
                _record(draft, kind)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def write_errors(name: FilePath) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into an `InputError` that names the output."""
    try:
        yield
    except BrokenPipeError:  # the reader has had enough, as `head` does, which needs no message
        raise
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror or error}.") from error


def is_stream(path: FilePath) -> bool:
    """Return whether a path is a pipe or a device such as /dev/null, with no content to lose."""
    with write_errors(path):
        return Path(path).is_fifo() or Path(path).is_char_device()


def _is_empty_or_ours(path: Path, kind: Kind) -> bool:
    size = path.stat().st_size
    if size == 0:
        return True
    if kind == "fit":
        with path.open("rb") as file:
            return bool(_FIT_START.match(file.read(64)))
    records = _records().read_bytes() if os.path.isfile(_records()) else b""
    # The size alone rules out nearly every file, which spares reading a large one.
    return f"{kind} {size} ".encode() in records and _fingerprint(path, kind) in records


def _record(path: Path, kind: Kind) -> None:
    # If this fails, as with a read-only home, the output is still good. It only stays protected.
    with suppress(OSError):
        _records().parent.mkdir(parents=True, exist_ok=True)
        with _records().open("ab") as records:
            records.write(_fingerprint(path, kind))


def _records() -> Path:
    return platformdirs.user_state_path("retinue", appauthor=False) / "outputs.txt"


def _fingerprint(path: Path, kind: Kind) -> bytes:
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{kind} {path.stat().st_size} {checksum}\n".encode()
