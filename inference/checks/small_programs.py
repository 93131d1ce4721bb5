"""Compiling the checks' many small programs, which takes far longer than running them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

from retinue.inference.kernel import xla

# Models often differ only in their constants, and can then share a compiled program. Both caches
# are keyed by a program's whole text.
_programs: dict[str, Callable[..., Any]] = {}
_executables: dict[str, Callable[..., Any]] = {}


def quick_jit(function: Callable[..., Any]) -> Any:
    """`jax.jit`, without the optimisations that take longer than a small program runs."""
    return jax.jit(function, compiler_options=xla.known(xla.QUICK_OPTIONS))


def hoisted(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[..., Any], Any]:
    """Split ``function`` into a program and the arrays that it closes over.

    ``program(constants, *leaves)`` gives the leaves of the result. Functions that differ only in
    those arrays get the same program object, so JAX compiles it once.
    """
    program, constants, lowered = _lowered(function, arguments)
    return _programs.setdefault(lowered.as_text(), program), constants


def evaluated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the leaves of ``function(*arguments)`` in NumPy, sharing compilations likewise."""
    _, constants, lowered = _lowered(function, arguments)
    if (text := lowered.as_text()) not in _executables:
        _executables[text] = lowered.compile(xla.known(xla.QUICK_OPTIONS))
    return jax.device_get(_executables[text](constants, *jax.tree.leaves(arguments)))


def _lowered(function: Callable[..., Any], arguments: Any) -> tuple[Callable[..., Any], Any, Any]:
    traced = jax.make_jaxpr(function)(*arguments)

    def program(constants: Any, *leaves: Any) -> Any:
        return jax.core.eval_jaxpr(traced.jaxpr, constants, *leaves)

    lowered = jax.jit(program, keep_unused=True).lower(traced.consts, *jax.tree.leaves(arguments))
    return program, traced.consts, lowered
