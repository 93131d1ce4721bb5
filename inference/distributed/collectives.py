"""A `ProcessGroup` of several processes: each call is one collective under `jax.shard_map`."""

from __future__ import annotations

import atexit
import os
import sys
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from retinue.arrays import Vector
from retinue.inference.devices import on_cpu
from retinue.inference.distributed.process_group import ProcessGroup, ProcessLost
from retinue.inference.kernel.native import round_up
from retinue.machine import spill

_AXIS = "processes"


class Processes(ProcessGroup):
    """All the processes of JAX's distributed runtime, through one CPU device of each."""

    def __init__(self) -> None:
        firsts = {device.process_index: device for device in jax.devices("cpu")[::-1]}
        self.index, self.count = jax.process_index("cpu"), len(firsts)
        mesh = Mesh([firsts[i] for i in range(self.count)], (_AXIS,))
        spec = PartitionSpec(_AXIS)  # type: ignore[no-untyped-call]
        self._sharding = NamedSharding(mesh, spec)

        def compiled(collective: Any, **options: Any) -> Any:
            function = partial(collective, axis_name=_AXIS, **options)
            return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=spec, out_specs=spec))

        backwards = [(i, (i - 1) % self.count) for i in range(self.count)]
        self._psum, self._all_gather = compiled(lax.psum), compiled(lax.all_gather)
        self._ppermute = compiled(lax.ppermute, perm=backwards)

    def add(self, array: Vector) -> Vector:
        return self._run(self._psum, array) if len(array) else array

    def gather(self, array: Vector) -> list[Vector]:
        lengths = self._run(self._all_gather, np.array([len(array)], np.int32))[:, 0]
        rows = self._run(self._all_gather, np.pad(array, (0, round_up(lengths.max()) - len(array))))
        return [row[:length] for row, length in zip(rows, lengths, strict=True)]

    def shift(self, array: Vector) -> Vector:
        return np.array(self._run(self._ppermute, array))

    def keep(self, *pieces: Vector) -> Vector:
        return spill.keep(*pieces)

    def abandon(self) -> None:
        leave_at_exit()

    def _run(self, collective: Any, array: Vector) -> Vector:
        shape = (self.count * len(array),)
        whole = jax.make_array_from_single_device_arrays(shape, self._sharding, [on_cpu(array)])
        try:
            return np.asarray(collective(whole).block_until_ready().addressable_data(0))
        except (jax.errors.JaxRuntimeError, ValueError) as error:  # JAX raises either
            raise ProcessLost(
                f"Process {self.index} has lost touch with another of the {self.count} processes. "
                "Look in their logs for the cause, and start them all again with `resume`."
            ) from error


def leave_at_exit() -> None:
    """Exit without JAX's shutdown, which would wait for processes that are waiting for this one."""

    @atexit.register
    def leave() -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)
