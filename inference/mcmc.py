"""The Gibbs sampler as a NumPyro kernel, so that `numpyro.infer.MCMC` can run it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro.infer.mcmc import MCMCKernel
from numpyro.util import is_prng_key

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.inference.draws import Draw
from retinue.inference.gibbs import Position, Sampler
from retinue.machine.threads import available_cores
from retinue.models.core.counts import Data
from retinue.models.model import Clock, Model

_Record = tuple[dict[str, Vector], Vector]  # a draw and the labels


class GibbsState(NamedTuple):
    """Where a chain stands. ``clock`` holds its sweeps so far, and its sweeps of warm-up."""

    draw: dict[str, Array]
    labels: Array
    clock: Array
    rng_key: Array


class Gibbs(MCMCKernel):  # type: ignore[misc]
    """One collapsed Gibbs sweep of ``model`` over ``data`` for each step of `MCMC`.

    Each draw holds ``sizes`` (the edges with each label, the popularity path's last), the learned
    hyperparameters, and ``log_joint`` if the sampler is exact. Topics keep each chain's own
    numbers. ``extra_fields=["labels"]`` keeps every edge's label too.

    Hyperparameters are learned in NumPy, so a step calls back from NumPyro's compiled loop, and
    recounts the labels. `retinue.fit` runs the same sampler without that cost.

    Parameters
    ----------
    model
        Any model of edges.
    data
        The edges as integer codes, and the number of topics.

    Examples
    --------
    >>> import jax, numpy as np
    >>> from numpyro.infer import MCMC
    >>> from retinue.inference.mcmc import Gibbs
    >>> from retinue.models import LDA
    >>> from retinue.models.core.counts import Data
    >>> data = Data(np.int32([0, 0, 1]), np.int32([0, 1, 1]), 2, 2, num_topics=2)
    >>> mcmc = MCMC(Gibbs(LDA(), data), num_warmup=5, num_samples=10, progress_bar=False)
    >>> mcmc.run(jax.random.key(0))
    >>> mcmc.get_samples()["log_joint"].shape
    (10,)
    """

    sample_field = "draw"
    default_fields = ("draw",)
    # ArviZ would run a model given here for pointwise likelihoods, which need theta and phi. A
    # collapsed sampler draws neither.
    model = None

    def __init__(self, model: Model, data: Data) -> None:
        data = model.weigh(data)
        self._sampler = Sampler(model, data, model.checked_prior(data))
        example = self._start(np.zeros(2, np.uint32))
        self._shapes = jax.eval_shape(lambda: example)

    def init(
        self, rng_key: Array, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> GibbsState:
        """Start a chain from the model's own initial labels."""
        if model_args or model_kwargs or init_params is not None:
            raise InputError("Gibbs has its model and data already: call mcmc.run(key) alone.")
        _require_a_free_thread()
        if not is_prng_key(rng_key):  # chain_method="vectorized"
            return jax.vmap(lambda key: self.init(key, num_warmup, None, (), {}))(rng_key)
        rng_key, key = jax.random.split(rng_key)
        clock = jnp.array([0, num_warmup], jnp.int32)
        draw, labels = self._on_host(self._start, key)
        return GibbsState(draw, labels, clock, rng_key)

    def sample(self, state: GibbsState, model_args: Any, model_kwargs: Any) -> GibbsState:
        """Run one sweep."""
        if not is_prng_key(state.rng_key):
            return jax.vmap(lambda one: self.sample(one, (), {}))(state)
        rng_key, key = jax.random.split(state.rng_key)
        draw, labels = self._on_host(self._step, key, state.draw, state.labels, state.clock)
        return GibbsState(draw, labels, state.clock.at[0].add(1), rng_key)

    def _on_host(self, function: Callable[..., _Record], key: Array, *arguments: Any) -> Any:
        seed = jax.random.bits(key, (2,), jnp.uint32)
        return jax.pure_callback(function, self._shapes, seed, *arguments, vmap_method="sequential")

    def _start(self, seed: Vector) -> _Record:
        sampler = self._sampler
        return self._record(sampler.position(sampler.start(np.random.default_rng(np.array(seed)))))

    def _step(
        self, seed: Vector, draw: dict[str, Vector], labels: Vector, clock: Vector
    ) -> _Record:
        sampler, now = self._sampler, Clock(*np.asarray(clock).tolist())
        learned = {name: np.array(draw[name], float) for name in sampler.model.learned}
        log_joint = float(draw.get("log_joint", np.nan))
        position = sampler.position(Draw(now.sweep, np.asarray(labels), learned), log_joint)
        return self._record(sampler.step(np.random.default_rng(np.array(seed)), position, now))

    def _record(self, position: Position) -> _Record:
        _, labels, learned = self._sampler.draw(position, 0)
        draw: dict[str, Any] = {"sizes": self._sampler.kernel.totals(position.state), **learned}
        if self._sampler.model.exact:
            draw["log_joint"] = position.log_joint
        return {name: np.asarray(value, np.float32) for name, value in draw.items()}, labels


def _require_a_free_thread() -> None:
    """Refuse parallel chains where they would wait for each other for ever.

    XLA has a thread for each core, and each chain holds one while it calls back. The sweep inside
    the callback can need a further thread.
    """
    num_chains = jax.sharding.get_abstract_mesh().size  # 0 unless the chains run in parallel
    if num_chains >= max(2, available_cores()):
        raise InputError(
            f"{num_chains} parallel chains of Gibbs need more than {num_chains} cores. "
            'Give MCMC chain_method="sequential", or use retinue.fit, which has no such limit.'
        )
