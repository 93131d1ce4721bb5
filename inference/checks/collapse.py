"""Integrating a declared model's Dirichlet, Beta and Gamma variables out, with no sampling error.

Given the labels, a conjugate log density is c + sum (a - 1) ln x - sum b x. Evaluating it at more
points than it has coefficients finds c, a and b by least squares, and leaves a residual unless it
is conjugate. The integral is then a product of Gamma functions. Other discrete sites are summed
out, and so, over a grid, is an auxiliary variable that the sampler does not draw.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro.distributions import constraints
from scipy.special import gammaln, logsumexp, softmax

from retinue.arrays import Vector
from retinue.inference.checks.declared import Declared, Site, double_precision
from retinue.inference.checks.outcome import NotApplicable
from retinue.inference.checks.small_programs import evaluated
from retinue.models.core.conditional import Values

_SPARE_POINTS = 8
_IMPOSSIBLE = -1e100  # NumPyro gives the most negative float in place of ln 0
_RESIDUAL = 1e-9  # relative to a log density in double precision
_MOST_CASES = 500_000
# The trapezoid rule in t, for ln x = 1 + 3 sinh t: fine near 1, and far into both tails.
_STEP = 0.375
_T = _STEP * np.arange(-5, 7)
_NODES = np.exp(1 + 3 * np.sinh(_T))
_LOG_WIDTHS = np.log(_NODES * 3 * np.cosh(_T) * _STEP)
_TAIL = 1e-3  # the most mass that the outermost nodes may hold


class Collapsed(NamedTuple):
    """ln p(labels, edges, learned values), and each site's posterior mean, for each labelling."""

    log_joint: Vector
    means: dict[str, Vector]


def collapse(declared: Declared, states: Vector, settings: Sequence[Values]) -> list[Collapsed]:
    """Integrate out all but the labels in ``states``, at each setting of the learned values."""
    free = {name: site for name, site in declared.latent.items() if name not in settings[0]}
    listed = {name: site for name, site in free.items() if _values(site) is not None}
    smooth = {name: site for name, site in free.items() if name not in listed}
    cases, log_widths, outermost = _cases(declared.label, states, listed)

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
    results = []
    for density in values:
        total, means = _integrated(design, density, smooth)
        total = total.reshape(len(states), -1) + log_widths
        if softmax(total)[:, outermost].sum() > _TAIL:
            raise NotApplicable(
                "An auxiliary variable's tails are too long to integrate. Use priors nearer 1."
            )
        results.append(_summed(total, means))
    return results


def _integrated(design: Vector, density: Vector, sites: dict[str, Site]) -> Collapsed:
    """Integrate each column of ``density``, which has a row for each point."""
    possible = ~(density < _IMPOSSIBLE).all(axis=0)
    density = np.where(possible, density, 0)
    coefficients = np.linalg.pinv(design) @ density
    residual = np.abs(design @ coefficients - density).max(axis=0)
    if not np.all(residual <= _RESIDUAL * (1 + np.abs(density).max(axis=0))):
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
    return Collapsed(np.where(possible, total, -np.inf), means)


def _summed(total: Vector, means: dict[str, Vector]) -> Collapsed:
    """Sum over the columns of ``total``, which has a row for each labelling."""
    log_joint = logsumexp(total, axis=1)
    share = np.exp(total - np.where(np.isfinite(log_joint), log_joint, 0)[:, None])
    grids = {name: mean.reshape(*share.shape, *mean.shape[1:]) for name, mean in means.items()}
    return Collapsed(log_joint, {n: np.einsum("sc,sc...->s...", share, grids[n]) for n in grids})


def _values(site: Site) -> Vector | None:
    """Return the values to sum an entry of a site over, unless it is to be integrated exactly."""
    if site.support.is_discrete:
        return np.arange(site.num_values)
    return _NODES if site.auxiliary and site.support is constraints.positive else None


def _cases(label: str, states: Vector, sites: dict[str, Site]) -> tuple[Values, Vector, Vector]:
    """Pair each labelling with each combination of the values of ``sites``.

    Also returns each combination's log width, and whether it lies on the edge of the grid.
    """
    values: dict[str, Any] = {name: _values(site) for name, site in sites.items()}
    sizes = [len(values[name]) for name, site in sites.items() for _ in range(prod(site.shape))]
    number = prod(sizes)
    if number * len(states) > _MOST_CASES:
        raise NotApplicable(f"There are too many values of {', '.join(sites)} to enumerate.")
    entries = np.indices(sizes).reshape(len(sizes), number).T
    cases = {label: np.repeat(states, number, axis=0)}
    log_widths, outermost = np.zeros(number), np.zeros(number, bool)
    for name, site in sites.items():
        own, entries = np.hsplit(entries, [prod(site.shape)])
        cases[name] = np.tile(values[name][own], (len(states), 1)).reshape(-1, *site.shape)
        if not site.support.is_discrete:
            log_widths += _LOG_WIDTHS[own].sum(axis=1)
            outermost |= np.isin(own, (0, len(_NODES) - 1)).any(axis=1)
    return cases, log_widths, outermost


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
