"""The probabilities of given pairs of a reader and a writer."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.models.core.predictive import Table

_PAIRS = 2**16  # pairs worked on at a time, which bounds the memory


def pair_probabilities(theta: Table, phi: Table, readers: Vector, writers: Vector) -> Vector:
    """Return the entries of theta @ phi at some pairs, without scoring other writers."""
    by_writer, counted = phi.cells.T.tocsr(), np.zeros(len(readers))
    # A celebrity may be in every topic, and so may a reader: go through the shorter of the two.
    shorter = np.diff(theta.cells.indptr)[readers] <= np.diff(by_writer.indptr)[writers]
    counted[shorter] = _dots(theta.cells, readers[shorter], by_writer, writers[shorter])
    counted[~shorter] = _dots(by_writer, writers[~shorter], theta.cells, readers[~shorter])
    reader_smoothing = (theta.left[readers] * (by_writer @ theta.right.T)[writers]).sum(axis=1)
    return counted + reader_smoothing + _through_smoothing(theta, phi, readers, writers)


def _dots(short: sparse.csr_array, rows: Vector, long: sparse.csr_array, others: Vector) -> Vector:
    """Return the product of each of some rows of ``short`` with its own row of ``long``."""
    dots = np.zeros(len(rows))
    for start in range(0, len(rows), _PAIRS):
        pairs = slice(start, start + _PAIRS)
        cells = short[rows[pairs]].tocoo()
        if cells.nnz:
            terms = cells.data * long[others[pairs][cells.row], cells.col]
            dots[pairs] = np.bincount(cells.row, terms, cells.shape[0])
    return dots


def _through_smoothing(theta: Table, phi: Table, readers: Vector, writers: Vector) -> Vector:
    """Return the entries of theta @ phi.left @ phi.right, a term of the smoothing at a time."""
    picked, values = sparse.csr_array(phi.right[:, writers]), np.zeros(len(readers))
    for by_topic, (start, end) in zip(phi.left.T, pairwise(picked.indptr), strict=True):
        pairs = picked.indices[start:end]
        own = readers[pairs]
        few = len(own) < theta.cells.shape[0]
        counted = theta.cells[own] @ by_topic if few else (theta.cells @ by_topic)[own]
        smoothed = theta.left[own] @ (theta.right @ by_topic)
        values[pairs] += (counted + smoothed) * picked.data[start:end]
    return values
