"""Turning a function into one native kernel, which is kept for later runs."""

from __future__ import annotations

import copyreg
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

import jax
import jaxlib.version
import numpy as np
from jax.experimental.layout import Layout
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jaxlib.xla_client import get_topology_for_devices

from retinue.inference.kernel import cache
from retinue.inference.kernel.fingerprint import fingerprint
from retinue.inference.kernel.native import native

_FORMAT = 1  # of what is kept: raise it with any change to how a kernel is made or saved here
_OPTIONS = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_enable_fast_min_max": True}

# JAX compares this constant by identity but pickles it as a copy. Left so, a loaded kernel's
# results would have types that equal no others.
copyreg.pickle(type(Layout.AUTO), lambda _: (getattr, (Layout, "AUTO")))


class compiled:
    """``function`` as one kernel for the CPU, which may overwrite the arguments in ``donate``.

    JAX's own cache is a global setting, and finds a kernel only after tracing and lowering it,
    which takes as long as a small fit. This one goes by the function's `fingerprint`.
    """

    def __init__(self, function: Callable[..., Any], donate: Sequence[int] = ()) -> None:
        whole = native(function)
        self.lower = jax.jit(whole, donate_argnums=donate, compiler_options=_OPTIONS).lower
        self._recipe = whole, tuple(donate), _OPTIONS
        self._kernels: dict[Any, Any] = {}
        self._lock = Lock()

    def __call__(self, *arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        signature = structure, *map(_type, leaves)
        with self._lock:  # chains that start together compile once
            if signature not in self._kernels:
                self._kernels[signature] = self._kernel(arguments)
        return self._kernels[signature](*arguments)

    def _kernel(self, arguments: tuple[Any, ...]) -> Any:
        cpu = jax.local_devices(backend="cpu")[0]
        types = jax.tree.map(_type, arguments)
        # A kernel that came out of JAX's own cache would be saved without its machine code.
        ours = not jax.config.values["jax_compilation_cache_dir"]
        key = fingerprint((self._recipe, types, _setting(cpu))) if ours else None
        if key and (kept := cache.fetch(key)):
            with suppress(Exception):  # JAX does not say how loading may fail
                code, takes, gives = pickle.loads(kept)
                return deserialize_and_load(code, takes, gives, cpu.client, [cpu])
        with jax.default_device(cpu):
            kernel = self.lower(*arguments).compile()
        if key:
            with suppress(ValueError, NotImplementedError):  # some of JAX's settings forbid it
                cache.keep(key, pickle.dumps(serialize(kernel)))
        return kernel


def _type(leaf: Any) -> tuple[Any, ...]:
    found = jax.typeof(leaf)
    return found.shape, found.dtype, found.weak_type


def _setting(cpu: Any) -> list[Any]:
    """Return all that shapes a kernel besides its function and the types of its arguments."""
    return [
        (_FORMAT, sys.version, np.__version__, jax.__version__, jaxlib.version.__version__),
        (os.environ.get("XLA_FLAGS"), repr(sorted(jax.config.values.items()))),
        (cpu.id, get_topology_for_devices([cpu]).fingerprint()),  # the processor and its features
    ]
