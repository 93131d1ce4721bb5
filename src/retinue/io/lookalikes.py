"""Text that would pass for a table of edges but is something else: lists, or prose."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice

from retinue.errors import InputError
from retinue.io.columns import DATE
from retinue.io.delimited import COMMENT, SAMPLE_ROWS
from retinue.io.files import File

_OTHERWISE = "If it is a table of edges after all, pass --format table."
_MARKS = (":", "->", "=>")
_SMALL_WORDS = re.compile("the|an|and|of|to|in|is|it|that|was|for|on|with|this|not|are|some|my")
# What divides cells and not clauses. Prose has 1,000 and "Go," she said.
_DIVIDED = re.compile(r"""^\S+[,;] |\t|\||::|[,;]([^\s"'\d]|["']\w| ?\d+$)|\D[,;]\d""")


def first_lines(file: File, skip: int) -> list[tuple[int, str]]:
    """Return the numbers and text of the first lines that are neither blank nor comments."""
    lines = islice(enumerate(map(bytes.decode, file.open()), 1), skip, None)
    filled = ((at, line.strip()) for at, line in lines if not re.match(COMMENT, line))
    return list(islice((pair for pair in filled if pair[1]), SAMPLE_ROWS))


def find_mark(lines: Sequence[str], share: float) -> str | None:
    """Return what follows the reader, if a ``share`` of lines are lists like ``ann: bob, cy``.

    Ids such as ``user:7`` and ``Dune: Part Two`` hold a colon too, and must not count.
    """
    # A lone id says nothing: it may be a reader who follows nobody.
    lines = [line for line in lines if re.search(r"\w.*[\s,;|:>]", line[:999])]
    for mark in _MARKS:
        split = [line.partition(mark) for line in lines if not DATE.match(line)]
        lists = [(h.strip(), rest) for h, found, rest in split if found and _is_head(h, rest)]
        if not lists or len(lists) < share * len(lines):
            continue
        heads, rests = {head for head, _ in lists}, [rest for _, rest in lists if rest]
        # In a table, what follows a mark inside the first id is not set out like the next cell.
        spaced = all(re.fullmatch(r"\s+([^\t,;|]|[,;] )*[,;]*|(\t[^\t]+)+", rest) for rest in rests)
        listed = {re.split("[\t,;|]", rest)[0].strip() for rest in rests}
        if spaced and not any(" " in head for head in heads):
            return mark
        if len(heads) >= 0.9 * len(lists) and (spaced or heads & listed):
            return mark
    return None


def refuse_lists(name: str, lines: Sequence[tuple[int, str]]) -> None:
    """Raise if each line is a reader, a mark and its writers."""
    if mark := find_mark([line for _, line in lines], 0.7):
        at, line = next(pair for pair in lines if mark in pair[1])
        raise InputError(
            f"{name}, line {at}: {line[:40]!r} looks like a reader and then a list of its "
            f"writers. Pass --format adjacency. {_OTHERWISE}"
        )


def refuse_lists_in_cells(name: str, pairs: Sequence[tuple[str, str]]) -> None:
    """Raise if each reader has one row, in which the writer's cell is a list."""
    readers = {reader for reader, _ in pairs}
    split = [(r, cell, {*map(str.strip, re.split("[,;|]", cell))}) for r, cell in pairs]
    lists = [(reader, cell, parts) for reader, cell, parts in split if len(parts) > 1]
    if len(readers) < len(pairs) or not lists:
        return
    bracketed = all(re.fullmatch(r"\[.*\]|", cell) for _, cell in pairs)
    # "Lee, Ann" is one id, but its parts are then not the ids of other rows.
    if bracketed or 2 * sum(bool(readers & parts - {r}) for r, _, parts in lists) >= len(pairs):
        raise InputError(
            f"{name}: the writer {lists[0][1][:40]!r} looks like a list of several. Give one edge "
            f"a row, or lines such as 'ann: bob, cy' with --format adjacency. {_OTHERWISE}"
        )


def refuse_prose(name: str, lines: Sequence[tuple[int, str]]) -> None:
    """Raise if the lines are sentences, with nothing but their own punctuation to divide them."""
    text = "\n".join(line for _, line in lines)
    words = text.split()
    keyed = sum(bool(_DIVIDED.search(line)) for _, line in lines)
    plain = [word for word in words if re.fullmatch(r"\W*[^\W\d_]+\W*", word) and word.islower()]
    if len(words) <= 3 * len(lines) or 2 * keyed > len(lines) or 2 * len(plain) < len(words):
        return
    sentences = sum(bool(re.search(r"\w\w[.!?]\W*$", word)) for word in plain)
    small = sum(bool(_SMALL_WORDS.fullmatch(word)) for word in plain)
    if 40 * sentences >= len(words) or (6 * small >= len(words) and "," not in text):
        at, line = max(lines[:5], key=lambda pair: len(pair[1]))
        raise InputError(
            f"{name}, line {at}: {line[:40]!r} looks like prose, not an edge. Give a reader and a "
            f"writer on each line, or pass --format documents to model texts. {_OTHERWISE}"
        )


def _is_head(head: str, rest: str) -> bool:
    return bool(head.strip()) and not (re.search('[\t,;|"{]', head) or rest.startswith((":", "//")))
