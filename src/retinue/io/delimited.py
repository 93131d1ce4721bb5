"""Splitting delimited text into cells, and finding what it is delimited by."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from typing import IO, NamedTuple

import polars as pl

from retinue.errors import InputError
from retinue.io.files import File

SAMPLE_ROWS = 1000
TITLE_ROWS = 20  # how far down a header is looked for
_BLOCK_BYTES = 1 << 22
_SEPARATORS = ("\t", ";", ",", "::", "|")
_UNIT = "\x1f"  # stands in for a separator of several characters
# "#jax" and "c#" are ids, so only a mark that stands alone opens a comment.
COMMENT = r"(?m)^(?:[#%]+(?:[ \t].*)?|```\w*)$"


class Row(NamedTuple):
    """The cells of a record, and the line on which it starts. A comment has no cells."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells that hold something."""
        return sum(bool(cell.strip()) for cell in self.cells)


class QuoteError(InputError):
    """Quotation marks that do not pair up as CSV's do."""


@dataclass(frozen=True)
class Delimited:
    """A text file with its separator. A space stands for any run of spaces and tabs."""

    file: File
    separator: str
    quotes: bool = True

    def rows(self, start: int) -> Iterator[Row]:
        """Yield every record from line ``start`` on."""
        return self._rows(self._open(start), start)

    def sample(self, start: int) -> list[Row]:
        """Return the first records from line ``start`` on that hold something."""
        return list(islice((row for row in self.rows(start) if row.filled), SAMPLE_ROWS))

    def blocks(self, start: int, width: int) -> Iterator[pl.DataFrame]:
        """Yield the records from line ``start`` on, a few megabytes at a time.

        Each frame has ``width`` columns of text, one more for any surplus cells, then ``line``.
        """
        stream, line = self._open(start), start
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            if (frame := self._split_quickly(block, width)) is not None:
                yield frame.with_columns(line=pl.int_range(line, line + len(frame)))
                line += len(frame)
                continue
            end = stream.tell()
            begin = stream.seek(end - len(block))
            rows = []
            for row in self._rows(stream, line):
                rows.append(row)
                if stream.tell() >= end:
                    break
            yield frame_of(rows, width)
            end = stream.tell()
            line += stream.read(end - stream.seek(begin)).count(b"\n")

    def _open(self, start: int) -> IO[bytes]:
        stream = self.file.open()
        for _ in islice(stream, start - 1):
            pass
        return stream

    @property
    def _delimiter(self) -> str:
        return self.separator if len(self.separator.encode()) == 1 else _UNIT

    def _rows(self, stream: IO[bytes], line: int) -> Iterator[Row]:
        csv.field_size_limit(2**31 - 1)  # one cell may hold a whole book
        comment, lines = re.compile(COMMENT), map(bytes.decode, stream)
        for text in lines:
            used = 1
            cells: list[str]
            if comment.match(text):
                cells = []
            elif self.quotes and '"' in text:
                cells, used = self._split_quoted(chain([text], lines), line)
            elif self.separator == " ":
                cells = re.findall(r"[^ \t\n]+", text)
            else:
                cells = text[:-1].split(self.separator)
            yield Row(line, cells)
            line += used

    def _split_quoted(self, lines: Iterator[str], line: int) -> tuple[list[str], int]:
        if self.separator == " ":
            lines = (text.replace("\t", " ").rstrip() + "\n" for text in lines)
        lines = map(str.replace, lines, repeat(self.separator), repeat(self._delimiter))
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise QuoteError(
                f"{self.file.name}, line {line}: a quotation mark is not closed at the end of its "
                "cell. Mend it, or pass --no-quotes if quotation marks are ordinary text here."
            ) from error
        return [cell.replace(self._delimiter, self.separator) for cell in cells], reader.line_num

    def _split_quickly(self, block: bytes, width: int) -> pl.DataFrame | None:
        """Split a block with polars, unless that might differ from `_rows`.

        polars is many times faster than `csv`, but its result for stray quotes is undefined.
        """
        delimiter = self._delimiter
        if b"#" in block or b"%" in block or b"`" in block:
            block = pl.Series([block.decode()]).str.replace_all(COMMENT, "").cast(pl.Binary).item()
        if quoted := self.quotes and b'"' in block:
            if delimiter != self.separator or delimiter == " ":
                return None
            mark = f"\\x{ord(delimiter):02x}"
            cell = f'(?:"(?:[^"\\n]|"")*"|[^"\\n{mark}]*)'
            if not pl.Series([block.decode()]).str.contains(f"^(?:{cell}[{mark}\\n])*$").item():
                return None
        block = delimiter.join(map(str, range(width + 1))).encode() + b"\n" + block
        if delimiter == " ":
            block = block.replace(b"\t", b" ")
            while b"  " in block:
                block = block.replace(b"  ", b" ")
            block = block.replace(b"\n ", b"\n")
        elif delimiter != self.separator:
            block = block.replace(self.separator.encode(), delimiter.encode())
        try:
            return pl.read_csv(
                block, separator=delimiter, quote_char='"' if quoted else None, infer_schema=False
            )
        except (pl.exceptions.ComputeError, pl.exceptions.SchemaError):  # a row is far too wide
            return None


def frame_of(rows: Sequence[Row], width: int) -> pl.DataFrame:
    """Return rows in the shape that `Delimited.blocks` yields."""
    columns = [
        [cells[at] or None if at < len(cells) else None for _, cells in rows] for at in range(width)
    ]
    columns.append(["".join(cells[width:]) or None for _, cells in rows])
    frame = pl.DataFrame([pl.Series(str(at), cells, pl.String) for at, cells in enumerate(columns)])
    return frame.with_columns(line=pl.Series([row.line for row in rows], dtype=pl.Int64))


def find_separator(
    file: File, start: int, *, quotes: bool, is_header: Callable[[list[str]], bool] | None
) -> str:
    """Return the separator that splits the first rows from line ``start`` most evenly.

    One that reveals a header, as ``is_header`` judges, goes before the others. With no
    ``is_header`` the text is lists: they differ in length, and many may hold a single cell.
    """
    ragged = is_header is None
    samples = {}
    for separator in _SEPARATORS:
        text = Delimited(file, separator, quotes)
        try:
            rows = text.sample(start)
        except QuoteError:  # a wrong separator upsets the quotes, but so may one bad row
            rows = []
            with suppress(QuoteError):
                rows.extend(islice((row for row in text.rows(start) if row.filled), SAMPLE_ROWS))
            if len(rows) < 2:
                rows = replace(text, quotes=False).sample(start)
        body = rows[len(rows) // 2 :]  # clear of any title
        split = sum(len(row.cells) > 1 for row in (rows if ragged else body))
        if split and (ragged or 2 * split >= len(body)) and not _is_spaced(body):
            samples[separator] = rows
    if not samples:
        return " "
    if is_header:
        headed = {
            separator: rows
            for separator, rows in samples.items()
            if any(is_header(row.cells) for row in rows[:TITLE_ROWS])
        }
        samples = headed or samples
    if "\t" in samples:
        return "\t"

    def evenness(rows: list[Row]) -> int:
        if ragged:
            return sum(len(row.cells) > 1 for row in rows)
        return max(Counter(len(row.cells) for row in rows if len(row.cells) > 1).values())

    most = max(map(evenness, samples.values()))
    best, *tied = (separator for separator, rows in samples.items() if evenness(rows) == most)
    line, cells = samples[best][-1]
    decimal_commas = tied == [","] and not re.search(r"(?<!\d),|,(?!\d)", best.join(cells[:2]))
    if tied and not (decimal_commas and (len(cells) > 2 or "," not in cells[0])):
        raise InputError(
            f"{file.name}, line {line}: the cells could be divided by {best!r} or by {tied[0]!r}. "
            "Say which with --separator."
        )
    return best


def _is_spaced(rows: list[Row]) -> bool:
    """Return whether spaces divide the ids, as in KONECT's ``1 2<tab>5`` or networkx's lists."""
    return all(re.match(r" *\d+ +\d+( |$)|\S+ \S+ \{", row.cells[0]) for row in rows)
