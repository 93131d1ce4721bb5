"""One Markov chain: update the hyperparameters, resample every label, and repeat.

`retinue.inference.reference` shows what a sweep over the labels does. Here the sweep is left to a
kernel, and `Sampler` adds the rest of a chain: its start, its learned hyperparameters, its trace
and its kept draws. Each sweep's random numbers follow from the seed, the chain's number and the
sweep's number, so a stopped chain can be resumed to the same result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from retinue.arrays import AnyArray, Vector
from retinue.errors import InputError
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.inference.kernel.sweep import Kernel
from retinue.inference.traced_pairs import TracedPairs
from retinue.models.core.conditional import Prior
from retinue.models.core.counts import CountTables, Data
from retinue.models.model import Clock, Model

# The kernel keeps a list of topics for each writer. Its order depends on the chain's history, and
# decides which label a random number picks. Rebuilding the lists after this many sweeps lets a
# chain be resumed exactly from its labels alone.
SEGMENT = 10


class Sweeper(Protocol):
    """What a chain needs of a kernel. Only the kernel looks inside its ``state``."""

    def state(self, labels: Vector, /) -> Any:
        """Return the state that holds these labels and their counts."""

    def rebuilt(self, state: Any, /) -> Any:
        """Return the state as it would be if it were made afresh from its labels."""

    def sweep(
        self, key: Vector, state: Any, prior: Prior, pause: Callable[[], None] = ..., /
    ) -> tuple[Any, float]:
        """Resample every label once. Return the new state and the change in the log joint."""

    def labels(self, state: Any, edges: Vector = ..., /) -> Vector:
        """Return a copy of all the labels, or of those of some edges."""

    def totals(self, state: Any, /) -> Vector:
        """Return n_k, with the popularity path's count last."""


class Position(NamedTuple):
    """A chain between two sweeps: the kernel's state, the hyperparameters and the log joint.

    The log joint is NaN if the sampler does not track it.
    """

    state: Any
    prior: Prior
    log_joint: float


class StateTables(CountTables):
    """The counts of a kernel's state, whose labels are copied only if they are asked for."""

    kernel: Sweeper
    state: Any

    def __init__(self, data: Data, kernel: Sweeper, state: Any) -> None:
        object.__setattr__(self, "data", data)  # as any frozen dataclass sets its fields
        self.kernel, self.state = kernel, state

    @cached_property
    def labels(self) -> Vector:  # type: ignore[override]
        return self.kernel.labels(self.state)


class Sampler:
    """A model's Gibbs sampler on one graph. It holds no state, so chains in threads share it.

    Parameters
    ----------
    model, data, prior
        The model, the edges as ``model.weigh`` returns them, and ``model.prior(data)``.
    kernel
        What resamples the labels. The default is the sequential kernel for the CPU, which is the
        only one that tracks the log joint.
    """

    def __init__(
        self, model: Model, data: Data, prior: Prior, kernel: Sweeper | None = None
    ) -> None:
        self.model, self.data, self.prior = model, data, prior
        self.kernel: Sweeper = kernel or Kernel(model.conditional(), data, prior, model.has_path)
        self._has_joint = model.exact and kernel is None

    def tables(self, state: Any) -> CountTables:
        """Return the counts that hyperparameters are learned from, valid until the next sweep."""
        return StateTables(self.data, self.kernel, state)

    def prepare(self, schedule: Schedule) -> None:
        """Get ready for the later part of a schedule, while chains in other threads begin it."""

    def start(self, rng: np.random.Generator) -> Draw:
        """Return where a new chain starts."""
        return Draw(0, self.model.start(rng, self.data, self.prior), self._learned(self.prior))

    def position(self, draw: Draw, log_joint: float | None = None) -> Position:
        """Return the position of a chain that stands at ``draw``."""
        prior = self.model.settle(self.data, self.prior, draw.learned)
        if log_joint is None:
            log_joint = self._log_joint(CountTables(self.data, draw.labels), prior)
        return Position(self.kernel.state(draw.labels), prior, log_joint)

    def step(
        self,
        rng: np.random.Generator,
        position: Position,
        clock: Clock,
        pause: Callable[[], None] = lambda: None,
    ) -> Position:
        """Make one step: update the hyperparameters, then resample every label given them."""
        state, prior, log_joint = self._learn(rng, position, clock)
        key = rng.integers(2**32, size=2, dtype=np.uint32)
        state, log_joint_change = self.kernel.sweep(key, state, prior, pause)
        if np.isnan(log_joint_change):
            raise InputError(
                f"The conditional of {self.model.name} gave weights that are negative, all zero "
                "or not numbers. Check its priors, and run retinue.verify on it."
            )
        return Position(state, prior, log_joint + log_joint_change)

    def draw(self, position: Position, sweep: int) -> Draw:
        """Return a copy of the labels and the learned values at ``position``."""
        return Draw(sweep, self.kernel.labels(position.state), self._learned(position.prior))

    def observe(self, position: Position, traced: TracedPairs) -> dict[str, Any]:
        """Return the row of the trace for one sweep. `Chain` lists its entries."""
        totals = self.kernel.totals(position.state)
        labels = self.kernel.labels(position.state, traced.edges)
        row: dict[str, Any] = {
            "sizes": totals.astype(np.float32),
            "chance": traced.probability(labels, totals, position.prior),
        }
        for name, value in self._learned(position.prior).items():
            row[f"{name}_total" if value.ndim else name] = value.sum()
        return {**row, "log_joint": position.log_joint} if self._has_joint else row

    def run(
        self,
        seed: tuple[int, int],
        chain: Chain | None,
        schedule: Schedule,
        traced: TracedPairs,
        pause: Callable[[], None],
    ) -> Iterator[Chain | None]:
        """Run a chain to the end of the schedule.

        Parameters
        ----------
        seed
            The fit's seed and the chain's number.
        chain
            A chain to continue, or None to start one.
        traced
            The pairs whose predictive probability goes into the trace.
        pause
            Called often. It may raise to stop the chain.

        Yields
        ------
        One item after each sweep. It is the chain so far after every `SEGMENT` sweeps and after
        the last, which are the points that it can be resumed from. Otherwise it is None.
        """
        if chain is None:
            chain = Chain(self.start(np.random.default_rng([*seed, 0])), (), {})
        done, kept = chain.latest.sweep, schedule.kept
        draws = [draw for draw in chain.draws if draw.sweep > schedule.num_warmup]
        recorded = chain.trace.get("log_joint")
        position = self.position(chain.latest, None if recorded is None else float(recorded[-1]))
        trace = {name: _extended(rows, schedule.num_sweeps) for name, rows in chain.trace.items()}
        for sweep in range(done + 1, schedule.num_sweeps + 1):
            rng = np.random.default_rng([*seed, sweep])
            position = self.step(rng, position, Clock(sweep - 1, schedule.num_warmup), pause)
            for name, value in self.observe(position, traced).items():
                if name not in trace:
                    trace[name] = _extended(np.asarray(value)[None], schedule.num_sweeps)
                trace[name][sweep - 1] = value
            resumable = sweep % SEGMENT == 0 or sweep == schedule.num_sweeps
            if resumable or sweep in kept:
                latest = self.draw(position, sweep)
                draws += [latest] if sweep in kept else []
            if not resumable:
                yield None
                continue
            newest = tuple(draws[-schedule.num_draws :])
            yield Chain(latest, newest, {name: rows[:sweep] for name, rows in trace.items()})
            if sweep < schedule.num_sweeps:
                position = position._replace(state=self.kernel.rebuilt(position.state))

    def _learn(self, rng: np.random.Generator, position: Position, clock: Clock) -> Position:
        """Resample the hyperparameters given the labels, on the sweeps when the model does so."""
        state, prior, log_joint = position
        tables = self.tables(state)
        update = self.model.learn(rng, tables, prior, clock) if self.model.learned else None
        if update is None:
            return position
        prior = self.model.settle(self.data, prior, update.values)
        if update.log_joint_change is None:
            return Position(state, prior, self._log_joint(tables, prior))
        return Position(state, prior, log_joint + update.log_joint_change)

    def _learned(self, prior: Prior) -> dict[str, Vector]:
        return {name: np.array(getattr(prior, name), float) for name in self.model.learned}

    def _log_joint(self, tables: CountTables, prior: Prior) -> float:
        return self.model.log_joint(tables, prior) if self._has_joint else np.nan


def _extended(rows: AnyArray, length: int) -> AnyArray:
    """Return a copy of ``rows`` with zeros added to make ``length`` rows."""
    longer = np.zeros((length, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer
