"""The record of how documents and their links were read."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from retinue.arrays import Vector
from retinue.data.reading import Reading
from retinue.data.text_rules import SAVED, TextRules
from retinue.messages import counted

_LAYOUTS = ("table", "links")


@dataclass(frozen=True)
class Intake:
    """How documents and links were read, and what was set aside.

    Attributes
    ----------
    sources
        A sentence on how each source was read.
    columns, width
        The columns of a table that held the ids, if any, and the text, and how many it had.
        A matrix has only a width.
    rules
        How text became words. New documents are split the same way.
    min_documents, rare_words
        The fewest documents that a word must be in, and how many words that dropped.
    references
        The table's column of links, if it was read.
    repeated_documents, other_files
        Rows that repeat an earlier one, and a folder's files that are not text.
    self_links, unknown_links, unknown_example
        Links set aside: from a document to itself, and with an end that is no document.
    table, links
        How the table and the links were laid out, so that new ones are read in the same way.
    """

    sources: Sequence[str] = ()
    columns: Sequence[str] = ()
    width: int | None = None
    rules: TextRules = field(default_factory=TextRules)
    min_documents: int = 1
    rare_words: int = 0
    references: str | None = None
    repeated_documents: int = 0
    other_files: int = 0
    self_links: int = 0
    unknown_links: int = 0
    unknown_example: str | None = None
    table: Reading | None = None
    links: Reading | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the two layouts, ready for JSON."""
        nested = ("rules", *_LAYOUTS)
        return {k: v for k, v in vars(self).items() if k not in nested} | self.rules.to_dict()

    def to_arrays(self) -> dict[str, Vector]:
        """Return the record as arrays of JSON's bytes, which `from_arrays` turns back."""
        parts = {"intake": self} | {f"{name}_layout": getattr(self, name) for name in _LAYOUTS}
        return {
            name: np.frombuffer(json.dumps(part.to_dict(), default=float).encode(), np.uint8)
            for name, part in parts.items()
            if part is not None
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Vector]) -> Intake:
        """Rebuild the record."""
        record = json.loads(arrays["intake"].tobytes())
        for name in _LAYOUTS:
            if f"{name}_layout" in arrays:
                record[name] = Reading.from_dict(json.loads(arrays[f"{name}_layout"].tobytes()))
        others = {name: value for name, value in record.items() if name not in SAVED}
        return cls(rules=TextRules.from_dict(record), **others)

    def __str__(self) -> str:
        aside = [
            (self.repeated_documents, "repeated row", ""),
            (self.other_files, "file", " not named as text"),
            (self.rare_words, "word", f" in fewer than {counted(self.min_documents, 'document')}"),
            (self.self_links, "self-link", ""),
            (self.unknown_links, "link", f" with an unknown id, such as {self.unknown_example!r}"),
        ]
        phrases = [counted(number, noun) + rest for number, noun, rest in aside if number]
        return "\n".join([*self.sources, *[f"Set aside {'; '.join(phrases)}."] * bool(phrases)])
