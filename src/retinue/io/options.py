"""The options that say how to read a source, declared once for Python and the command line."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from retinue.errors import InputError

if TYPE_CHECKING:
    from retinue.data.ids import Ids

FORMATS = ("table", "adjacency", "baskets", "matrix", "documents")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass
class Options:
    """Checked reading options. `read_edges` describes each; ``None`` leaves it to the source."""

    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    columns: Sequence[str | int] | None = None
    skip: int = 0
    quotes: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    keep_repeats: bool = False
    min_follows: int = 1
    known: Sequence[Ids] = ()
    prefer: Sequence[str] = ()
    low_memory: bool = False

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise InputError(f"--format must be one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.separator is not None:
            self.separator = _SEPARATORS.get(self.separator, self.separator)
            if not self.separator or set(self.separator) & set('"\r\n'):
                raise InputError(
                    f"--separator cannot be {self.separator!r}. Give tab, space, or the "
                    "characters between the cells."
                )
        if isinstance(self.columns, str):
            self.columns = [name.strip() for name in self.columns.split(",")]
        if self.skip < 0:
            raise InputError(f"--skip must be 0 or more, not {self.skip}.")
        if self.min_follows < 1:
            raise InputError(f"--min-follows must be 1 or more, not {self.min_follows}.")
