"""What a user asks to keep out of lists, and the pairs that a user asks about."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, marks
from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.errors import InputError
from retinue.messages import counted

if TYPE_CHECKING:
    from retinue.io.edge_pairs import Pairs


class Filter(NamedTuple):
    """The writers who may be listed, as a mask or None for all, and any pairs that may not."""

    among: Vector | None = None
    pairs: Pairs | Graph | None = None

    @classmethod
    def of(cls, graph: Graph, among: Any, exclude: Any) -> Filter:
        """Read the arguments of `Fit.recommend`."""
        allowed = pairs = None
        if among is not None:
            allowed = _mask(graph, _read(graph, among, pairs=False), "among")
        if exclude is not None:
            if isinstance(given := _read(graph, exclude, pairs=True), list):
                allowed = ~_mask(graph, given, "exclude") & (True if allowed is None else allowed)
            else:
                pairs = given
                _mask(graph, pairs.writers, "exclude")  # for its warning
        return cls(allowed, pairs)

    def barred(self, graph: Graph, readers: Ids | Vector) -> list[sparse.csr_array]:
        """Return any pairs as a table, with a row for each of ``readers``, fitted or not."""
        if (pairs := self.pairs) is None:
            return []
        rows: Vector | slice
        if isinstance(readers, Ids):
            row = readers.find(pairs.readers)[pairs.reader]
            size, rows = len(readers), slice(None)
        else:  # these may repeat, and the last row stays empty for those who are in no pair
            row, size, rows = pairs.reader, len(pairs.readers) + 1, pairs.readers.find(readers)
        writer = graph.writers.find(pairs.writers)[pairs.writer]
        known = (row >= 0) & (writer >= 0)
        return [marks(row[known], writer[known], (size, graph.num_writers))[rows]]


def asked_pairs(graph: Graph, source: Any, **options: Any) -> Pairs:
    """Read pairs from anything that `read_edges` reads, or a mapping from readers to writers."""
    from retinue.io.id_lists import read_asked_pairs

    if isinstance(source, Mapping) and set(source) != {"reader", "writer"}:
        source = [(reader, writer) for reader, own in source.items() for writer in listed(own)]
    return read_asked_pairs(graph, source, **options)


def listed(ids: Any) -> list[Any]:
    """Return one id or several as a list."""
    return list(ids) if np.iterable(ids) and not np.isscalar(ids) else [ids]


def some(ids: Iterable[Any]) -> str:
    """Spell a few ids for a message."""
    return ", ".join(repr(str(id)) for id in ids)


def _read(graph: Graph, source: Any, pairs: bool) -> Any:
    """Return a list of writers' ids, or with ``pairs`` perhaps `Pairs`."""
    is_path = isinstance(source, str) and source not in graph.writers and os.path.exists(source)
    if pairs and isinstance(source, Mapping | Graph):
        is_empty = isinstance(source, Mapping) and not any(map(listed, source.values()))
        return [] if is_empty else asked_pairs(graph, source)
    is_table = hasattr(source, "columns") or hasattr(source, "read")
    if not (is_path or is_table or isinstance(source, os.PathLike)):
        source = listed(source)
        if not source or not isinstance(source[0], tuple | list | np.ndarray):
            return source
    from retinue.io.id_lists import read_writers_or_pairs

    return read_writers_or_pairs(graph, source, pairs)


def _mask(graph: Graph, ids: list[Any] | Ids, keyword: str) -> Vector:
    """Return which writers are among ``ids``. A catalogue may well hold some that the fit lacks."""
    codes, mask = graph.writers.find(ids), np.zeros(graph.num_writers, bool)
    mask[codes[codes >= 0]] = True
    if len(unknown := np.flatnonzero(codes < 0)):
        message = (
            f"The fit does not know {len(unknown):,} of the {counted(len(ids), 'writer')} in "
            f"`{keyword}`, such as {some(ids[at] for at in unknown[:3])}."
        )
        if not mask.any():
            message += f" Its writers include {some(graph.writers[:3])}."
            if keyword == "among":
                raise InputError(message)
        warnings.warn(message, stacklevel=4)
    return mask
