"""One numbering of the topics, and how each recurs in the other chains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from retinue.inference.draws import Chain
from retinue.models.counts import Vector, count


class Reference(NamedTuple):
    """The chain whose topics are reported, and its label for each topic, largest topic first."""

    chain: int
    labels: Vector


def choose_reference(chains: Sequence[Chain]) -> Reference:
    """Take the chain that ended with the highest log joint, or the first if there is no joint."""
    ends = [chain.trace["log_joint"][-1] if "log_joint" in chain.trace else 0 for chain in chains]
    best = int(np.argmax(ends))
    return Reference(best, np.argsort(-chains[best].trace["sizes"][-1, :-1], kind="stable"))


def match(first: Vector, second: Vector, num_topics: int) -> tuple[Vector, Vector]:
    """Pair the topics of two labellings of the same edges, one to one, by the edges they share.

    Returns the second's topic for each of the first's, and each pair's Dice overlap, from 0 to 1.
    """
    size = num_topics + 1
    shared = sparse.csr_array((np.ones(len(first), np.float32), (first, second)), (size, size))
    shared = shared[:-1, :-1].tocoo()
    shared.data *= 2 / (count(first, size)[shared.row] + count(second, size)[shared.col])
    overlap = shared.tocsr()
    # A spare column for each topic, worth less than any overlap, lets it go unmatched.
    worth = sparse.csr_array((overlap.data + 1.0, overlap.indices, overlap.indptr), overlap.shape)
    spare = sparse.eye_array(num_topics)
    _, partner = min_weight_full_bipartite_matching(
        sparse.hstack([worth, spare], "csr"), maximize=True
    )
    alone = partner >= num_topics
    partner[alone] = np.setdiff1d(np.arange(num_topics), partner)
    return partner, overlap[np.arange(num_topics), partner]


def stability(chains: Sequence[Chain], reference: Reference) -> Vector:
    """Return each topic's mean overlap with its match in the other chains; NaN with one chain."""
    num_topics, own = len(reference.labels), chains[reference.chain].latest.labels
    others = [chain for index, chain in enumerate(chains) if index != reference.chain]
    if not others:
        return np.full(num_topics, np.nan)
    overlaps = [match(own, chain.latest.labels, num_topics)[1] for chain in others]
    return np.mean(overlaps, axis=0)[reference.labels]
