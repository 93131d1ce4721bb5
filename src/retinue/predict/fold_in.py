"""Folding in: the topics of a new reader or document, with the fitted topics held fixed.

This is collapsed Gibbs sampling with each label replaced by its expectation (CVB0, Asuncion et al.
2009), so it needs no seed. A token of column w in the new row is shared among the topics as

    share_k  proportional to  phi_kw (n_k - share_k + prior_k)

where n_k is the sum of the shares of all the row's tokens.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector, row_sums, rows_to_one
from retinue.machine.threads import Threads, available_cores
from retinue.models.core.predictive import Table
from retinue.predict.scoring import Scorer

ROUNDS = 30
_LEAST_PRIOR = 1e-6  # lets a follow take the popularity path, which has no alpha
_LEAST_COUNT = 0.25  # the smallest mean count that a chain's draws could show
_BATCH = 2**17  # shares worked on at a time, few enough to stay in the processor's cache


def share_out(
    phi: Matrix, prior: Matrix, count: Vector, group: Vector, token: Vector
) -> tuple[Matrix, Matrix]:
    """Return the share of each entry of ``phi``, and n_k laid out as ``prior`` is.

    Parameters
    ----------
    phi
        phi_kw for the tokens. A dense phi has a row for each token and a column for each topic. A
        sparse one has a single column, with a row for each topic that a token could have.
    prior
        The prior counts, with as many columns as ``phi``.
    count, group, token
        For each row of ``phi``: how often its token occurs, its row of ``prior``, and the number
        of its token.
    """
    add_up = sparse.csr_array((count, (group, np.arange(len(phi)))), (len(prior), len(phi)))

    def shares(counts: Matrix) -> Matrix:
        weights = phi * counts + np.finfo(phi.dtype).tiny
        weights /= np.bincount(token, row_sums(weights)[:, 0]).astype(phi.dtype)[token, None]
        return weights

    share = shares(prior[group])
    for _ in range(ROUNDS):
        # Half steps, because two tokens that moved together could swap topics for ever.
        share += shares((add_up @ share + prior)[group] - share)
        share /= 2
    return share, add_up @ share


def new_readers(scorer: Scorer, degrees: Vector, follows: Sequence[Vector], power: float) -> Table:
    """Return theta, laid out as the scorer's, for readers who follow the given writers' codes.

    The built-in priors know a reader only by their number of follows. So a new reader takes the
    prior of the fitted reader whose number, in ``degrees``, is nearest. ``power`` is that of the
    `Ranking` which made the scorer.
    """
    writers = np.unique(np.concatenate(follows))
    phi = scorer.phi(writers).cells.tocsc()
    left = scorer.theta.left[[np.abs(degrees - len(own)).argmin() for own in follows]]
    rows = []
    for own, terms in zip(follows, left, strict=True):
        prior = (terms[:, None] * scorer.theta.right).sum(axis=0, dtype=float)
        # In a draw, theta_k = (n_k + alpha_k) / (n + sum of alpha). The scorer holds the prior's
        # part of that, divided by the number of draws, so alpha follows from the part left free.
        free = 1 - prior.sum()
        alpha = np.maximum(prior * scorer.num_draws * len(own) / max(free, 1e-6), _LEAST_PRIOR)
        # The scorer holds all the draws' topics side by side, so a follow is a token in each draw.
        cells = phi[:, np.searchsorted(writers, own)].tocoo()
        token = cells.col * scorer.num_draws + cells.row // (len(alpha) // scorer.num_draws)
        values = cells.data.astype(float)[:, None]
        counts = share_out(values, alpha[:, None], np.ones(cells.nnz), cells.row, token)[1][:, 0]
        if not counts.any():  # a model may drop a writer from every topic
            counts = alpha
        # The ranking raises counts to its power, as it did the fitted readers'.
        counts *= np.maximum(counts, _LEAST_COUNT) ** (power - 1)
        rows.append(sparse.csr_array(counts[None] * (free / counts.sum())))
    return Table(sparse.vstack(rows, "csr"), left, scorer.theta.right)


def word_topics(phi: Matrix, counts: sparse.csr_array, prior: Matrix) -> tuple[Matrix, Matrix]:
    """Return `share_out` for some documents, with a row of shares for each count that they hold.

    ``phi`` has shape (words, topics), and ``prior`` (documents, topics).
    """
    cells = counts.tocoo()
    prior, count = prior.astype(phi.dtype), cells.data.astype(phi.dtype)
    return share_out(phi[cells.col], prior, count, cells.row, np.arange(cells.nnz))


def new_documents(phi: Matrix, counts: sparse.csr_array, prior: Matrix) -> Matrix:
    """Return theta for some documents. The arguments are those of `word_topics`."""
    phi = np.ascontiguousarray(phi, np.float32)
    with Threads(available_cores()) as threads:
        n_dk = threads.map(
            lambda rows: word_topics(phi, counts[rows], prior[rows])[1], batches(counts, phi)
        )
        return rows_to_one(np.vstack(list(n_dk)) + prior)


def batches(counts: sparse.csr_array, phi: Matrix) -> list[Vector]:
    """Cut the documents into runs whose words' rows of ``phi`` fit in the processor's cache."""
    batch = counts.indptr[:-1] // max(1, _BATCH // phi.shape[1])
    return np.split(np.arange(counts.shape[0]), np.flatnonzero(np.diff(batch)) + 1)
