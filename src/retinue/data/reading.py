"""The record of how a source was read and what was set aside."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import takewhile
from typing import Any

from retinue.messages import counted

_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", " ": "spaces"}
_LISTS = ("adjacency", "baskets")


@dataclass(frozen=True)
class Reading:
    """How a table or a graph was read. A second source is read in the same way.

    Attributes
    ----------
    source, format
        The file or kind of object, and the format that it was read as.
    encoding, separator, header
        The text's encoding, what divides its cells, and whether a row of names came first.
    columns, width
        The names (or numbers from 1) of the columns used, and how many columns there are.
    rows
        Rows of data found. A list gives a row for each of its writers.
    skipped
        Lines that hold no data: titles, comments and blank rows.
    incomplete, first_incomplete
        Rows set aside because an id is missing, and the line of the first.
    tidied
        Cells whose id lost spaces at its ends or a protective apostrophe, or had accents respelt.
    repeated, keep_repeats
        Edges that repeat an earlier one, and whether they were kept.
    min_follows, filtered_readers, filtered_edges
        The fewest writers that a reader must follow, and what that set aside.
    values, min_value, low
        The column of values (False if the user wanted none), the least value of an edge (None
        for any above 0), and how many rows were set aside for a lower one.
    times, dates
        The column of times (False if the user wanted none), and whether it held dates.
    undirected
        Whether every row gave an edge both ways.
    positions, value_position, time_position
        The places, from 0, of those columns, for a second table with no header.
    skip, quotes, sheet, split
        Those options of `read_edges`, as they were given.
    notes
        Sentences on anything else that the user should know.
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
    values: str | bool | None = None
    min_value: float | None = None
    low: int = 0
    times: str | bool | None = None
    dates: bool = False
    undirected: bool = False
    positions: tuple[int, ...] = ()
    value_position: int = 0
    time_position: int = 0
    skip: int = 0
    quotes: bool | None = None
    sheet: str | None = None
    split: str | bool | None = None
    notes: tuple[str, ...] = ()

    def noting(self, sentence: str) -> Reading:
        """Return this record with one more note."""
        return replace(self, notes=(*self.notes, sentence))

    def of_part(self, source: str, rows: int, repeated: int = 0) -> Reading:
        """Return the record of some rows taken from this source: the same layout, new counts."""
        counts = dict.fromkeys(("skipped", "incomplete", "tidied", "low"), 0)
        counts |= {"filtered_readers": 0, "filtered_edges": 0, "min_follows": 1}
        more = {"source": source, "rows": rows, "repeated": repeated, "notes": (), **counts}
        return self.from_dict({**self.to_dict(), "first_incomplete": None, **more})

    def to_dict(self) -> dict[str, Any]:
        """Return the record, ready for JSON."""
        return {name: list(v) if isinstance(v, tuple) else v for name, v in asdict(self).items()}

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Reading:
        """Turn `to_dict` back."""
        fields: dict[str, Any] = {**record}
        if fields.get("header") is not True and all(map(str.isdigit, fields["columns"])):
            fields.setdefault("positions", [int(number) - 1 for number in fields["columns"]])
        fields |= {name: tuple(v) for name, v in fields.items() if isinstance(v, list)}
        return cls(**fields)

    def to_json(self) -> tuple[str, str]:
        """Return the fields that every fit of format 1 has, and apart from them the others."""
        items = list(self.to_dict().items())
        first = dict(takewhile(lambda item: item[0] != "values", items))
        return json.dumps(first), json.dumps(dict(items[len(first) :]), default=float)

    def __str__(self) -> str:
        how = [] if self.format in f"table planted {self.source}".split() else [self.format]
        if self.encoding not in (None, "utf-8"):
            how.append(str(self.encoding))
        if self.separator:
            how.append(f"separated by {_SEPARATORS.get(self.separator, repr(self.separator))}")
        if self.header is not None:
            how.append("with a header" if self.header else "no header")
        if self.columns:
            among = f" out of {self.width}" if self.width != len(self.columns) else ""
            how.append(f"columns {' and '.join(self.columns)}{among}")
        if self.values and self.columns:
            how.append(f"values in column {self.values}")
        if self.times and self.columns:
            how.append(f"times in column {self.times}")
        rows = counted(self.rows, "pair" if self.format in _LISTS else "row")
        text = f"Read {rows} from {self.source}"
        text += f" ({', '.join(how)})." if how else "."
        if self.undirected:
            text += " The graph is undirected, so each edge goes both ways."

        repeats = counted(self.repeated, "repeated edge")
        where = f" (first on line {self.first_incomplete})" if self.first_incomplete else ""
        low = "of 0 or less" if self.min_value is None else f"below {self.min_value:g}"
        aside = [
            (self.skipped, counted(self.skipped, "title, comment or blank line")),
            (self.incomplete, f"{counted(self.incomplete, 'row')} with a missing id{where}"),
            (self.low, f"{counted(self.low, 'row')} with a value {low} (see `min_value`)"),
            (
                self.repeated and not self.keep_repeats,
                f"{repeats} (`keep_repeats=True` keeps them)",
            ),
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
        return " ".join([text, *self.notes])
