"""Events that do not depend on the order of the topics, on which samplers can be compared."""

from __future__ import annotations

import numpy as np

from retinue.arrays import AnyArray
from retinue.models.core.counts import Data


class Invariants:
    """That two edges share a label, for each pair, and that an edge is on the popularity path."""

    def __init__(self, data: Data, num_labels: int) -> None:
        self._pairs = np.triu_indices(data.num_edges, 1)
        self._has_path = num_labels > data.num_topics
        self.names = [f"edges {i} and {j} share a label" for i, j in zip(*self._pairs, strict=True)]
        if self._has_path:
            self.names += [f"edge {i} is on the popularity path" for i in range(data.num_edges)]

    def of(self, labels: AnyArray) -> AnyArray:
        """Return the probability of each event along the last axis.

        ``labels`` has shape (..., edges, labels). It holds each edge's probabilities, which are
        taken to be independent, or a one for the label that the edge has.
        """
        shared = (labels @ labels.swapaxes(-1, -2))[..., *self._pairs]
        return np.concatenate([shared, labels[..., -1]], axis=-1) if self._has_path else shared
