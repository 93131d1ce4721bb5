"""A clear error, in place of a hang, when a forked process uses a library that runs threads."""

import os

from retinue.errors import InputError

_first_user: dict[str, int] = {}  # for each library, the id of the process that started it


def require_unforked(library: str) -> None:
    """Record that this process uses ``library``, and refuse if its parent did before forking.

    JAX and polars start threads when first used. A forked child inherits their queues and locks
    but not the threads, so its first call would wait for ever. Call this before any such use.
    """
    if _first_user.setdefault(library, os.getpid()) != os.getpid():
        raise InputError(
            f"This process was forked after its parent had used {library}, which would hang here. "
            'Start workers by "spawn", as with multiprocessing.get_context("spawn").Pool().'
        )
