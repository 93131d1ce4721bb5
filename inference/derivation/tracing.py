"""Running a NumPyro function once, on symbols, and keeping what each site was given."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from traceback import extract_tb
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers

from retinue.arrays import AnyArray
from retinue.errors import InputError

TABLES = (dist.Dirichlet, dist.Beta)
CATEGORICAL = (dist.CategoricalProbs, dist.CategoricalLogits)
BERNOULLI = (dist.BernoulliProbs, dist.BernoulliLogits)
_WRAPPERS = (dist.Independent, dist.ExpandedDistribution, dist.MaskedDistribution)
_MOST_BYTES = 2**30  # of working memory, to compute the function's own density


class Site(NamedTuple):
    """A sample site: its distribution's class, and the shape of its value."""

    law: type
    shape: tuple[int, ...]
    observed: bool


class Program(NamedTuple):
    """A JAX program from the values of the latent sites to the leaves of ``outputs``.

    For each site, ``outputs`` has the shapes of its value, parameters, masks and log density.
    """

    closed: Any
    outputs: dict[str, dict[str, Any]]


class Traced:
    """A NumPyro function with its data. `program` traces it, and fills in `sites`.

    Attributes
    ----------
    sites
        The sample sites, in the function's order.
    arguments
        The function's arguments by name, with their defaults.
    """

    def __init__(
        self, model: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> None:
        if not callable(model):
            raise InputError(f"The model must be a NumPyro function, not {model!r}.")
        self.model, self.name = model, getattr(model, "__name__", "the model")
        try:
            bound = inspect.signature(model).bind(*args, **kwargs)
        except TypeError as error:
            raise InputError(
                f"The data do not fit the arguments of {self.name}: {error}."
            ) from None
        bound.apply_defaults()
        self.arguments = {**bound.arguments, **kwargs}
        self._given = args, kwargs
        self.sites: dict[str, Site] = {}
        self.deterministic: list[str] = []
        # Arithmetic on the data is left symbolic, which saves memory, unless the function needs
        # its results at once, as in `plate("docs", doc.max() + 1)`.
        self._eager = False

    def program(self) -> Program:
        """Trace the function. Do not keep the result, which pins its NumPy arrays' precision."""
        try:
            return self._trace()
        except (TypeError, IndexError, AssertionError):
            self._eager = True
            try:
                return self._trace()
            except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
                raise self._untraceable(error) from error

    @property
    def latent(self) -> list[str]:
        """The names of the sites that are not observed."""
        return [name for name, site in self.sites.items() if not site.observed]

    def refusal(self, site: str, reason: str) -> InputError:
        """Return the error for a site that puts the function outside the class."""
        return InputError(f"Cannot derive a sampler for {self.name}: the site {site!r} {reason}.")

    def run(self, value_of: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
        """Return NumPyro's trace of the function, with latent values from ``value_of(site)``."""

        def substitute(site: dict[str, Any]) -> Any:
            if site["type"] != "sample":
                return None
            return value_of(site) if site["value"] is None else as_jax(site["value"])

        model = handlers.substitute(handlers.seed(self.model, 0), substitute_fn=substitute)
        args, kwargs = as_jax(self._given)
        eagerly = jax.ensure_compile_time_eval() if self._eager else nullcontext()
        with eagerly, numpyro.validation_enabled(False):
            return handlers.trace(model).get_trace(*args, **kwargs)

    def log_densities(
        self, program: Program
    ) -> Callable[[Mapping[str, AnyArray]], dict[str, AnyArray]]:
        """Compile the function's own log density, for each site that is not a table.

        XLA computes ``phi[z][word]`` without making ``phi[z]``. That is checked before it runs.
        """
        structure = jax.tree.structure(program.outputs)

        def densities(constants: Any, values: Any) -> dict[str, Any]:
            leaves = jax.core.eval_jaxpr(program.closed.jaxpr, constants, *values)
            sites = jax.tree.unflatten(structure, leaves)
            return {name: own["log_prob"] for name, own in sites.items() if "log_prob" in own}

        constants = program.closed.consts
        compiled = jax.jit(densities).lower(constants, self._inputs()).compile()
        needed = getattr(compiled.memory_analysis(), "temp_size_in_bytes", 0)
        if needed > _MOST_BYTES + 64 * sum(np.prod(site.shape) for site in self.sites.values()):
            raise InputError(
                f"The density of {self.name} takes {needed / 2**30:.0f} GiB to compute, so what "
                "was derived cannot be confirmed. Give Categorical a row of probabilities, not "
                "logits, and normalise a table before indexing it."
            )
        return lambda values: jax.device_get(compiled(constants, [values[n] for n in self.latent]))

    def _trace(self) -> Program:
        jax.eval_shape(lambda symbol: self._survey(symbol), 0)
        return Program(*jax.make_jaxpr(self._describe, return_shape=True)(*self._inputs()))

    def _inputs(self) -> list[Any]:
        return [
            jax.ShapeDtypeStruct(shape, jnp.result_type(float if law in TABLES else int))  # type: ignore[no-untyped-call]
            for law, shape, observed in self.sites.values()
            if not observed
        ]

    def _survey(self, symbol: Any) -> None:
        """Find the sites and their shapes."""
        self.sites, self.deterministic = {}, []

        def blank(site: dict[str, Any]) -> Any:
            own = self.sites[site["name"]] = self._checked(site, observed=False)
            return jnp.broadcast_to(symbol, own.shape).astype(float if own.law in TABLES else int)

        trace = self.run(blank)
        latent, self.sites = self.sites, {}
        for name, site in trace.items():
            if site["type"] == "sample":
                self.sites[name] = self._checked(site, observed=name not in latent)
            elif site["type"] == "deterministic":
                self.deterministic.append(name)
            elif site["type"] == "param":
                raise self.refusal(name, "is a parameter to optimise. Give it a fixed value")

    def _checked(self, site: dict[str, Any], observed: bool) -> Site:
        name, law = site["name"], type(_unwrapped(site["fn"])[0])
        if law not in (*TABLES, *CATEGORICAL, *BERNOULLI, dist.DiscreteUniform):
            raise self.refusal(
                name,
                f"is a {'factor' if law is dist.Unit else law.__name__}, and only Dirichlet and "
                "Beta tables, and Categorical and Bernoulli draws, can be collapsed",
            )
        scale = site["scale"]
        if isinstance(scale, jax.core.Tracer) or (scale is not None and np.any(scale != 1)):
            raise self.refusal(name, "is scaled or subsampled, so its draws are not whole counts")
        shape = site["fn"].shape(site["kwargs"]["sample_shape"])
        return Site(law, np.broadcast_shapes(shape, np.shape(site["value"])), observed)

    def _describe(self, *values: Any) -> dict[str, dict[str, Any]]:
        given = dict(zip(self.latent, values, strict=True))
        trace, described = self.run(lambda site: given[site["name"]]), {}
        for name, site in self.sites.items():
            whole, value = trace[name]["fn"], jnp.asarray(trace[name]["value"])
            law, masks = _unwrapped(whole)
            own = {parameter: getattr(law, parameter) for parameter in law.arg_constraints}
            if site.law not in TABLES:
                with numpyro.validation_enabled(True):  # so that it is -inf outside the support
                    own["log_prob"] = whole.log_prob(value)
            if site.law in CATEGORICAL + BERNOULLI:
                own["probs"] = law.probs
            described[name] = {**own, "value": value, "masks": masks}
        return described

    def _untraceable(self, error: Exception) -> InputError:
        code = getattr(self.model, "__code__", None)
        frames = [
            f for f in extract_tb(error.__traceback__) if code and f.filename == code.co_filename
        ]
        line = f" at line {frames[-1].lineno}" if frames else ""
        return self.refusal(
            next(reversed(self.sites), ""),
            f"is followed{line} by code that JAX cannot trace. Use jax.numpy.where in place of "
            "`if` on a label, and jax.numpy.asarray on a NumPy array that a label indexes",
        )


def as_jax(arguments: Any) -> Any:
    """Turn the arrays among some arguments into JAX's, which a symbolic label can index."""

    def convert(leaf: Any) -> Any:
        numeric = hasattr(leaf, "__array__") and np.ndim(leaf) and not isinstance(leaf, jax.Array)
        return (
            jnp.array(np.asarray(leaf))
            if numeric and np.asarray(leaf).dtype.kind in "biuf"
            else leaf
        )

    with jax.ensure_compile_time_eval():
        return jax.tree.map(convert, arguments)


def _unwrapped(law: Any) -> tuple[Any, list[Any]]:
    """Return the distribution inside `expand`, `to_event` and `mask`, and the masks."""
    masks = []
    while isinstance(law, _WRAPPERS):
        if isinstance(law, dist.MaskedDistribution):
            inner = law.event_dim - _unwrapped(law.base_dist)[0].event_dim
            masks.append(jnp.reshape(law._mask, jnp.shape(law._mask) + (1,) * inner))
        law = law.base_dist
    return law, masks
