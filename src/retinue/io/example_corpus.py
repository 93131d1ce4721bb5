"""The bundled document network. `data/debian/README.md` describes and credits it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from retinue.data.corpus import Corpus
from retinue.data.examples import DEBIAN, debian_sections
from retinue.io.documents import read_documents
from retinue.io.table import Fields, read_table


def debian_corpus() -> Corpus:
    """Return the Debian 12 packages of ten sections, such as ``games`` and ``mail``.

    The words are those of a package's summary and tags, links are dependencies, and labels are
    sections.
    """
    table = read_table(DEBIAN / "words.tsv.gz", Fields(("package", "word", "count")))
    (packages, rows), (words, columns) = table.ids("package"), table.ids("word")
    corpus = read_documents(
        sparse.csr_array((table.frame["count"].to_numpy().astype(np.int32), (rows, columns))),
        DEBIAN / "links.tsv.gz",
        ids=packages[:],
        vocabulary=words[:],
        labels=debian_sections(),
    )
    return replace(corpus, intake=replace(corpus.intake, sources=("The bundled Debian data.",)))
