"""Choosing the device that a sampler runs on."""

from __future__ import annotations

from typing import Any

import jax

from retinue.errors import InputError
from retinue.machine.forks import require_unforked


def prepare_jax() -> None:
    """Make sure that JAX can run in this process, and that it will start its CPU backend.

    ``JAX_PLATFORMS=cuda`` and ``numpyro.set_platform("cuda")`` leave the CPU out. Adding it at
    the end of the list keeps the user's choice as JAX's default device.
    """
    require_unforked("JAX")
    platforms = jax.config.values["jax_platforms"]
    if platforms and "cpu" not in platforms.split(","):
        jax.config.update("jax_platforms", f"{platforms},cpu")  # type: ignore[no-untyped-call]


def cpu() -> Any:
    """Return this process's CPU device."""
    prepare_jax()
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError as error:
        raise InputError(
            f"JAX cannot use the CPU, which this sampler runs on ({error}). Start Python again "
            "with the CPU among the platforms, as in JAX_PLATFORMS=cuda,cpu or "
            'numpyro.set_platform("cuda,cpu").'
        ) from error


def on_cpu(tree: Any) -> Any:
    """Place arrays on the CPU. JAX would choose a GPU, where a sequential kernel is very slow."""
    return jax.device_put(tree, cpu())
