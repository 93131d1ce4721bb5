"""Sources of edges that are not tables (lists, Pajek, networkx and matrices), turned into one."""

from __future__ import annotations

import io
import re
import sys
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.column_names import find_pair
from retinue.io.columns import DocumentsError
from retinue.io.delimited import COMMENT, Delimited, find_separator, first_lines
from retinue.io.files import File
from retinue.io.headers import DATE
from retinue.io.openalex import holds_works
from retinue.io.options import Options
from retinue.io.table import Table, from_columns, open_source, open_table, syntax_of

_ENDS = ["reader", "writer"]
_HEAD = re.compile(r'([^\t,;|"{:]+?)(:(?![:/])|->|=>)(.*)')  # as in "ann: bob, cy"


def open_edges(source: Any, options: Options) -> Table:
    """Open anything that `read_edges` reads as a table, with a row for each edge."""
    source, form = open_source(source, options), options.format
    syntax = syntax_of(source, options) if isinstance(source, File) else None
    texts = syntax == "texts" or (syntax == "json" and not options.columns and holds_works(source))
    if form == "documents" or (texts and form is None):
        raise DocumentsError(getattr(source, "name", "This"))
    if form is None and syntax == "table" and options.like.format in ("adjacency", "baskets"):
        first = "".join(first_lines(b"".join(source.parts.values()))[:1])
        if options.like.header or not find_pair(re.split("[\t,;]", first)):
            form, options = options.like.format, replace(options, header=options.like.header)
    if form in ("adjacency", "baskets"):
        if syntax not in ("table", "texts"):
            raise InputError(f'`format="{form}"` is for files of plain lists. Leave it out.')
        return _from_lists(source, replace(options, format=form))
    if syntax in ("matrix", "lda-c") or (syntax and form == "matrix"):
        cells, symmetric = read_matrix(source, syntax, mirror=False)
        reading = Reading(
            source.name, "lda-c" if syntax == "lda-c" else "matrix", undirected=symmetric
        )
        return _from_matrix(cells, reading, (1, int(syntax != "lda-c")))
    if syntax == "pajek":
        return _from_pajek(source)
    if syntax == "networkx":
        return _from_attributes(source)
    if syntax in ("table", "texts"):
        return _from_delimited(source, options)
    # An object can come from a library only if that library has been imported.
    networkx, sparse = sys.modules.get("networkx"), sys.modules.get("scipy.sparse")
    if networkx and isinstance(source, networkx.Graph):
        table = open_table(list(source.edges(data=True)), options)
        reading = Reading("a networkx graph", "networkx", undirected=not source.is_directed())
        return replace(table, reading=replace(reading, width=table.width))
    if (sparse and sparse.issparse(source)) or _is_dense_matrix(source, options):
        return _from_matrix(source, Reading("a matrix", "matrix"), (0, 0))
    return open_table(source, options)


def read_matrix(file: File, syntax: str | None, *, mirror: bool = True) -> tuple[Any, bool]:
    """Return the cells of Matrix Market or LDA-C, and whether the file says it is symmetric.

    Without ``mirror``, a symmetric matrix has only the half that the file lists.
    """
    from scipy.io import mmread
    from scipy.sparse import coo_array

    data = b"".join(file.parts.values())
    try:
        if syntax == "lda-c":
            lines = pl.Series("cell", data.decode().splitlines()).str.extract_all(r"\S*:\S*")
            frame = lines.to_frame().with_row_index().explode("cell").drop_nulls()
            word, count = frame["cell"].str.splitn(":", 2).struct.unnest().cast(pl.Int64)
            cells = count.to_numpy(), (frame["index"].to_numpy(), word.to_numpy())
            return coo_array(cells, (len(lines), word.to_numpy().max() + 1)), False
        banner, _, rest = data.lstrip().lstrip(b"%").partition(b"\n")
        symmetric = bool(re.search(rb"(?i)coordinate.*\ssymmetric", banner))
        if symmetric and not mirror:
            banner = re.sub(rb"(?i)symmetric", b"general", banner)
        return mmread(io.BytesIO(b"%%" + banner + b"\n" + rest), spmatrix=False), symmetric
    except (ValueError, OverflowError, MemoryError, pl.exceptions.PolarsError) as error:
        kind, reason = "LDA-C" if syntax == "lda-c" else "Matrix Market", str(error).split("\n")[0]
        raise InputError(f"Cannot read {file.name} as {kind}: {reason}") from error


def _from_delimited(file: File, options: Options) -> Table:
    """Open delimited text, and heed a comment at its top that calls the graph undirected."""
    data = next(iter(file.parts.values()))
    if not (options.format or options.columns or options.separator or options.like.columns):
        lines = first_lines(data, options.skip)
        if mark := _list_mark(lines, 0.7):
            raise InputError(
                f"{file.name}: {next(line for line in lines if mark in line)[:40]!r} looks like a "
                'reader and then a list of its writers. Pass `format="adjacency"`, or '
                '`format="table"` if each line is one edge.'
            )
    comments = next(re.finditer(rb"(?:[%#].*\n)*+", data[: 2**16]))[0]
    words = re.findall(rb"\b(?:un)?directed\b|(?<=^% )sym\b", comments.lower())
    table = open_table(file, options)
    return replace(
        table, reading=replace(table.reading, undirected=bool(words) and b"directed" not in words)
    )


def _list_mark(lines: list[str], share: float) -> str | None:
    """Return what follows the reader, if a ``share`` of lines are lists like ``ann: bob, cy``.

    Ids such as ``user:7`` hold a colon too, but then many lines start in the same way.
    """
    lines = [line for line in lines if re.search(r"\w[\s,;|:>-]", line)]  # a lone id says nothing
    found = [match for line in lines if not DATE.match(line) and (match := _HEAD.match(line[:200]))]
    if not found or len(found) < share * len(lines):
        return None
    heads = {match[1].strip() for match in found}
    spaced = all(match[3][:1] in ("", " ", "\t") for match in found) and " " not in "".join(heads)
    listed = {cell.strip() for match in found for cell in re.split("[\t,;|]", match[3])}
    return found[-1][2] if spaced or (len(heads) >= 0.9 * len(found) and heads & listed) else None


def _from_lists(file: File, options: Options) -> Table:
    """Return a row for each writer of an adjacency list, or of a basket."""
    data, adjacency = b"".join(file.parts.values()), options.format == "adjacency"
    # In a run of comments at the top, as networkx writes, a mark need not stand alone.
    if top := re.match(rb"(?:[#%].*\n)*[#%]+(?:[ \t].*)?\n", data[: 2**16]):
        data = b"\n" * top[0].count(b"\n") + data[top.end() :]
    lines, heads = first_lines(data, options.skip)[bool(options.header) :], []
    tabbed = options.separator not in (None, "\t", " ") and any("\t" in line for line in lines)
    mark = adjacency and (_list_mark(lines, 0.5) or "\t" * tabbed)
    if mark and mark not in (options.separator or ""):
        parts = [re.sub(COMMENT, "", line).partition(mark) for line in data.decode().split("\n")]
        heads = [head.strip() for head, _, _ in parts]
        data = "\n".join(re.sub(r"^\[(.*)\]$", r"\1", p[2].strip()) for p in parts).encode()
    separator = find_separator(file.name, data, options, ragged=True)
    if separator == " " and not options.separator and " " in "".join(heads[options.skip :]):
        separator = ","  # ids hold spaces, so these are lists of one
    text = Delimited(file.name, data, separator, options)
    if adjacency and not (heads or options.separator):
        sample = text.sample(options.skip + 1)
        nested = [row for row in sample if set(row.cells[-1]) & set(" ,")]
        if nested and all(len(row.cells) <= 2 for row in sample):
            raise InputError(
                f"{file.name}, line {nested[0].line}: {nested[0].cells[-1][:40]!r} could be one "
                "writer or several. Say what divides the ids with `separator`."
            )

    readers: list[str] = []
    writers: list[str | None] = []
    skipped, header = options.skip, options.header
    for line, cells in text.rows(options.skip + 1):
        cells = [heads[line - 1], *cells] if heads else cells
        if not "".join(cells).strip():
            skipped += 1
        elif header:
            header = False
        else:  # a reader who follows nobody is a row with a missing id
            listed: list[str | None] = [c for c in cells[adjacency:] if c.strip()] or [None]
            readers += [cells[0].removesuffix(":") if adjacency else str(line)] * len(listed)
            writers += listed
    reading = Reading(
        file.name, str(options.format), file.encoding, separator, bool(options.header)
    )
    return from_columns(_ENDS, [readers, writers], replace(reading, skipped=skipped))


def _from_pajek(file: File) -> Table:
    """Read arcs and edges, between the vertices' labels if each has its own."""
    labels, rows, section = {}, [], ""
    for number, line in enumerate(b"".join(file.parts.values()).decode().split("\n"), 1):
        cells = [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
        if not cells or line.lstrip().startswith("%"):
            continue
        kind = "undirected" if section.startswith("*edges") else "directed"
        if cells[0].startswith("*"):
            section = cells[0].lower()
        elif section == "*vertices":
            labels[cells[0]] = cells[:2][-1]
        elif section in ("*arcslist", "*edgeslist"):
            rows += [(cells[0], cell, None, kind) for cell in cells[1:]]
        elif section in ("*arcs", "*edges") and len(cells) > 1:
            weight = cells[2] if cells[2:] and not cells[2].isalpha() else None
            rows.append((cells[0], cells[1], weight, kind))
        else:
            raise InputError(f"{file.name}, line {number}: only arcs and edges of Pajek are read.")
    if len(set(labels.values())) == len(labels) and all(
        {*row[:2]} <= labels.keys() for row in rows
    ):
        rows = [(labels[row[0]], labels[row[1]], *row[2:]) for row in rows]
    columns = list(zip(*rows, strict=True))
    return from_columns([*_ENDS, "weight", "type"], columns, Reading(file.name, "pajek"))


def _from_attributes(file: File) -> Table:
    """Read lines such as ``1 20 {'rating': 4}``, with a column for each attribute."""
    data = b"".join(file.parts.values())
    lines = pl.Series(data.decode().split("\n")).str.replace(COMMENT, "").str.strip_chars()
    mark = re.split(r"\{", first_lines(data)[0])[0][-1]
    parts = lines.str.extract_groups(rf"^([^{mark}]+){mark}([^{mark}]+){mark}(\{{.*\}})$")
    frame = parts.struct.unnest()
    if (bad := frame["1"].is_null() & (lines != "")).any():
        raise InputError(
            f"{file.name}, line {bad.arg_true()[0] + 1}: expected two ids and then {{...}}. If ids "
            "hold spaces, write the file with another delimiter."
        )
    reader, writer, attributes = frame.drop_nulls()
    keys = attributes.str.extract_all(r"'\w+':").explode().drop_nulls().unique().sort()[:100]
    columns = [attributes.str.extract(rf"{key} (?:np\.\w+\()?'?([^,}})']*)") for key in keys]
    names = _ENDS + [key.strip("':") for key in keys]
    return from_columns(names, [reader, writer, *columns], Reading(file.name, "networkx"))


def _is_dense_matrix(source: Any, options: Options) -> bool:
    """Return whether an array or a DataFrame holds readers by writers, or ask."""
    if options.format or options.columns or getattr(source, "ndim", 0) != 2 or source.shape[1] < 2:
        return options.format == "matrix"
    frame = hasattr(source, "iloc")
    if any(dtype.kind not in "biuf" for dtype in (source.dtypes if frame else [source.dtype])):
        return False
    if frame:  # a pivot's columns are ids, even if one is "book"
        named = [str(name) for name in source.index.names if name is not None]
        paired = source.columns.name is None and find_pair([*named, *map(str, source.columns)])
        if paired or not (named or source.index.dtype.kind == "O"):
            return False
    elif (binary := bool(np.isin(source, (0, 1)).all())) != (source.shape[1] == 2):
        return binary
    if options.like.source in ("a matrix", "an array"):
        return options.like.source == "a matrix"
    raise InputError(
        f"Numbers of shape {source.shape} could hold readers by writers, or one edge a row. Pass "
        '`format="matrix"`, or `format="table"` or `columns`.'
    )


def _from_matrix(source: Any, reading: Reading, first_ids: tuple[int, int]) -> Table:
    """Return a row for each stored cell. Ids are a DataFrame's labels, or count from the first."""
    from scipy.sparse import coo_array

    frame = hasattr(source, "iloc")
    try:  # a pivot leaves a cell empty where there is no edge
        matrix = coo_array(source.astype(float).fillna(0) if frame else source)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read {reading.source} as numbers: {error}") from error
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError(f"{reading.source} must hold real numbers, readers by writers.")
    ends = [end + first for end, first in zip(matrix.coords, first_ids, strict=True)]
    if not (finite := np.isfinite(matrix.data)).all():
        at = finite.argmin()
        raise InputError(
            f"Row {ends[0][at]}, column {ends[1][at]} of {reading.source} holds "
            f"{matrix.data[at]:g}. Give a number, or 0 for no edge."
        )
    if frame:
        ends = [source.index[ends[0]], source.columns[ends[1]]]
    typed = reading.source == "a matrix"
    return from_columns([*_ENDS, "value"], [*ends, matrix.data], reading, typed=typed)
