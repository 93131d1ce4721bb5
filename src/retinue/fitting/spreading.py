"""One run on several processes: agreeing on it, and sharing out its chains or its graph."""

from __future__ import annotations

import io
import json
import time
import zlib
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.errors import InputError
from retinue.inference.distributed.process_group import ProcessGroup
from retinue.inference.draws import Chain
from retinue.inference.parallel_chains import Progress
from retinue.machine.spill import keep, release, spill
from retinue.posterior.run import Problem, Run, pack_chains, unpack_chains


def require_agreement(run: Run, peers: ProcessGroup) -> None:
    """Refuse, on every process alike, unless all are about to do the same."""
    if peers.count == 1:
        return
    graph, data = run.problem.graph, run.problem.data
    settings = [(name, np.asarray(value).tolist()) for name, value in run.settings.items()]
    parts: dict[str, list[Any]] = {
        "edges. Give each the same file and reading options": [
            *(data.follows, graph.writer, graph.readers.stored, graph.writers.stored)
        ],
        "settings. Give each the same options": [repr(settings).encode(), run.watched.tobytes()],
        "work to resume. Keep the output in a folder that all can read": [
            np.array([chain.latest.sweep if chain else 0 for chain in run.chains])
        ],
    }
    for what, values in parts.items():
        sums = np.array(peers.gather(np.array([zlib.crc32(v) for v in values], np.uint32)))
        if len(odd := np.flatnonzero((sums != sums[0]).any(axis=1))):
            raise InputError(f"Processes 0 and {odd[0]} have different {what}.")
    release()
    if run.shards > 1 and run.shards % peers.count:
        raise InputError(
            f"{run.shards} shards cannot be shared evenly by {peers.count} processes. Give a "
            f"multiple of {peers.count}, or no shards to share out the chains."
        )


def spill_graph(run: Run) -> None:
    """Move to disk all of a run that grows with the whole graph, for a process that has a part."""
    graph, data, prior = run.problem.graph, run.problem.data, run.problem.prior
    for ids in (graph.readers, graph.writers):
        ids.store_with(keep)
    spill(graph, data, prior.writer, prior.edge)


def spilled_draws(chain: Chain | None) -> Chain | None:
    """Return a chain with the labels of its draws on disk."""
    if chain is None:
        return None
    kept = {d.sweep: d._replace(labels=keep(d.labels)) for d in (*chain.draws, chain.latest)}
    draws = tuple(kept[draw.sweep] for draw in chain.draws)
    return chain._replace(latest=kept[chain.latest.sweep], draws=draws)


def share_chains(
    run: Run, news: Generator[Progress, None, None], peers: ProcessGroup, seconds: float
) -> Generator[Progress, None, None]:
    """Turn the ``news`` of this process's own chains into news of all.

    The chains themselves are exchanged about every ``seconds``, and at the end.
    """
    own = range(peers.index, len(run.chains), peers.count)
    before, due = run.sweeps_done, time.monotonic() + seconds
    with closing(news):
        progress = Progress(run.chains, before)
        while not run.finished:
            progress = next(news, progress)  # once done, keep answering those that are not
            chains = [chain if i in own else None for i, chain in enumerate(progress.chains)]
            done = sum(chain.latest.sweep for chain in chains if chain)
            busy = done < len(own) * run.schedule.num_sweeps
            state = np.array([progress.sweeps - before, busy, time.monotonic() >= due], np.int32)
            sweeps, any_busy, any_due = peers.add(state).tolist()
            if any_due or not any_busy:
                began = time.monotonic()
                run = replace(run, chains=_exchanged(run.problem, chains, peers))
                due = began + max(seconds, 20 * (time.monotonic() - began))
            yield Progress(run.chains, before + sweeps)


def _exchanged(
    problem: Problem, own: list[Chain | None], peers: ProcessGroup
) -> tuple[Chain | None, ...]:
    """Return every process's chains. They travel one at a time, to keep the messages small."""
    chains: list[Chain | None] = []
    for first in range(0, len(own), peers.count):
        sweeps, arrays = pack_chains([*own, *[None] * peers.count][first + peers.index :][:1])
        message = io.BytesIO()
        np.savez(message, sweeps=json.dumps(sweeps), **arrays)
        for received in peers.gather(np.frombuffer(message.getbuffer(), np.uint8)):
            arrays = dict(np.load(io.BytesIO(received.data)))
            chains += unpack_chains(problem, json.loads(arrays["sweeps"].item()), arrays)
    return tuple(chains[: len(own)])
