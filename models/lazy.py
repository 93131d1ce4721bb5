"""NumPyro and JAX under their usual names, imported on first use.

A saved fit needs its model's arithmetic but not its declaration, and so opens without JAX.
"""

from importlib import import_module
from typing import Any


class _Lazy:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module(self._module), name)


numpyro: Any = _Lazy("numpyro")
dist: Any = _Lazy("numpyro.distributions")
jnp: Any = _Lazy("jax.numpy")
