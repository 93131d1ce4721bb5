"""Compiling a function into one native kernel for the CPU."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import jax

from retinue.inference.devices import cpu, on_cpu
from retinue.inference.kernel import xla
from retinue.inference.kernel.cache import with_cache


class compiled:
    """Like `jax.jit`, but the result is one native call, which is kept on disk for later runs.

    Parameters
    ----------
    function
        Written with the blocks of `retinue.inference.kernel.native`.
    donate
        The positions of the arguments that the kernel may overwrite.
    """

    def __init__(self, function: Callable[..., Any], donate: Sequence[int] = ()) -> None:
        self._function, self._donate = xla.native(function), donate
        self._kernels: dict[Any, Any] = {}
        self._lock = Lock()

    def __call__(self, *arguments: Any) -> Any:
        return self.for_types_of(*arguments)(*arguments)

    def for_types_of(self, *arguments: Any) -> Any:
        """Return the kernel for arguments like these, which need only have a shape and a type."""
        leaves, structure = jax.tree.flatten(arguments)
        signature = structure, *((t.shape, t.dtype, t.weak_type) for t in map(jax.typeof, leaves))
        with self._lock:  # chains that start together compile once
            if signature not in self._kernels:
                self._kernels[signature] = self._compile(arguments)
        return self._kernels[signature]

    def inlined(self, *arguments: Any) -> Any:
        """Make the same native call inside another JAX program."""
        # Older XLA crashes on a large native call whose arguments are known constants.
        return self._function(*jax.lax.optimization_barrier(arguments))  # type: ignore[no-untyped-call]

    def lower(self, *arguments: Any) -> Any:
        """Trace the function for arguments like these, and return it ready to compile."""
        place = on_cpu(0).sharding

        def described(leaf: Any) -> Any:  # so that arrays and their types give one cached kernel
            kind = jax.typeof(leaf)
            return jax.ShapeDtypeStruct(  # type: ignore[no-untyped-call]
                kind.shape, kind.dtype, sharding=place, weak_type=kind.weak_type
            )

        with jax.default_device(cpu()):
            options = xla.known(xla.KERNEL_OPTIONS)
            function = jax.jit(
                self._function, donate_argnums=self._donate, compiler_options=options
            )
            return function.lower(*jax.tree.map(described, arguments))

    def _compile(self, arguments: tuple[Any, ...]) -> Any:
        kernel = with_cache(self.lower(*arguments).compile)
        if xla.dispatches_a_loop(kernel):
            warnings.warn(
                f"JAX {jax.__version__} did not compile the sampler into one function, so this fit "
                "may be very many times slower than usual. Its results are not affected. In a "
                "conditional of your own, avoid sorting, scattering and matrix products; otherwise "
                "upgrade retinue, or install an earlier JAX.",
                stacklevel=2,
            )
        return kernel
