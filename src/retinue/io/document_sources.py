"""Documents as users hold them: a table, a folder, a list of texts or a matrix of counts."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from retinue.data.cells import as_column, as_text
from retinue.data.corpus import Intake
from retinue.errors import InputError
from retinue.io.delimited import find_separator
from retinue.io.fields import TEXT_NAMES, Fields
from retinue.io.files import File, is_file
from retinue.io.options import Options
from retinue.io.table import Table, read_table
from retinue.messages import counted

_ID_NAMES = "id doc document docid paper pmid doi page article url post file name key package title"
_TEXT_NAMES = f"{TEXT_NAMES} document title"
_ROW = (list, tuple, np.ndarray)
DOCUMENTS = Fields(("id", "text"), ((_ID_NAMES, _TEXT_NAMES),), ("text",))
_LABEL_NAMES = ("label", "class", "category", "section")
TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".rst")
_MAX_COUNT = 2**31 - 1


class Rows(NamedTuple):
    """Documents in the order given. ``content`` is their texts, or a matrix of their counts."""

    content: Any
    reading: str
    ids: Any = None
    labels: Any = None
    repeated: int = 0
    other_files: int = 0
    columns: Sequence[str] = ()
    width: int | None = None


def is_folder(source: Any) -> bool:
    """Return whether ``source`` is the path of a folder."""
    return isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()


def read_rows(source: Any, label: str | int | None, options: dict[str, Any], like: Intake) -> Rows:
    """Read any source of documents.

    ``label`` names a table's column of classes. The columns of ``like`` are used if it has them.
    """
    if is_folder(source):
        return _from_folder(Path(source).expanduser(), options.get("encoding"))
    dense = isinstance(source, np.ndarray) and source.dtype.kind in "biuf"
    if dense or sparse.issparse(source):
        return Rows(_checked_counts(source), "Read a matrix of counts.")
    ids, texts = None, source
    if isinstance(source, Mapping) or (hasattr(source, "iloc") and source.ndim == 1):
        ids, texts = list(source.keys()), [text for _, text in source.items()]
    if isinstance(texts, list | tuple | np.ndarray) and not any(
        isinstance(text, list | tuple | np.ndarray | pl.Series) for text in texts
    ):
        if not len(texts):
            raise InputError("There are no documents in the list.")
        texts = as_text(as_column(texts)).fill_null("")
        return Rows(texts, f"Read {counted(len(texts), 'text')}.", ids)
    if options.get("columns") is None:
        _refuse_token_lists(texts, keyed=ids is not None)
    return _from_table(source, label, options, like)


def _refuse_token_lists(rows: Any, keyed: bool) -> None:
    """Raise if rows are lists of words. Two words would otherwise pass for an id and a text."""
    if not isinstance(rows, list | tuple) or not all(isinstance(row, _ROW) for row in rows):
        return
    words = all(isinstance(cell, str) and " " not in cell for row in rows for cell in row)
    pairs = not keyed and all(isinstance(row, tuple) and len(row) == 2 for row in rows)
    if words and not pairs:
        raise InputError(
            "These look like lists of words. Join each into one text with ' '.join(words), or "
            "give (id, text) tuples."
        )
    if len(set(map(len, rows))) > 1:
        raise InputError(
            "The rows of the list differ in length. Give an (id, text) tuple for each document, "
            "or join each list of words into one text with ' '.join(words)."
        )


def _from_table(
    source: Any, label: str | int | None, options: dict[str, Any], like: Intake
) -> Rows:
    source = File(source, options.get("encoding")) if is_file(source) else source
    index = source.index if hasattr(source, "iloc") else None
    named = index is not None and index.name is not None and index.name not in source.columns
    source = source.reset_index() if named else source
    if chosen := list(Options(**options).columns or ()):
        table = _read(source, chosen, options)
    elif (same := _read_like(source, like, options)) is not None:
        table = same
    else:
        try:
            table = _read_usual(source, options)
        except InputError:
            if (plain := _read_plain(source, label, options, named)) is not None:
                table = plain
            elif (lines := _from_lines(source, options)) is not None:
                return lines
            else:
                raise
    reading = table.reading
    if label is None:
        spare = {name.casefold(): name for name in table.header if name not in reading.columns}
        label = next((spare[name] for name in _LABEL_NAMES if name in spare), None)
    if label is not None:
        table = _read_again(source, table, reading.columns, options, label)
    texts = pl.concat_str(pl.col("^text.*$"), separator=" ")
    frame = table.frame.select(pl.col("^(id|label)$"), text=texts)
    said, ids = str(reading), None
    if "id" in frame.columns:
        frame = frame.unique(maintain_order=True)
        ids = frame["id"] if "id" in table.integers else frame["id"].cast(pl.String)
        if reading.separator == "\t" and options.get("quotes") is None:
            _refuse_swallowed_rows(reading.source, frame)
    elif index is not None and index.is_unique:
        said, ids = f"{said} The ids are its index.", index.tolist()
    else:
        said += " The rows are numbered from 0."
    return Rows(
        frame["text"],
        said + ("" if label is None else f" Labels are from column {label}."),
        ids,
        None if label is None else frame["label"],
        repeated=len(table.frame) - len(frame),
        columns=reading.columns,
        width=reading.width,
    )


def _read(source: Any, columns: Sequence[Any], options: dict[str, Any], label: Any = None) -> Table:
    """Read the ids and the texts, or if only one column is given, the texts alone."""
    more = {} if label is None else {"label": label}
    texts = ("text", *(f"text {n}" for n in range(2, len(columns))), *more)
    if len(columns) == 1:
        fields = Fields(texts, free_text=texts)
        if options.get("header") is None:  # with no ids, nothing else can show a row to be data
            options = {**options, "header": not str(columns[0]).isdigit()}
        if _is_text(source) and not options.get("separator") and _has_one_name(source):
            options = {**options, "separator": ","}
    else:
        fields = Fields(("id", *texts), DOCUMENTS.synonyms * (len(texts) == 1), texts)
    return read_table(source, fields, **{**options, "columns": [*columns, *more.values()] or None})


def _read_again(
    source: Any, table: Table, columns: Sequence[Any], options: dict[str, Any], label: Any = None
) -> Table:
    layout = {"header": table.reading.header, "separator": table.reading.separator}
    return _read(source, columns, options | layout, label)


def _read_like(source: Any, like: Intake, options: dict[str, Any]) -> Table | None:
    """Read the columns of an earlier table: by name, or by number if the layout is the same."""
    if not like.columns:
        return None
    try:
        table = _read(source, like.columns, options)
    except InputError:
        return None
    if not table.header:
        return table if table.reading.width == like.width and len(like.columns) > 1 else None
    if len(like.columns) == 1:  # this table may have ids, though the earlier one had none
        ids = [name for name in table.header if name.casefold() == "id"]
        table = _read_again(source, table, [*ids[:1], *like.columns], options) if ids else table
    return table if like.columns[-1].casefold() in map(str.casefold, table.header) else None


def _read_usual(source: Any, options: dict[str, Any]) -> Table:
    """Find the id and the text by their names or their order. A title is part of the text."""
    table = _read(source, (), options)
    _confirm_columns(table)
    ids, text = table.reading.columns
    titles = [n for n in table.header if n.casefold() == "title" and n not in (ids, text)]
    return _read_again(source, table, [ids, titles[0], text], options) if titles else table


def _read_plain(source: Any, label: Any, options: dict[str, Any], named: bool) -> Table | None:
    """Read a table whose header names only a text and labels, perhaps after an index."""
    if options.get("header") is False:
        return None
    options = {**options, "header": True}
    try:
        header = _read(source, [1], options).header
    except InputError:
        return None
    indexed = named or header[:1] == ("",)
    rest = [n for n in header[indexed:] if n.casefold() not in _LABEL_NAMES and n != label]
    if len(rest) != 1 or rest[0].casefold() not in _TEXT_NAMES.split():
        return None
    return _read(source, [1] * indexed + rest, options)


def _from_lines(source: Any, options: dict[str, Any]) -> Rows | None:
    """Read one document a line, if nothing but spaces divides the lines and none has an id."""
    if not _is_text(source) or options.keys() - {"encoding"}:
        return None
    source.refuse_unsupported()
    lines = [line for line in source.data.decode(errors="replace").split("\n") if line.strip()]
    numbered = all(any(map(str.isdigit, line.split()[0])) for line in lines)
    if _has_one_name(source):  # a column of text whose commas are not quoted
        if not (lines := lines[1:]):
            return None
    elif numbered or find_separator(source, 1, quotes=False, is_header=lambda _: False) != " ":
        return None
    return Rows(lines, f"Read {counted(len(lines), 'line')} from {source.name}, numbered from 0.")


def _is_text(source: Any) -> bool:
    return isinstance(source, File) and source.kind not in ("parquet", "excel")


def _has_one_name(file: File) -> bool:
    """Return whether the first line is the header of a lone column of text."""
    first = file.data[:100].decode(errors="replace").partition("\n")[0]
    return first.strip('"\r ').casefold() in _TEXT_NAMES.split()


def _confirm_columns(table: Table) -> None:
    """Raise if the columns that were taken by their order may be the wrong ones."""
    ids, texts = (
        table.frame[name].cast(pl.String).str.count_matches(" ").sum() for name in ("id", "text")
    )
    unnamed = not table.header and table.reading.width != 2
    labels = any(name.casefold() in _LABEL_NAMES for name in table.reading.columns)
    if unnamed or ids > texts or labels:
        raise InputError(
            f"{table.reading.source}: cannot tell which columns hold the id and the text. "
            "Give them with --columns, as in --columns 1,3. For one text a line and no ids, pass "
            "--columns 1 --separator tab."
        )


def _refuse_swallowed_rows(name: str, frame: pl.DataFrame) -> None:
    if len(joined := frame.filter(pl.col("text").str.contains(r"\n[^\t\n]+\t"))):
        raise InputError(
            f"{name}: quotation marks seem to join several rows into the text of "
            f"{str(joined['id'][0])!r}. Pass --no-quotes if they are ordinary text, or --quotes."
        )


def _from_folder(folder: Path, encoding: str | None) -> Rows:
    """A file's id is its path in the folder less its suffix, and its subfolder is its label."""
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    found = [path for path in found if not any(part.startswith(".") for part in path.parts)]
    paths = [path for path in found if path.suffix.lower() in TEXT_SUFFIXES]
    if not paths:
        raise InputError(f"{folder} holds no text files ({', '.join(TEXT_SUFFIXES[1:])}).")
    return Rows(
        [File(folder / path, encoding).data.decode(errors="replace") for path in paths],
        f"Read {counted(len(paths), 'file')} from {folder}.",
        [path.with_suffix("").as_posix() for path in paths],
        [path.parts[0] if len(path.parts) > 1 else "" for path in paths],
        other_files=len(found) - len(paths),
    )


def _checked_counts(source: Any) -> sparse.csr_array:
    if source.ndim != 2 or source.dtype.kind == "c" or not source.shape[0]:
        raise InputError("A matrix of counts must hold real numbers, documents by words.")
    counts = sparse.csr_array(source, copy=True)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    values = counts.data
    whole = (values > 0) & (values <= _MAX_COUNT) & (values == np.floor(values))
    if not whole.all():
        at = whole.argmin()
        row = np.searchsorted(counts.indptr, at, side="right") - 1
        raise InputError(
            f"Row {row}, column {counts.indices[at]} of the matrix holds {values[at]:g}. Give "
            f"whole counts from 0 to {_MAX_COUNT:,}, not weights such as TF-IDF."
        )
    return counts.astype(np.int32, copy=False)
