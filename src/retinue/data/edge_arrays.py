"""Operations on the codes at the two ends of sorted edges."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from retinue.data.ids import Ids

if TYPE_CHECKING:
    from retinue.arrays import Vector

Codes = NDArray[np.int32]


def as_keys(reader: Vector, writer: Vector) -> NDArray[np.int64]:
    """Return one number for each pair, in the pairs' order. It is negative if a code is."""
    keys = reader.astype(np.int64)
    keys <<= 32
    keys |= writer
    return keys


def first_copies(reader: Codes, writer: Codes) -> NDArray[np.bool_]:
    """Return which edges differ from the one before."""
    first = np.ones(len(reader), bool)
    first[1:] = (reader[1:] != reader[:-1]) | (writer[1:] != writer[:-1])
    return first


def pool_copies(columns: dict[str, Vector], firsts: Vector) -> None:
    """Give the first copy of each edge the total value and the earliest time of its copies."""
    if (value := columns.get("value")) is not None:
        total = np.add.reduceat(np.nan_to_num(value), firsts, dtype=float)
        value[firsts] = np.where(np.logical_and.reduceat(np.isnan(value), firsts), np.nan, total)
    if (time := columns.get("time")) is not None:
        time[firsts] = np.fmin.reduceat(time, firsts)


def degrees(reader: Codes, num_readers: int) -> Codes:
    """Return each reader's number of edges."""
    starts = np.searchsorted(reader, np.arange(num_readers + 1, dtype=np.int32))
    return np.diff(starts).astype(np.int32)


def drop_unused(codes: Codes, ids: Ids) -> tuple[Codes, Ids]:
    """Return only the ids that occur among the codes, and the codes in their numbering."""
    used = np.zeros(len(ids), bool)
    used[codes] = True
    if used.all():
        return codes, ids
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], ids.keep(used)
