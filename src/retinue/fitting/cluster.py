"""Several processes that make one fit together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from retinue.errors import InputError, require_count

if TYPE_CHECKING:
    from retinue.inference.distributed.collectives import Processes


@dataclass(frozen=True)
class Cluster:
    """How this process finds the others. Each gives its own to the same call of `retinue.fit`.

    What is left out is taken from Slurm or Open MPI. The processes meet at their first fit, which
    must come before any other use of JAX.

    Parameters
    ----------
    coordinator
        ``"host:port"``, where process 0 listens, and it listens nowhere else.
    num_processes, process_id
        How many processes there are, and which one this is, from 0.
    timeout
        The seconds to wait for a process that has not joined or has gone silent.
    """

    coordinator: str | None = None
    num_processes: int | None = None
    process_id: int | None = None
    timeout: int = 120

    def __post_init__(self) -> None:
        require_count("timeout", self.timeout, high=86_400)
        if self.num_processes is not None:
            require_count("num_processes", self.num_processes)
        if self.process_id is not None:
            require_count("process_id", self.process_id, 0, (self.num_processes or 2**31) - 1)
        if self.coordinator is not None:
            host, _, port = str(self.coordinator).rpartition(":")
            if not (host and port.isdecimal() and 0 < int(port) < 2**16):
                raise InputError(
                    f"The coordinator must be a host and a port, such as node1:7700, not "
                    f"{self.coordinator!r}."
                )

    @property
    def leads(self) -> bool:
        """Whether this is process 0, which writes the checkpoints and should save the fit."""
        return self.peers.index == 0

    @cached_property
    def peers(self) -> Processes:
        """The processes, once all have joined."""
        from retinue.inference.distributed.joining import join

        return join(self.coordinator, self.num_processes, self.process_id, self.timeout)
