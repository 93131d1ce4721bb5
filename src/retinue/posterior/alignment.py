"""One numbering of the topics, and how each recurs in the other chains.

Chains label the same edges, so two topics are alike when they hold the same edges. That needs no
table of topics by writers, and the cost follows the edges, not the square of the topics.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector, pair_counts
from retinue.inference.draws import Chain

# From this overlap a topic is said to recur. Two topics then share about half of their top tens.
RECURS = 0.4
_STEPS = 10_000  # overlaps are matched as whole numbers, so that rounding cannot stall the solver


class Reference(NamedTuple):
    """The chain whose topics are reported, and its label for each topic, largest topic first."""

    chain: int
    labels: Vector
    fixed: int = 0


class Alignment(NamedTuple):
    """Every chain's match for each reported topic.

    Attributes
    ----------
    reference
        The chain whose topics are reported.
    labels
        Shape (chains, topics): the chain's own label for the topic.
    overlap
        Shape (chains, topics): the Dice overlap of the two topics' edges, from 0 to 1.
    """

    reference: int
    labels: Vector
    overlap: Vector

    @property
    def stability(self) -> Vector:
        """Each topic's mean overlap with its match in the other chains; NaN with one chain."""
        others = np.delete(self.overlap, self.reference, axis=0)
        return others.mean(axis=0) if len(others) else np.full(others.shape[1], np.nan)


def choose_reference(chains: Sequence[Chain], fixed: int = 0) -> Reference:
    """Take the chain that ended with the highest log joint, or the first if there is no joint.

    The first ``fixed`` topics mean the same in every chain, as if seeded, and keep their numbers.
    """
    ends = [chain.trace["log_joint"][-1] if "log_joint" in chain.trace else 0 for chain in chains]
    best = int(np.argmax(ends))
    by_size = np.argsort(-chains[best].trace["sizes"][-1, fixed:-1], kind="stable")
    return Reference(best, np.r_[:fixed, fixed + by_size], fixed)


def align(chains: Sequence[Chain], reference: Reference) -> Alignment:
    """Match the last draw of every chain to that of the reference."""
    own, order = chains[reference.chain].latest.labels, reference.labels
    labels, overlap = np.tile(order, (len(chains), 1)), np.ones((len(chains), len(order)))
    for index, chain in enumerate(chains):
        if index != reference.chain:
            partner, shared = match(own, chain.latest.labels, len(order), reference.fixed)
            labels[index], overlap[index] = partner[order], shared[order]
    return Alignment(reference.chain, labels, overlap)


def match(first: Vector, second: Vector, num_topics: int, fixed: int = 0) -> tuple[Vector, Vector]:
    """Pair the topics of two labellings of the same edges, one to one, by the edges they share.

    Returns the second's topic for each of the first's, and each pair's Dice overlap, from 0 to 1.
    The label ``num_topics``, the popularity path, is never paired, and each of the first ``fixed``
    topics is paired with itself.
    """
    size = num_topics + 1
    pairs = pair_counts(first, second, (size, size)).tocoo()
    rows, columns, shared = pairs.row, pairs.col, pairs.data
    both = np.bincount(rows, shared)[rows] + np.bincount(columns, shared)[columns]
    overlap = sparse.csr_array((2.0 * shared / both, (rows, columns)), (size, size))[:-1, :-1]
    partner = np.arange(num_topics)
    if fixed < num_topics:
        partner[fixed:] = fixed + best_partners(overlap[fixed:, fixed:])
    return partner, overlap[np.arange(num_topics), partner]


def best_partners(overlap: sparse.csr_array) -> Vector:
    """Return the column for each row, one to one, that makes the total overlap greatest."""
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    size = overlap.shape[0]
    worth = overlap.copy()
    worth.data = np.ceil(worth.data * _STEPS) + 1
    # A spare column for each row, worth less than any overlap, lets it go unmatched.
    choices = sparse.hstack([worth, sparse.eye_array(size)], "csr")
    _, partner = min_weight_full_bipartite_matching(choices, maximize=True)
    alone = partner >= size
    partner[alone] = np.setdiff1d(np.arange(size), partner)
    return partner
