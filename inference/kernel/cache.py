"""The folder that keeps compiled kernels between runs. Any trouble with it costs only time."""

from __future__ import annotations

import gzip
import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

MOST_BYTES = 50_000_000
_OUT_OF_REACH = OSError, RuntimeError  # the second, for a user with no home


def fetch(key: str) -> bytes | None:
    """Return what was kept under ``key``, if it is there and whole."""
    with suppress(*_OUT_OF_REACH, EOFError, zlib.error):
        if folder := _folder():
            path = folder / f"{key}.kernel"
            content = gzip.decompress(path.read_bytes())  # its checksum exposes a torn write
            with suppress(OSError):
                os.utime(path)
            return content
    return None


def keep(key: str, content: bytes) -> None:
    """Keep ``content``, and drop the kernels unused for longest if there are now too many."""
    with suppress(*_OUT_OF_REACH):
        if folder := _folder():
            (folder / f"{key}.kernel").write_bytes(gzip.compress(content, mtime=0))
            room = MOST_BYTES
            for path in sorted(folder.glob("?" * len(key) + ".kernel"), key=os.path.getmtime)[::-1]:
                room -= path.stat().st_size
                if room < 0:
                    path.unlink()


def _folder() -> Path | None:
    chosen = os.environ.get("RETINUE_CACHE")
    folder = Path(os.path.expanduser(chosen)) if chosen else user_cache_path("retinue", False)
    if not folder.is_absolute():  # such as "off" or "0"
        return None
    folder.mkdir(0o700, parents=True, exist_ok=True)
    # A kernel is machine code, so whoever can write here could run anything as this user.
    found = folder.stat()
    open_to_others = found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return (
        None if os.name == "posix" and (found.st_uid != os.getuid() or open_to_others) else folder
    )
