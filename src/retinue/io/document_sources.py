"""Documents as users hold them: a table, a folder, a list of texts or tokens, or a matrix."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from retinue.data.cells import as_column, as_text, tidy
from retinue.data.intake import Intake
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.column_names import TEXTS, find_named, is_named, role_of
from retinue.io.columns import document_columns, position
from retinue.io.delimited import find_separator, first_lines
from retinue.io.files import File
from retinue.io.graph_formats import read_matrix
from retinue.io.openalex import REFERENCED_WORKS, with_abstracts
from retinue.io.options import Options
from retinue.io.table import Table, open_source, open_table, syntax_of
from retinue.io.tidy_rows import Rows, as_lists
from retinue.messages import counted

_ROW = (list, tuple, np.ndarray, pl.Series, Mapping)
_MAX_COUNT = 2**31 - 1
_MAX_EMPTY = 10_000_000  # rows or columns of a matrix, beyond one for each cell that it stores


class Named(NamedTuple):
    """The columns that the user named, if any, and how earlier documents were read."""

    labels: str | int | None
    references: str | int | bool | None
    earlier: Intake


class Documents(NamedTuple):
    """Documents in the order given, with whatever else their source says of them."""

    content: Any  # their texts, their lists of tokens, or a matrix of their counts
    said: str  # a sentence on how they were read
    ids: Any = None
    labels: Any = None
    vocabulary: Any = None
    links: Any = None
    record: Reading | None = None  # the layout of a table
    repeated: int = 0  # rows that repeat an earlier one
    other_files: int | None = None  # in a folder, the files that are not text
    references: str | None = None  # the column that ``links`` came from
    given_as: str = "texts"  # or tokens, or counts


def open_documents(source: Any, named: Named, options: Options) -> Documents:
    """Read any source of documents."""
    source = open_source(source, options)
    source = with_abstracts(list(source) if isinstance(source, Iterator) else source)
    if isinstance(source, File):
        rows = _from_file(source, named, options)
    elif sparse.issparse(source) or (
        isinstance(source, np.ndarray) and source.dtype.kind in "biuf"
    ):
        rows = Documents(_checked_counts(source), "Read a matrix of counts.", given_as="counts")
    else:
        rows = _from_list(source, named.earlier, options) or _from_table(source, named, options)
    if named.references not in (None, False) and rows.references is None:
        raise InputError("`references` names a column, so it needs a table that has one of ids.")
    return rows


def _from_list(source: Any, earlier: Intake, options: Options) -> Documents | None:
    """Read a list, dict or Series of texts or of lists of tokens. Return None for a table."""
    ids, items = None, source
    if isinstance(source, Mapping) or (hasattr(source, "iloc") and source.ndim == 1):
        ids, items = list(source.keys()), [item for _, item in source.items()]
    if not isinstance(items, list | tuple | np.ndarray | pl.Series):
        return None
    if not len(items):
        raise InputError("There are no documents in the list.")
    if not any(isinstance(item, _ROW) for item in items):
        texts = as_text(as_column(items)).fill_null("")
        return Documents(texts, f"Read {counted(len(texts), 'text')}.", ids)
    # If the earlier documents were lists of tokens, then so are these, whatever they look like.
    as_before = earlier.rules.given_as == "tokens" and earlier.table is None
    as_before = as_before and isinstance(source, list) and all(map(_is_tokens, items))
    if options.columns is not None or (not as_before and _is_table(source, items)):
        return None
    if any(isinstance(item, str) and item for item in items):
        raise InputError("Some documents are texts and some are lists of tokens. Give one kind.")
    lists = [item if isinstance(item, _ROW) else () for item in items]
    for first in (item[0] for item in lists if len(item) and isinstance(item[0], _ROW)):
        raise InputError(
            f"A token must be a string, not {first!r:.60}. Give each document as one list of "
            "tokens, or else a sparse matrix of counts and its `vocabulary`."
        )
    return Documents(
        lists, f"Read {counted(len(lists), 'list')} of tokens.", ids, given_as="tokens"
    )


def _is_tokens(item: Any) -> bool:
    return isinstance(item, list) and all(isinstance(token, str) for token in item)


def _is_table(source: Any, items: Any) -> bool:
    """Return whether lists are the rows of a table, or in a dict its columns, and not tokens."""
    if any(isinstance(item, Mapping) for item in items):
        return True
    if hasattr(source, "iloc") or isinstance(source, pl.Series):
        return False
    if len({len(item) if isinstance(item, _ROW) else -1 for item in items}) > 1:
        return False
    if isinstance(source, Mapping):
        named = find_named(list(map(str, source)), f"{TEXTS} title tokens") is not None
        return named or any(map(_is_prose, items))
    columns = list(zip(*items[:100], strict=True))
    if len(columns) == 2 and (isinstance(items[0], tuple) or _is_prose(columns[1], 2)):
        return True
    mixed = len({isinstance(cell, str) for cell in items[0]}) > 1
    return len(columns) > 1 and (mixed or any(map(_is_prose, columns)))


def _is_prose(cells: Sequence[Any], words: int = 3) -> bool:
    """Return whether half of the cells hold at least so many words, as few tokens do."""
    long = (isinstance(c, list) or len(str(c).split(maxsplit=words)) >= words for c in cells[:100])
    return 2 * sum(long) >= len(cells[:100]) > 0


def _from_file(file: File, named: Named, options: Options) -> Documents:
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
        record = Reading(file.name, syntax)
        return Documents(counts, said, ids, vocabulary=words, record=record, given_as="counts")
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
    return _from_table(file, named, options)


def _from_table(source: Any, named: Named, options: Options) -> Documents:
    table = open_table(source, options, texts=True)
    id_at, texts, label_at, references = document_columns(table, options, named.labels)
    references = None if id_at is None else _references(table, named, references)
    ids = [] if id_at is None else [id_at]
    rows = Rows(table, ids, [at for at in (*texts, label_at, references) if at is not None])
    frame = pl.concat(rows, how="vertical_relaxed")

    def text_of(at: int) -> pl.Series:
        return tidy(as_text(as_column(frame[str(at)]))).fill_null("")

    listed = [isinstance(frame[str(at)].dtype, pl.List | pl.Array) for at in texts]
    if all(listed):
        cells = (frame[str(at)].cast(pl.List(pl.String)).fill_null([]) for at in texts)
        kept = pl.select(text=pl.concat_list(cells))
    else:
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
        doubtful = record.separator == "\t" and options.quotes is None
        if doubtful and len(swallowed := kept.filter(pl.col("text").str.contains(r"\n[^\t\n]+\t"))):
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
    return Documents(
        kept["text"],
        said + " Each document is a list of tokens." * all(listed),
        names,
        labels,
        links=links,
        record=record,
        repeated=len(frame) - len(kept),
        references=None if references is None else table.label(references),
        given_as="tokens" if all(listed) else "texts",
    )


def _references(table: Table, named: Named, usual: int | None) -> int | None:
    """Return the position of the column of links. ``usual`` is one that has a usual name."""
    if named.references is False:
        return None
    if named.references is not None:
        return position(table, named.references, "references")
    if named.earlier.references in table.names:
        return table.names.index(named.earlier.references)
    roles = list(map(role_of, table.names))
    return roles.index(REFERENCED_WORKS) if REFERENCED_WORKS in roles else usual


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
