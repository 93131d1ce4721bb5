"""Everything that relies on the internals of XLA, the compiler behind JAX.

XLA usually runs a loop on a CPU by dispatching each operation of its body separately, which for a
Gibbs sweep is tens of times slower than one compiled function. A tag on a call asks XLA to
compile all of it, loops included. Neither the tag nor the options here are promised to last, so
each may go missing without stopping a fit. Results are the same without the tag.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Any, ParamSpec, TypeVar

import jax

P = ParamSpec("P")
T = TypeVar("T")

KERNEL_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_enable_fast_min_max": True,
    # This pass shares a long operation among threads. Inside a tagged call, older XLA then asks
    # for a function that it does not have, and compiling fails.
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}
# For programs that run once or twice, where compiling is most of the cost.
QUICK_OPTIONS: dict[str, Any] = {"xla_backend_optimization_level": 0}

_IS_OLD = jax.__version_info__ < (0, 11)
if _IS_OLD:
    QUICK_OPTIONS["xla_cpu_use_fusion_emitters"] = False


def native(function: Callable[P, T]) -> Callable[P, T]:
    """Have XLA compile each call of ``function`` as a whole, loops included."""

    def tagged(*args: P.args, **kwargs: P.kwargs) -> Any:
        return _tag(jax.jit(function)(*args, **kwargs))

    return tagged


def loop_body(body: Callable[[T], T]) -> Callable[[T], T]:
    """Prepare the body of a loop inside a native call.

    Newer XLA needs the body to be tagged too. Older XLA does not, and is a fifth slower if it is.
    """
    return body if _IS_OLD else native(body)


def known(options: dict[str, Any]) -> dict[str, Any]:
    """Return those of some compiler options that this version of XLA accepts."""
    return {name: value for name, value in options.items() if _accepts(name, value)}


def unsupported(function: Callable[[], Any]) -> set[str]:
    """Return the operations in ``function`` that older XLA fails on inside a native call."""
    if not _IS_OLD:  # newer XLA ignores the tag instead, and runs them slowly
        return set()
    return set(re.findall(r"= (scatter|sort|top_k)\b", str(jax.make_jaxpr(function)())))


def dispatches_a_loop(program: Any) -> bool:
    """Return whether XLA ignored the tag on some loop of a compiled program.

    The program's text still shows a tag that was ignored. Its serialised form lists the steps
    that will be dispatched, each with its kind, and a native call is one step of kind "kernel".
    """
    try:
        return b"\n\x05while" in program.runtime_executable().serialize()
    except (AttributeError, jax.errors.JaxRuntimeError):  # there is no telling
        return False


def _tag(result: Any) -> Any:
    try:
        from jax.experimental.xla_metadata import set_xla_metadata
    except ImportError:
        return result
    return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")  # type: ignore[no-untyped-call]


@cache
def _accepts(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: None).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True
