"""Numbering ids in little memory: a batch at a time, and then merging the batches' sorted ids."""

from __future__ import annotations

import io
from bisect import bisect_left
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from retinue.data.cells import compact
from retinue.data.ids import Ids
from retinue.data.spelling import sort_key

_BATCH_BYTES = 1 << 22  # of cells numbered at a time, which takes some twenty times as much
_SAMPLES = 1024  # ids sampled from each such amount, to cut the merging into even ranges


class Batches:
    """A column of ids that arrives in pieces. `finish` gives what `Ids.encode` would.

    With ``low_memory`` the pieces are numbered as they come, and otherwise all at once.
    """

    def __init__(self, low_memory: bool) -> None:
        self._low_memory = low_memory
        self._waiting: list[pl.Series] = []
        self._packed: list[bytes] = []
        self._codes: list[NDArray[np.int32]] = []

    def add(self, cells: pl.Series) -> None:
        """Take the next piece."""
        self._waiting.append(cells.alias("id"))
        if not self._low_memory or not len(cells):
            return
        # Small numbers take no more room than their codes would.
        small = cells.dtype in (pl.Int8, pl.Int16, pl.Int32) and not self._codes
        if not small and sum(piece.estimated_size() for piece in self._waiting) >= _BATCH_BYTES:
            self._number_waiting()

    def finish(self) -> tuple[Ids, NDArray[np.int32]]:
        """Return the distinct ids of all the pieces, and the code of each row."""
        if any(map(len, self._waiting)):
            self._number_waiting()
        if len(self._codes) == 1:
            return Ids(self._packed.pop()), self._codes.pop()
        merged, places = _merge(self._packed)
        self._packed.clear()
        codes, end = np.empty(sum(map(len, self._codes)), np.int32), 0
        for place in places:
            batch = self._codes.pop(0)
            codes[end : (end := end + len(batch))] = place[batch]
        return Ids(merged), codes

    def _number_waiting(self) -> None:
        frames, self._waiting = [piece.to_frame() for piece in self._waiting], []
        column = pl.concat(frames, how="vertical_relaxed", rechunk=False).to_series()
        del frames
        ids, codes = Ids.encode(column)
        self._packed.append(ids.packed)
        self._codes.append(codes)


def _merge(lists: list[bytes]) -> tuple[bytes, list[NDArray[np.int32]]]:
    """Return the union of some sorted lists of packed ids, and the codes in it of each list."""
    step = max(1, _BATCH_BYTES // _SAMPLES)
    samples = sorted(_key_at(ids, at) for ids in lists for at in range(0, len(ids), step))
    limits = samples[_SAMPLES::_SAMPLES]
    cuts = [[0, *(_start_of(ids, limit) for limit in limits), len(ids)] for ids in lists]
    places = [np.empty(ids.count(0), np.int32) for ids in lists]
    merged, unfilled, done = io.BytesIO(), list(places), 0
    for spans in zip(*map(pairwise, cuts), strict=True):
        parts = [ids[start:end] for ids, (start, end) in zip(lists, spans, strict=True)]
        union, codes = Ids.encode(compact(Ids(b"".join(parts)).to_series()))
        for at, part in enumerate(parts):
            size = part.count(0)
            unfilled[at][:size] = codes[:size] + done
            unfilled[at], codes = unfilled[at][size:], codes[size:]
        merged.write(union.packed)
        done += len(union)
    return merged.getvalue(), places


def _key_at(packed: bytes, position: int) -> tuple[int, bytes]:
    """Return the key of the id that a byte belongs to or ends."""
    return sort_key(packed[packed.rfind(0, 0, position) + 1 : packed.index(0, position)])


def _start_of(packed: bytes, key: tuple[int, bytes]) -> int:
    """Return where the first id that is not below ``key`` starts."""
    return bisect_left(range(len(packed)), key, key=lambda position: _key_at(packed, position))
