"""Read-only arrays mapped from temporary files, which take up memory only while they are read.

A process of a sharded cluster works on a part of the graph, and keeps the whole of it this way.
"""

from __future__ import annotations

import mmap
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from retinue.errors import InputError
from retinue.machine.allocator import return_freed_memory

_SMALL = 2**16  # arrays of fewer bytes stay in memory
_RUN = 2**20  # entries read at a time
_maps: WeakSet[mmap.mmap] = WeakSet()
_lock = Lock()


def keep(*pieces: NDArray[Any]) -> NDArray[Any]:
    """Return the pieces joined into one array, on disk unless it is small."""
    if sum(piece.nbytes for piece in pieces) < _SMALL:
        return np.concatenate(pieces)
    with needing_room(), tempfile.TemporaryFile() as file:
        for piece in pieces:
            file.write(np.ascontiguousarray(piece).data)
        file.flush()
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with _lock:
        _maps.add(pages)
    return np.frombuffer(pages, pieces[0].dtype).reshape(-1, *pieces[0].shape[1:])


def spill(*holders: Any) -> None:
    """Replace the large arrays in some dictionaries or objects by equal arrays on disk.

    This is done in place, even to a frozen object, so that the memory is freed whoever else refers
    to the object. No value changes.
    """
    tables = [holder if isinstance(holder, dict) else vars(holder) for holder in holders]
    places = [(table, name) for table in tables for name in table if _in_memory(table[name])]
    arrays = {id(holder[name]): holder[name] for holder, name in places}
    kept = {key: keep(array) for key, array in arrays.items()}
    for holder, name in places:
        holder[name] = kept[id(holder[name])]
    del arrays
    release()


def release() -> None:
    """Return to the system the pages that have been read from spilled arrays.

    If there are such arrays, memory is scarce, so glibc is also asked for the freed memory that it
    keeps for reuse. A process that has spilled nothing is left alone.
    """
    if _drop_pages():
        return_freed_memory()


def runs(length: int) -> Iterator[slice]:
    """Yield slices that cover ``length`` entries, dropping the pages read after each."""
    for start in range(0, length, _RUN):
        yield slice(start, start + _RUN)
        _drop_pages()


def select(array: NDArray[Any], wanted: NDArray[np.bool_]) -> NDArray[Any]:
    """Return ``array[wanted]``, reading a run at a time."""
    chosen, done = np.empty(np.count_nonzero(wanted), array.dtype), 0
    for run in runs(len(array)):
        piece = array[run][wanted[run]]
        chosen[done : done + len(piece)] = piece
        done += len(piece)
    return chosen


@contextmanager
def needing_room() -> Iterator[None]:
    """Turn a failure to write a temporary file into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write a temporary file: {error.strerror}. Point TMPDIR at a disk with room."
        ) from error


def _in_memory(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.nbytes < _SMALL:
        return False
    while isinstance(value, np.ndarray):
        value = value.base
    return not isinstance(getattr(value, "obj", None), mmap.mmap)


def _drop_pages() -> bool:
    with _lock:
        maps = list(_maps)
    for pages in maps:
        pages.madvise(mmap.MADV_DONTNEED)
    return bool(maps)
