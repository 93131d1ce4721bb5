"""A list of links, matched to the ids of documents."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.corpus import Corpus, link_matrix
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.errors import InputError, within
from retinue.io.edges import read_edges
from retinue.io.held_out_reading import respelling
from retinue.io.options import Options
from retinue.io.table import EmptyError

_KEYWORDS = [option.name for option in fields(Options)]


class Links(NamedTuple):
    """Distinct links, how they were read, and one id among them that is no document's.

    ``source`` and ``target`` are codes, with -1 for an end that is no document.
    """

    source: Vector
    target: Vector
    record: Reading | None = None
    unknown_example: str | None = None

    @property
    def known(self) -> Vector:
        """Whether both ends of each link are documents."""
        return (self.source >= 0) & (self.target >= 0)

    @property
    def reading(self) -> str:
        """How the links were read, in words."""
        text = str(self.record or "").replace(" (`keep_repeats=True` keeps them)", "")
        return within("link_options", text, _KEYWORDS)

    def matrix(self, size: int) -> sparse.csr_array:
        """Return the links between different documents, with a row for each source."""
        return link_matrix(self.source, self.target, size)


def read_links(
    source: Any,
    find: Callable[[Ids], Vector],
    options: Mapping[str, Any] | None = None,
    known: Sequence[Ids] = (),
    *,
    required: bool = True,
) -> Links:
    """Read a `Corpus`'s links, or anything that `read_edges` reads with ``options``.

    ``find`` gives the codes of ids, and a first row with one of the ``known`` ids is no header.
    If links are ``required``, a list in which none joins two documents is an error.
    """
    try:
        edges = source.link_frame() if isinstance(source, Corpus) else source
        graph = read_edges([] if edges is None else edges, known=known, **(options or {}))
    except EmptyError:
        empty = None if source is None else Reading("the list of links", "table")
        return Links(np.zeros(0, np.int32), np.zeros(0, np.int32), empty)
    except InputError as error:
        raise InputError(within("link_options", str(error), _KEYWORDS)) from error
    sources, targets = find(graph.readers), find(graph.writers)
    unknown = [*graph.readers[sources < 0][:1], *graph.writers[targets < 0][:1]]
    example = str(unknown[0]) if unknown else None
    links = Links(sources[graph.reader], targets[graph.writer], graph.reading, example)
    if required and not links.known.any():
        strangers = graph.readers if (sources < 0).all() else graph.writers
        raise InputError(
            f"No link in {graph.reading.source} joins two documents: there is none called "
            f"{example!r}, for one. "
            + (respelling(known[0], strangers) if known else "")
            + ' Use the documents\' ids, or give other `link_options["columns"]`.'
        )
    return links
