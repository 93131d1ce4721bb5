"""Events that do not depend on the order of the topics, on which samplers can be compared."""

from __future__ import annotations

import numpy as np

from retinue.arrays import Vector
from retinue.models.core.counts import Data


class Invariants:
    """That two edges share a label, for each pair, and that an edge is on the popularity path."""

    def __init__(self, data: Data, num_labels: int) -> None:
        self._pairs, self._has_path = (
            np.triu_indices(data.num_edges, 1),
            num_labels > data.num_topics,
        )
        self.names = [f"edges {i} and {j} share a label" for i, j in zip(*self._pairs, strict=True)]
        if self._has_path:
            self.names += [f"edge {i} is on the popularity path" for i in range(data.num_edges)]

    def of(self, chances: Vector) -> Vector:
        """Return each event's chance, for independent labels of shape (..., edges, labels)."""
        shared = (chances @ chances.swapaxes(-1, -2))[..., *self._pairs]
        return np.concatenate([shared, chances[..., -1]], axis=-1) if self._has_path else shared
