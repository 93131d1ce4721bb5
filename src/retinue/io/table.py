"""The second stage of reading: any file or Python object as a table of rows and columns."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from retinue.data.cells import as_column
from retinue.data.graph import require_expandable
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.delimited import SAMPLE_ROWS, Delimited, find_separator, first_lines
from retinue.io.files import File, is_file
from retinue.io.headers import MISSING, find_layout, uneven
from retinue.io.options import Options
from retinue.machine.forks import require_unforked

# How the first line of each format starts. All but the first five are refused.
_SYNTAXES = {
    "json": r'(\[\s*)?\{\s*("|$)|\[$',
    "pajek": r"(?i)\*(vertices|network)\s",
    "lda-c": r"\d+( +\d+:\d+){2,} *\d*:?$|1 \d+:\d+ *$",
    "networkx": r"""[^{"]+[ ,;\t]\{('.*)?\}$""",
    "matrix": r"(?i)%+MatrixMarket",
    "GML": r'graph\s*(\[|$)|Creator "',
    "DOT": r"(strict )?(di)?graph\b[^,\t]*\{",
    "GDF": r"nodedef>",
    "XML or HTML": r"(?i)<(\?xml|!doctype|html|graphml|gexf)\b",
    "JSON without names": r"\[\s*\[",
    "a Git LFS pointer": r"version https://git-lfs",
}
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class EmptyError(InputError):
    """A source with no rows of data."""


@dataclass(frozen=True, eq=False)
class Table:
    """A table whose columns are loaded only when they are asked for.

    ``sample(position)`` returns a column's first cells as text, with ``""`` for a missing one.
    ``blocks(positions)`` yields all the rows in frames, which have a column called
    ``str(position)`` for each, and ``line`` for the row's number.
    """

    reading: Reading
    names: list[str]  # empty if there is no header
    sample: Callable[[int], list[str]]
    blocks: Callable[[list[int]], Iterator[pl.DataFrame]]
    typed: bool = False  # whether ids that are integers are handed back as integers
    neat: bool = False  # whether it is known that no cell needs trimming or respelling

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.reading.width or 0

    def label(self, at: int) -> str:
        """Return a column's name, or else its number from 1."""
        return (self.names and self.names[at]) or str(at + 1)

    def filled(self, at: int) -> list[str]:
        """Return the first cells of a column, less any such as ``NaN`` that stand for nothing."""
        return [cell for cell in self.sample(at) if not MISSING.fullmatch(cell)]

    def where(self, line: int) -> str:
        """Name a row for a message."""
        return f"{self.reading.source}, {'line' if self.reading.separator else 'row'} {line}"


def open_source(source: Any, options: Options) -> Any:
    """Return a path or a stream as a `File`, and anything else as it is."""
    require_unforked("polars")
    if is_file(source) and not isinstance(source, File):
        return File(source, options.encoding, options.like.encoding)
    return source


def syntax_of(file: File, options: Options) -> str:
    """Return the format that a file is written in, which is ``table`` for delimited text."""
    if file.kind != "text":
        return file.kind
    line = "".join(first_lines(next(iter(file.parts.values())), options.skip)[:1]).strip()
    syntax = next((name for name, mark in _SYNTAXES.items() if re.match(mark, line)), "table")
    if syntax in ("json", "matrix"):
        return syntax
    if options.format == "table":
        return "table"
    if syntax not in ("table", *islice(_SYNTAXES, 5)):
        raise InputError(
            f"{file.name} looks like {syntax}, which is not supported. Save it as a table, such "
            'as CSV with one edge a row. If it is one already, pass `format="table"`.'
        )
    return syntax


def open_table(source: Any, options: Options, *, texts: bool = False) -> Table:
    """Open delimited text, Parquet, Excel, JSON records or a Python object as a table.

    With ``texts``, the table is expected to hold documents.
    """
    file = open_source(source, options)
    if not isinstance(file, File):
        return _from_object(file)
    syntax = syntax_of(file, options)
    if syntax in ("parquet", "json"):
        return _from_records(file, syntax)
    if syntax == "excel":
        return _from_excel(file, options, texts)
    data = b"".join(file.parts.values())
    separator = find_separator(file.name, data, options)
    reading = Reading(file.name, "table", file.encoding, separator)
    table = _from_text(Delimited(file.name, data, separator, options), reading, options, texts)
    starts = {tuple(first_lines(part[:2000])[:1]) for part in file.parts.values()} - {()}
    if table.names and len(starts) > 1:
        raise InputError(f"The files in {file.name} have different headers. Give one of them.")
    return table


def from_columns(
    names: Sequence[Any], columns: Sequence[Any], reading: Reading, *, typed: bool = False
) -> Table:
    """Return a table of lists, arrays or Series."""
    if not columns or not len(columns[0]):
        raise EmptyError(f"{reading.source} is empty: it has no rows of data.")
    if len(set(map(len, columns))) > 1:
        raise InputError(f"The columns of {reading.source} differ in length.")

    def blocks(wanted: list[int]) -> Iterator[pl.DataFrame]:
        frame = pl.DataFrame({str(at): as_column(columns[at], ids=False) for at in wanted})
        yield frame.with_columns(line=pl.int_range(1, len(frame) + 1))

    reading = replace(reading, width=len(columns))
    sample = cache(lambda at: _as_sample(columns[at]))
    return Table(reading, list(map(str, names)), sample, blocks, typed)


def _as_sample(column: Any) -> list[str]:
    """Return the first cells as text. A column that is never used may hold anything at all."""
    first = column.head(SAMPLE_ROWS) if hasattr(column, "head") else column[:SAMPLE_ROWS]
    try:
        cells = as_column(first, ids=False).cast(pl.String).fill_null("")
    except (*_POLARS_ERRORS, TypeError, ValueError):
        return [f"<cell {at}>" for at in range(len(first))]
    return cells.str.strip_chars().str.slice(0, 2000).to_list()


def _from_object(source: Any) -> Table:
    names: Iterable[Any] = ()
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        source = source.lazy().collect()
        name, names, columns = "a DataFrame", source.columns, source.get_columns()
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        if named := [n for n in source.index.names if n is not None and n not in source.columns]:
            source = source.reset_index(named)
        name, names, columns = "a DataFrame", source, [column for _, column in source.items()]
    elif isinstance(source, dict) and all(hasattr(v, "__getitem__") for v in source.values()):
        name, names, columns = "a dict", source, list(source.values())
    elif isinstance(source, np.ndarray) and source.ndim == 2:
        name, columns = "an array", list(np.asarray(source).T)
    else:
        name = "a list"
        rows: list[Any] = list(source) if isinstance(source, Iterable) else [None]
        if all(isinstance(row, tuple) and len(row) == 3 and type(row[2]) is dict for row in rows):
            rows = [{**more, "reader": a, "writer": b} for a, b, more in rows]  # as networkx lists
        if all(isinstance(row, Mapping) for row in rows):
            names = dict.fromkeys(key for row in rows for key in row)
            rows = [[row.get(key) for key in names] for row in rows]
        if not all(isinstance(row, tuple | list | np.ndarray) for row in rows):
            raise InputError(
                f"Cannot read this {type(source).__name__} as a table. "
                "Give a path, a DataFrame or a list of tuples."
            )
        if len(set(map(len, rows))) > 1:
            raise InputError("The rows of the list differ in length. Give tuples of one length.")
        columns = list(zip(*rows, strict=True))
    return from_columns(list(names), columns, Reading(name, "table"), typed=True)


def _from_records(file: File, syntax: str) -> Table:
    """Open Parquet or JSON, whose columns have names and types."""

    def scan(path: str, data: bytes) -> pl.LazyFrame:
        if syntax == "parquet":
            frame = pl.scan_parquet(data)
        else:
            read = pl.read_json if re.match(rb"\s*\[", data) else pl.read_ndjson
            frame = read(io.BytesIO(data), infer_schema_length=None).lazy()
        # Spark moves a column that it partitions by into the path, as in "day=3/part-0".
        return frame.with_columns(**{k: pl.lit(v) for k, v in re.findall(r"(\w+)=([^/]*)/", path)})

    def attempt(work: Callable[[], Any]) -> Any:
        try:
            return work()
        except _POLARS_ERRORS as error:
            kind, reason = "JSON" if syntax == "json" else "Parquet", str(error).split("\n")[0]
            raise InputError(
                f"Cannot read {file.name}: the {kind} is damaged ({reason})."
            ) from error

    parts = [attempt(partial(scan, *part)) for part in file.parts.items() if part[1] != b"\n"]
    frame = pl.concat(parts, how="diagonal_relaxed") if len(parts) > 1 else parts[0]
    names = attempt(frame.collect_schema).names()
    rows = sum(attempt(part.select(pl.len()).collect).item() for part in parts)
    require_expandable(rows, sum(map(len, file.parts.values())), f"The rows of {file.name}")
    if not rows:
        raise EmptyError(f"{file.name} is empty: it has no rows of data.")

    @cache
    def sample(at: int) -> list[str]:
        try:
            return _as_sample(frame.select(pl.nth(at)).head(SAMPLE_ROWS).collect().to_series())
        except _POLARS_ERRORS:  # which matters only if the column is used
            return [""] * min(rows, SAMPLE_ROWS)

    def blocks(wanted: list[int]) -> Iterator[pl.DataFrame]:
        block = attempt(frame.select(pl.nth(at).alias(str(at)) for at in wanted).collect)
        yield block.with_columns(line=pl.int_range(1, len(block) + 1))

    return Table(Reading(file.name, syntax, width=len(names)), names, sample, blocks)


def _from_excel(file: File, options: Options, texts: bool) -> Table:
    try:
        import fastexcel
    except ImportError as error:
        raise InputError(
            f"{file.name} is a workbook. Run pip install 'retinue[excel]', or save it as CSV."
        ) from error
    if len(file.parts) > 1:
        raise InputError(f"{file.name} holds several workbooks. Give one of them.")
    try:
        book = fastexcel.read_excel(*file.parts.values())
        if options.sheet not in (None, *book.sheet_names):
            raise InputError(
                f"{file.name} has no sheet {options.sheet!r}. "
                f"Give `sheet` one of {', '.join(map(repr, book.sheet_names))}."
            )
        wanted = options.sheet or options.like.sheet
        for title in [wanted] if wanted in book.sheet_names else book.sheet_names:
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height:
                break
        data = sheet.to_polars().write_csv(include_header=False, quote_style="non_numeric").encode()
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {file.name} as a workbook. Save it as CSV.") from error
    name = f"{file.name}, sheet {title!r}" if len(book.sheet_names) > 1 else file.name
    text = Delimited(name, data, ",", replace(options, quotes=True))
    return _from_text(text, Reading(name, "excel", sheet=options.sheet), options, texts)


def _from_text(text: Delimited, reading: Reading, options: Options, texts: bool) -> Table:
    if options.like.skip and options.known and not options.skip:  # unless these lines hold ids
        top = [cell for row in islice(text.rows(1), options.like.skip) for cell in row.cells]
        if not any(cell in ids for cell in top for ids in options.known):
            options = replace(options, skip=options.like.skip)
    if not (rows := text.sample(options.skip + 1)):
        raise EmptyError(f"{text.name} is empty: it has no rows of data.")
    start, width, names = find_layout(text, rows, options, texts=texts)
    first = [row.cells for row in rows if row.line >= start and row.cells != names]
    if not first:
        raise EmptyError(f"{text.name} is empty: it has no rows of data.")
    # R's write.table numbers the rows in a column that its header leaves out.
    longer = names and all(len(cells) == width + 1 and cells[0].isdigit() for cells in first)
    if names and longer and text.line(start).startswith('"'):
        names, width = ["", *names], width + 1

    def blocks(wanted: list[int]) -> Iterator[pl.DataFrame]:
        for block in text.blocks(start, width, wanted):
            checked = block["surplus"].null_count() < len(block) and (names or not options.columns)
            if checked and len(wide := block.filter(pl.col("surplus").str.contains(r"\S"))):
                raise uneven(text.name, wide["line"][0], width, header=bool(names))
            yield block.drop("surplus")

    def sample(at: int) -> list[str]:
        return [cells[at][:2000] if at < len(cells) else "" for cells in first]

    skipped, quotes = start - 1 - bool(names), options.quotes
    reading = replace(
        reading, header=bool(names), width=width, skipped=skipped, skip=options.skip, quotes=quotes
    )
    return Table(reading, names or [], cache(sample), blocks, neat=text.neat)
