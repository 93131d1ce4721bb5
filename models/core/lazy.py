"""NumPyro, JAX and SciPy's special functions under their usual names, imported on first use.

A saved fit needs its model's arithmetic but not its declaration, and so opens without JAX.
``lazy_loader.load`` does not serve here: it imports all of JAX to find ``jax.numpy``, and it puts
stand-ins in ``sys.modules``, which other libraries would then take for JAX being in use.
"""

from importlib import import_module
from typing import Any


class Lazy:
    """A module that is imported when one of its names is first asked for."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __repr__(self) -> str:
        return f"Lazy({self._module!r})"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module(self._module), name)


numpyro: Any = Lazy("numpyro")
dist: Any = Lazy("numpyro.distributions")
jnp: Any = Lazy("jax.numpy")
special: Any = Lazy("scipy.special")
