"""A list of links, matched to the ids of documents."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.corpus import Corpus
from retinue.data.ids import Ids
from retinue.errors import InputError
from retinue.io.edges import read_edges
from retinue.io.table import EmptyError


class Links(NamedTuple):
    """Distinct links as codes, with -1 for an end that is no document, and one such id."""

    source: Vector
    target: Vector
    reading: str
    unknown_example: str | None = None

    @property
    def known(self) -> Vector:
        """Whether both ends of each link are documents."""
        return (self.source >= 0) & (self.target >= 0)

    def matrix(self, size: int) -> sparse.csr_array:
        """Return the links between different documents, with a row for each source."""
        wanted = self.known & (self.source != self.target)
        ends = self.source[wanted], self.target[wanted]
        return sparse.csr_array((np.ones(wanted.sum(), bool), ends), (size, size)).astype(np.int8)


def read_links(
    source: Any,
    find: Callable[[Ids], Vector],
    options: Mapping[str, Any] | None = None,
    known: Sequence[Ids] = (),
) -> Links:
    """Read a `Corpus`'s links, or anything that `read_edges` reads. ``find`` codes their ids.

    A first row with one of the ``known`` ids is no header.
    """
    try:
        edges = source.link_frame() if isinstance(source, Corpus) else source
        graph = read_edges([] if edges is None else edges, known=known, **(options or {}))
    except EmptyError:
        reading = "" if source is None else "The list of links is empty."
        return Links(np.zeros(0, np.int32), np.zeros(0, np.int32), reading)
    except InputError as error:
        raise InputError(re.sub(r"--(no-)?(?=[a-z])", r"--\1links-", str(error))) from error
    sources, targets = find(graph.readers), find(graph.writers)
    unknown = [*graph.readers[sources < 0][:1], *graph.writers[targets < 0][:1]]
    reading = str(graph.reading).replace(" (--keep-repeats keeps them)", "")
    links = Links(
        sources[graph.reader], targets[graph.writer], reading, str(unknown[0]) if unknown else None
    )
    if not links.known.any():
        raise InputError(
            f"No link in {graph.reading.source} joins two documents: there is none called "
            f"{links.unknown_example!r}, for one. Use the documents' ids, or choose other "
            "columns with --links-columns."
        )
    return links
