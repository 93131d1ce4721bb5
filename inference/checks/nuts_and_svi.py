"""NumPyro's NUTS and SVI on the declared model with its labels summed out, beside the sampler.

Learned hyperparameters are held still, because they give the posterior a funnel in which NUTS
cannot be trusted. ``geweke.py`` tests their updates.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax import lax
from jax.flatten_util import ravel_pytree
from numpyro.diagnostics import effective_sample_size
from numpyro.distributions import ImproperUniform, Normal, biject_to, constraints
from numpyro.infer import SVI, Trace_ELBO
from numpyro.infer.hmc import hmc
from scipy import stats

from retinue.arrays import Vector
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.invariants import Invariants
from retinue.inference.checks.outcome import (
    FALSE_ALARM,
    ROUNDING,
    NotApplicable,
    Outcome,
    finding,
    judged,
)
from retinue.inference.checks.small_programs import evaluated, hoisted, quick_jit
from retinue.inference.checks.subject import LATE, Subject
from retinue.models.core.conditional import Values
from retinue.models.core.counts import CountTables

NUM_WARMUP, NUM_DRAWS, NUM_SWEEPS, NUM_SVI_STEPS = 400, 2000, 5000, 1500
# Below this many effective draws, or above this share of divergences, standard errors mislead.
_FEWEST_EFFECTIVE, _MOST_DIVERGENT = 100, 0.01
_LEARNING_GAP = 4  # sweeps between updates of auxiliary variables, which cost far more than a sweep

Program = Callable[..., Any]


class References:
    """The two checks, which share a density and a run of the Gibbs sampler."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject

    @cached_property
    def invariants(self) -> Invariants:
        """The events on which the samplers are compared."""
        return Invariants(self.subject.data, self.subject.num_labels)

    def check_nuts(self) -> Outcome:
        """Compare means in Monte Carlo standard errors, which come from effective sample sizes."""
        program, constants, start = self._density
        with double_precision():
            key = jax.random.key(self.subject.seed)
            labels, diverged = jax.device_get(_nuts(program)(constants, start, key))
        runs = self.invariants.of(labels), self._gibbs
        varying = np.flatnonzero(runs[0].std(axis=0) + runs[1].std(axis=0) > ROUNDING)
        sizes = np.array([_effective(run[:, varying]) for run in runs])
        if diverged.mean() > _MOST_DIVERGENT or sizes.min() < _FEWEST_EFFECTIVE:
            raise NotApplicable(
                f"The chains mix too poorly to be compared: {diverged.sum()} divergences, and "
                f"{sizes[0].min():.0f} effective draws of NUTS and {sizes[1].min():.0f} of Gibbs. "
                "Check the model with priors nearer 1."
            )
        means = np.array([run[:, varying].mean(axis=0) for run in runs])
        # Gibbs gives zeros and ones, whose variance is known even if it never met a rare event.
        variances = [runs[0][:, varying].var(axis=0), (means * (1 - means)).max(axis=0)]
        scores = np.abs(means[0] - means[1]) / np.sqrt((variances / sizes).sum(axis=0))
        worst = scores.argmax()
        return judged(
            scores[worst],
            stats.t.isf(FALSE_ALARM / 2 / len(scores), _FEWEST_EFFECTIVE),
            f"NUTS and the compiled sampler agree on {len(scores)} probabilities that do not "
            f"depend on topic order, within {np.abs(means[0] - means[1]).max():.3f}.",
            f"The probability that {self.invariants.names[varying[worst]]}: expected "
            f"{means[0, worst]:.3f} by NUTS, actual {means[1, worst]:.3f}.",
        )

    def check_svi(self) -> Outcome:
        """Report the largest gap between mean-field SVI and the sampler."""
        program, constants, start = self._density
        with double_precision():
            key = jax.random.key(self.subject.seed)
            labels = jax.device_get(_svi(program)(constants, start, key))
        gaps = np.abs(self.invariants.of(labels).mean(axis=0) - self._gibbs.mean(axis=0))
        return finding(
            gaps.max(),
            "SVI is approximate, so it is not judged. Its largest gap from the sampler is in the "
            f"probability that {self.invariants.names[gaps.argmax()]}.",
        )

    @cached_property
    def _held(self) -> Values:
        sites = self.subject.declared.latent
        return {n: value for n, value in self.subject.settings[0].items() if not sites[n].auxiliary}

    @cached_property
    def _density(self) -> tuple[Program, Any, Vector]:
        """A compiled function of unconstrained values, its constants, and a point to start from.

        The function returns minus the log density, and each edge's probabilities of its labels.
        """
        self.subject.require_exact("so NUTS and SVI would not agree with it")
        declared, held = self.subject.declared, self._held
        free = {n: s for n, s in declared.latent.items() if n not in held and not s.auxiliary}
        if not free or any(site.support.is_discrete for site in free.values()):
            raise NotApplicable("The latent variables other than labels must be continuous.")
        transforms = {name: biject_to(site.support) for name, site in free.items()}
        blank = {name: np.zeros(transforms[name].inverse_shape(free[name].shape)) for name in free}

        def constrained(flat: Any) -> tuple[Values, Any]:
            values, volume = dict(held), 0.0
            for name, x in ravel_pytree(blank)[1](flat).items():
                values[name] = transforms[name](x)
                volume += transforms[name].log_abs_det_jacobian(x, values[name]).sum()
            return values, volume

        def density(flat: Any) -> tuple[Any, Any]:
            values, volume = constrained(flat)
            prior, terms = declared.by_label(values)
            by_edge = jax.nn.logsumexp(terms, axis=0)
            return -(prior + volume + by_edge.sum()), jnp.exp(terms - by_edge).T

        def coupling(flat: Any) -> Any:
            labels = jnp.arange(declared.num_edges) % self.subject.data.num_topics
            return declared.coupling(constrained(flat)[0], labels)

        start = np.random.default_rng(0).uniform(-1, 1, sum(x.size for x in blank.values()))
        with double_precision():
            if evaluated(coupling, start)[0] > ROUNDING:
                raise NotApplicable(
                    "The labels cannot be summed out, as edges depend on each other's labels."
                )
            return (*hoisted(density, start), start)

    @cached_property
    def _gibbs(self) -> Vector:
        """Whether each invariant event holds after each sweep of the compiled sampler."""
        subject, rng = self.subject, np.random.default_rng(self.subject.seed)
        model, data = subject.model, subject.data
        kernel, prior = subject.sampler.kernel, subject.priors[0]
        auxiliary = [name for name in model.learned if name not in self._held]
        draws = [model.start(rng, data, prior)]
        state = kernel.state(draws[0])
        for sweep, key in enumerate(rng.integers(2**32, size=(NUM_SWEEPS, 2), dtype=np.uint32)):
            due = auxiliary and sweep % _LEARNING_GAP == 0
            if due and (update := model.learn(rng, CountTables(data, draws[-1]), prior, LATE)):
                prior = model.settle(data, prior, {name: update.values[name] for name in auxiliary})
            state, _ = kernel.sweep(key, state, prior)
            draws.append(kernel.labels(state))
        return self.invariants.of(np.eye(subject.num_labels)[draws[NUM_WARMUP:]])


def _effective(draws: Vector) -> Vector:
    with np.errstate(invalid="ignore", divide="ignore"):
        sizes = effective_sample_size(draws[None])
    return np.where(sizes > 0, np.minimum(sizes, len(draws)), len(draws))


@cache
def _nuts(program: Program) -> Any:
    def run(constants: Any, start: Any, key: Any) -> tuple[Any, Any]:
        begin, advance = hmc(lambda flat: program(constants, flat)[0], algo="NUTS")

        def step(state: Any, _: None) -> tuple[Any, Any]:
            state = advance(state)
            return state, (state.z, state.diverging)

        first = begin(start, NUM_WARMUP, target_accept_prob=0.9, max_tree_depth=8, rng_key=key)
        _, (draws, diverged) = lax.scan(step, first, length=NUM_WARMUP + NUM_DRAWS)
        return _label_probabilities(program, constants, draws[NUM_WARMUP:]), diverged[NUM_WARMUP:]

    return quick_jit(run)


@cache
def _svi(program: Program) -> Any:
    def run(constants: Any, start: Any, key: Any) -> Any:
        def story() -> None:
            flat = numpyro.sample("flat", ImproperUniform(constraints.real, (), start.shape))
            numpyro.factor("density", -program(constants, flat)[0])

        def guide() -> Any:
            scale = jnp.exp(numpyro.param("log_scale", jnp.full(start.shape, -1.0)))
            return numpyro.sample("flat", Normal(numpyro.param("mean", start), scale).to_event(1))

        optimiser = numpyro.optim.Adam(lambda step: 0.1 * 0.01 ** (step / NUM_SVI_STEPS))
        svi, (first, second) = SVI(story, guide, optimiser, Trace_ELBO()), jax.random.split(key)
        state, _ = lax.scan(lambda s, _: svi.update(s), svi.init(first), length=NUM_SVI_STEPS)
        fitted, noise = svi.get_params(state), jax.random.normal(second, (NUM_DRAWS, len(start)))
        return _label_probabilities(
            program, constants, fitted["mean"] + jnp.exp(fitted["log_scale"]) * noise
        )

    return quick_jit(run)


def _label_probabilities(program: Program, constants: Any, draws: Any) -> Any:
    return jax.vmap(lambda flat: program(constants, flat)[1])(draws)
