"""The messages that pass between the processes of one fit."""

from __future__ import annotations

import numpy as np

from retinue.arrays import Vector
from retinue.errors import InputError


class ProcessLost(InputError):
    """Another process of the fit died, or never joined."""


class ProcessGroup:
    """The processes that work on one fit. All must make the same calls in the same order.

    This base class is a group of one, which has nothing to send. `Processes` is a group of several.
    """

    index, count = 0, 1

    def add(self, array: Vector) -> Vector:
        """Return the sum of every process's array of integers."""
        return array

    def gather(self, array: Vector) -> list[Vector]:
        """Return every process's vector, which may differ in length."""
        return [array]

    def shift(self, array: Vector) -> Vector:
        """Send an array to the previous process in a ring, and return the one from the next."""
        return array

    def keep(self, *pieces: Vector) -> Vector:
        """Join the pieces of a large array that is seldom read. A cluster keeps it on disk."""
        return np.concatenate(pieces)

    def abandon(self) -> None:
        """Give up on the others, so that this process does not wait for them as it exits."""
