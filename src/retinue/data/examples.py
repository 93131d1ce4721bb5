"""The bundled Debian data. `debian/README.md` describes and credits it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from retinue.data.graph import Graph
from retinue.io.edges import read_edges
from retinue.io.table import Fields, read_table

if TYPE_CHECKING:
    import pandas as pd

DEBIAN = Path(__file__).with_name("debian")


def debian_graph() -> Graph:
    """Return the Debian 12 packages with ten dependencies or more, and what they depend on.

    A package is a reader, and each of its dependencies a writer. ``libc6`` is the celebrity.
    """
    return read_edges(DEBIAN / "dependencies.tsv.gz")


def debian_sections() -> pd.Series:
    """Return each bundled package's section, such as ``games``, indexed by the package's name.

    Names that are only depended on, such as virtual packages, have no section and no entry.
    """
    import pandas as pd

    table = read_table(DEBIAN / "sections.tsv.gz", Fields(("package", "section")))
    index = pd.Index(table.text("package"), name="package")
    return pd.Series(table.text("section"), index, name="section")
