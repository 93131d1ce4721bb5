"""Splitting delimited text into cells, and finding what it is delimited by."""

from __future__ import annotations

import csv
import io
import re
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, NamedTuple

import polars as pl

from retinue.errors import InputError
from retinue.io.column_names import count_usual
from retinue.io.options import Options
from retinue.machine.spill import needing_room

SAMPLE_ROWS = 1000
TITLE_ROWS = 20  # how far down a header is looked for
_BLOCK_BYTES = 1 << 22
_SEPARATORS = ("\t", ";", ",", "::", "|")
_UNIT = "\x1f"  # stands in for a separator of several characters
# A comment, a Markdown fence or a ruled line. "#jax" and "c#" are ids, so a comment's mark must
# stand alone.
COMMENT = r"(?m)^(?:[#%]+(?:[ \t].*)?|```\w*|(?:[+: ]*---|\|[: ]*-)[-|+: ]*)$"
# How databases and spreadsheets write a missing value, unless it is in quotes.
_NULLS = ("\\N", "NULL", "#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!")


class Row(NamedTuple):
    """The cells of a record, and the line on which it starts. A comment has no cells."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells that hold something."""
        return sum(bool(cell.strip()) for cell in self.cells)


def first_lines(data: bytes, skip: int = 0, width: int = 2000) -> list[str]:
    """Return the first lines that are neither blank nor comments, cut to a ``width``."""
    lines = (line[:width].decode(errors="ignore") for line in islice(io.BytesIO(data), skip, None))
    filled = (line.strip("\n") for line in lines if line.strip() and not re.match(COMMENT, line))
    return list(islice(filled, SAMPLE_ROWS))


class Delimited:
    """Text with its separator, for which a space stands for any run of spaces and tabs.

    ``neat`` says whether the text is so plain that no cell needs trimming or respelling.
    """

    def __init__(self, name: str, data: bytes, separator: str, options: Options) -> None:
        self.name, self.separator = name, separator
        self._delimiter = separator if len(separator.encode()) == 1 else _UNIT
        self.quotes = options.like.quotes if options.quotes is None else options.quotes
        if self.quotes is None:  # tab-separated text is as often written with no quoting
            paired = r'^(?:(?:"(?:[^"]|"")*"|[^"\t\n][^\t\n]*|)[\t\n])*$'
            self.quotes = separator != "\t" or b'"' not in data or _matches(data, paired)
        marks = (mark.encode() for mark in " \t\v\f'\"" if mark != separator)
        self.neat = data.isascii() and not any(mark in data for mark in marks)

        # R quotes all text, so that in its files a bare NA is missing.
        like_r = self.quotes and re.search(r'(?m)(^|[\t,; ])"\w+"([\t,; ]|$)', _head(data))
        nulls = [null.encode() for null in (*_NULLS, *["NA"] * bool(like_r))]
        self._nulls: dict[str, str | None] = {}
        starts = {start for start in (b"\\", b"N", b"#") if start in data}  # which is quick to see
        for null in (null for null in nulls if null[:1] in starts and null in data):
            # Splitting forgets which cells had quotes, so those get a mark until it is done.
            quoted = b'"%s"(?!")(?<!"%s")' % (re.escape(null), re.escape(b'"' + null))
            data = re.sub(quoted, lambda cell: cell[0][:-1] + b'\0"', data) if self.quotes else data
            self._nulls |= {null.decode(): None, f"{null.decode()}\0": null.decode()}
        self._stream: IO[bytes] = io.BytesIO(data)
        if options.low_memory:
            with needing_room():
                self._stream = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._stream.close)
                self._stream.write(data)
                self._stream.flush()

    def rows(self, start: int) -> Iterator[Row]:
        """Yield every record from line ``start`` on. A missing value is an empty cell."""
        rows = self._rows(self._open(start), start)
        if not self._nulls:
            return rows
        return (Row(at, [self._nulls.get(c, c) or "" for c in cells]) for at, cells in rows)

    def sample(self, start: int) -> list[Row]:
        """Return the first records from line ``start`` on that hold something, trimmed."""
        rows, cells = [], 0
        for row in islice((row for row in self.rows(start) if row.filled), SAMPLE_ROWS):
            rows.append(Row(row.line, [cell.strip() for cell in row.cells]))
            if (cells := cells + len(row.cells)) > 200 * SAMPLE_ROWS:
                break
        return rows

    def line(self, number: int) -> str:
        """Return the text of a line."""
        return self._open(number).readline().decode().rstrip("\n")

    def blocks(self, start: int, width: int, wanted: list[int]) -> Iterator[pl.DataFrame]:
        """Yield the records from line ``start`` on, a few megabytes at a time.

        Each frame has the ``wanted`` columns, named by position; ``surplus``, for any cells past
        ``width``; and ``line``.
        """
        stream, line = self._open(start), start
        while block := stream.read(_BLOCK_BYTES) + stream.readline():
            if (frame := self._split_quickly(block, width)) is not None:
                frame = frame.select(
                    *map(str, wanted),
                    surplus=str(width),
                    line=pl.int_range(line, line + len(frame)),
                )
                line += len(frame)
            else:
                end, rows = stream.tell(), []
                begin = stream.seek(end - len(block))
                for at, cells in self._rows(stream, line):
                    row = [cells[i] if i < len(cells) else "" for i in wanted]
                    rows.append([cell or None for cell in (*row, "".join(cells[width:]))] + [at])
                    if stream.tell() >= end:  # a quoted cell may run on past the block
                        break
                schema = dict.fromkeys([*map(str, wanted), "surplus"], pl.String)
                frame = pl.DataFrame(rows, {**schema, "line": pl.Int64}, orient="row")
                end = stream.tell()
                line += stream.read(end - stream.seek(begin)).count(b"\n")
            if self._nulls:
                frame = frame.with_columns(pl.col(pl.String).replace(self._nulls))
            yield frame

    def _open(self, start: int) -> IO[bytes]:
        self._stream.seek(0)
        for _ in islice(self._stream, start - 1):
            pass
        return self._stream

    def _rows(self, stream: IO[bytes], line: int) -> Iterator[Row]:
        comment, lines = re.compile(COMMENT), map(bytes.decode, stream)
        for text in lines:
            used = 1
            cells: list[str]
            if comment.match(text):
                cells = []
            elif self.quotes and '"' in text:
                cells, used = self._split_quoted(text, lines, line)
            elif self.separator == " ":
                cells = re.findall(r"[^ \t\n]+", text)
            else:
                cells = text[:-1].split(self.separator)
            yield Row(line, cells)
            line += used

    def _split_quoted(self, first: str, more: Iterator[str], line: int) -> tuple[list[str], int]:
        """Return the cells of a record with quotes, and how many lines it takes up."""

        def parse(lines: Iterator[str], strict: bool) -> tuple[list[str], int]:
            if self.separator == " ":
                lines = (text.replace("\t", " ").rstrip() + "\n" for text in lines)
            lines = (text.replace(self.separator, self._delimiter) for text in lines)
            rows = csv.reader(
                lines, delimiter=self._delimiter, skipinitialspace=True, strict=strict
            )
            return [c.replace(self._delimiter, self.separator) for c in next(rows)], rows.line_num

        limit = csv.field_size_limit(2**31 - 1)  # one cell may hold a whole book
        try:
            return parse(chain([first], more), strict=True)
        except csv.Error as error:
            # A stray mark is forgiven, as by pandas, unless it could swallow the rows below.
            cells, used = parse(iter([first, "\n"]), strict=False)
            if used == 1:
                return cells, used
            raise InputError(
                f"{self.name}, line {line}: a quotation mark is not closed at the end of its "
                "cell. Mend it, or pass `quotes=False` if quotation marks are ordinary text here."
            ) from error
        finally:
            csv.field_size_limit(limit)

    def _split_quickly(self, block: bytes, width: int) -> pl.DataFrame | None:
        """Split a block with polars, or return None if that might differ from `_rows`.

        polars is many times faster than `csv`, but its result for stray quotes is undefined.
        """
        delimiter = self._delimiter
        ruled = b"-" in block and (b"|" in block or b"---" in block)
        if any(mark in block for mark in (b"#", b"%", b"`")) or ruled:
            block = pl.Series([block.decode()]).str.replace_all(COMMENT, "").cast(pl.Binary).item()
        if quoted := self.quotes and b'"' in block:
            mark = f"\\x{ord(delimiter):02x}"
            regular = f'^(?:(?:"(?:[^"\\n]|"")*"|[^"\\n{mark}]*)[{mark}\\n])*$'
            if delimiter != self.separator or delimiter == " " or not _matches(block, regular):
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


def find_separator(name: str, data: bytes, options: Options, *, ragged: bool = False) -> str:
    """Return the separator that splits the first lines most evenly.

    One that reveals a header goes before the others. If the text is ``ragged`` lists, of which
    many may hold a single cell, the separator is the one that most lines have.
    """
    if options.separator:
        return options.separator
    head = _head(data)
    if options.quotes is not False:  # hide the separators and line ends inside quotes
        cell = r'(?<![^\n\t;,|: ])"((?:[^"]|"")*+)("|\Z)'
        head = re.sub(cell, lambda found: re.sub(r"\W", "_", found[1]), head)
    lines = first_lines(head.encode(), options.skip, len(head)) or first_lines(data, options.skip)
    body = lines if ragged else lines[len(lines) // 2 :]  # clear of any title
    earlier = options.like.separator
    if earlier and earlier not in (*_SEPARATORS, " ") and all(earlier in line for line in body):
        return earlier
    enough = 1 if ragged else max(len(body) / 2, 1)
    found = [mark for mark in _SEPARATORS if sum(mark in line for line in body) >= enough]
    if not found or all(re.match(r" *\d+ +\d+\t", line) for line in body):  # as KONECT writes
        return " "
    top = lines[:TITLE_ROWS]
    found = [m for m in found if any(count_usual(line.split(m, 100)) >= 2 for line in top)] or found
    if "\t" in found:
        return "\t"

    def evenness(mark: str) -> int:
        counts = Counter(line.count(mark) for line in lines if mark in line)
        return counts.total() if ragged else max(counts.values())

    best, *tied = (mark for mark in found if evenness(mark) == max(map(evenness, found)))
    # Commas that stand between digits, and after the ids, are decimal points.
    if not tied or (tied == [","] and re.match(r"[^,;]*;[^,;]*;", lines[-1])):
        return best
    if earlier in (best, *tied):
        return str(earlier)
    raise InputError(
        f"{name}: the cells of {lines[-1][:40]!r} could be divided by {best!r} or by {tied[0]!r}. "
        "Say which with `separator`."
    )


def _head(data: bytes) -> str:
    """Return the whole lines that begin in the first quarter of a megabyte."""
    return data[: data.find(b"\n", 2**18) + 1 or None].decode(errors="ignore")


def _matches(data: bytes, pattern: str) -> bool:
    return bool(pl.Series([data]).cast(pl.String).str.contains(pattern).item())
