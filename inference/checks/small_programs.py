"""Compiling many small programs quickly: each runs once or twice, so compiling is the cost."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

_EFFORT: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):  # twice as fast again, but newer XLA has no such choice
    _EFFORT["xla_cpu_use_fusion_emitters"] = False

# Both are keyed by a program's whole text, so nothing that differs is ever shared.
_programs: dict[str, Callable[..., Any]] = {}
_executables: dict[str, Callable[..., Any]] = {}


def quick_jit(function: Callable[..., Any]) -> Any:
    """`jax.jit`, without the optimisations that take longer than a small program runs."""
    return jax.jit(function, compiler_options=_EFFORT)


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
        _executables[text] = lowered.compile(_EFFORT)
    return jax.device_get(_executables[text](constants, *jax.tree.leaves(arguments)))


def _lowered(function: Callable[..., Any], arguments: Any) -> tuple[Callable[..., Any], Any, Any]:
    traced = jax.make_jaxpr(function)(*arguments)

    def program(constants: Any, *leaves: Any) -> Any:
        return jax.core.eval_jaxpr(traced.jaxpr, constants, *leaves)

    lowered = jax.jit(program, keep_unused=True).lower(traced.consts, *jax.tree.leaves(arguments))
    return program, traced.consts, lowered
