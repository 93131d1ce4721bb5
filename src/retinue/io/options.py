"""The options that say how to read a source. `read_edges` describes each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from retinue.data.reading import Reading
from retinue.errors import InputError, require_choice, require_count, require_number

if TYPE_CHECKING:
    from retinue.data.ids import Ids

FORMATS = ("table", "adjacency", "baskets", "matrix", "documents")
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class Options:
    """Checked reading options. One that is None is worked out from the source.

    ``like`` records how an earlier source was read. It answers what this source leaves open.
    """

    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    columns: Sequence[str | int] | None = None
    skip: int = 0
    quotes: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    values: str | int | bool | None = None
    min_value: float | None = None
    times: str | int | bool | None = None
    undirected: bool | None = None
    split: str | bool | None = None
    keep_repeats: bool | None = None
    min_follows: int = 1
    known: Sequence[Ids] = ()
    prefer: Sequence[str] = ()
    low_memory: bool = False
    like: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        if self.format is not None:
            require_choice("format", self.format, *FORMATS)
        for name in ("separator", "split"):
            mark = getattr(self, name)
            if mark is True or mark == "" or set(mark or "") & set('"\r\n'):
                raise InputError(f"`{name}` cannot be {mark!r}. Give tab, space, or characters.")
            setattr(self, name, _SPELT_OUT.get(mark, mark))
        if isinstance(self.columns, str | int):
            self.columns = [name.strip() for name in str(self.columns).split(",")]
        require_count("skip", self.skip, 0)
        require_count("min_follows", self.min_follows)
        require_number("min_value", self.min_value, -math.inf, math.inf)
        self.prefer = self.prefer or self.like.columns
