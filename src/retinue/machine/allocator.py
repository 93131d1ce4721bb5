"""The two hints that are given to glibc's memory allocator. Elsewhere they do nothing."""

import ctypes
import platform
from functools import cache

import numpy as np


def reuse_freed_memory() -> None:
    """Have glibc keep freed arrays of up to 30 MB for reuse.

    By default it returns them to the system at once, and a loop that makes many such arrays spends
    half its time on page faults. It raises that threshold to the largest block it has seen freed.
    """
    np.empty(30_000_000, np.uint8)


def return_freed_memory() -> None:
    """Have glibc give the system back the freed memory that it has kept."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
