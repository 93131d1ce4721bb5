"""A model's NumPyro declaration, read as densities and as a simulator."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import handlers
from numpyro.distributions import Unit, constraints
from numpyro.infer.util import compute_log_probs

from retinue.arrays import AnyArray
from retinue.errors import InputError
from retinue.inference.checks.outcome import NotApplicable
from retinue.inference.checks.small_programs import evaluated
from retinue.inference.devices import cpu
from retinue.models.core.conditional import Prior, Values
from retinue.models.core.counts import Data
from retinue.models.model import Model


@contextmanager
def double_precision() -> Iterator[None]:
    """Work in float64 on the CPU. The sampler must stay outside, to run as it does in a fit."""
    with jax.enable_x64(True), jax.default_device(cpu()), numpyro.validation_enabled(False):
        yield


class Site(NamedTuple):
    """A latent variable. It is auxiliary if it only serves the sampler, and no site uses it."""

    shape: tuple[int, ...]
    support: Any
    auxiliary: bool

    @property
    def num_values(self) -> int:
        """How many values each entry of a discrete site can take."""
        return 2 if self.support is constraints.boolean else int(self.support.upper_bound) + 1


class Declared:
    """The sites of ``model.declare(data, prior)``. Call its methods in `double_precision`.

    Attributes
    ----------
    label, observed
        The names of the sites that hold each edge's label and each edge's writer.
    latent
        All other sites, the learned hyperparameters among them.
    generative
        Whether the density is that of a story that can be simulated, with no weights or factors.
    """

    def __init__(self, model: Model, data: Data, prior: Prior) -> None:
        self.story, self.num_edges = partial(model.declare, data, prior), data.num_edges
        self.latent: dict[str, Site] = {}
        self.observed: list[str] = []
        self.generative = True
        with double_precision():
            jax.eval_shape(self._survey)
        labels = [
            name
            for name, site in self.latent.items()
            if site.support.is_discrete and site.shape == (data.num_edges,) and not site.auxiliary
        ]
        if len(labels) != 1 or not self.observed:
            raise InputError(
                f"{model.name} must sample one discrete site with a label for each edge, and "
                f"observe each edge's writer. It samples {', '.join(self.latent) or 'nothing'} and "
                f"observes {', '.join(self.observed) or 'nothing'}."
            )
        self.label = labels[0]
        self.num_labels = self.latent.pop(self.label).num_values

    def log_density(self, values: Values) -> Any:
        """Return the log density at a value for every latent site and for the labels."""
        return sum(term.sum() for term in self._terms(values)[0].values())

    def by_label(self, values: Values) -> tuple[Any, Any]:
        """Return the log prior of ``values``, and each edge's term at each label: (labels, edges).

        Auxiliary sites are left out. Giving all edges one label at a time finds each edge's terms
        because edges are independent given the rest, which `coupling` confirms.
        """

        def split(label: Any) -> tuple[Any, Any]:
            return self._split({**values, self.label: jnp.full(self.num_edges, label)})

        priors, table = jax.vmap(split)(jnp.arange(self.num_labels))
        return priors[0], table

    def coupling(self, values: Values, labels: Any) -> Any:
        """Return by how much `by_label` misses the density of one labelling."""
        prior, table = self.by_label(values)
        whole, own = self._split({**values, self.label: labels})
        expected = jnp.exp(table[labels, jnp.arange(self.num_edges)])
        return jnp.abs(whole - prior) + jnp.abs(expected - jnp.exp(own)).max()

    def predictive(self, values: Values, num_writers: int) -> Any:
        """Return p(w) for a new edge of each edge's reader, of shape (edges, writers)."""

        def through(label: Any) -> Any:
            labels = jnp.full(self.num_edges, label)
            _, sites = self._terms({**values, self.label: labels})
            writer = sites[self.observed[0]]["fn"].log_prob(jnp.arange(num_writers)[:, None])
            return jnp.exp(sites[self.label]["fn"].log_prob(labels) + writer).T

        return jax.vmap(through)(jnp.arange(self.num_labels)).sum(axis=0)

    def simulate(self, seed: int, number: int) -> dict[str, AnyArray]:
        """Tell the story ``number`` times, drawing the writers too."""
        if not self.generative:
            raise NotApplicable(
                "The declared joint has weights or factors, so no story simulates its edges."
            )

        def tell(key: Any) -> list[Any]:
            story = handlers.seed(handlers.uncondition(self.story), key)
            sites = handlers.trace(story).get_trace()
            return [sites[name]["value"] for name in names]

        names = [self.label, *self.observed, *self.latent]
        with double_precision():
            keys = jax.random.split(jax.random.key(seed), number)
            return dict(zip(names, evaluated(jax.vmap(tell), keys), strict=True))

    def _terms(self, values: Values) -> tuple[dict[str, Any], dict[str, Any]]:
        story = handlers.substitute(handlers.substitute(self.story, dict(values)), None, _anywhere)
        return compute_log_probs(story, (), {}, {}, sum_log_prob=False)

    def _split(self, values: Values) -> tuple[Any, Any]:
        terms, _ = self._terms(values)
        shared, own = 0.0, 0.0
        for name, term in terms.items():
            if name not in self.latent and term.shape == (self.num_edges,):
                own += term
            elif name not in self.latent or not self.latent[name].auxiliary:
                shared += term.sum()
        return shared, own

    def _survey(self) -> None:
        sites = handlers.trace(handlers.substitute(self.story, None, _anywhere)).get_trace()
        for name, site in sites.items():
            if site["type"] != "sample":
                continue
            factor = isinstance(getattr(site["fn"], "base_dist", site["fn"]), Unit)
            self.generative &= site["scale"] is None and not factor
            if not site["is_observed"]:
                support = site["fn"].support
                support = getattr(support, "base_constraint", support)
                auxiliary = bool(site["infer"].get("is_auxiliary"))
                self.latent[name] = Site(np.shape(site["value"]), support, auxiliary)
            elif not factor:
                self.observed.append(name)


def _anywhere(site: dict[str, Any]) -> Any:
    """Give a site that has no value yet some value in its support."""
    if site["type"] != "sample" or site["value"] is not None:
        return None
    law = site["fn"]
    blank = jnp.zeros(law.shape(site["kwargs"]["sample_shape"]))
    value = law.support.feasible_like(blank)
    return value.astype(int) if law.support.is_discrete else value
