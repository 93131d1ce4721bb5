"""The data as a networkx graph, with a topic on each node."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from retinue.arrays import Vector, pair_counts
from retinue.machine.memory import require_memory
from retinue.posterior.interface import Posterior
from retinue.posterior.sampled import Sampled
from retinue.predict.memberships import leading_topics
from retinue.predict.naming import all_named
from retinue.predict.recommending import Exclusions

_BYTES_EACH = 600  # of a node or an edge in networkx


def labelled_graph(posterior: Posterior, names: Any = None) -> Any:
    """Return the graph that `Result.to_networkx` describes."""
    axes = posterior.axes
    tables = {"rows": pd.DataFrame({"id": axes.rows[:]})}
    if axes.links is None:
        tables["columns"] = pd.DataFrame({"writer": axes.columns[:]})
    named = [table.iloc[:, 1:] for table in all_named(posterior, tables, names).values()]
    if (links := axes.links) is None:
        assert isinstance(posterior, Sampled)
        return _of_follows(posterior, *named)
    ids = list(axes.rows)
    network = _empty(len(ids) + links.nnz)
    _add_nodes(network, ids, "document", *leading_topics(posterior), *named)
    network.add_edges_from((ids[i], ids[j]) for i, j in zip(*links.nonzero(), strict=True))
    return network


def _of_follows(posterior: Sampled, of_readers: pd.DataFrame, of_writers: pd.DataFrame) -> Any:
    graph, labels = posterior.problem.graph, posterior.labels
    network = _empty(graph.num_readers + graph.num_writers + graph.num_edges)
    readers, writers = list(graph.readers), list(graph.writers)
    as_reader = graph.readers.find(graph.writers)
    if (as_reader >= 0).any() and not Exclusions(graph).same_accounts:
        readers = [("reader", name) for name in readers]
        writers = [("writer", name) for name in writers]
    else:
        writers = [w if r < 0 else readers[r] for w, r in zip(writers, as_reader, strict=True)]

    # A writer who is a reader too takes the reader's topic, as in `clusters`.
    topic, most, followers = _commonest(graph.writer, labels)
    _add_nodes(network, writers, "writer", topic, most / followers, of_writers)
    _add_nodes(network, readers, "reader", *leading_topics(posterior), of_readers)

    pairs = graph.reader.astype(np.int64) << 32 | graph.writer
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    topic, _, copies = _commonest(pair, labels)
    columns = (column.tolist() for column in (graph.reader[first], graph.writer[first], topic))
    network.add_edges_from(
        (readers[r], writers[w], {"topic": k, "weight": n})
        for r, w, k, n in zip(*columns, copies.tolist(), strict=True)
    )
    return network


def _empty(size: int) -> Any:
    require_memory({"the size of the graph": _BYTES_EACH * size})
    return nx.DiGraph()


def _add_nodes(
    network: Any, nodes: list[Any], kind: str, topics: Vector, shares: Vector, names: pd.DataFrame
) -> None:
    """Add nodes. ``names`` has one column, or none if these nodes are not named."""
    network.add_nodes_from(
        (node, {"kind": kind, "topic": topic, "share": share})
        for node, topic, share in zip(nodes, topics.tolist(), shares.tolist(), strict=True)
    )
    for column in names:
        nx.set_node_attributes(network, dict(zip(nodes, names[column], strict=True)), "name")


def _commonest(codes: Vector, labels: Vector) -> tuple[Vector, Vector, Vector]:
    """Return the commonest label of each code, how often it has that, and how often it occurs."""
    counts = pair_counts(codes, labels, (int(codes.max()) + 1, int(labels.max()) + 1))
    return counts.argmax(axis=1), counts.max(axis=1).toarray().ravel(), counts.sum(axis=1)
