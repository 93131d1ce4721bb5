"""Keeping compiled kernels between runs, in JAX's persistent compilation cache.

JAX's cache is a setting of the whole process. It is switched on only while a kernel compiles, so
that the user's own JAX programs are not affected.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import jax
from jax.experimental.compilation_cache import compilation_cache
from platformdirs import user_cache_path

T = TypeVar("T")
MOST_BYTES = 50_000_000
_lock = Lock()


def with_cache(compile_kernel: Callable[[], T]) -> T:
    """Compile a kernel, or load it from the cache. Any trouble with the cache costs only time."""
    with _lock:
        users_own = jax.config.values["jax_compilation_cache_dir"]
        if users_own or not (folder := _folder()):
            return compile_kernel()
        with suppress(Exception), _cache_in(folder):  # JAX does not say how its cache may fail
            return compile_kernel()
        kernel = compile_kernel()
        # The kernel compiles, so the cache was at fault. JAX never replaces a damaged entry.
        with suppress(OSError):
            for entry in [*folder.glob("jit_*-cache"), *folder.glob("jit_*-atime")]:
                entry.unlink()
        return kernel


@contextmanager
def _cache_in(folder: Path) -> Iterator[None]:
    settings = {
        "jax_compilation_cache_dir": str(folder),
        "jax_compilation_cache_max_size": MOST_BYTES,
        "jax_persistent_cache_min_compile_time_secs": 0.0,
        "jax_raise_persistent_cache_errors": True,
    }
    before = {name: jax.config.values[name] for name in settings}
    try:
        _configure(settings)
        yield
    finally:
        _configure(before)


def _configure(settings: dict[str, Any]) -> None:
    for name, value in settings.items():
        jax.config.update(name, value)  # type: ignore[no-untyped-call]
    compilation_cache.reset_cache()  # or JAX goes on with the folder that it saw first


def _folder() -> Path | None:
    """Return the cache's folder, or None if it is switched off, out of reach or not safe."""
    chosen = os.environ.get("RETINUE_CACHE")
    try:
        folder = Path(os.path.expanduser(chosen)) if chosen else user_cache_path("retinue", False)
        if not folder.is_absolute():  # such as "off" or "0"
            return None
        folder.mkdir(0o700, parents=True, exist_ok=True)
        found = folder.stat()
    except (OSError, RuntimeError):  # the second, for a user with no home
        return None
    # A kernel is machine code, so whoever can write here could run anything as this user.
    open_to_others = found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    is_safe = os.name != "posix" or (found.st_uid == os.getuid() and not open_to_others)
    return folder if is_safe else None
