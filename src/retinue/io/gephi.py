"""Writing a networkx graph in a format that Gephi opens."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from retinue.errors import InputError
from retinue.io.atomic import FilePath, atomic_write, require_replaceable
from retinue.machine.memory import require_memory

SUFFIXES = (".gexf", ".graphml")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BYTES_EACH = 2500  # of a node or an edge: networkx builds the whole document before it writes


def require_graph_file(path: FilePath) -> None:
    """Refuse a path that names no format, or that may not be replaced."""
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write a graph to {path}. End its name with .gexf or .graphml.")
    require_replaceable(path, "graph")


def write_graph(network: Any, path: FilePath) -> None:
    """Write GEXF or GraphML, as the path's suffix says. A node's label is its name, or its id."""
    import networkx as nx

    require_memory({"the size of the graph": _BYTES_EACH * (len(network) + network.size())})
    names = {node: _text(node) for node in network}
    if len(set(names.values())) < len(names):
        raise InputError("Two ids differ only in control characters, which XML cannot hold.")
    named = nx.relabel_nodes(network, names)
    for node, attributes in named.nodes(data=True):
        attributes["label"] = _text(attributes.pop("name", node))
    write = nx.write_gexf if Path(path).suffix.lower() == ".gexf" else nx.write_graphml_xml
    with atomic_write(path, "graph") as file:
        write(named, file)


def _text(node: Any) -> str:
    """Spell an id, or ``("reader", 7)`` as ``reader 7``, escaping what XML cannot hold."""
    text = " ".join(map(str, node)) if isinstance(node, tuple) else str(node)
    return _NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)
