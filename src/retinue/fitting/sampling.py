"""Taking a run to its end: the progress bar, checkpoints and interrupts."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace

from retinue.fitting.job import Job
from retinue.fitting.settling import next_stage
from retinue.fitting.spreading import require_agreement, share_chains
from retinue.inference.block_sampler import BlockSampler
from retinue.inference.distributed.process_group import ProcessGroup, ProcessLost
from retinue.inference.distributed.sharded_sampler import ShardedKernel, ShardedSampler
from retinue.inference.gibbs import Sampler
from retinue.inference.parallel_chains import Progress, run_chains
from retinue.inference.traced_pairs import TracedPairs
from retinue.inference.uncollapsed import UncollapsedKernel, find_gpu
from retinue.io.atomic import FilePath
from retinue.machine.memory import require_memory
from retinue.machine.spill import release, spill
from retinue.machine.threads import Threads, available_cores
from retinue.messages import progress_bar
from retinue.posterior.em_run import EMRun
from retinue.posterior.run import Run
from retinue.posterior.sampled import Sampled
from retinue.posterior.saved import write_run

CHECKPOINT_SECONDS = 30.0


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. Pass `run` to `retinue.fit` as ``resume`` to go on with it."""

    def __init__(self, message: str, run: Run | EMRun) -> None:
        super().__init__(message)
        self.run = run


class Keeper:
    """Writes the work so far to the checkpoint, if there is one, now and then and on a stop."""

    def __init__(self, checkpoint: FilePath | None) -> None:
        self._checkpoint, self._due = checkpoint, time.monotonic() + CHECKPOINT_SECONDS

    def offer(self, run: Run | EMRun) -> bool:
        """Write ``run`` if a checkpoint is due. Checkpoints take a twentieth of the time."""
        if self._checkpoint is None or (began := time.monotonic()) < self._due:
            return False
        write_run(self._checkpoint, run)
        self._due = began + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))
        return True

    def stopped(self, run: Run | EMRun, where: str) -> Interrupted:
        """Write ``run``, and return the error that says how to go on with it."""
        advice = "Go on with retinue.fit(graph, resume=sys.last_value.run)."
        if self._checkpoint is not None:
            write_run(self._checkpoint, run)
            advice = f"The work is kept in {self._checkpoint}: run the same again to go on."
        return Interrupted(f"Stopped {where}. {advice}", run)


def finish(run: Run, job: Job) -> Sampled:
    """Run every chain to its end. In a cluster, process 0 keeps the files."""
    group = job.cluster.peers if job.cluster else ProcessGroup()
    require_agreement(run, group)
    checkpoint, progress = (None, False) if group.index else (job.checkpoint, job.progress)
    name, done = run.problem.model.name, run.sweeps_done
    bar = progress_bar(
        progress, total=run.sweeps_wanted, initial=done, desc=name, unit="sweep", smoothing=0.05
    )
    keeper = Keeper(checkpoint)
    try:
        with Threads(cores := job.cores or available_cores()) as threads:
            advance = _advancer(run, cores, group, threads)
            while True:
                with closing(advance(run)) as news:
                    for chains, sweeps in news:
                        run = replace(run, chains=chains)
                        bar.update(sweeps - bar.n)
                        if done < run.sweeps_done < run.sweeps_wanted and keeper.offer(run):
                            done = run.sweeps_done
                longer = next_stage(posterior := Sampled(run), group)
                if longer is None:
                    return posterior
                run = replace(run, schedule=longer)
                bar.total = run.sweeps_wanted
    except BaseException as error:
        group.abandon()
        if not (run.sweeps_done and isinstance(error, KeyboardInterrupt | ProcessLost)):
            raise
        stopped = keeper.stopped(run, f"at {run.sweeps_done:,} of {run.sweeps_wanted:,} sweeps")
        if isinstance(error, ProcessLost) or group.index:
            raise
        raise stopped from None
    finally:
        bar.close()


def _advancer(
    run: Run, cores: int, group: ProcessGroup, threads: Threads
) -> Callable[[Run], Generator[Progress, None, None]]:
    """Set up the sampler, and return a function that takes any stage of the run to its end."""
    subject = run.problem.model, run.problem.data, run.problem.prior
    model, data, _ = subject
    # Processes that share a graph must take their chains in one order, and a GPU is filled by one.
    in_turn = (run.shards > 1 and group.count > 1) or run.device == "gpu"
    at_once = 1 if in_turn else min(-(-cores // run.shards), len(run.chains))
    require_memory(memory_needs(run, at_once, group.count))
    watch = TracedPairs(model, data, run.watched)
    if run.shards > 1:
        release()
        kernel = ShardedKernel(*subject, run.shards, group, threads)
        sampler: Sampler = ShardedSampler(*subject, kernel)
        if group.count > 1:
            spill(data, *(shard.data for shard in kernel.shards))
    elif run.device == "gpu":
        sampler = Sampler(*subject, UncollapsedKernel(*subject, find_gpu(model)))
    else:
        sampler = Sampler(*subject) if run.plain else BlockSampler(*subject)

    def advance(stage: Run) -> Generator[Progress, None, None]:
        chains = sampler, stage.seed, stage.chains, stage.schedule, watch, at_once
        if stage.shards > 1 or group.count == 1:
            return run_chains(*chains)
        own = run_chains(*chains, slice(group.index, None, group.count))
        return share_chains(stage, own, group, CHECKPOINT_SECONDS)

    return advance


def memory_needs(run: Run, cores: int, processes: int = 1) -> dict[str, float]:
    """Estimate the bytes that finishing a run takes, by the setting that governs each part."""
    data, prior, schedule = run.problem.data, run.problem.prior, run.schedule
    edges, num_chains = data.num_edges, len(run.chains)
    draw = edges * data.label_type.itemsize + 8 * data.num_topics * len(run.problem.model.learned)
    if run.shards > 1 and processes > 1:  # each has a part of the edges, and draws go to disk
        edges, draw = edges // processes, 0
    shared, each = 16 + 4 * len(prior.writer), 36.0
    if not run.plain:  # the kernel with extra topics, and both sides' lists for block moves
        shared, each = 2 * shared + 16, each + 24
    held = sum(len(chain.draws) for chain in run.chains if chain)
    return {
        "the number of edges, as with `min_follows`": 3e8 + edges * shared,
        "`cores`": cores * edges * each,
        "`num_chains` or `num_draws`": (num_chains * len(schedule.kept) + cores - held) * draw,
        "`num_sweeps`, `num_chains` or `num_topics`": num_chains
        * schedule.num_sweeps
        * (4.0 * data.num_topics + 140),
    }
