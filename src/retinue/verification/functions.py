"""Checking any NumPyro function that `derive` accepts, on the user's own data."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from scipy.special import softmax
from scipy.stats import binom, norm

from retinue.arrays import Matrix, Vector
from retinue.errors import InputError
from retinue.inference.checks.collapse import collapse
from retinue.inference.checks.declared import Site, double_precision
from retinue.inference.checks.fixtures import THREE_TOPICS
from retinue.inference.checks.outcome import (
    FALSE_ALARM,
    ROUNDING,
    Check,
    NotApplicable,
    Outcome,
    broken,
    judged,
    not_applicable,
)
from retinue.inference.checks.plain import Plain, asked_for, graph_arguments
from retinue.inference.derivation.collapsed_gibbs import DerivedSampler
from retinue.inference.derivation.derived import derive
from retinue.inference.derivation.tracing import BERNOULLI, TABLES

_MOST_TRIALS = 200  # of a conditional, at each site
_MOST_STATES = 7000  # that are enumerated
_MOST_CELLS = 600  # of tables, for integrating them out by least squares
_NUM_CHAINS = 4000


def check_function(
    model: Callable[..., Any], conditional: Any, data: Any, checks: Sequence[str], seed: int
) -> Iterator[Check]:
    """Yield a row for each hand-written conditional, and two for what retinue derives."""
    function = Function(model, data, seed)
    runs: list[tuple[str, Callable[[], Outcome]]] = [
        ("conditional", partial(function.check_conditional, site, own))
        for site, own in function.by_site(conditional).items()
    ]
    runs += [("log_joint", function.check_log_joint), ("chain", function.check_chain)]
    if not (wanted := [(check, run) for check, run in runs if check in checks]):
        raise InputError(f"`checks` must include one of {', '.join(dict(runs))} for this function.")
    for check, run in wanted:
        try:
            outcome = run()
        except NotApplicable as reason:
            outcome = not_applicable(str(reason))
        yield Check(function.derived.traced.name, "exact", check, *outcome)


def with_formula(plain: Plain, rows: Iterable[Check]) -> Iterator[Check]:
    """Add the derived formula, where there is one, to a failure of an edge's conditional."""
    for row in rows:
        if row.check == "conditional" and not row.passed:
            with suppress(InputError):
                graph = THREE_TOPICS
                derived = derive(plain.story, **asked_for(plain.story, graph_arguments(graph)))
                sizes = f"With {graph.num_topics} topics and {graph.num_writers} writers"
                formula = f"{sizes}, the derived conditional is\n{derived}"
                row = row._replace(detail=f"{row.detail} {formula}")
        yield row


class Function:
    """A NumPyro function with its data. A *state* is all its labels, site after site, in a row.

    ``label``, ``latent`` and `log_density` are what `collapse` reads of a declared model.
    """

    label = "all labels"

    def __init__(self, model: Callable[..., Any], data: Any, seed: int) -> None:
        if not isinstance(data, Mapping):
            raise InputError("`data` must be a dictionary of the function's arguments, by name.")
        # Arguments that are left out may be those of a small graph, with three topics.
        graph, parameters = (
            graph_arguments(THREE_TOPICS),
            inspect.signature(model).parameters,
        )
        filled = {n: graph[n] for n, p in parameters.items() if n in graph and p.default is p.empty}
        self.derived, self.rng = derive(model, **filled | dict(data)), np.random.default_rng(seed)
        self.sites = self.derived.labels
        if not self.sites:
            raise InputError(f"{self.derived.traced.name} has no latent labels to check.")
        self.sizes = np.concatenate(
            [np.full(s.shape, s.num_values) for s in self.sites.values()], None
        )
        self.num_cells = sum(a.size for a in self.derived.concentrations.values())
        supports = {
            dist.Dirichlet: dist.constraints.simplex,
            dist.Beta: dist.constraints.unit_interval,
        }
        self.latent = {
            name: Site(site.shape, supports[site.law], False)
            for name, site in self.derived.traced.sites.items()
            if name in self.derived.concentrations
        }

    def by_site(self, conditional: Any) -> Mapping[str, Callable[..., Any]]:
        """Return the hand-written conditionals by site. A lone one goes with a lone site."""
        if callable(conditional) and len(self.sites) == 1:
            return dict.fromkeys(self.sites, conditional)
        conditional = {} if conditional is None else conditional
        if isinstance(conditional, Mapping) and all(
            site in self.sites and callable(own) for site, own in conditional.items()
        ):
            return conditional
        raise InputError(
            "`conditional` must be a dictionary with a function for some of the sites of labels: "
            f"{', '.join(self.sites)}."
        )

    def check_conditional(self, site: str, conditional: Callable[..., Any]) -> Outcome:
        """Compare a hand-written conditional with the derived one, in many states."""
        derived, label = self.derived, self.sites[site]
        trials = int(np.clip(10**7 // (len(self.sizes) + self.num_cells), 20, _MOST_TRIALS))
        each = min(prod(label.shape), trials // 10)
        states, found = self._states(trials // each), []
        for labels in map(self._labels, states):
            for position in self.rng.choice(prod(label.shape), each, replace=False).tolist():
                expected = derived.conditional(site, position, labels)
                actual = self._probabilities(conditional, site, position, labels)
                gap = np.nan_to_num(np.abs(actual - expected).max(), nan=np.inf)
                found.append((gap, position, labels, expected, actual))

        error, position, labels, expected, actual = max(found, key=lambda trial: trial[0])
        state = ", ".join(f"{name} = {_shown(values.squeeze())}" for name, values in labels.items())
        invalid = "but the weights are negative, all zero or not numbers"
        failure = (
            f"At {site}, i = {_index(position, label.shape)}, in the state {state}: expected "
            f"{_shown(expected)}, {f'actual {_shown(actual)}' if error <= 1 else invalid}. "
            f"The derived conditional is\n{derived.text(site)}"
        )
        summary = f"That of {site} is the derived one, at {each} entries in {len(states)} states."
        if label.num_values == 2 and derived.traced.sites[site].law not in BERNOULLI:
            summary += " Some mistakes show only with three values or more."
        return judged(error, ROUNDING, summary, failure) if error <= 1 else broken(failure)

    def check_log_joint(self) -> Outcome:
        """Compare the derived joint with the function's density, integrated by least squares."""
        states = self._states(100)
        actual = [self.derived.log_joint(self._labels(state)) for state in states]
        expected = self._integrated(states)
        error = (np.abs(actual - expected) / (1 + np.abs(expected))).max()
        summary = f"The derived joint is the function's own, in {len(states)} states."
        return judged(
            error, ROUNDING, summary, f"The derived log joint is off by a share of {error:.3g}."
        )

    def check_chain(self) -> Outcome:
        """Sweep independent draws from the enumerated posterior, which should leave it as it is."""
        if np.log(self.sizes).sum() > np.log(_MOST_STATES):
            raise NotApplicable("These data have too many states to enumerate.")
        states = self._possible(self._every_state())
        posterior = softmax(self._integrated(states))
        after = self._swept(self.rng.choice(states, _NUM_CHAINS, p=posterior))

        def events(states: Matrix) -> Matrix:
            """Return whether each label has each value, and whether each two are equal."""
            values = np.broadcast_to(np.arange(self.sizes.max()), (len(states), self.sizes.max()))
            return (states[:, :, None] == np.hstack([values, states])[:, None]).reshape(
                len(states), -1
            )

        expected, hits = np.clip(posterior @ events(states), 0, 1), events(after).sum(axis=0)
        tails = np.minimum(
            *(
                binom.cdf(n, _NUM_CHAINS, p)
                for n, p in [(hits, expected), (_NUM_CHAINS - hits, 1 - expected)]
            )
        )
        error, limit = norm.isf([min(tails.min(), 0.5), FALSE_ALARM / 2 / len(tails)])
        summary = f"{_NUM_CHAINS:,} sweeps of CollapsedGibbs keep the enumerated posterior."
        return judged(error, limit, summary, "CollapsedGibbs leaves the enumerated posterior.")

    def log_density(self, values: Mapping[str, Any]) -> Any:
        """Return the function's own log density, at some tables and a state."""
        given = {**values, **self._labels(values[self.label])}
        sites = self.derived.traced.run(lambda site: given[site["name"]])
        counted = [
            n
            for n, s in self.derived.traced.sites.items()
            if n in self.latent or s.law not in TABLES
        ]
        return sum(sites[name]["fn"].log_prob(sites[name]["value"]).sum() for name in counted)

    def _probabilities(
        self, conditional: Callable[..., Any], site: str, position: int, labels: Mapping[str, Any]
    ) -> Vector:
        """Call a hand-written conditional, on copies that it may change. NaN if it is invalid."""
        label, counts = self.sites[site], self.derived.counts(labels, without=(site, position))
        offered = {
            **labels,
            **self.derived.traced.arguments,
            **{f"n_{t}": n for t, n in counts.items()},
        }
        for name, value in offered.items():
            if isinstance(value, np.ndarray | jax.Array):
                offered[name] = np.array(value).view(_Array) if value.ndim else value.item()
        offered["i"] = _index(position, label.shape)
        with double_precision():
            weights = conditional(**asked_for(conditional, offered))
            weights = np.asarray(weights, float).squeeze()
        if weights.shape not in ((), (label.num_values,)):
            raise InputError(
                f"The conditional of {site} must return one weight for each of its "
                f"{label.num_values} values, not an array of shape {weights.shape}."
            )
        weights = np.broadcast_to(weights, label.num_values)
        valid = np.all(weights >= 0) and 0 < weights.sum() < np.inf
        return weights / weights.sum() if valid else np.full(label.num_values, np.nan)

    def _states(self, number: int) -> Matrix:
        """Return every possible state, or else some at random, from even to lopsided."""
        if np.log(self.sizes).sum() <= np.log(number):
            return self._possible(self._every_state())
        states = np.array(
            [
                np.concatenate(
                    [
                        self.rng.choice(
                            s.num_values, prod(s.shape), p=self.rng.dirichlet(np.ones(s.num_values))
                        )
                        for s in self.sites.values()
                    ]
                )
                for _ in range(number)
            ]
        )
        # Fixed probabilities can rule out most states. A sweep moves to one that they allow.
        return states if self._is_possible(states).all() else self._possible(self._swept(states))

    def _every_state(self) -> Matrix:
        return np.stack(np.unravel_index(range(self.sizes.prod()), tuple(self.sizes)), axis=1)

    def _possible(self, states: Matrix) -> Matrix:
        possible = states[self._is_possible(states)]
        if not len(possible):
            raise InputError("No labels were found that give these data any probability.")
        return possible

    def _is_possible(self, states: Matrix) -> Vector:
        return np.array([self.derived.is_possible(self._labels(state)) for state in states])

    def _integrated(self, states: Matrix) -> Vector:
        draws = sum(prod(site.shape) for site in self.derived.traced.sites.values())
        if self.num_cells > _MOST_CELLS or self.num_cells * draws * len(states) > 10**8:
            raise NotApplicable("These data are too large to integrate without a formula.")
        return collapse(self, states, [{}])[0].log_joint  # type: ignore[arg-type]

    def _swept(self, states: Matrix) -> Matrix:
        keys = jax.random.split(jax.random.key(self.rng.integers(2**31)), len(states))
        return np.asarray(self._sweep(keys, states))

    @cached_property
    def _sweep(self) -> Callable[..., Any]:
        sweeper = DerivedSampler(self.derived).sweeper

        def sweep(each: tuple[Any, Any]) -> Any:
            after = sweeper.labels(sweeper.sweep(each[0], sweeper.state(self._labels(each[1]))))
            return jnp.concatenate([after[name] for name in self.sites])

        return jax.jit(lambda *both: jax.lax.map(sweep, both))

    def _labels(self, state: Any) -> dict[str, Any]:
        labels = {}
        for name, site in self.sites.items():
            labels[name], state = (
                state[: prod(site.shape)].reshape(site.shape),
                state[prod(site.shape) :],
            )
        return labels


class _Array(np.ndarray):  # type: ignore[type-arg]
    """A NumPy array that also has JAX's ``at``, so that a conditional can be written for either."""

    @property
    def at(self) -> Any:
        return jnp.asarray(self).at


def _index(position: int, shape: tuple[int, ...]) -> Any:
    """Return a number, or a tuple if the site has several axes that are longer than one."""
    long = [size for size in shape if size > 1]
    return tuple(map(int, np.unravel_index(position, long))) if len(long) > 1 else int(position)


def _shown(values: Any) -> str:
    return np.array2string(values, threshold=24, precision=6, max_line_width=10**6).replace(
        "\n", ""
    )
