"""A follow graph: who follows whom, as sorted integer codes and the ids behind them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError
from retinue.limits import MAX_EDGES
from retinue.messages import counted

if TYPE_CHECKING:
    import pandas as pd

Codes = NDArray[np.int32]
# A few stored numbers can stand for billions of edges. They may stand for this many, or for this
# factor more than there are of them.
EXPANDED_EDGES, EXPANDED_FACTOR = 100_000_000, 20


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
    """

    reader: Codes
    writer: Codes
    readers: Ids
    writers: Ids
    reading: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        self.reader.flags.writeable = self.writer.flags.writeable = False

    @classmethod
    def from_codes(
        cls, reader: Codes, writer: Codes, readers: Ids, writers: Ids, reading: Reading
    ) -> Graph:
        """Sort edges given in any order, and drop repeats and readers as ``reading`` asks.

        To save memory, the codes are sorted in place unless they are read-only.
        """
        pairs = reader.astype(np.int64)
        pairs <<= 32
        pairs |= writer
        pairs.sort()
        reader, writer = (np.require(codes, requirements="W") for codes in (reader, writer))
        np.right_shift(pairs, 32, out=reader, casting="unsafe")
        np.bitwise_and(pairs, 2**32 - 1, out=writer, casting="unsafe")
        del pairs

        first = _first_copies(reader, writer)
        wanted = np.ones_like(first) if reading.keep_repeats else first
        reading = replace(reading, repeated=len(first) - int(np.count_nonzero(first)))
        if reading.min_follows > 1:
            follows = _degrees(reader[first], len(readers))
            few = (follows > 0) & (follows < reading.min_follows)
            reading = replace(
                reading,
                filtered_readers=int(few.sum()),
                filtered_edges=int((wanted & few[reader]).sum()),
            )
            wanted = wanted & ~few[reader]
        return cls(reader, writer, readers, writers)._keep(wanted, reading)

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

    def split(self, share: float, seed: int = 0) -> tuple[Graph, Graph]:
        """Hold out a random ``share`` of the distinct edges, and return ``(train, test)``.

        Each part holds only the ids that have an edge in it, so its codes are its own:
        ``train.writers.find(test.writers)`` translates. Copies of an edge stay on one side,
        and so do the two directions of a pair if the graph is undirected: if it was read as
        such, or if every edge has its reverse.

        Examples
        --------
        >>> train, test = retinue.read_edges([(0, 1), (0, 2), (1, 2), (2, 3)]).split(0.25)
        >>> train.num_edges, test.num_edges
        (3, 1)
        """
        if not 0 < share < 1:
            raise InputError(f"`share` must be between 0 and 1, not {share}.")
        if seed < 0:
            raise InputError(f"`seed` must be 0 or more, not {seed}.")
        first = _first_copies(self.reader, self.writer)
        group = self._pairs(np.cumsum(first, dtype=np.int32) - 1)
        distinct = int(group.max()) + 1
        size = round(share * distinct)
        if not 0 < size < distinct:
            raise InputError(
                f"Holding out {share} of {counted(distinct, 'edge')} leaves one part empty. "
                "Use another share or a larger graph."
            )
        held = np.arange(distinct) < size
        np.random.default_rng(seed).shuffle(held)
        held = held[group]

        def part(name: str, wanted: NDArray[np.bool_]) -> Graph:
            source, repeated = f"the {name} part of {self.reading.source}", (wanted & ~first).sum()
            return self._keep(
                wanted, self.reading.of_part(source, int(wanted.sum()), int(repeated))
            )

        return part("training", ~held), part("test", held)

    def to_frame(self) -> pd.DataFrame:
        """Return the edges as a DataFrame with the columns ``reader`` and ``writer``."""
        import pandas as pd

        return pd.DataFrame(
            {"reader": self.readers[:][self.reader], "writer": self.writers[:][self.writer]}
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the graph as plain numeric arrays, which `from_arrays` turns back."""
        reading, more = (np.frombuffer(text.encode(), np.uint8) for text in self.reading.to_json())
        return {
            "follows": _degrees(self.reader, self.num_readers),
            "writer": self.writer,
            "readers": np.frombuffer(self.readers.stored, np.uint8),
            "writers": np.frombuffer(self.writers.stored, np.uint8),
            "integer_ids": np.array([self.readers.integers, self.writers.integers]),
            "reading": reading,
            "reading_options": more,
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
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved graph is damaged: {error}.") from error
        return cls(reader, writer, readers, writers, reading)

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
        reader, readers = _drop_unused(self.reader[edges], self.readers)
        writer, writers = _drop_unused(self.writer[edges], self.writers)
        return Graph(reader, writer, readers, writers, reading)


def require_expandable(total: float, stored: int, what: str) -> None:
    """Refuse to make a ``total`` number of edges out of far fewer ``stored`` numbers or bytes."""
    if total > (limit := min(max(EXPANDED_EDGES, EXPANDED_FACTOR * stored), MAX_EDGES)):
        raise InputError(f"{what} come to {total:,.0f}, and the limit for its size is {limit:,}.")


def _first_copies(reader: Codes, writer: Codes) -> NDArray[np.bool_]:
    first = np.ones(len(reader), bool)
    first[1:] = (reader[1:] != reader[:-1]) | (writer[1:] != writer[:-1])
    return first


def _degrees(reader: Codes, num_readers: int) -> Codes:
    starts = np.searchsorted(reader, np.arange(num_readers + 1, dtype=np.int32))
    return np.diff(starts).astype(np.int32)


def _drop_unused(codes: Codes, ids: Ids) -> tuple[Codes, Ids]:
    used = np.zeros(len(ids), bool)
    used[codes] = True
    if used.all():
        return codes, ids
    return (np.cumsum(used, dtype=np.int32) - 1)[codes], ids.keep(used)


def unpack_ids(array: NDArray[np.uint8], integers: bool) -> Ids:
    """Rebuild ids from their packed bytes, raising `ValueError` if they are garbled."""
    packed = array.tobytes()
    if not packed.decode().endswith("\0") or (integers and re.search(rb"[^-0-9\0]", packed)):
        raise ValueError("the ids are garbled")
    return Ids(packed, integers)
