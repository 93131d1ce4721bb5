"""What processes that work on one fit ask of each other, as one that is alone answers it."""

from __future__ import annotations

import numpy as np

from retinue.arrays import Vector
from retinue.errors import InputError


class ProcessLost(InputError):
    """Another process of the fit died, or never joined."""


class ProcessGroup:
    """A ring of one process. Every process must make the same calls in the same order."""

    index, count = 0, 1

    def add(self, array: Vector) -> Vector:
        """Return the sum of every process's array of integers."""
        return array

    def gather(self, array: Vector) -> list[Vector]:
        """Return every process's vector, which may differ in length."""
        return [array]

    def shift(self, array: Vector) -> Vector:
        """Hand an array to the process before this one, and return that of the one after."""
        return array

    def keep(self, *pieces: Vector) -> Vector:
        """Join the pieces of an array over all the edges, stored as suits one seldom read."""
        return np.concatenate(pieces)

    def abandon(self) -> None:
        """Give up on the others, so that this process does not wait for them as it exits."""
