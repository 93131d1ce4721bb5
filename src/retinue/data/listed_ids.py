"""Ids in the order in which a user listed them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retinue.arrays import Vector, frozen
from retinue.data.ids import Ids


@dataclass(frozen=True, eq=False, repr=False)
class ListedIds(Ids):
    """`Ids` whose codes follow the user's order. Make them with `in_order`.

    Attributes
    ----------
    by_id, rows
        The same ids in their canonical order, and the code here of each of those.
    """

    by_id: Ids = field(kw_only=True)
    rows: Vector = field(kw_only=True)

    def keep(self, wanted: NDArray[np.bool_]) -> Ids:
        kept = wanted[self.rows]
        return in_order(self.by_id.keep(kept), np.argsort(self.rows[kept]))

    def __reduce__(self) -> tuple[Any, ...]:
        return in_order, (self.by_id, np.argsort(self.rows))

    def _find_one(self, value: object) -> int:
        code = self.by_id._find_one(value)
        return -1 if code < 0 else int(self.rows[code])


def in_order(ids: Ids, codes: Vector) -> Ids:
    """Return ``ids`` in the order of ``codes``, which has the code of each once."""
    if np.array_equal(codes, np.arange(len(ids))):
        return ids
    spelt = ids.packed.split(b"\0")
    packed = b"".join(spelt[code] + b"\0" for code in codes.tolist())
    return ListedIds(packed, ids.integers, by_id=ids, rows=frozen(np.argsort(codes)))
