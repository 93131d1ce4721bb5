"""Integrating a declared model's Dirichlet, Beta and Gamma variables out, with no sampling error.

Given the labels, a conjugate log density is c + sum (a - 1) ln x - sum b x. Evaluating it at more
points than it has coefficients finds c, a and b by least squares, and leaves a residual unless it
is conjugate. The integral is then a product of Gamma functions.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro.distributions import constraints
from scipy.special import gammaln, logsumexp

from retinue.inference.checks.compiling import evaluated
from retinue.inference.checks.declared import Declared, Site, double_precision
from retinue.inference.checks.result import NotApplicable
from retinue.models.conditional import Values
from retinue.models.counts import Vector

_SPARE_POINTS = 8
_IMPOSSIBLE = -1e100  # NumPyro gives the most negative float in place of ln 0
_RESIDUAL = 1e-8  # of a log density in double precision
_MOST_CASES = 50_000


class Collapsed(NamedTuple):
    """ln p(labels, edges, learned values), and each site's posterior mean, for each labelling."""

    log_joint: Vector
    means: dict[str, Vector]


def collapse(declared: Declared, states: Vector, settings: Sequence[Values]) -> list[Collapsed]:
    """Integrate out all but the labels in ``states``, at each setting of the learned values."""
    free = {name: site for name, site in declared.latent.items() if name not in settings[0]}
    smooth = {name: site for name, site in free.items() if not site.support.is_discrete}
    cases = _with_discrete(declared.label, states, {n: free[n] for n in free if n not in smooth})

    rng = np.random.default_rng(0)
    number = sum(_width(name, site) for name, site in smooth.items()) + 1 + _SPARE_POINTS
    points = {name: _points(rng, site, number) for name, site in smooth.items()}
    columns = [_statistics(smooth[name], x).reshape(number, -1) for name, x in points.items()]
    design = np.hstack([np.ones((number, 1)), *columns])

    def densities(cases: Values, points: Values, learned: Values) -> Any:
        def at(point: Values) -> Any:
            return jax.vmap(lambda case: declared.log_density({**case, **point, **learned}))(cases)

        return jax.vmap(at, axis_size=number)(points)

    def at_each(cases: Values, points: Values, learned: Values) -> Any:
        each = jax.vmap(densities, (None, None, 0), axis_size=len(settings))
        return each(cases, points, learned)

    stacked = {name: np.stack([learned[name] for learned in settings]) for name in settings[0]}
    with double_precision():
        (values,) = evaluated(at_each, cases, points, stacked)
    return [_integrated(design, density, smooth, len(states)) for density in values]


def _integrated(design: Vector, density: Vector, sites: dict[str, Site], size: int) -> Collapsed:
    possible = ~(density < _IMPOSSIBLE).all(axis=0)
    density = np.where(possible, density, 0)
    coefficients = np.linalg.pinv(design) @ density
    if not np.abs(design @ coefficients - density).max() < _RESIDUAL:
        raise NotApplicable(
            f"Given the labels, the declared model is not conjugate in {', '.join(sites)}, "
            "so its posterior cannot be enumerated."
        )
    total, means, first = coefficients[0], {}, 1
    for name, site in sites.items():
        width = _width(name, site)
        own, first = coefficients[first : first + width].T, first + width
        if site.support is constraints.simplex:
            a = own.reshape(-1, *site.shape) + 1
        else:
            a = own.reshape(-1, *site.shape, 2) + 1
        if site.support is constraints.positive:
            shape, rate = a[..., 0], np.where(possible, (1 - a[..., 1]).T, 1).T
            volume, means[name] = gammaln(shape) - shape * np.log(rate), shape / rate
        else:
            volume, mean = gammaln(a).sum(-1) - gammaln(a.sum(-1)), a / a.sum(-1, keepdims=True)
            means[name] = mean if site.support is constraints.simplex else mean[..., 0]
        total = total + volume.reshape(len(a), -1).sum(axis=1)

    # The other discrete sites are summed out.
    total = np.where(possible, total, -np.inf).reshape(size, -1)
    log_joint = logsumexp(total, axis=1)
    share = np.exp(total - np.where(np.isfinite(log_joint), log_joint, 0)[:, None])
    for name, mean in means.items():
        means[name] = np.einsum(
            "sd,sd...->s...", share, mean.reshape(*share.shape, *mean.shape[1:])
        )
    return Collapsed(log_joint, means)


def _with_discrete(label: str, states: Vector, sites: dict[str, Site]) -> dict[str, Vector]:
    """Pair each labelling with each value of the other discrete sites."""
    counts = [site.num_values ** prod(site.shape) for site in sites.values()]
    if prod(counts) * len(states) > _MOST_CASES:
        raise NotApplicable(f"There are too many values of {', '.join(sites)} to enumerate.")
    chosen = np.indices((len(states), *counts)).reshape(1 + len(counts), -1)
    cases = {label: states[chosen[0]]}
    for (name, site), index in zip(sites.items(), chosen[1:], strict=True):
        every = np.array(list(product(range(site.num_values), repeat=prod(site.shape))))
        cases[name] = every[index].reshape(-1, *site.shape)
    return cases


def _width(name: str, site: Site) -> int:
    if site.support is constraints.simplex:
        return prod(site.shape)
    if site.support is constraints.positive or site.support is constraints.unit_interval:
        return 2 * prod(site.shape)
    raise NotApplicable(
        f"{name} is not a Dirichlet, Beta or Gamma variable, so the posterior cannot be enumerated."
    )


def _points(rng: np.random.Generator, site: Site, number: int) -> Vector:
    x = np.exp(rng.uniform(-1.5, 1.5, (number, *site.shape)))
    if site.support is constraints.simplex:
        return x / x.sum(axis=-1, keepdims=True)
    return x if site.support is constraints.positive else x / (1 + x)


def _statistics(site: Site, x: Vector) -> Vector:
    if site.support is constraints.simplex:
        return np.log(x)
    return np.stack([np.log(x), x if site.support is constraints.positive else np.log1p(-x)], -1)
