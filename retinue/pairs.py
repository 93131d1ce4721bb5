"""The probabilities of given pairs of a reader and a writer."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy import sparse

from retinue.models.counts import Vector
from retinue.models.predictive import Table


def pair_probabilities(theta: Table, phi: Table, readers: Vector, writers: Vector) -> Vector:
    """Return the entries of theta @ phi at some pairs, without scoring other writers."""
    by_writer = phi.cells.T.tocsr()
    counted = np.concatenate(
        [
            theta.cells[readers[start : start + 2**16]]
            .multiply(by_writer[writers[start : start + 2**16]])
            .sum(axis=1)
            for start in range(0, len(readers), 2**16)
        ]
    )
    reader_smoothing = (theta.left[readers] * (by_writer @ theta.right.T)[writers]).sum(axis=1)
    return counted + reader_smoothing + _through_smoothing(theta, phi, readers, writers)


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
