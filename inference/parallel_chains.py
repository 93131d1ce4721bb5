"""Running chains in parallel threads. The kernel releases Python's lock while it runs."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from typing import TYPE_CHECKING, NamedTuple

from retinue.inference.draws import Chain, Schedule
from retinue.machine.threads import Threads

if TYPE_CHECKING:
    from retinue.inference.gibbs import Sampler
    from retinue.inference.traced_pairs import TracedPairs


class Progress(NamedTuple):
    """How far a run has come.

    Attributes
    ----------
    chains
        Each chain at the last point that it can be resumed from, or None if it has reached none.
    sweeps
        The sweeps done by all chains together.
    """

    chains: tuple[Chain | None, ...]
    sweeps: int


def run_chains(
    sampler: Sampler,
    seed: int,
    chains: Sequence[Chain | None],
    schedule: Schedule,
    traced: TracedPairs,
    cores: int,
    own: slice = slice(None),
) -> Generator[Progress, None, None]:
    """Run each chain to the end, yielding the progress a few times a second and at the end.

    A chain depends only on the seed and its own number, so the cores never change the result.
    Closing the iterator stops the threads. Chains outside ``own`` are left as they are.
    """
    latest = list(chains)
    sweeps = [chain.latest.sweep if chain else 0 for chain in chains]

    def run(index: int) -> None:
        for chain in sampler.run((seed, index), latest[index], schedule, traced, threads.pause):
            latest[index] = chain or latest[index]
            sweeps[index] += 1

    with Threads(cores) as threads:
        unfinished = [i for i in range(len(chains))[own] if sweeps[i] < schedule.num_sweeps]
        running = {threads.submit(run, index) for index in unfinished}
        if running:
            sampler.prepare(schedule)
        while True:
            finished, running = wait(running, 0.2, FIRST_EXCEPTION)
            for job in finished:
                job.result()
            yield Progress(tuple(latest), sum(sweeps))
            if not running:
                return
