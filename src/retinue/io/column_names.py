"""The usual names of columns, and what they say about a column's role."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Names of a reader's column and of its writer's. An earlier pair, or word, goes before a later.
PAIRS = (
    ("reader", "writer"),
    ("follower subscriber fan", "followee followed following leader"),
    (
        "user customer visitor session member person buyer listener basket order account "
        "student kunde benutzer client cliente usuario utilisateur",
        "item product movie artist song track book article paper page venue business subreddit "
        "tag followee followed following follows friend course film hashtag "
        "artikel produkt produit producto",
    ),
    ("follower subscriber fan", "user account"),
    ("source src from", "target dst dest destination to tgt"),
    ("citing", "cited"),
    ("following", "followed followee"),
    ("paper article page", "reference citation cites link"),
    ("sender", "receiver recipient"),
    ("package", "dependency dependencies"),
    ("who", "whom"),
    ("subject", "object"),
    ("start", "end"),
)
MEASURES = "rating score stars weight sign value count plays playcount amount quantity qty strength"
VALUES = f"{MEASURES} click clicked like liked vote trust play purchased bought"
TIMES = "time timestamp date datetime year created at"
MOMENTS = "timestamp datetime date time"  # the names that are enough to mark the times of edges
TEXTS = "text abstract body content description summary message review tokens"
DOCUMENT_IDS = "id doc document docid paper pmid doi page article url post file name key package"
LABELS = "label class category section"
REFERENCES = "reference citation cites link outlink"
_NEUTRAL = "id idx index row edge name node vertex key code no screen unnamed column col field is"

# For each word of a pair: 0 if it is first listed for readers, and 1 if for writers.
_SIDE = {word: at for pair in reversed(PAIRS) for at in (0, 1) for word in pair[at].split()}
_USUAL = {*_SIDE, "by", "type", "title"}
_USUAL |= set(f"{VALUES} {TIMES} {TEXTS} {DOCUMENT_IDS} {LABELS} {_NEUTRAL}".split())


def words_of(name: str) -> list[str]:
    """Split a name into singular words: ``UserIds``, ``user_id`` and ``USERID`` are alike."""
    breaks = r"(?<=[a-z])(?=[A-Z])|(?i:(?<=\w{4})(?=(?:id|name)$)|(?<=ed)(?=by$))"
    spaced = " ".join(re.findall(r"[^\W\d_]+", re.sub(breaks, " ", name[:100]).lower()))
    words = spaced.replace("followed by", "follower").split()
    return [w[:-1] if w not in _USUAL and w.removesuffix("s") in _USUAL else w for w in words]


def role_of(name: str) -> str:
    """Return the words of a name that say what the column holds: ``user`` for ``user_id``."""
    words = words_of(name)
    return " ".join([word for word in words if word not in _NEUTRAL.split()] or words)


def count_usual(cells: Sequence[str]) -> int:
    """Return how many of the cells are made of nothing but the words of usual names."""
    return sum(bool(words) and _USUAL.issuperset(words) for words in map(words_of, cells[:100]))


def is_named(name: str, choices: str) -> bool:
    """Return whether a column's role is made of nothing but the words in ``choices``."""
    role = role_of(name).split()
    return bool(role) and set(role) <= set(choices.split())


def find_named(names: Sequence[str], choices: str) -> int | None:
    """Return the position of the column whose role comes first in ``choices``, if any does."""
    roles = [role_of(name) for name in names]
    return next((roles.index(word) for word in choices.split() if word in roles), None)


def lean(name: str) -> int:
    """Return a number that is negative for a reader's name, and positive for a writer's."""
    words = role_of(name).split()
    if "by" in words:  # whoever "cited_by" or "bought_by" lists is the reader
        return -2
    sides = {_SIDE[word] for word in words if word in _SIDE}
    return (1 in sides) - (0 in sides)


def find_pair(names: Sequence[str]) -> list[int] | None:
    """Return the positions of the reader's column and the writer's, if both have known names."""
    roles = [role_of(name).split() for name in names]
    measures = {"by", *MEASURES.split(), *TIMES.split(), "type"}
    simple = [role if len(role) == 1 else [] for role in roles]
    compound = [[] if measures.intersection(role) else role for role in roles]
    for words in (simple, compound):
        for pair in PAIRS:
            reader, writer = (_find_word(words, choices) for choices in pair)
            if reader is None or writer is None or reader == writer:
                continue
            # A strange word in only one of the names may make it an attribute: product_colour.
            if _USUAL.issuperset(set(words[reader]) ^ set(words[writer])):
                return [reader, writer]
    return None


def _find_word(names: list[list[str]], choices: str) -> int | None:
    """Return the position of the shortest name that has the earliest word of ``choices``."""
    for word in choices.split():
        if found := [at for at, words in enumerate(names) if word in words]:
            return min(found, key=lambda at: len(names[at]))
    return None
