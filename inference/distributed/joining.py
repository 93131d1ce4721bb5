"""Starting JAX's distributed runtime, with no port open beyond the coordinator's network.

Left to itself, JAX listens on every address, and its collectives on whichever one the machine's
name has. Narrowing those takes some of JAX's internals, and this is the only module to use them.
"""

from __future__ import annotations

import os
import socket
import zlib
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any

import jax
from jax._src import clusters, distributed, xla_bridge
from jaxlib import _jax

from retinue.errors import InputError
from retinue.inference.distributed.collectives import Processes, leave_at_exit
from retinue.inference.distributed.process_group import ProcessLost


def join(coordinator: str | None, count: int | None, index: int | None, timeout: int) -> Processes:
    """Wait up to ``timeout`` seconds for all the processes. What is None is detected."""
    coordinator, count, index, own_gpus = detect(coordinator, count, index, timeout)
    if xla_bridge.backends_are_initialized():
        raise InputError("Processes join once, before any other use of JAX. Keep one Cluster.")
    address = _own_address(coordinator, listens=index == 0)

    def initialize() -> None:
        try:
            jax.distributed.initialize(
                *(coordinator, count, index, own_gpus),
                cluster_detection_method="deactivate",
                coordinator_bind_address=coordinator,
                initialization_timeout=timeout + 60,  # JAX would abort, so ours runs out first
                heartbeat_timeout_seconds=timeout,
                shutdown_timeout_seconds=timeout + 3600,  # process 0 still has the fit to save
            )
            joined.set_result(None)
        except Exception as error:
            joined.set_exception(error)

    # Otherwise JAX swallows SIGTERM, which is how a scheduler ends a job.
    jax.config.update("jax_enable_preemption_service", False)  # type: ignore[no-untyped-call]
    joined: Future[None] = Future()
    Thread(target=initialize, daemon=True).start()
    try:
        joined.result(timeout)
    except BaseException as error:
        leave_at_exit()
        if not isinstance(error, TimeoutError):
            raise
        raise ProcessLost(
            f"Not all {count} processes joined at {coordinator} within {timeout} seconds. Check "
            "that each has started, with its own id and this address, or raise --timeout."
        ) from None
    client: Any = distributed.global_state.client
    collectives = _jax.make_gloo_tcp_collectives(client, hostname=address)
    make_client = partial(xla_bridge.make_cpu_client, collectives)
    xla_bridge.register_backend_factory("cpu", make_client, priority=0, fail_quietly=False)
    return Processes()


def detect(
    coordinator: str | None, count: int | None, index: int | None, timeout: int
) -> tuple[str, int, int, list[int] | None]:
    """Fill in what is None from the launcher, and add which of its machine's GPUs is this one's."""
    given: tuple[Any, ...] = (coordinator, count, index, None)
    if None in given[:3] and "OMPI_COMM_WORLD_RANK" in os.environ:
        # JAX knows Open MPI 5 only in newer versions, and then only through mpi4py.
        size, rank, local_size, local_rank = (
            int(os.environ[f"OMPI_COMM_WORLD_{name}"])
            for name in ("SIZE", "RANK", "LOCAL_SIZE", "LOCAL_RANK")
        )
        coordinator = coordinator or _mpi_coordinator(local_size == size, timeout)
        given = coordinator, count or size, rank if index is None else index, [local_rank]
    elif None in given[:3] and (slurm := clusters.SlurmCluster).is_env_present():
        given = slurm.auto_detect_unset_distributed_params(*given, slurm.name, timeout)  # type: ignore[call-arg]
    if None in given[:3]:
        raise InputError(
            "This is not a task of Slurm or Open MPI. Start it with srun or mpirun, or give "
            "--coordinator, --processes and --process-id."
        )
    return given


def _mpi_coordinator(one_machine: bool, timeout: int) -> str:
    port = os.environ.get("JAX_COORDINATOR_PORT")
    if one_machine and (name := os.environ.get("PMIX_NAMESPACE")):
        return f"127.0.0.1:{port or 2**16 - 1 - zlib.crc32(name.encode()) % 2**12}"
    if clusters.OmpiCluster.is_env_present():
        with suppress(RuntimeError):
            return clusters.OmpiCluster.get_coordinator_address(timeout, port)  # type: ignore[call-arg]
    raise InputError(
        "This Open MPI does not say where process 0 is. Give --coordinator HOST:PORT, with the "
        "first of mpirun's hosts and a free port."
    )


def _own_address(coordinator: str, listens: bool) -> str:
    """Return this machine's address on the way to the coordinator. Nothing is sent."""
    host, _, port = coordinator.rpartition(":")
    try:
        family, *_, place = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_DGRAM)[0]
        if listens:  # JAX crashes on an address that it cannot have, and shares a busy port
            socket.create_server(place, family=family).close()
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(place)
            return probe.getsockname()[0]
    except OSError as error:
        raise InputError(
            f"Cannot use {coordinator} for the coordinator: {error.strerror}. Give an address of "
            "process 0's machine, and a free port."
        ) from error
