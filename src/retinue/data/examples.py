"""The bundled Debian data. `debian/README.md` describes and credits it."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.machine.forks import require_unforked

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

    from retinue.data.corpus import Corpus

DEBIAN = Path(__file__).with_name("debian")


def debian_graph() -> Graph:
    """Return the Debian 12 packages with ten dependencies or more, and what they depend on.

    A package is a reader, and each of its dependencies a writer. ``libc6`` is the celebrity.

    Examples
    --------
    >>> "libc6" in retinue.debian_graph().writers
    True
    """
    table = _table("dependencies")
    (readers, reader), (writers, writer) = map(Ids.encode, table)
    layout = {"columns": tuple(table.columns), "width": 2, "rows": len(table)}
    reading = Reading("the bundled Debian data", "table", **layout)  # type: ignore[arg-type]
    return Graph.from_codes(reader, writer, readers, writers, reading)


def debian_sections() -> pd.Series:
    """Return each bundled package's section, such as ``games``, indexed by the package's name.

    Names that are only depended on, such as virtual packages, have no section and no entry.
    """
    import pandas as pd

    package, section = (column.to_list() for column in _table("sections"))
    return pd.Series(section, pd.Index(package, name="package"), name="section")


def debian_corpus() -> Corpus:
    """Return the Debian 12 packages of ten sections, such as ``games`` and ``mail``.

    The words are those of a package's summary and tags, links are dependencies, and labels are
    sections.

    Examples
    --------
    >>> "games" in retinue.debian_corpus().labels
    True
    """
    from scipy import sparse

    from retinue.data.corpus import Corpus, link_matrix
    from retinue.data.intake import Intake

    package, word, count = _table("words")
    (packages, rows), (words, columns) = Ids.encode(package), Ids.encode(word)
    counts = sparse.csr_array((count.cast(int).to_numpy().astype(np.int32), (rows, columns)))
    source, target = map(packages.find, _table("links"))
    sections = dict(_table("sections").rows())
    labels = np.array([sections[name] for name in packages], object)
    links, intake = (
        link_matrix(source, target, len(packages)),
        Intake(("The bundled Debian data.",)),
    )
    return Corpus(packages, words, counts, links, labels, intake)


def _table(name: str) -> pl.DataFrame:
    import polars as pl

    require_unforked("polars")
    data = gzip.decompress((DEBIAN / f"{name}.tsv.gz").read_bytes())
    return pl.read_csv(data, separator="\t", quote_char=None, infer_schema=False)
