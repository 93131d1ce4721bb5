"""Taking a run to its end: the progress bar, checkpoints and interrupts."""

from __future__ import annotations

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from retinue.fitting.job import Job
from retinue.fitting.spreading import require_agreement, share_chains
from retinue.inference.distributed.process_group import ProcessGroup, ProcessLost
from retinue.inference.distributed.sharded_sampler import ShardedKernel, ShardedSampler
from retinue.inference.gibbs import Sampler
from retinue.inference.parallel_chains import Progress, run_chains
from retinue.inference.traced_pairs import TracedPairs
from retinue.inference.uncollapsed import UncollapsedKernel, find_gpu
from retinue.machine.memory import require_memory
from retinue.machine.spill import release, spill
from retinue.machine.threads import Threads, available_cores
from retinue.messages import progress_bar
from retinue.posterior.run import Run
from retinue.posterior.saved import write_run

CHECKPOINT_SECONDS = 30.0


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a fit. Pass `run` to `retinue.fit` as ``resume`` to go on with it."""

    def __init__(self, message: str, run: Run) -> None:
        super().__init__(message)
        self.run = run


def finish(run: Run, job: Job) -> Run:
    """Run every chain to the end of the schedule. In a cluster, process 0 keeps the files."""
    peers = job.cluster.peers if job.cluster else ProcessGroup()
    cores, wanted = job.cores or available_cores(), len(run.chains) * run.schedule.num_sweeps
    require_agreement(run, peers)
    checkpoint, progress = (None, False) if peers.index else (job.checkpoint, job.progress)
    bar = progress_bar(
        progress,
        total=wanted,
        initial=run.sweeps_done,
        desc=run.problem.model.name,
        unit="sweep",
        smoothing=0.05,
    )
    due, saved = time.monotonic() + CHECKPOINT_SECONDS, run.sweeps_done
    try:
        with closing(_sample(run, cores, peers)) as news:
            for chains, sweeps in news:
                run = replace(run, chains=chains)
                bar.update(sweeps - bar.n)
                began = time.monotonic()
                if checkpoint is not None and began >= due and saved < run.sweeps_done < wanted:
                    saved = run.sweeps_done
                    write_run(checkpoint, run)
                    # Large checkpoints are spaced out, so that they take a twentieth of the time.
                    due = began + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))
    except BaseException as error:
        peers.abandon()
        if not (run.sweeps_done and isinstance(error, KeyboardInterrupt | ProcessLost)):
            raise
        advice = "Go on with retinue.fit(graph, resume=sys.last_value.run)."
        if checkpoint is not None:
            write_run(checkpoint, run)
            advice = f"The work is kept in {checkpoint}: run the same again to go on."
        if isinstance(error, ProcessLost) or peers.index:
            raise
        raise Interrupted(
            f"Stopped at {run.sweeps_done:,} of {wanted:,} sweeps. {advice}", run
        ) from None
    finally:
        bar.close()
    return run


def _sample(run: Run, cores: int, peers: ProcessGroup) -> Generator[Progress, None, None]:
    """Choose the sampler, and how many chains run at once and where."""
    subject = run.problem.model, run.problem.data, run.problem.prior
    model, data, _ = subject
    # Processes that share a graph must take their chains in one order, and a GPU is filled by one.
    in_turn = (run.shards > 1 and peers.count > 1) or run.device == "gpu"
    at_once = 1 if in_turn else min(-(-cores // run.shards), len(run.chains))
    require_memory(memory_needs(run, at_once, peers.count))
    with Threads(cores) as pool:
        watch = TracedPairs(model, data, run.watched)
        if run.shards > 1:
            release()
            kernel = ShardedKernel(*subject, run.shards, peers, pool)
            sampler: Sampler = ShardedSampler(*subject, kernel)
            if peers.count > 1:
                spill(vars(data), *(vars(shard.data) for shard in kernel.shards))
        elif run.device == "gpu":
            sampler = Sampler(*subject, UncollapsedKernel(*subject, find_gpu(model)))
        else:
            sampler = Sampler(*subject)
        job = sampler, run.seed, run.chains, run.schedule, watch, at_once
        if run.shards > 1 or peers.count == 1:
            yield from run_chains(*job)
        else:
            news = run_chains(*job, slice(peers.index, None, peers.count))
            yield from share_chains(run, news, peers, CHECKPOINT_SECONDS)


def memory_needs(run: Run, cores: int, processes: int = 1) -> dict[str, float]:
    """Estimate the bytes that finishing a run takes, by the setting that governs each part."""
    data, prior, schedule = run.problem.data, run.problem.prior, run.schedule
    edges, num_chains = data.num_edges, len(run.chains)
    draw = edges * data.label_type.itemsize + 8 * data.num_topics * len(run.problem.model.learned)
    if run.shards > 1 and processes > 1:  # each has a part of the edges, and draws go to disk
        edges, draw = edges // processes, 0
    held = sum(len(chain.draws) for chain in run.chains if chain)
    return {
        "the number of edges, as with `min_follows`": 3e8 + edges * (16 + 4 * len(prior.writer)),
        "`cores`": cores * edges * 36.0,
        "`num_chains` or `num_draws`": (num_chains * len(schedule.kept) + cores - held) * draw,
        "`num_sweeps`, `num_chains` or `num_topics`": num_chains
        * schedule.num_sweeps
        * (4.0 * data.num_topics + 140),
    }
