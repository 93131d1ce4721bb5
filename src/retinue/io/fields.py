"""The columns that a caller wants, and what the words of a header say about them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from retinue.io.options import Options

# Words of column names: those that say nothing of a column's role, and those that rule out ids.
_NEUTRAL = re.compile(
    "id|ids|idx|index|row|edge|name|node|vertex|key|code|no|screen|unnamed|column|col|field"
)
MEASURE = re.compile(
    "weight|count|rating|score|value|amount|quantity|plays|time|timestamp|date|datetime|year|"
    "created|at|type"
)
TEXT_NAMES = "text abstract body content contents description summary message review"


@dataclass(frozen=True)
class Fields:
    """The columns that a caller wants from a table.

    Attributes
    ----------
    names
        What the caller calls them, in their usual order.
    synonyms
        Other headers that they go by, most telling first. Each entry has one string for each
        field, of lower-case words divided by spaces: ``("source src", "target dst")``.
    free_text
        The fields that hold prose. They may be empty. The others hold ids, which may not.
    refuses_documents
        Whether a table of documents is a mistake, unless the user chooses its columns.
    """

    names: tuple[str, ...]
    synonyms: tuple[tuple[str, ...], ...] = ()
    free_text: tuple[str, ...] = ()
    refuses_documents: bool = False

    @cached_property
    def sides(self) -> dict[str, int]:
        """For each word of a name or synonym, the first field that it is listed for."""
        return {
            word: at
            for synonyms in reversed((self.names, *self.synonyms))
            for at, synonym in enumerate(synonyms)
            for word in synonym.split()
        }

    def words(self, name: Any) -> list[str]:
        """Return the words of a column's name, with the plurals of known ones made singular."""
        return [
            word[:-1] if word not in self.sides and word.removesuffix("s") in self.sides else word
            for word in _words(str(name))
        ]

    def count_known(self, cells: Sequence[str]) -> int:
        """Return how many of the cells are made of nothing but words usual in headers."""
        more = f"doc document label title {TEXT_NAMES}".split() * self.refuses_documents
        return sum(
            all(
                word in self.sides
                or word in more
                or _NEUTRAL.fullmatch(word)
                or MEASURE.fullmatch(word)
                for word in words
            )
            for words in map(self.words, cells)
            if words
        )

    def by_name(self, header: Sequence[Any]) -> list[int] | None:
        """Return the position of each field, if the header has a known name for every one."""
        roles = roles_of(header, self)
        whole = [[role] for role in roles]
        parts = [[] if any(map(MEASURE.fullmatch, r.split())) else r.split() for r in roles]
        for names in [whole] if self.free_text else [whole, parts]:
            for synonyms in (self.names, *self.synonyms):
                found = [_find_role(synonym, names) for synonym in synonyms]
                if len(set(found) - {-1}) < len(found):
                    continue
                # An unknown word in one name alone may make it an attribute: product_colour.
                words = Counter(word for at in found for word in names[at])
                lone = [word for word, count in words.items() if count == 1]
                if names is whole or self.count_known(lone) == len(lone):
                    return found
        return None


def is_preferred(header: Sequence[Any], options: Options) -> bool:
    """Return whether a header has every preferred column. A number is a position, not a name."""
    names = {str(cell).casefold() for cell in header if not str(cell).isdigit()}
    return bool(options.prefer) and all(name.casefold() in names for name in options.prefer)


def roles_of(header: Sequence[Any], fields: Fields) -> list[str]:
    """Return the telling words of each column's name."""
    return [
        " ".join(word for word in words if not _NEUTRAL.fullmatch(word)) or " ".join(words)
        for words in map(fields.words, header)
    ]


def _find_role(synonym: str, names: list[list[str]]) -> int:
    """Return the column with the most telling word and the fewest others, or else -1."""
    for word in synonym.split():
        if found := [at for at, words in enumerate(names) if word in words]:
            return min(found, key=lambda at: len(names[at]))
    return -1


def _words(name: str) -> list[str]:
    """Split a column's name: ``FromNodeId``, ``user_id`` and ``USERID`` all end in ``id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=\w{4})(?=(?:id|name)$))", " ", name)
    return re.findall(r"[^\W\d_]+", spaced.lower())
