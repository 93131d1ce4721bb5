"""Documents as users hold them: a table, a folder, a list of texts or a matrix of counts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from retinue.data.cells import as_column, as_text, tidy
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.column_names import TEXTS, is_named
from retinue.io.columns import document_columns
from retinue.io.delimited import find_separator, first_lines
from retinue.io.files import File
from retinue.io.graph_formats import read_matrix
from retinue.io.options import Options
from retinue.io.table import open_source, open_table, syntax_of
from retinue.io.tidy_rows import Rows, as_lists
from retinue.messages import counted

_ROW = (list, tuple, np.ndarray, pl.Series, Mapping)
_MAX_COUNT = 2**31 - 1
_MAX_EMPTY = 10_000_000  # rows or columns of a matrix, beyond one for each cell that it stores


class Documents(NamedTuple):
    """Documents in the order given, with whatever else their source says of them."""

    content: Any  # their texts, or a matrix of their counts
    said: str  # a sentence on how they were read
    ids: Any = None
    labels: Any = None
    vocabulary: Any = None
    links: Any = None
    record: Reading | None = None  # the layout of a table
    repeated: int = 0  # rows that repeat an earlier one
    other_files: int | None = None  # in a folder, the files that are not text


def open_documents(source: Any, label: str | int | None, options: Options) -> Documents:
    """Read any source of documents. ``label`` names a table's column of classes."""
    source = open_source(source, options)
    if isinstance(source, File):
        return _from_file(source, label, options)
    if sparse.issparse(source) or (isinstance(source, np.ndarray) and source.dtype.kind in "biuf"):
        return Documents(_checked_counts(source), "Read a matrix of counts.")
    ids, texts = None, source
    if isinstance(source, Mapping) or (hasattr(source, "iloc") and source.ndim == 1):
        ids, texts = list(source.keys()), [text for _, text in source.items()]
    if isinstance(texts, list | tuple | np.ndarray | pl.Series):
        if not len(texts):
            raise InputError("There are no documents in the list.")
        if not any(isinstance(text, _ROW) for text in texts):
            texts = as_text(as_column(texts)).fill_null("")
            return Documents(texts, f"Read {counted(len(texts), 'text')}.", ids)
        # Two words would otherwise pass for an id and a text.
        lists = [row for row in texts if isinstance(row, list) or (ids and isinstance(row, tuple))]
        words = all(isinstance(cell, str) and " " not in cell for row in lists for cell in row)
        if lists and words and options.columns is None:
            raise InputError(
                "These look like lists of words. Join each into one text with ' '.join(words), or "
                "give (id, text) tuples."
            )
    return _from_table(source, label, options)


def _from_file(file: File, label: str | int | None, options: Options) -> Documents:
    syntax = syntax_of(file, options)
    if syntax == "texts":  # an id is a file's path less its suffix, and its subfolder is its label
        paths = list(map(PurePosixPath, file.parts))
        return Documents(
            [data.decode() for data in file.parts.values()],
            f"Read {counted(len(paths), 'file')} from {file.name}.",
            [path.with_suffix("").as_posix() for path in paths],
            [path.parts[0] if len(path.parts) > 1 else "" for path in paths],
            other_files=file.other_files,
        )
    if syntax in ("matrix", "lda-c"):
        counts = _checked_counts(read_matrix(file, syntax)[0])
        ids, words = (np.arange(size) + 1 for size in counts.shape)
        said = f"Read a matrix of counts from {file.name}."
        words = (words - (syntax == "lda-c")).astype(str)  # LDA-C numbers its words from 0
        return Documents(counts, said, ids, vocabulary=words, record=Reading(file.name, syntax))
    if syntax == "table" and not options.separator:
        data = b"".join(file.parts.values())
        lines = first_lines(data, options.skip) or ["0"]
        numbered = all(any(map(str.isdigit, line.split()[0])) for line in lines)
        if lines[0].strip('" ').isalpha() and is_named(lines[0], f"{TEXTS} document title"):
            options = replace(options, separator="\x1e")  # a lone column: its commas divide nothing
        elif not (options.columns or numbered) and find_separator(file.name, data, options) == " ":
            lines = [line for line in data.decode().split("\n")[options.skip :] if line.strip()]
            said = f"Read {counted(len(lines), 'line')} from {file.name}, numbered from 0."
            return Documents(lines, said)
    return _from_table(file, label, options)


def _from_table(source: Any, label: str | int | None, options: Options) -> Documents:
    table = open_table(source, options, texts=True)
    id_at, texts, label_at, references = document_columns(table, options, label)
    ids = [] if id_at is None else [id_at]
    rows = Rows(table, ids, [at for at in (*texts, label_at, references) if at is not None])
    frame = pl.concat(rows, how="vertical_relaxed")

    def text_of(at: int) -> pl.Series:
        return tidy(as_text(as_column(frame[str(at)]))).fill_null("")

    kept = pl.select(text=pl.concat_str(map(text_of, texts), separator=" "))
    used = [*ids, *texts]
    record = replace(rows.reading, columns=tuple(map(table.label, used)), positions=tuple(used))
    said = str(replace(record, separator=record.separator and record.separator.strip("\x1e")))
    names, links = None, None
    if label_at is not None:
        kept = kept.with_columns(label=text_of(label_at))
        said += f" Labels are from column {table.label(label_at)}."
        record = replace(record, values=table.label(label_at), value_position=label_at)
    if id_at is not None:
        names = frame[str(id_at)] if rows.integers[0] else as_text(frame[str(id_at)])
        if references is not None:
            links = pl.select(source=names, target=as_lists(frame[str(references)]))
            links = links.explode("target").drop_nulls()
            said += f" Column {table.label(references)} holds lists of links."
        kept = kept.with_columns(id=names).unique(maintain_order=True)
        names = kept["id"]
        swallowed = kept.filter(pl.col("text").str.contains(r"\n[^\t\n]+\t"))
        if record.separator == "\t" and options.quotes is None and len(swallowed):
            raise InputError(
                f"{record.source}: quotation marks seem to join several rows into the text of "
                f"{str(swallowed['id'][0])!r}. Pass `quotes=False` if they are ordinary text, or "
                "else `quotes=True`."
            )
    elif hasattr(source, "iloc") and source.index.is_unique:
        said, names = f"{said} The ids are its index.", source.index.tolist()
    else:
        said += " The rows are numbered from 0."
    labels = kept.get_column("label", default=None)
    return Documents(kept["text"], said, names, labels, None, links, record, len(frame) - len(kept))


def _checked_counts(source: Any) -> sparse.csr_array:
    if source.ndim != 2 or source.dtype.kind == "c" or not source.shape[0]:
        raise InputError("A matrix of counts must hold real numbers, documents by words.")
    if max(source.shape) > _MAX_EMPTY + source.size:  # a sparse matrix's size is what it stores
        raise InputError(
            f"A matrix of shape {source.shape} has more than {_MAX_EMPTY:,} empty rows or columns."
        )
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
