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

from retinue.inference.draws import Chain
from retinue.inference.peers import Peers
from retinue.inference.threads import Progress
from retinue.models.errors import InputError
from retinue.run import Problem, Run, pack_chains, unpack_chains


def require_agreement(run: Run, peers: Peers) -> None:
    """Refuse, on every process alike, unless all are about to do the same."""
    if peers.count == 1:
        return
    graph, data = run.problem.graph, run.problem.data
    settings = [(name, np.asarray(value).tolist()) for name, value in run.settings.items()]
    parts: dict[str, list[Any]] = {
        "edges. Give each the same file and reading options": [
            *(data.follows, graph.writer, graph.readers.packed, graph.writers.packed)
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
    if run.shards > 1 and run.shards % peers.count:
        raise InputError(
            f"{run.shards} shards cannot be shared evenly by {peers.count} processes. Give a "
            f"multiple of {peers.count}, or no shards to share out the chains."
        )


def put_away(problem: Problem, peers: Peers) -> None:
    """Swap each array over all the edges for its equal on disk, whoever else holds the graph."""
    holders: list[Any] = [vars(problem.graph), vars(problem.data), problem.prior.edge]
    places = [
        (holder, name, array)
        for holder in holders
        for name, array in holder.items()
        if isinstance(array, np.ndarray) and array.shape == (problem.graph.num_edges,)
    ]
    kept = {key: peers.keep(array) for key, array in {id(a): a for *_, a in places}.items()}
    for holder, name, array in places:
        holder[name] = kept[id(array)]


def share_chains(
    run: Run, news: Generator[Progress, None, None], peers: Peers, seconds: float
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


def _exchanged(problem: Problem, own: list[Chain | None], peers: Peers) -> tuple[Chain | None, ...]:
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
