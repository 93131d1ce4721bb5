"""Reading lists of writers: adjacency lists, and baskets, whose reader is the line's number."""

from __future__ import annotations

import io
import re

from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.delimited import COMMENT, Delimited, find_separator
from retinue.io.fields import Fields
from retinue.io.files import File
from retinue.io.lookalikes import find_mark, first_lines
from retinue.io.options import Options
from retinue.io.table import Table, from_columns


def read_lists(file: File, fields: Fields, options: Options) -> Table:
    """Return a row for each writer in each line's list."""
    file.refuse_unsupported()
    start, quotes = options.skip + 1, options.quotes is not False
    adjacency, heads = options.format == "adjacency", None
    if adjacency and (mark := _mark(file, options)):
        heads, file = _behead(file, mark)
    separator = options.separator or find_separator(file, start, quotes=quotes, is_header=None)
    if heads and not options.separator and separator == " " and " " in "".join(heads[start:]):
        separator = ","  # ids hold spaces, so these are lists of one
    text = Delimited(file, separator, quotes)
    if adjacency and not (heads or options.separator):
        _refuse_nested(text, start)

    readers: list[str | None] = []
    writers: list[str | None] = []
    skipped, header = options.skip, options.header
    for line, cells in text.rows(start):
        cells = [heads[line], *cells] if heads else cells
        listed: list[str | None] = [cell for cell in cells[adjacency:] if cell.strip()]
        if not listed and not "".join(cells).strip():
            skipped += 1
        elif header:
            header = False
        else:
            listed = listed or [None]  # a reader who follows nobody is a row with a missing id
            readers += [cells[0].removesuffix(":") if adjacency else str(line)] * len(listed)
            writers += listed
    reading = Reading(
        file.name,
        str(options.format),
        separator=separator,
        header=bool(options.header),
        encoding=file.encoding,
        skipped=skipped,
    )
    return from_columns([readers, writers], fields, reading)


def _mark(file: File, options: Options) -> str | None:
    """Return what sets a reader apart from its list, if that is not the separator."""
    lines = [line for _, line in first_lines(file, options.skip)][bool(options.header) :]
    tabbed = options.separator not in (None, "\t", " ") and any("\t" in line for line in lines)
    mark = find_mark(lines, 0.5) or ("\t" if tabbed else None)
    return None if mark and mark in (options.separator or "") else mark


def _behead(file: File, mark: str) -> tuple[list[str], File]:
    """Return each line's reader, by the line's number, and the file with the lists alone."""
    heads, lists = [""], []
    for line in map(bytes.decode, file.open()):
        head, _, rest = ("" if re.match(COMMENT, line) else line).partition(mark)
        heads.append(head.strip())
        lists.append(re.sub(r"^\[(.*)\]$", r"\1", rest.strip()))
    rests = File(io.StringIO("\n".join(lists) + "\n"), None)
    rests.name, rests.encoding = file.name, file.encoding
    return heads, rests


def _refuse_nested(text: Delimited, start: int) -> None:
    sample = text.sample(start)
    nested = [row for row in sample if set(row.cells[-1].strip()) & set(" ,")]
    if nested and all(len(row.cells) <= 2 for row in sample):
        raise InputError(
            f"{text.file.name}, line {nested[0].line}: {nested[0].cells[-1][:40]!r} could be one "
            "writer or several. Say what divides the ids with --separator."
        )
