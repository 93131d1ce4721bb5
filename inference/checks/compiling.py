"""Compiling many small programs quickly: each runs once or twice, so compiling is the cost."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

_programs: dict[str, Callable[..., Any]] = {}


def quick_jit(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit`, without the optimisations that take longer than a small program runs."""
    effort = {"xla_backend_optimization_level": 1, "xla_llvm_disable_expensive_passes": True}
    return jax.jit(function, compiler_options=effort, **options)


def hoisted(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[..., Any], Any]:
    """Split ``function`` into a program and the arrays that it closes over.

    ``program(constants, *arguments)`` gives the leaves of the result. Functions that differ only in
    those arrays get the same program object, so JAX compiles it once.
    """
    traced = jax.make_jaxpr(function)(*arguments)

    def program(constants: Any, *arguments: Any) -> Any:
        return jax.core.eval_jaxpr(traced.jaxpr, constants, *jax.tree.leaves(arguments))

    text = jax.jit(program, keep_unused=True).lower(traced.consts, *arguments).as_text()
    return _programs.setdefault(text, program), traced.consts


def evaluated(function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the leaves of ``function(*arguments)`` in NumPy, sharing the compilation."""
    program, constants = hoisted(function, *arguments)
    return jax.device_get(quick_jit(program)(constants, *arguments))
