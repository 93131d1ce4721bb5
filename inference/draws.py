"""What a chain leaves behind: plain arrays, which need no JAX to read."""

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
        All that is needed to go on, since random numbers follow from the seed and the sweep.
    draws
        The kept draws.
    trace
        Arrays with a row for each sweep: ``log_joint`` (of exact samplers), ``sizes`` (each
        label's edges, the popularity path's last), ``chance`` (of each watched pair), and each
        learned hyperparameter, as ``NAME_total`` if it has an entry for each topic.
    """

    latest: Draw
    draws: tuple[Draw, ...]
    trace: Mapping[str, Vector]
