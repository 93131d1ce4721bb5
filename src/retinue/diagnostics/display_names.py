"""Display names for ids."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from retinue.data.ids import Ids
from retinue.data.spelling import id_text
from retinue.io.name_tables import read_names


class Names:
    """What to call each of ``ids``: its display name, or else the id itself.

    ``source`` is None, a mapping or a Series from ids to names, or a table of ids and names.
    """

    def __init__(self, ids: Ids, source: Any = None) -> None:
        self._ids, self._names = ids, dict[int, str]()
        if source is None:
            return
        if isinstance(source, Mapping | pd.Series):
            rows = [(id_text(key), str(name)) for key, name in source.items() if pd.notna(name)]
            source = pd.DataFrame(rows, columns=["id", "name"])
        codes, names = read_names(source, ids)
        self._names = dict(zip(codes.tolist(), names, strict=True))

    @classmethod
    def of(cls, ids: Ids, source: Any) -> Names:
        """Read ``source``, unless it has been read already."""
        return source if isinstance(source, Names) else cls(ids, source)

    def __call__(self, codes: Iterable[int]) -> list[str]:
        """Return the name of each code."""
        return [self._names.get(int(code)) or str(self._ids[code]) for code in codes]
