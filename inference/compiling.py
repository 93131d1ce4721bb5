"""Turning a function into one native kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax

from retinue.inference.native import native


def compiled(function: Callable[..., Any], donate: Sequence[int] = ()) -> Any:
    """Compile ``function`` to one kernel, which may overwrite the arguments in ``donate``."""
    options = {"xla_cpu_prefer_vector_width": 512, "xla_cpu_enable_fast_min_max": True}
    return jax.jit(native(function), donate_argnums=donate, compiler_options=options)
