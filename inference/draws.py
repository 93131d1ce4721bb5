"""The schedule of a chain and its results, as plain arrays that can be read without JAX."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from retinue.arrays import Vector


class Schedule(NamedTuple):
    """How long each chain runs, warm-up included, and how many draws it keeps."""

    num_sweeps: int
    num_warmup: int
    num_draws: int

    @property
    def kept(self) -> range:
        """The sweeps whose draws are kept: evenly spaced after warm-up, ending with the last."""
        spacing = max(1, (self.num_sweeps - self.num_warmup) // self.num_draws)
        return range(self.num_sweeps, self.num_warmup, -spacing)[: self.num_draws][::-1]


class Draw(NamedTuple):
    """Each edge's label and the learned hyperparameters, after some number of sweeps."""

    sweep: int
    labels: Vector
    learned: Mapping[str, Vector]


class Chain(NamedTuple):
    """A chain as far as it has run.

    Attributes
    ----------
    latest
        The last state. It suffices to resume, as random numbers follow from the seed and the sweep.
    draws
        The kept draws.
    trace
        Arrays with a row for each sweep:

        - ``log_joint``, if the sampler is exact;
        - ``sizes``: the number of edges with each label, the popularity path's last;
        - ``chance``: the predictive probability of each traced pair;
        - each learned hyperparameter, summed as ``NAME_total`` if it has an entry for each topic.
    """

    latest: Draw
    draws: tuple[Draw, ...]
    trace: Mapping[str, Vector]
