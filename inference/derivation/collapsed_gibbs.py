"""A derived sampler as a kernel for `numpyro.infer.MCMC`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.custom_batching import sequential_vmap
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from retinue.errors import SMALLEST, InputError
from retinue.inference.derivation.derived import Derived, derive
from retinue.inference.derivation.derived_sweep import DerivedSweep
from retinue.inference.derivation.expressions import where
from retinue.inference.derivation.lda_sweep import as_lda
from retinue.inference.derivation.storage import Arrays, at_each_draw, count_draws
from retinue.inference.derivation.tracing import as_jax
from retinue.inference.derivation.visits import plan_visits


@jax.tree_util.register_static
class DerivedSampler:
    """A function's sampler on one set of data. It travels in the state, as a constant."""

    def __init__(self, derived: Derived) -> None:
        for name, concentration in derived.concentrations.items():
            if concentration.max(axis=-1).min() < SMALLEST:
                reason = (
                    f"has a row with every concentration below {SMALLEST:g}, too small to sample"
                )
                raise derived.traced.refusal(name, reason)
        self.derived, plans = derived, plan_visits(derived.structure)
        self.sweeper: Any = as_lda(derived.structure, plans) or DerivedSweep(
            derived.structure, plans
        )
        self.start = jax.jit(self.sweeper.start)
        # A sweep changes its counts in place, so vectorised chains take turns.
        self.sweep = jax.jit(sequential_vmap(self.sweeper.sweep))  # type: ignore[no-untyped-call]
        self.draw = jax.jit(sequential_vmap(self._draw))  # type: ignore[no-untyped-call]

    def _draw(self, key: Array, state: Any, wanted: Array) -> Arrays:
        """Return the labels, and if they are ``wanted`` the tables drawn given them."""
        derived, flat = self.derived, self.sweeper.labels(state)
        labels = {name: flat[name].reshape(site.shape) for name, site in derived.labels.items()}
        possible = jnp.array(True)
        for term in derived.terms:
            if term.cell is None:
                factors = at_each_draw(
                    term, where(term.when, term.factor, 1), derived.structure, labels
                )
                possible &= (factors > 0).all()

        def tables() -> Arrays:
            drawn = {}
            for number, (table, n) in enumerate(count_draws(derived.structure, labels).items()):
                rows = dirichlet(
                    jax.random.fold_in(key, number), n + derived.concentrations[table.name]
                )
                is_beta = derived.traced.sites[table.name].law is dist.Beta
                drawn[table.name] = rows[..., 1] if is_beta else rows
            return drawn

        blank = jax.tree.map(lambda x: jnp.full(x.shape, jnp.nan, x.dtype), jax.eval_shape(tables))
        values = lax.cond(wanted & possible, tables, lambda: blank)
        values |= {name: jnp.where(possible, x, -1) for name, x in labels.items()}
        if derived.traced.deterministic:
            trace = derived.traced.run(lambda site: values[site["name"]])
            values |= {name: trace[name]["value"] for name in derived.traced.deterministic}
        return values


class Position(NamedTuple):
    """A chain's labels and counts, its sweeps of warm-up still to do, and a key for its tables."""

    sampler: DerivedSampler
    counts: Any
    warmup: Array
    key: Array


class CollapsedGibbsState(NamedTuple):
    """Where a chain stands."""

    z: Position
    rng_key: Array


class CollapsedGibbs(MCMCKernel):  # type: ignore[misc]
    """Collapsed Gibbs sampling of a NumPyro function, as a kernel for NumPyro's `MCMC`.

    The function may be any that `retinue.derive` accepts. One step resamples every label once, with
    the tables integrated out. Each sample holds the labels, the tables drawn given them, and the
    function's deterministic sites. A function with LDA's structure runs on the kernel of `fit`.

    Drawing large tables takes longer than a sweep, so none are drawn during warm-up, where they are
    NaN. ``mcmc.run(..., extra_fields=["~z.phi"])`` neither draws nor keeps ``phi``.

    Parameters
    ----------
    model
        A NumPyro function. Its arguments go to ``mcmc.run``.

    Examples
    --------
    >>> import jax, numpy as np, numpyro, numpyro.distributions as dist
    >>> def mixture(words):
    ...     phi = numpyro.sample("phi", dist.Dirichlet(np.full((2, 4), 0.1)))
    ...     z = numpyro.sample("z", dist.Bernoulli(0.5).expand([len(words), 1]))
    ...     numpyro.sample("w", dist.Categorical(phi[z]), obs=words)
    >>> kernel = retinue.CollapsedGibbs(mixture)
    >>> mcmc = numpyro.infer.MCMC(kernel, num_warmup=10, num_samples=50, progress_bar=False)
    >>> mcmc.run(jax.random.key(0), words=np.array([[0, 1, 0], [2, 3, 3], [1, 1, 0]]))
    >>> {name: values.shape for name, values in mcmc.get_samples().items()}
    {'phi': (50, 2, 4), 'z': (50, 3, 1)}
    """

    sample_field = "z"
    default_fields = ("z",)

    def __init__(self, model: Callable[..., Any]) -> None:
        self._function = model
        self._latest: tuple[Any, DerivedSampler] | None = None

    def model(self, *args: Any, **kwargs: Any) -> Any:
        """Run the function, with arrays that a traced label can index. ArviZ calls this."""
        return self._function(*as_jax(args), **as_jax(kwargs))

    def init(
        self,
        rng_key: Array,
        num_warmup: int,
        init_params: Mapping[str, Any] | None = None,
        model_args: tuple[Any, ...] = (),
        model_kwargs: Mapping[str, Any] | None = None,
    ) -> CollapsedGibbsState:
        """Derive the sampler, and start a chain at random or at the labels in ``init_params``."""
        sampler = self._sampler(model_args, model_kwargs or {})

        def start(rng_key: Array, labels: Mapping[str, Any] | None) -> CollapsedGibbsState:
            rng_key, first, second = jax.random.split(_typed(rng_key), 3)
            if labels is None:
                counts = sampler.start(first)
            else:
                counts = sampler.sweeper.state(_checked(labels, sampler.derived))
            position = Position(sampler, counts, jnp.int32(num_warmup), second)
            return CollapsedGibbsState(position, rng_key)

        if is_prng_key(rng_key):
            return start(rng_key, init_params)
        return lax.map(lambda chain: start(*chain), (rng_key, init_params))  # "vectorized"

    def sample(
        self, state: CollapsedGibbsState, model_args: Any, model_kwargs: Any
    ) -> CollapsedGibbsState:
        """Run one sweep."""
        if not is_prng_key(state.rng_key):
            return lax.map(lambda chain: self.sample(chain, (), {}), state)
        rng_key, first, second = jax.random.split(state.rng_key, 3)
        sampler, counts, warmup, _ = state.z
        position = Position(
            sampler,
            sampler.sweep(_typed(first), counts),
            jnp.maximum(warmup - 1, -1),
            _typed(second),
        )
        return CollapsedGibbsState(position, rng_key)

    def postprocess_fn(self, model_args: Any, model_kwargs: Any) -> Callable[[Position], Arrays]:
        """Return the function that turns a chain's position into a sample."""
        return lambda z: z.sampler.draw(z.key, z.counts, z.warmup < 0)

    def _sampler(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> DerivedSampler:
        """Return the sampler for some data. Chains, and later runs on equal data, share it."""
        leaves, structure = jax.tree.flatten((args, kwargs))
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            raise InputError(
                "CollapsedGibbs reads the data to derive its sampler, so they cannot be traced."
            )
        if self._latest:
            (old_leaves, old_structure), sampler = self._latest
            if structure == old_structure and all(map(np.array_equal, leaves, old_leaves)):
                return sampler
        derived = derive(self._function, *args, **kwargs)
        with jax.core.eval_context():
            self._latest = ([np.array(leaf) for leaf in leaves], structure), DerivedSampler(derived)
        return self._latest[1]


def dirichlet(key: Array, concentration: Array) -> Array:
    """Draw each row of a table, several times faster on a CPU than `jax.random.dirichlet`.

    Marsaglia and Tsang's (2000) method proposes a Gamma(a + 1) for all cells at once, until each
    has accepted one. Multiplying by U^(1/a) makes it a Gamma(a), which is kept as a logarithm.
    """
    d = concentration + 2 / 3

    def propose(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        key, first, second = jax.random.split(carry[0], 3)
        x = jax.random.normal(first, d.shape, d.dtype)
        t = x / jnp.sqrt(9 * d)
        log_v = 3 * jnp.log1p(t)
        log_ratio = x**2 / 2 + d * (log_v - t * (3 + t * (3 + t)))
        accept = jnp.isnan(carry[1]) & (-jax.random.exponential(second, d.shape) < log_ratio)
        return key, jnp.where(accept, jnp.log(d) + log_v, carry[1])

    key, last = jax.random.split(key)
    nothing = key, jnp.full_like(d, jnp.nan)
    _, log_gamma = lax.while_loop(lambda carry: jnp.isnan(carry[1]).any(), propose, nothing)
    rows = jax.nn.softmax(log_gamma - jax.random.exponential(last, d.shape) / concentration)
    return jnp.clip(rows, np.finfo(d.dtype).tiny, 1 - np.finfo(d.dtype).eps)  # as NumPyro does


def _typed(key: Array) -> Array:
    """Return a key of either style as `jax.random.key` makes them."""
    return key if jnp.issubdtype(key.dtype, jax.dtypes.prng_key) else jax.random.wrap_key_data(key)


def _checked(labels: Mapping[str, Any], derived: Derived) -> Arrays:
    for name, site in derived.labels.items():
        if jnp.shape(labels.get(name, ())) != site.shape:
            raise InputError(f"`init_params` must hold {name!r}, with shape {site.shape}.")
    return {
        n: jnp.clip(labels[n], 0, site.num_values - 1).astype(int)
        for n, site in derived.labels.items()
    }
