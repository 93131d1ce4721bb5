"""Starting JAX's distributed runtime, with ports open only on the coordinator's network.

By default JAX's coordinator listens on every address, and the processes exchange data on whichever
address the machine's name has. Narrowing that, and reading a launcher's settings, takes private
parts of JAX. They are imported where they are used, so that a cluster still runs without them.
"""

from __future__ import annotations

import os
import socket
import warnings
import zlib
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from threading import Thread
from typing import Any

import jax

from retinue.errors import InputError
from retinue.inference.devices import prepare_jax
from retinue.inference.distributed.collectives import Processes, leave_at_exit
from retinue.inference.distributed.process_group import ProcessLost

_JAX_CHANGED = ImportError, AttributeError, TypeError


def join(coordinator: str | None, count: int | None, index: int | None, timeout: int) -> Processes:
    """Wait up to ``timeout`` seconds for all the processes. What is None is detected."""
    coordinator, count, index, own_gpus = detect(coordinator, count, index, timeout)
    prepare_jax()
    with suppress(*_JAX_CHANGED):
        from jax._src import xla_bridge

        if xla_bridge.backends_are_initialized():
            raise InputError("Processes join once, before any other use of JAX. Keep one Cluster.")
    address = _own_address(coordinator, listens=index == 0)
    advice = _loopback_advice(coordinator, address)
    if advice and _on_several_machines():
        raise InputError(advice)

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
    with suppress(AttributeError):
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
            "that each has started, with its own id and this address, or raise `timeout`. "
            + (advice or "The first process's log may say more.")
        ) from None
    _exchange_data_on(address)
    return Processes()


def detect(
    coordinator: str | None, count: int | None, index: int | None, timeout: int
) -> tuple[str, int, int, list[int] | None]:
    """Fill in what is None from Slurm or Open MPI, and add which local GPU is this process's."""
    given: tuple[Any, ...] = (coordinator, count, index, None)
    if None in given[:3] and "OMPI_COMM_WORLD_RANK" in os.environ:
        # JAX knows Open MPI 5 only in newer versions, and then only through mpi4py.
        size, rank, local_size, local_rank = (
            int(os.environ[f"OMPI_COMM_WORLD_{name}"])
            for name in ("SIZE", "RANK", "LOCAL_SIZE", "LOCAL_RANK")
        )
        coordinator = coordinator or _mpi_coordinator(local_size == size, timeout)
        given = coordinator, count or size, rank if index is None else index, [local_rank]
    elif None in given[:3]:
        with suppress(*_JAX_CHANGED):
            from jax._src.clusters import SlurmCluster as Slurm

            if Slurm.is_env_present():
                given = Slurm.auto_detect_unset_distributed_params(*given, Slurm.name, timeout)  # type: ignore[call-arg]
    if None in given[:3]:
        raise InputError(
            "This is not a task of Slurm or Open MPI. Start it with srun or mpirun, or give "
            "`coordinator`, `num_processes` and `process_id`."
        )
    return given


def _mpi_coordinator(one_machine: bool, timeout: int) -> str:
    port = os.environ.get("JAX_COORDINATOR_PORT")
    if one_machine and (name := os.environ.get("PMIX_NAMESPACE")):
        return f"127.0.0.1:{port or 2**16 - 1 - zlib.crc32(name.encode()) % 2**12}"
    with suppress(RuntimeError, *_JAX_CHANGED):
        from jax._src.clusters import OmpiCluster

        if OmpiCluster.is_env_present():
            return OmpiCluster.get_coordinator_address(timeout, port)  # type: ignore[call-arg]
    raise InputError(
        "This Open MPI does not say where process 0 is. Give `coordinator` as HOST:PORT, with the "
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


def _loopback_advice(coordinator: str, address: str) -> str:
    """Return what to do if the coordinator's name leads to loopback here, or else nothing.

    Debian and Ubuntu list a machine's own name in /etc/hosts as 127.0.1.1. The coordinator then
    listens where only processes on its own machine can reach it.
    """
    host = coordinator.rpartition(":")[0]
    if not ip_address(address).is_loopback or host.startswith(("127.", "[::1]")):
        return ""
    return (
        f"On this machine the name {host} stands for a loopback address (see /etc/hosts), which "
        "other machines cannot reach. Give every process `coordinator` with the first machine's "
        "network address in place of its name, as `hostname -I` prints it."
    )


def _on_several_machines() -> bool:
    """Return whether the launcher says that the processes are not all on this machine."""
    if size := os.environ.get("OMPI_COMM_WORLD_SIZE"):
        return size != os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE")
    return os.environ.get("SLURM_STEP_NUM_NODES", "1") != "1"


def _exchange_data_on(address: str) -> None:
    """Have the collectives listen on ``address`` alone."""
    try:
        from jax._src import distributed, xla_bridge
        from jaxlib import _jax

        client: Any = distributed.global_state.client
        collectives = _jax.make_gloo_tcp_collectives(client, hostname=address)
        make_client = partial(xla_bridge.make_cpu_client, collectives)
        xla_bridge.register_backend_factory("cpu", make_client, priority=0, fail_quietly=False)
    except _JAX_CHANGED:
        warnings.warn(
            f"With JAX {jax.__version__}, the processes exchange data on the address of this "
            f"machine's name, which may not be {address}.",
            stacklevel=2,
        )
