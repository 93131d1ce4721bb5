"""Display names for ids."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from retinue.data.ids import Ids, id_text
from retinue.errors import InputError
from retinue.io.files import File, is_file
from retinue.io.table import Fields, read_table

_FIELDS = Fields(("id", "name"), (("id", "name title label"),), free_text=("name",))


class Names:
    """What to call each of ``ids``: its display name, or else the id itself.

    ``source`` is None, a mapping or a Series from ids to names, or any table of ids and names
    that `read_table` reads.
    """

    def __init__(self, ids: Ids, source: Any = None) -> None:
        self._ids, self._names = ids, dict[int, str]()
        if source is None:
            return
        if isinstance(source, Mapping | pd.Series):
            rows = [(id_text(key), str(name)) for key, name in source.items() if pd.notna(name)]
            source = pd.DataFrame(rows, columns=_FIELDS.names)
        source = File(source, None) if is_file(source) else source
        try:
            table = read_table(source, _FIELDS, known=(ids,))
        except InputError:  # a header taken for data matches no id, so there is no need to ask
            table = read_table(source, _FIELDS, header=False, columns=(1, 2))
        listed = table.text("id")
        codes = ids.find(listed)
        if not (codes >= 0).any():
            raise InputError(
                f"None of the named ids, such as {listed[0]!r}, is in the fit, whose ids include "
                f"{str(ids[0])!r}. Give ids in the first column and names in the second."
            )
        self._names = dict(zip(codes.tolist(), table.text("name"), strict=True))

    @classmethod
    def of(cls, ids: Ids, source: Any) -> Names:
        """Read ``source``, unless it has been read already."""
        return source if isinstance(source, Names) else cls(ids, source)

    def __call__(self, codes: Iterable[int]) -> list[str]:
        """Return the name of each code."""
        return [self._names.get(int(code)) or str(self._ids[code]) for code in codes]
