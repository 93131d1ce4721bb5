"""A follow graph: who follows whom, as sorted integer codes and the ids behind them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from retinue.data import splits
from retinue.data.edge_arrays import Codes, as_keys, degrees, drop_unused, first_copies, pool_copies
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError, require_choice
from retinue.limits import MAX_EDGES
from retinue.messages import counted

if TYPE_CHECKING:
    import pandas as pd

    from retinue.arrays import Vector

# A few stored numbers can stand for billions of edges. They may stand for this many, or for this
# factor more than there are of them.
EXPANDED_EDGES, EXPANDED_FACTOR = 100_000_000, 20
_COLUMNS = ("value", "time")


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Edges from readers (who follow, buy or cite) to writers (what is followed).

    Make one with `read_edges`. Two graphs are equal when they hold the same edges.

    Attributes
    ----------
    reader, writer
        The codes at the two ends of each edge, sorted by reader and then writer. Read-only.
    readers, writers
        The ids behind the codes, numbered apart. Each has at least one edge.
    reading
        How the source was read and what was set aside.
    value, time
        Each edge's value and time, or None if the source had no such column. An empty cell is NaN,
        and a date is in seconds since 1970. A repeated edge has its total value and its first time.
    seen
        The pairs whose value was too low for an edge, as a graph with ids of its own, or None.
        They are not fitted, and not recommended.
    """

    reader: Codes
    writer: Codes
    readers: Ids
    writers: Ids
    reading: Reading = field(default_factory=Reading)
    value: Vector | None = None
    time: Vector | None = None
    seen: Graph | None = None

    def __post_init__(self) -> None:
        for array in (self.reader, self.writer, *self.columns.values()):
            array.flags.writeable = False

    @classmethod
    def from_codes(
        cls,
        reader: Codes,
        writer: Codes,
        readers: Ids,
        writers: Ids,
        reading: Reading,
        columns: Mapping[str, Vector] | None = None,
    ) -> Graph:
        """Sort edges given in any order, and drop repeats and readers as ``reading`` asks.

        ``columns`` may be a ``value`` and a ``time``. To save memory, the codes are sorted in place
        unless they are read-only.
        """
        pairs, columns = as_keys(reader, writer), dict(columns or {})
        if columns:  # copies are ordered too, so that the order of the rows changes nothing
            keys = [columns[name] for name in _COLUMNS if name in columns]
            order = np.lexsort((*keys, pairs)) if reading.keep_repeats else np.argsort(pairs)
            columns = {name: column[order] for name, column in columns.items()}
            del order, keys
        pairs.sort()
        reader, writer = (np.require(codes, requirements="W") for codes in (reader, writer))
        np.right_shift(pairs, 32, out=reader, casting="unsafe")
        np.bitwise_and(pairs, 2**32 - 1, out=writer, casting="unsafe")
        del pairs

        first = first_copies(reader, writer)
        wanted = np.ones_like(first) if reading.keep_repeats else first
        reading = replace(reading, repeated=len(first) - int(np.count_nonzero(first)))
        if reading.repeated and not reading.keep_repeats:
            pool_copies(columns, np.flatnonzero(first))
        if reading.min_follows > 1:
            follows = degrees(reader[first], len(readers))
            few = (follows > 0) & (follows < reading.min_follows)
            reading = replace(
                reading,
                filtered_readers=int(few.sum()),
                filtered_edges=int((wanted & few[reader]).sum()),
            )
            wanted = wanted & ~few[reader]
        value, time = map(columns.get, _COLUMNS)
        return cls(reader, writer, readers, writers, reading, value, time)._keep(wanted, reading)

    @property
    def columns(self) -> dict[str, Vector]:
        """Those of ``value`` and ``time`` that the edges have, by name."""
        return {name: array for name in _COLUMNS if (array := getattr(self, name)) is not None}

    @property
    def num_edges(self) -> int:
        """The number of edges, counting each copy of a repeated edge that was kept."""
        return len(self.reader)

    @property
    def num_readers(self) -> int:
        """The number of distinct readers."""
        return len(self.readers)

    @property
    def num_writers(self) -> int:
        """The number of distinct writers."""
        return len(self.writers)

    def split(
        self, share: float = 0.1, seed: int = 0, *, by: str = "random"
    ) -> tuple[Graph, Graph]:
        """Hold out a ``share`` of the distinct edges, and return ``(train, test)``.

        Each part holds only the ids that have an edge in it, so its codes are its own:
        ``train.writers.find(test.writers)`` translates. Copies of an edge stay on one side,
        and so do the two directions of a pair if the graph is undirected: if it was read as
        such, or (unless the split is by time) if every edge has its reverse.

        Parameters
        ----------
        by
            ``"random"``; ``"time"``, for the latest edges of all; or ``"last"``, for the latest of
            each reader. Those two keep the future out of training: a later `seen` pair goes with
            the test part, and a later copy of a training edge is in neither part.

        Examples
        --------
        >>> train, test = retinue.read_edges([(0, 1), (0, 2), (1, 2), (2, 3)]).split(0.25)
        >>> train.num_edges, test.num_edges
        (3, 1)
        """
        first = first_copies(self.reader, self.writer)
        held = self._held_out(first, share, seed, by)
        if held.all() or not held.any():
            raise InputError(
                f"Holding out {share} of {counted(int(first.sum()), 'edge')}"
                f"{'' if by == 'random' else f' by {by}'} leaves one part empty. "
                f"Use another share or a larger graph{' with more times' * (by == 'time')}."
            )

        def is_late(graph: Graph) -> NDArray[np.bool_]:
            if by == "random" or graph.time is None or self.time is None:
                return np.zeros(graph.num_edges, bool)
            if by == "time":
                return graph.time >= self.time[held].min()
            ends = np.full(self.num_readers + 1, np.inf)  # the last is for unknown readers
            np.fmin.at(ends, self.reader[held], self.time[held])
            return graph.time > ends[self.readers.find(graph.readers)[graph.reader]]

        def part(name: str, wanted: NDArray[np.bool_]) -> Graph:
            source, repeated = f"the {name} part of {self.reading.source}", (wanted & ~first).sum()
            reading = self.reading.of_part(source, int(wanted.sum()), int(repeated))
            seen = self.seen
            if seen is not None:
                seen = seen._keep(is_late(seen) == (name == "test"), seen.reading)
            return self._keep(wanted, reading).having_seen(seen)

        return part("training", ~held & (first | ~is_late(self))), part("test", held)

    def having_seen(self, seen: Graph | None) -> Graph:
        """Return this graph with other `seen` pairs, less those that are its edges."""
        if seen is not None:
            reader, writer = self.codes_of(seen)
            seen = seen._keep(~self.has(reader, writer), seen.reading)
        return replace(self, seen=seen if seen is not None and seen.num_edges else None)

    def at_least(self, min_value: float) -> Graph:
        """Return this graph with its edges of a lower value set aside as `seen`."""
        if self.value is None or not (low := self.value < min_value).any():
            return self
        reading = replace(self.reading, min_value=min_value, low=self.reading.low + int(low.sum()))
        seen = replace(self._keep(low, Reading()), value=None)
        return self._keep(~low, reading).having_seen(seen)

    def codes_of(self, other: Graph) -> tuple[Codes, Codes]:
        """Return the ends of another graph's edges in this one's codes, with -1 for the unknown."""
        readers, writers = self.readers.find(other.readers), self.writers.find(other.writers)
        return readers[other.reader], writers[other.writer]

    def pairs_of(self, other: Graph) -> tuple[Codes, Codes]:
        """Return `codes_of` for only those edges of ``other`` whose ends are both known here."""
        reader, writer = self.codes_of(other)
        known = (reader >= 0) & (writer >= 0)
        return reader[known], writer[known]

    def has(self, reader: Codes, writer: Codes) -> NDArray[np.bool_]:
        """Return which pairs of codes are edges."""
        edges, pairs = as_keys(self.reader, self.writer), as_keys(reader, writer)
        return np.searchsorted(edges, pairs, "right") > np.searchsorted(edges, pairs)

    def to_frame(self) -> pd.DataFrame:
        """Return the edges as a DataFrame with the columns ``reader`` and ``writer``."""
        import pandas as pd

        return pd.DataFrame(
            {"reader": self.readers[:][self.reader], "writer": self.writers[:][self.writer]}
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the graph as plain numeric arrays, which `from_arrays` turns back."""
        reading, more = (np.frombuffer(text.encode(), np.uint8) for text in self.reading.to_json())
        seen = {} if self.seen is None else self.seen.to_arrays()
        return {
            "follows": degrees(self.reader, self.num_readers),
            "writer": self.writer,
            "readers": np.frombuffer(self.readers.stored, np.uint8),
            "writers": np.frombuffer(self.writers.stored, np.uint8),
            "integer_ids": np.array([self.readers.integers, self.writers.integers]),
            "reading": reading,
            "reading_options": more,
            **self.columns,
            **{f"seen/{name}": array for name, array in seen.items()},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Graph:
        """Rebuild a graph from `to_arrays`, raising `InputError` unless the arrays agree."""
        try:
            readers, writers = (
                unpack_ids(arrays[name], bool(integers))
                for name, integers in zip(
                    ("readers", "writers"), arrays["integer_ids"], strict=True
                )
            )
            more = json.loads(bytes(arrays.get("reading_options", b"{}")))
            reading = Reading.from_dict({**json.loads(arrays["reading"].tobytes()), **more})
            follows, writer = arrays["follows"], arrays["writer"]
            if writer.dtype != np.int32 or writer.ndim != 1 or follows.shape != (len(readers),):
                raise ValueError("an array has the wrong type or shape")
            if follows.min() < 1 or follows.sum(dtype=np.int64) != len(writer):
                raise ValueError("the readers' follows do not add up to the edges")
            if writer.min() < 0 or writer.max() != len(writers) - 1:
                raise ValueError("a writer's code is out of range")
            reader = np.repeat(np.arange(len(readers), dtype=np.int32), follows)
            if ((reader[1:] == reader[:-1]) & (writer[1:] < writer[:-1])).any():
                raise ValueError("the edges are out of order")
            columns = [arrays.get(name) for name in _COLUMNS]
            if any(
                c.shape != writer.shape or c.dtype.kind != "f" for c in columns if c is not None
            ):
                raise ValueError("the values or the times do not fit the edges")
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved graph is damaged: {error}.") from error
        of_seen = {n.removeprefix("seen/"): arrays[n] for n in arrays if n.startswith("seen/")}
        seen = cls.from_arrays(of_seen) if of_seen else None
        return cls(reader, writer, readers, writers, reading, columns[0], columns[1], seen)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Graph)
            and (self.readers, self.writers) == (other.readers, other.writers)
            and np.array_equal(self.reader, other.reader)
            and np.array_equal(self.writer, other.writer)
        )

    def __hash__(self) -> int:
        return hash((self.readers, self.writers, self.num_edges))

    def __repr__(self) -> str:
        return (
            f"Graph({counted(self.num_edges, 'edge')}, {counted(self.num_readers, 'reader')}, "
            f"{counted(self.num_writers, 'writer')})"
        )

    def _held_out(self, first: NDArray[np.bool_], share: float, seed: int, by: str) -> Vector:
        """Return which edges `split` holds out. ``first`` marks the first copy of each."""
        require_choice("by", by, *splits.WAYS)
        if not 0 < share < 1:
            raise InputError(f"`share` must be between 0 and 1, not {share}.")
        if seed < 0:
            raise InputError(f"`seed` must be 0 or more, not {seed}.")
        edge = np.cumsum(first, dtype=np.int32) - 1
        if by == "random":
            return splits.at_random(self._pairs(edge), share, seed)
        if self.time is None:
            raise InputError(
                f'`by="{by}"` needs the time of each edge, and none was read from '
                f"{self.reading.source}. Name its column with `times`."
            )
        if by == "time":  # an undirected pair has one time, and a follow back has its own
            return splits.latest(edge, self.time, share)
        return splits.last_of_each(self._pairs(edge), self.time, share, seed, self.reader, first)

    def _pairs(self, edge: Codes) -> Codes:
        """Given a number for each distinct edge, return one that an undirected pair shares."""
        if not (self.reading.undirected or self.readers == self.writers):
            return edge
        as_reader = self.readers.find(self.writers).astype(np.int64)
        only_writers = np.flatnonzero(as_reader < 0)
        as_reader[only_writers] = self.num_readers + only_writers
        ends = self.reader.astype(np.int64), as_reader[self.writer]
        pairs, pair = np.unique(np.minimum(*ends) << 32 | np.maximum(*ends), return_inverse=True)
        loops = np.count_nonzero(pairs >> 32 == pairs & (2**32 - 1))
        mutual = 2 * len(pairs) - loops == edge[-1] + 1
        return pair.astype(np.int32) if self.reading.undirected or mutual else edge

    def _keep(self, wanted: NDArray[np.bool_], reading: Reading) -> Graph:
        edges = slice(None) if wanted.all() else wanted
        reader, readers = drop_unused(self.reader[edges], self.readers)
        writer, writers = drop_unused(self.writer[edges], self.writers)
        value, time = (None if c is None else c[edges] for c in (self.value, self.time))
        return Graph(reader, writer, readers, writers, reading, value, time)


def require_expandable(total: float, stored: int, what: str) -> None:
    """Refuse to make a ``total`` number of edges out of far fewer ``stored`` numbers or bytes."""
    if total > (limit := min(max(EXPANDED_EDGES, EXPANDED_FACTOR * stored), MAX_EDGES)):
        raise InputError(f"{what} come to {total:,.0f}, and the limit for its size is {limit:,}.")


def unpack_ids(array: NDArray[np.uint8], integers: bool) -> Ids:
    """Rebuild ids from their packed bytes, raising `ValueError` if they are garbled."""
    packed = array.tobytes()
    if not packed.decode().endswith("\0") or (integers and re.search(rb"[^-0-9\0]", packed)):
        raise ValueError("the ids are garbled")
    return Ids(packed, integers)
