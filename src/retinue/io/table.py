"""The one reader of tables: edge lists, link lists, documents and names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from retinue.data.cells import as_column, as_text, compact, tidy
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.batches import Batches
from retinue.io.columns import DocumentsError, choose_columns, refuse_documents
from retinue.io.delimited import SAMPLE_ROWS, Delimited, QuoteError, Row, find_separator, frame_of
from retinue.io.fields import Fields
from retinue.io.files import File, is_file
from retinue.io.headers import Layout, find_layout, uneven
from retinue.io.lookalikes import first_lines, refuse_lists, refuse_lists_in_cells, refuse_prose
from retinue.io.options import Options

__all__ = ["EmptyError", "Fields", "Table", "read_table"]


class EmptyError(InputError):
    """A source with no rows of data."""


@dataclass(frozen=True, eq=False)
class Table:
    """The wanted columns of a table, without the rows that lack an id.

    Attributes
    ----------
    frame
        One column for each field. Ids that are plain whole numbers may be stored as integers.
    reading
        How the table was read and what was set aside.
    integers
        The fields whose ids the user gave as integers.
    header
        The names of all the source's columns, if it has any.
    coded
        With ``low_memory``, what `ids` returns for each field, in place of ``frame``.
    """

    frame: pl.DataFrame
    reading: Reading
    integers: frozenset[str] = frozenset()
    header: tuple[str, ...] = ()
    coded: Mapping[str, tuple[Ids, NDArray[np.int32]]] | None = None

    def text(self, field: str) -> list[str]:
        """Return the cells of a field as text."""
        return self.frame[field].cast(pl.String).to_list()

    def ids(self, field: str) -> tuple[Ids, NDArray[np.int32]]:
        """Return the distinct ids of a field, and the code of each row."""
        ids, codes = self.coded[field] if self.coded else Ids.encode(self.frame[field])
        return replace(ids, integers=field in self.integers), codes


def read_table(source: Any, fields: Fields, **options: Any) -> Table:
    """Read some columns of a table.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, or a stream, holding delimited text, Parquet or Excel;
        or a pandas or polars DataFrame, a dict of columns, an array, or an iterable of rows.
    fields
        The columns wanted, such as ``Fields(("id", "text"), free_text=("text",))``.
    **options
        ``columns``, ``separator``, ``header``, ``skip``, ``quotes``, ``encoding``, ``sheet``,
        ``known``, ``prefer`` and ``low_memory``, as for `read_edges`.
    """
    settings = Options(**options)
    if is_file(source):
        source = File(source, settings.encoding)
    if not isinstance(source, File):
        return _from_object(source, fields, settings)
    if source.kind == "parquet":
        return _from_parquet(source, fields, settings)
    if source.kind == "excel":
        return _from_excel(source, fields, settings)
    if settings.format != "table":
        source.refuse_unsupported()
    quotes = settings.quotes is not False
    separator = settings.separator or find_separator(
        source,
        settings.skip + 1,
        quotes=quotes,
        is_header=lambda cells: fields.count_known(cells) >= 2,
    )
    try:
        return _from_text(Delimited(source, separator, quotes), fields, settings)
    except QuoteError:
        if separator != "\t" or settings.quotes:
            raise
    # Tab-separated files are as often written with no quoting, and this one cannot be quoted.
    return _from_text(Delimited(source, separator, quotes=False), fields, settings)


def from_columns(columns: Sequence[Any], fields: Fields, reading: Reading) -> Table:
    """Return a table of one list, array or Series for each field."""
    series = dict(zip(fields.names, map(as_column, columns), strict=True))
    if len({len(column) for column in series.values()}) > 1:
        raise InputError(f"The columns of {reading.source} differ in length.")
    integers = frozenset(name for name, column in series.items() if column.dtype.is_integer())
    frame = pl.DataFrame(
        {name: column if name in integers else as_text(column) for name, column in series.items()}
    )
    frame, tidied = _tidy(frame, fields, guarded=reading.separator is not None)
    whole = frame.drop_nulls()
    reading = replace(reading, rows=len(frame), incomplete=len(frame) - len(whole), tidied=tidied)
    return _finish(whole, reading, integers)


def _from_object(source: Any, fields: Fields, options: Options) -> Table:
    header: list[Any] | None = None
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        name, header, columns = "a DataFrame", source.columns, source.get_columns()
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        if named := [n for n in source.index.names if n is not None and n not in source.columns]:
            source = source.reset_index(named)
        name, header, columns = "a DataFrame", list(source), [pair[1] for pair in source.items()]
    elif isinstance(source, dict):
        name, header, columns = "a dict", list(source), list(source.values())
        if options.columns is None and fields.count_known(list(map(str, header))) < len(header):
            raise InputError(
                "A dict is read as named columns. Choose them with columns=, or give a list of "
                f"({', '.join(fields.names)}) rows."
            )
    elif isinstance(source, np.ndarray) and source.ndim == 2:
        name, columns = "an array", list(np.asarray(source).T)
    else:
        name, columns = "a list", _transpose(source)
    if not columns:
        raise EmptyError(f"There is no data in {name}.")
    first = list(zip(*(islice(column, SAMPLE_ROWS) for column in columns), strict=False))
    refuse_documents(name, header, first, fields, options)
    chosen = choose_columns(name, header, len(columns), first, fields, options)
    reading = Reading(name, "table", columns=_labels(header, chosen), width=len(columns))
    table = from_columns([columns[at] for at in chosen], fields, reading)
    return replace(table, header=tuple(map(str, header or ())))


def _transpose(source: Any) -> list[Any]:
    rows: list[Any] = list(source) if isinstance(source, Iterable) else [None]
    if not all(isinstance(row, tuple | list | np.ndarray) for row in rows):
        raise InputError(
            f"Cannot read this {type(source).__name__} as a table. "
            "Give a path, a DataFrame or a list of tuples."
        )
    if len(set(map(len, rows))) > 1:
        raise InputError("The rows of the list differ in length. Give one tuple for each edge.")
    return list(zip(*rows, strict=True))


def _from_parquet(file: File, fields: Fields, options: Options) -> Table:
    try:
        first = pl.read_parquet(file.data, n_rows=SAMPLE_ROWS)
        header = first.columns
        refuse_documents(file.name, header, first.rows(), fields, options)
        chosen = choose_columns(file.name, header, len(header), first.rows(), fields, options)
        frame = pl.read_parquet(file.data, columns=[header[at] for at in chosen])
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"Cannot read {file.name}: the Parquet is damaged ({error}).") from error
    reading = Reading(file.name, "parquet", columns=_labels(header, chosen), width=len(header))
    table = from_columns([frame[header[at]] for at in chosen], fields, reading)
    return replace(table, integers=frozenset(), header=tuple(header))


def _from_excel(file: File, fields: Fields, options: Options) -> Table:
    try:
        import fastexcel
    except ImportError as error:
        raise InputError(
            f"{file.name} is a workbook. Run pip install 'retinue[excel]', or save it as CSV."
        ) from error
    try:
        book = fastexcel.read_excel(file.data)
        if options.sheet not in (None, *book.sheet_names):
            raise InputError(
                f"{file.name} has no sheet {options.sheet!r}. "
                f"Give --sheet one of {', '.join(map(repr, book.sheet_names))}."
            )
        for title in [options.sheet] if options.sheet else book.sheet_names:
            sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height:
                break
        cells = sheet.to_polars().fill_null("").rows()
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"Cannot read {file.name} as a workbook. If it is a zip archive, unpack it first."
        ) from error
    name = f"{file.name}, sheet {title!r}" if len(book.sheet_names) > 1 else file.name
    rows = [Row(line, list(row)) for line, row in enumerate(cells, 1)][options.skip :]
    layout = _layout(name, [row for row in rows if row.filled][:SAMPLE_ROWS], fields, options)
    block = frame_of([row for row in rows if row.line >= layout.start], layout.width)
    return _from_blocks([block], layout, fields, options, Reading(name, "excel"))


def _from_text(text: Delimited, fields: Fields, options: Options) -> Table:
    file, sample = text.file, text.sample(options.skip + 1)
    try:
        layout = _layout(file.name, sample, fields, options)
    except InputError as error:
        if not isinstance(error, DocumentsError):  # there may be a deeper cause to name
            _refuse_lookalikes(file, None, fields, options)
        raise
    _refuse_lookalikes(file, layout.header, fields, options)
    # One word above lines of words is one column of names, under its header.
    guessed = text.separator == " " and not (options.separator or layout.header)
    if guessed and len(sample[0].cells) == 1 and sample[0].cells[0].isidentifier():
        layout = replace(layout, width=1)
    reading = Reading(file.name, "table", separator=text.separator, encoding=file.encoding)
    blocks = text.blocks(layout.start, layout.width)
    # Where no id can need tidying, a large file is spared the search for one.
    marks = (mark for mark in " \t\v\f'\"" if mark != text.separator)
    neat = file.data.isascii() and not any(mark.encode() in file.data for mark in marks)
    if options.low_memory:
        file.spill()
    return _from_blocks(blocks, layout, fields, options, reading, neat=neat)


def _refuse_lookalikes(
    file: File, header: list[str] | None, fields: Fields, options: Options
) -> None:
    if _is_guess(fields, options) and not options.separator:
        lines = first_lines(file, options.skip)
        refuse_lists(file.name, lines)
        if not fields.by_name(header or ()):
            refuse_prose(file.name, lines)


def _is_guess(fields: Fields, options: Options) -> bool:
    """Return whether edges are wanted, and the user has not said that this is a table of them."""
    return fields.refuses_documents and not (options.format or options.columns)


def _layout(name: str, sample: list[Row], fields: Fields, options: Options) -> Layout:
    if not sample:
        raise EmptyError(f"{name} is empty: it has no rows of data.")
    layout = find_layout(name, sample, fields, options)
    rows = [row.cells for row in sample if row.line >= layout.start]
    refuse_documents(name, layout.header, rows, fields, options)
    return replace(layout, rows=rows)


def _from_blocks(
    blocks: Iterable[pl.DataFrame],
    layout: Layout,
    fields: Fields,
    options: Options,
    reading: Reading,
    *,
    neat: bool = False,
) -> Table:
    """Check the blocks of a table, and keep the wanted cells of the rows that hold data."""
    name, header, separator = reading.source, layout.header, reading.separator
    chosen = choose_columns(name, header, layout.width, layout.rows, fields, options)
    if _is_guess(fields, options):
        full = (row for row in layout.rows if len(row) > max(chosen))
        refuse_lists_in_cells(name, [(r[chosen[0]].strip(), r[chosen[1]].strip()) for r in full])
    wanted = dict(zip(fields.names, chosen, strict=True))
    ids = [field for field in fields.names if field not in fields.free_text]
    blank = pl.all_horizontal(pl.exclude("line").str.strip_chars().fill_null("") == "")
    tally = Counter(skipped=layout.start - 1 - bool(header))
    parts, first_incomplete, first_row, doubtful = [], None, None, layout.doubtful
    batches = {field: Batches() for field in ids if options.low_memory and not fields.free_text}

    for block in blocks:
        surplus = block.to_series(layout.width)
        checked = surplus.null_count() < len(block) and (header or options.columns is None)
        if checked and len(wide := block.filter(surplus.str.contains(r"\S"))):
            raise uneven(name, wide["line"][0], layout.width, header=bool(header))
        part = block.select(**{field: pl.nth(at) for field, at in wanted.items()})
        if not neat or fields.free_text:
            if separator:
                _refuse_swallowed_rows(name, part.select(ids), block["line"], separator)
            part, tidied = _tidy(part, fields, guarded=separator is not None)
            tally["tidied"] += tidied
        # Files joined end to end repeat their header, but 0,1 may as well be an edge.
        if header and not all(header[at].isdigit() for at in chosen):
            same = pl.all_horizontal(pl.col(f).eq_missing(header[at]) for f, at in wanted.items())
            if (again := part.select(same).to_series()).any():
                tally["skipped"] += int(again.sum())
                block, part = block.filter(~again), part.filter(~again)
        if any(column.has_nulls() for column in part):
            lacking = part.select(pl.any_horizontal(pl.all().is_null())).to_series()
            lines = block.filter(lacking).filter(~blank)["line"]
            first_incomplete = first_incomplete or next(iter(lines), None)
            tally.update(incomplete=len(lines), skipped=int(lacking.sum()) - len(lines))
            part = part.filter(~lacking)
        if doubtful and len(part):
            first_row = first_row or part.select(ids).row(0)
            doubtful = not _recurs(first_row, part.select(ids))
        tally["whole"] += len(part)
        part = part.with_columns(compact(part[field]) for field in ids)
        if not batches:
            parts.append(part)
        for field, column in batches.items():
            column.add(part[field])

    if doubtful and first_row:
        raise InputError(
            f"{name}, line {layout.start}: cannot tell whether {', '.join(map(repr, first_row))} "
            "is a header or data. Pass --header or --no-header."
        )
    frame = pl.concat(parts, how="vertical_relaxed", rechunk=False) if parts else pl.DataFrame()
    reading = replace(
        reading,
        header=bool(header),
        columns=_labels(header, chosen),
        width=layout.width,
        rows=tally["whole"] + tally["incomplete"],
        skipped=tally["skipped"],
        incomplete=tally["incomplete"],
        first_incomplete=first_incomplete,
        tidied=tally["tidied"],
    )
    table = replace(_finish(frame, reading), header=tuple(header or ()))
    return replace(table, coded={field: column.finish() for field, column in batches.items()})


def _refuse_swallowed_rows(name: str, ids: pl.DataFrame, lines: pl.Series, separator: str) -> None:
    """Raise if two stray quotation marks have made one id out of several rows."""
    for column in ids:
        broken = column.str.contains("\n", literal=True)
        if not broken.any():
            continue
        if (swallowed := broken & column.str.contains(separator, literal=True)).any():
            raise QuoteError(
                f"{name}, line {lines.filter(swallowed)[0]}: quotation marks join several rows "
                "into one id. Pass --no-quotes if they are ordinary text here."
            )


def _recurs(first: tuple[str, ...], ids: pl.DataFrame) -> bool:
    """Return whether an id of the first row occurs in another, which shows it to be no header."""
    others = ids.filter(pl.any_horizontal(pl.nth(at) != cell for at, cell in enumerate(first)))
    return others.select(pl.any_horizontal(pl.all().is_in(list(first))).any()).item()


def _tidy(frame: pl.DataFrame, fields: Fields, *, guarded: bool) -> tuple[pl.DataFrame, int]:
    """Return the frame tidied, with its prose never missing, and how many ids changed."""
    columns, changed = [], 0
    for column in frame:
        if column.name in fields.free_text:
            column = tidy(column.cast(pl.String)).fill_null("")
        elif column.dtype == pl.String:
            neat = tidy(column, guarded=guarded)
            changed, column = changed + int((neat != column).sum()), neat
        columns.append(column)
    return pl.DataFrame(columns), changed


def _finish(frame: pl.DataFrame, reading: Reading, integers: frozenset[str] = frozenset()) -> Table:
    if not reading.rows:
        raise EmptyError(f"{reading.source} is empty: it has no rows of data.")
    if reading.rows == reading.incomplete:
        raise InputError(
            f"Every row of {reading.source} lacks an id. Choose other columns with --columns."
        )
    return Table(frame, reading, integers)


def _labels(header: Sequence[Any] | None, chosen: list[int]) -> tuple[str, ...]:
    return tuple(str(header[at]) if header and header[at] != "" else str(at + 1) for at in chosen)
