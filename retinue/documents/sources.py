"""Documents as users hold them: a table, a folder, a list of texts or a matrix of counts."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from retinue.data.cells import as_column, as_text
from retinue.data.files import File, is_file
from retinue.data.layout import TEXT_NAMES, Fields
from retinue.data.options import Options
from retinue.data.reading import counted
from retinue.data.table import Table, read_table
from retinue.models.errors import InputError

_ID_NAMES = "id doc document docid paper pmid doi page article url post file name key package title"
DOCUMENTS = Fields(("id", "text"), ((_ID_NAMES, f"{TEXT_NAMES} document title"),), ("text",))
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


def is_folder(source: Any) -> bool:
    """Return whether ``source`` is the path of a folder."""
    return isinstance(source, str | os.PathLike) and Path(source).expanduser().is_dir()


def read_rows(source: Any, label: str | int | None, options: dict[str, Any]) -> Rows:
    """Read any source of documents. ``label`` names a table's column of classes."""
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
    return _from_table(source, label, options)


def _from_table(source: Any, label: str | int | None, options: dict[str, Any]) -> Rows:
    source = File(source, options.get("encoding")) if is_file(source) else source
    chosen = list(Options(**options).columns or ())

    def read(columns: list[Any], *more: str) -> Table:
        texts = ("text", *(f"text {n}" for n in range(2, len(columns) - len(more))), *more)
        fields = Fields(("id", *texts), DOCUMENTS.synonyms * (len(texts) == 1), texts)
        return read_table(source, fields, **{**options, "columns": columns or None})

    table = read(chosen)
    reading = table.reading
    if not chosen:
        _confirm_columns(table)
    if label is None:
        spare = {name.casefold(): name for name in table.header if name not in reading.columns}
        label = next((spare[name] for name in _LABEL_NAMES if name in spare), None)
    if label is not None:
        options = {**options, "header": reading.header, "separator": reading.separator}
        table = read([*reading.columns, label], "label")
    texts = pl.concat_str(pl.col("^text.*$"), separator=" ")
    frame = table.frame.select("id", pl.col("^label$"), text=texts).unique(maintain_order=True)
    if reading.separator == "\t" and options.get("quotes") is None:
        _refuse_swallowed_rows(reading.source, frame)
    return Rows(
        frame["text"],
        str(reading) + ("" if label is None else f" Labels are from column {label}."),
        frame["id"] if "id" in table.integers else frame["id"].cast(pl.String),
        None if label is None else frame["label"],
        repeated=len(table.frame) - len(frame),
    )


def _confirm_columns(table: Table) -> None:
    """Raise if the columns that were taken by their order may be the wrong ones."""
    ids, texts = (
        table.frame[name].cast(pl.String).str.count_matches(" ").sum() for name in ("id", "text")
    )
    unnamed = not table.header and table.reading.width != 2
    if unnamed or ids > texts or table.reading.columns[1].casefold() in _LABEL_NAMES:
        raise InputError(
            f"{table.reading.source}: cannot tell which columns hold the id and the text. "
            "Give them with --columns, as in --columns 1,3."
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
