"""Reading a graph from a file or a Python object."""

from __future__ import annotations

import io
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.adjacency import read_lists
from retinue.io.columns import DocumentsError
from retinue.io.files import File, is_file
from retinue.io.options import Options
from retinue.io.table import Fields, Table, from_columns, read_table
from retinue.messages import counted

EDGES = Fields(
    ("reader", "writer"),
    synonyms=(
        ("follower subscriber fan", "followee followed following leader"),
        (
            "user customer visitor session member person buyer listener basket order account "
            "student kunde benutzer client cliente usuario utilisateur",
            "item product movie artist song track book article paper page venue business subreddit "
            "tag followee followed following follows friend course film hashtag "
            "artikel produkt produit producto",
        ),
        ("follower subscriber fan", "user account"),
        ("source src from", "target dst dest destination to tgt"),
        ("citing", "cited"),
        ("following", "followed followee"),
        ("paper article page", "reference citation cites link"),
        ("sender", "receiver recipient"),
        ("package", "dependency dependencies"),
        ("who", "whom"),
    ),
    refuses_documents=True,
)
_MAX_EDGES = 2**31 - 1


def read_edges(
    source: Any,
    *,
    format: str | None = None,
    columns: Sequence[str | int] | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip: int = 0,
    quotes: bool | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    keep_repeats: bool = False,
    min_follows: int = 1,
    known: Sequence[Ids] = (),
    prefer: Sequence[str] = (),
    low_memory: bool = False,
) -> Graph:
    """Read a graph of who follows (or buys, clicks or cites) what.

    An option left as ``None`` is worked out from the source. If the source does not settle it,
    `InputError` names the option to give. ``graph.reading`` records what was decided.

    Parameters
    ----------
    source
        A path, ``"-"`` for standard input, or a stream, holding delimited text, Parquet, Excel or
        Matrix Market, perhaps compressed. Or a pandas or polars DataFrame, a list of pairs, a
        readers-by-writers matrix, a networkx graph, or a `Graph`.
    format
        ``"table"``: one edge a row. ``"adjacency"``: a reader and then its writers on each line.
        ``"baskets"``: one reader's writers on each line. ``"matrix"``: readers by writers.
    columns
        The reader's column and the writer's, by name or by number from 1.
    separator
        What divides the cells. ``" "`` stands for any run of spaces and tabs.
    header
        Whether the first row names the columns.
    skip
        How many lines at the top to ignore.
    quotes
        Whether ``"`` encloses cells, as in CSV.
    encoding
        The text's encoding, if it is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    sheet
        The sheet of a workbook. By default, the first that holds anything.
    keep_repeats
        Whether an edge counts each time that it occurs. A matrix then holds the counts.
    min_follows
        Keep only the readers who follow at least this many different writers.
    known
        Ids to expect, such as a fit's readers and writers. A first row that holds one is data.
    prefer
        The names of the columns to use if the header has them all and ``columns`` is not given.
    low_memory
        Whether to read a table of text through a temporary file, and number its ids in batches.
        The graph is the same. For names this takes half the memory, and more time.
    """
    options = Options(
        format, separator, header, columns, skip, quotes, encoding, sheet, keep_repeats, min_follows
    )
    options = replace(options, known=known, prefer=prefer, low_memory=low_memory)
    if isinstance(source, Graph):
        if min_follows <= 1:
            return source
        reader, writer = source.reader, source.writer
        readers, writers = source.readers, source.writers
        keep_repeats = source.reading.keep_repeats
        reading = Reading(source.reading.source, source.reading.format, rows=source.num_edges)
    else:
        table = _read_pairs(source, options)
        # Text is far larger than its codes, so each column is let go as soon as it is coded.
        readers, reader = table.ids("reader")
        table = replace(table, frame=table.frame.drop("reader", strict=False))
        (writers, writer), reading = table.ids("writer"), table.reading
        del table
    reading = replace(reading, keep_repeats=keep_repeats, min_follows=min_follows)
    graph = Graph.from_codes(reader, writer, readers, writers, reading)
    if not graph.num_edges:
        raise InputError(
            f"No reader in {reading.source} follows {min_follows} writers. Lower --min-follows."
        )
    return graph


@dataclass(frozen=True)
class Summary:
    """What a source holds and how it was read.

    Attributes
    ----------
    edges, readers, writers
        The size of the graph.
    same_id_pairs
        Edges whose reader and writer have the same id. They are kept.
    single_follower_writers
        Writers with exactly one edge.
    most_followed
        The five writers with most edges, as pairs of an id and a count.
    lookalikes
        Up to five groups of ids that differ only in case, width or a final ``.`` or ``.0``.
        They are different ids, though they may be slips of typing.
    reading
        How the source was read and what was set aside.
    """

    edges: int
    readers: int
    writers: int
    same_id_pairs: int
    single_follower_writers: int
    most_followed: tuple[tuple[str | int, int], ...]
    lookalikes: tuple[tuple[str, ...], ...]
    reading: Reading

    def to_dict(self) -> dict[str, Any]:
        """Return the summary and its reading as one flat dict, ready for JSON."""
        summary = asdict(self)
        del summary["reading"]
        summary["most_followed"] = [{"id": id, "edges": edges} for id, edges in self.most_followed]
        summary["lookalikes"] = list(map(list, self.lookalikes))
        return {**summary, **self.reading.to_dict()}

    def __str__(self) -> str:
        lines = [
            str(self.reading),
            f"{counted(self.edges, 'edge')} from {counted(self.readers, 'reader')} to "
            f"{counted(self.writers, 'writer')} ({self.single_follower_writers:,} followed once).",
            "Most followed: "
            + ", ".join(f"{id!r} ({edges:,})" for id, edges in self.most_followed)
            + ".",
        ]
        if self.same_id_pairs:
            lines.append(f"Kept {counted(self.same_id_pairs, 'edge')} with one id at both ends.")
        if self.lookalikes:
            groups = "; ".join(" and ".join(map(repr, group)) for group in self.lookalikes)
            lines.append(f"Kept apart ids that look alike, such as {groups}.")
        return "\n".join(lines)


def inspect(source: Any, **options: Any) -> Summary:
    """Read a graph as `read_edges` does, with the same options, and say what it holds."""
    graph = read_edges(source, **options)
    followers = np.bincount(graph.writer)
    top = np.argsort(-followers, kind="stable")[:5]
    as_writer = graph.writers.find(graph.readers)
    return Summary(
        edges=graph.num_edges,
        readers=graph.num_readers,
        writers=graph.num_writers,
        same_id_pairs=int((as_writer[graph.reader] == graph.writer).sum()),
        single_follower_writers=int((followers == 1).sum()),
        most_followed=tuple(zip(graph.writers[top].tolist(), followers[top].tolist(), strict=True)),
        lookalikes=_lookalikes(graph),
        reading=graph.reading,
    )


def _lookalikes(graph: Graph) -> tuple[tuple[str, ...], ...]:
    ids = pl.concat([graph.readers.to_series(), graph.writers.to_series()]).to_frame("id")
    plain = pl.col("id").str.normalize("NFKC").str.to_lowercase().str.replace(r"\.0*$", "")
    ids = ids.with_columns(plain=plain)
    odd = ids.filter(pl.col("id") != pl.col("plain"))
    groups = (
        ids.join(odd, on="plain", how="semi").unique().group_by("plain").agg(pl.col("id").sort())
    )
    alike = groups.filter(pl.col("id").list.len() > 1).sort("plain").head(5)
    return tuple(map(tuple, alike["id"].to_list()))


def _read_pairs(source: Any, options: Options) -> Table:
    if options.format == "documents":
        raise DocumentsError("--format documents does not apply here: edges are needed.")
    if is_file(source):
        source = File(source, options.encoding)
    if isinstance(source, File) and "matrix" in (source.kind, options.format):
        return _from_matrix_market(source, options)
    if options.format in ("adjacency", "baskets"):
        if not isinstance(source, File) or source.kind != "text":
            raise InputError(f"--format {options.format} is for text files. Leave it out.")
        return read_lists(source, EDGES, options)
    # An object can come from a library only if that library has been imported.
    networkx, sparse = sys.modules.get("networkx"), sys.modules.get("scipy.sparse")
    if networkx and isinstance(source, networkx.Graph):
        pairs = list(source.to_directed(as_view=True).edges())
        ends = [[pair[0] for pair in pairs], [pair[1] for pair in pairs]]
        return from_columns(ends, EDGES, Reading("a networkx graph", "table"))
    if (sparse and sparse.issparse(source)) or _is_dense_matrix(source, options):
        return _from_matrix(source, options, Reading("a matrix", "table"), first_id=0)
    if not (options.columns or options.format) and _is_pivot(source):
        raise InputError(
            "A DataFrame of numbers with a labelled index looks like a matrix of readers by "
            "writers. Pass format='matrix', or if each row is an edge, choose with columns=."
        )
    table = read_table(source, EDGES, **vars(options))
    if options.columns is None and options.format is None and _is_grid(table):
        raise InputError(
            f"The writers' column of {table.reading.source} holds only 0 and 1, as in a matrix. "
            "Give one edge a row, or in Python pass format='matrix'. If these are edges, pass "
            "--format table."
        )
    return table


def _is_pivot(source: Any) -> bool:
    if not hasattr(source, "iloc") or source.ndim != 2 or source.shape[1] < 2:
        return False
    named = [name for name in source.index.names if name is not None]
    labelled = named or source.index.dtype.kind == "O"
    if not labelled or any(dtype.kind not in "biuf" for dtype in source.dtypes):
        return False
    # A pivot's columns are ids, even if one is "book".
    return source.columns.name is not None or not EDGES.by_name([*named, *source.columns])


def _is_grid(table: Table) -> bool:
    if (table.reading.width or 0) <= 3:
        return False
    writer = table.ids("writer")[0].to_series() if table.coded else table.frame["writer"]
    return all(
        cells.cast(pl.Float64, strict=False).is_in([0.0, 1.0]).fill_null(False).all()
        for cells in (writer.head(), writer)
    )


def _is_dense_matrix(source: Any, options: Options) -> bool:
    if options.format or options.columns or not isinstance(source, np.ndarray):
        return options.format == "matrix"
    if source.ndim != 2 or source.dtype.kind not in "biuf" or source.shape[1] < 2:
        return False
    binary = bool(np.isin(source, (0, 1)).all())
    if binary == (source.shape[1] == 2):
        raise InputError(
            f"An array of shape {source.shape} could hold one edge a row, or readers by writers. "
            "Pass format='table' or format='matrix'."
        )
    return binary


def _from_matrix_market(file: File, options: Options) -> Table:
    from scipy.io import mmread

    try:
        matrix = mmread(io.BytesIO(file.data), spmatrix=False)
    except (ValueError, OverflowError, MemoryError) as error:
        raise InputError(f"Cannot read {file.name} as Matrix Market: {error}") from error
    table = _from_matrix(matrix, options, Reading(file.name, "matrix"), first_id=1)
    return replace(table, integers=frozenset())


def _from_matrix(source: Any, options: Options, reading: Reading, first_id: int) -> Table:
    """Return an edge for each cell that is not zero. Ids are the numbers of rows and columns."""
    from scipy.sparse import coo_array

    try:
        # A pivot leaves a cell empty where there is no edge.
        cells = source.astype(float).fillna(0) if hasattr(source, "iloc") else source
        matrix = coo_array(cells, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot read {reading.source} as numbers: {error}") from error
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError(f"{reading.source} must hold real numbers, readers by writers.")
    matrix.eliminate_zeros()
    ends, counts = [end + first_id for end in matrix.coords], matrix.data.astype(float)
    bad = ~np.isfinite(counts) | (counts < 0)
    if options.keep_repeats:
        bad |= counts != counts.round()
    if bad.any():
        at = bad.argmax()
        raise InputError(
            f"Row {ends[0][at]}, column {ends[1][at]} of {reading.source} holds {counts[at]:g}. "
            f"Give {'whole counts' if options.keep_repeats else 'numbers'} of 0 or more."
        )
    if options.keep_repeats:
        if counts.sum() > _MAX_EDGES:
            raise InputError(
                f"The counts in {reading.source} add up to more than {_MAX_EDGES:,} edges. "
                "Leave out --keep-repeats."
            )
        ends = [np.repeat(end, counts.astype(np.int64)) for end in ends]
    if hasattr(source, "iloc"):  # a pandas DataFrame has ids of its own
        ends = [source.index[ends[0]], source.columns[ends[1]]]
    return from_columns(ends, EDGES, reading)
