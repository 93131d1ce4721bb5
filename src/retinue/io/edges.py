"""Reading a graph from a file or a Python object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from retinue.arrays import Vector
from retinue.data.graph import Graph, require_expandable
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.io.edge_pairs import Pairs, read_pairs
from retinue.io.options import Options
from retinue.messages import counted

COUNTED_FORMATS = ("matrix", "lda-c")  # with `keep_repeats`, their cells are numbers of copies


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
    values: str | int | bool | None = None,
    min_value: float | None = None,
    times: str | int | bool | None = None,
    undirected: bool | None = None,
    split: str | bool | None = None,
    keep_repeats: bool | None = None,
    min_follows: int = 1,
    like: Graph | Reading | None = None,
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
        A path, ``"-"`` for standard input, or a stream, holding delimited text, JSON records,
        Parquet, Excel, Matrix Market, Pajek or LDA-C, perhaps compressed or in a folder of parts.
        Or a pandas or polars DataFrame, a list of pairs, a readers-by-writers matrix, a networkx
        graph, or a `Graph`.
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
    values
        The column of ratings, signs, weights or clicks, by name or number, or False for none. By
        default, one with such a name. A row whose value is 0 or less is set aside and counted. It
        stays with the graph as ``seen``, and so is never recommended.
    min_value
        Set aside the rows whose value is below this, instead.
    times
        The column of dates or numbers that say when each edge was made, or False for none. By
        default, one with such a name, or the only one that holds dates or Unix times.
    undirected
        Whether each row is an edge both ways. By default, as the source says, or else not.
    split
        What divides the writers in a cell that holds a list of them. False if there are no lists.
    keep_repeats
        Whether an edge counts each time that it occurs. A matrix then holds the counts.
    min_follows
        Keep only the readers who follow at least this many different writers.
    like
        A graph read earlier. The source is read in the same way, as a test set should be, except
        where it has a layout of its own or another option says otherwise.
    known
        Ids to expect, such as a fit's readers and writers. A first row that holds one is data.
    prefer
        The names of the columns to use if the header has them all and ``columns`` is not given.
    low_memory
        Whether to read a table of text through a temporary file, and number its ids in batches.
        The graph is the same. For names this takes half the memory, and more time.

    Returns
    -------
    Graph
        The edges, which do not depend on the order of the rows or the kind of source.

    Examples
    --------
    >>> ratings = [("ann", "tea", 5), ("ann", "gin", 2), ("bob", "tea", 4)]
    >>> graph = retinue.read_edges(ratings, values=3, min_value=4)
    >>> graph, graph.reading.low
    (Graph(2 edges, 2 readers, 1 writer), 1)
    """
    given = {name: value for name, value in locals().items() if name not in ("source", "like")}
    if isinstance(like, Graph):
        given["known"], like = (*known, like.readers, like.writers), like.reading
    options = Options(**given, like=like or Reading())
    if isinstance(source, Graph):
        return require_edges(_narrowed(source, options))
    keep_repeats = options.like.keep_repeats if keep_repeats is None else keep_repeats
    return require_edges(graph_of(read_pairs(source, options), keep_repeats, min_follows))


def require_edges(graph: Graph) -> Graph:
    """Return a graph, or say why it has no edges."""
    reading = graph.reading
    if graph.num_edges:
        return graph
    if reading.filtered_readers:
        raise InputError(
            f"No reader in {reading.source} follows {reading.min_follows} writers. "
            "Lower `min_follows`."
        )
    raise InputError(
        f"Every row of {reading.source} has a value too low for an edge. Lower `min_value`, or "
        "pass `values=False`."
    )


def graph_of(pairs: Pairs, keep_repeats: bool, min_follows: int = 1) -> Graph:
    """Make edges of the pairs that are not low, if any, and keep the others as seen."""
    ids = pairs.readers, pairs.writers
    reading = replace(pairs.reading, keep_repeats=keep_repeats, min_follows=min_follows)
    wanted = slice(None) if pairs.low is None else ~pairs.low
    ends = [pairs.reader[wanted], pairs.writer[wanted]]
    columns = {} if pairs.time is None else {"time": pairs.time}
    seen = None
    if (low := pairs.low) is not None:
        of_low = {name: column[low] for name, column in columns.items()}
        seen = Graph.from_codes(pairs.reader[low], pairs.writer[low], *ids, Reading(), of_low)
    if pairs.value is not None and keep_repeats and reading.format in COUNTED_FORMATS:
        counts = _whole_counts(pairs.value[wanted], ends, ids, reading.source)
        ends = [np.repeat(end, counts) for end in ends]
        reading = replace(reading, rows=reading.rows - len(counts) + len(ends[0]))
    elif pairs.value is not None:
        columns["value"] = pairs.value
    columns = {name: column[wanted] for name, column in columns.items()}
    return Graph.from_codes(ends[0], ends[1], *ids, reading, columns).having_seen(seen)


def _narrowed(graph: Graph, options: Options) -> Graph:
    """Apply to a graph the options that need no source."""
    for name in ("min_value", "times"):
        if getattr(options, name) is not None:
            raise InputError(
                f"A Graph has been read already. Give `{name}` when its source is read."
            )
    if options.undirected and not graph.reading.undirected:
        rows = graph.to_frame().assign(**graph.columns)
        pairs = read_pairs(rows, Options(undirected=True))._replace(low=None)  # all are edges
        whole = graph_of(pairs, graph.reading.keep_repeats, options.min_follows)
        return whole.having_seen(graph.seen)
    if options.min_follows <= 1:
        return graph
    reading = graph.reading.of_part(graph.reading.source, graph.num_edges)
    parts = graph.reader, graph.writer, graph.readers, graph.writers
    narrowed = Graph.from_codes(
        *parts, replace(reading, min_follows=options.min_follows), graph.columns
    )
    return narrowed.having_seen(graph.seen)


def _whole_counts(cells: Vector, ends: list[Vector], ids: tuple[Ids, Ids], name: str) -> Vector:
    """Return the cells of a matrix as numbers of copies."""
    if (bad := (cells < 1) | (cells != cells.round())).any():
        at = bad.argmax()
        raise InputError(
            f"Row {ids[0][ends[0][at]]}, column {ids[1][ends[1][at]]} of {name} holds "
            f"{cells[at]:g}, but `keep_repeats=True` needs whole counts."
        )
    require_expandable(cells.sum(), len(cells), f"With `keep_repeats=True`, the counts in {name}")
    return cells.astype(np.int64)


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
    """Read a graph as `read_edges` does, with the same options, and say what it holds.

    Examples
    --------
    >>> retinue.inspect([("ann", "nasa"), ("bob", "nasa"), ("bob", "esa")]).most_followed
    (('nasa', 2), ('esa', 1))
    """
    graph = read_edges(source, **options)
    followers = np.bincount(graph.writer)
    top = np.argsort(-followers, kind="stable")[:5]
    as_writer = graph.writers.find(graph.readers)
    if graph.reading.format in ("baskets", "lda-c"):  # a line's number is never a writer
        as_writer[:] = -1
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
