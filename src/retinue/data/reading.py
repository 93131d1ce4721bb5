"""The record of how a source was read and what was set aside."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from retinue.messages import counted

_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", " ": "spaces"}
_LISTS = ("adjacency", "baskets")


@dataclass(frozen=True)
class Reading:
    """How a table or a graph was read.

    Attributes
    ----------
    source, format
        The file or kind of object, and the format that it was read as.
    encoding, separator, header
        The text's encoding, what divides its cells, and whether a row of names came first.
    columns, width
        The columns used, and how many there are.
    rows
        Rows of data found; for a graph, pairs of ids found.
    skipped
        Lines that hold no data: titles, comments and blank rows.
    incomplete, first_incomplete
        Rows set aside because an id is missing, and the line of the first.
    tidied
        Cells whose id lost spaces at its ends or a protective apostrophe, or had accents respelt.
    repeated, keep_repeats
        Rows that repeat an earlier edge, and whether they were kept.
    min_follows, filtered_readers, filtered_edges
        The fewest writers that a reader must follow, and what that set aside.
    """

    source: str = "arrays"
    format: str = "arrays"
    encoding: str | None = None
    separator: str | None = None
    header: bool | None = None
    columns: tuple[str, ...] = ()
    width: int | None = None
    rows: int = 0
    skipped: int = 0
    incomplete: int = 0
    first_incomplete: int | None = None
    tidied: int = 0
    repeated: int = 0
    keep_repeats: bool = False
    min_follows: int = 1
    filtered_readers: int = 0
    filtered_edges: int = 0

    def to_dict(self) -> dict[str, Any]:
        """Return the record, ready for JSON."""
        return {**asdict(self), "columns": list(self.columns)}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Reading:
        """Turn `to_dict` back."""
        return cls(**{**record, "columns": tuple(record["columns"])})

    def __str__(self) -> str:
        how = [] if self.format in ("table", "planted", self.source) else [self.format]
        if self.encoding not in (None, "utf-8"):
            how.append(str(self.encoding))
        if self.separator:
            how.append(f"separated by {_SEPARATORS.get(self.separator, repr(self.separator))}")
        if self.header is not None:
            how.append("with a header" if self.header else "no header")
        if self.columns:
            among = f" out of {self.width}" if self.width != len(self.columns) else ""
            how.append(f"columns {' and '.join(self.columns)}{among}")
        rows = counted(self.rows, "pair" if self.format in _LISTS else "row")
        text = f"Read {rows} from {self.source}"
        text += f" ({', '.join(how)})." if how else "."

        repeats = counted(self.repeated, "repeated edge")
        where = f" (first on line {self.first_incomplete})" if self.first_incomplete else ""
        aside = [
            (self.skipped, counted(self.skipped, "title, comment or blank line")),
            (self.incomplete, f"{counted(self.incomplete, 'row')} with a missing id{where}"),
            (self.repeated and not self.keep_repeats, f"{repeats} (--keep-repeats keeps them)"),
            (
                self.filtered_readers,
                f"{counted(self.filtered_readers, 'reader')} with fewer than {self.min_follows} "
                f"follows ({counted(self.filtered_edges, 'edge')})",
            ),
        ]
        if phrases := [phrase for present, phrase in aside if present]:
            text += f" Set aside {'; '.join(phrases)}."
        if self.repeated and self.keep_repeats:
            text += f" Kept {repeats}."
        if self.tidied:
            text += f" Tidied the spaces, accents or apostrophes of {counted(self.tidied, 'id')}."
        return text
