"""A model on a tiny graph, with all that the checks share worked out once."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpyro.distributions import constraints
from scipy.special import softmax

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.inference.checks.collapse import Collapsed, collapse
from retinue.inference.checks.declared import Declared
from retinue.inference.checks.labellings import Labellings
from retinue.inference.checks.outcome import NotApplicable
from retinue.inference.gibbs import Sampler
from retinue.models.core.conditional import Factors, Prior, Values
from retinue.models.core.counts import Data
from retinue.models.f2step import F2Step
from retinue.models.model import Clock, Model

# Long after warm-up, and the turn of any update that runs once in up to ten sweeps.
LATE = Clock(sweep=2520, warmup=0)


class Target(NamedTuple):
    """A prior, the law that a sweep under it should keep, and the edges that it should move."""

    prior: Prior
    law: Vector
    edges: Vector


class Subject:
    """What is being checked. ``data`` has not been through ``model.weigh``."""

    def __init__(self, model: Model, data: Data, seed: int) -> None:
        self.model, self.seed, self.data = model, seed, model.weigh(data)
        self.prior = model.checked_prior(self.data)
        self.declared = Declared(model, self.data, self.prior)
        self.stepwise = isinstance(model, F2Step)
        self.num_labels = data.num_topics + model.has_path
        if self.stepwise:
            return
        if self.declared.num_labels != self.num_labels:
            raise InputError(
                f"With {data.num_topics} topics, the conditional of {model.name} has "
                f"{self.num_labels} labels and its declaration has {self.declared.num_labels}."
            )
        for name in model.learned:
            if name not in self.declared.latent:
                raise InputError(f"{model.name} learns {name}, so it must declare it as a site.")

    @cached_property
    def labellings(self) -> Labellings:
        """Every state of the labels."""
        return Labellings(self.data, self.num_labels)

    @cached_property
    def sampler(self) -> Sampler:
        """The sampler that a fit would run."""
        return Sampler(self.model, self.data, self.prior)

    @cached_property
    def settings(self) -> list[Values]:
        """Values for what is learned: first uneven ones near 1, and then a chain's first."""
        start = {name: np.array(getattr(self.prior, name), float) for name in self.model.learned}
        rng, uneven = np.random.default_rng(0), dict(start)
        for name, value in start.items():
            support = self.declared.latent[name].support
            if support is constraints.positive or support is constraints.unit_interval:
                x: Any = np.exp(rng.uniform(-0.9, 0.6, value.shape))
                uneven[name] = x if support is constraints.positive else x / (1 + x)
        return [uneven, start] if start else [start]

    @cached_property
    def priors(self) -> list[Prior]:
        """The prior at each of the settings."""
        return [self.model.settle(self.data, self.prior, values) for values in self.settings]

    @cached_property
    def collapsed(self) -> list[Collapsed]:
        """The declared model with all but the labels integrated out, at each of the settings."""
        return collapse(self.declared, self.labellings.states, self.settings)

    @cached_property
    def targets(self) -> list[Target]:
        """The declared posterior at each of the settings, or at each step of `F2Step`."""
        edges = np.arange(self.data.num_edges)
        if not self.stepwise:
            laws = (softmax(collapsed.log_joint) for collapsed in self.collapsed)
            return [Target(prior, law, edges) for prior, law in zip(self.priors, laws, strict=True)]
        popular = self.prior.popular[self.data.writer] == 1
        return [self._step(1, ~popular, edges[~popular]), self._step(2, edges >= 0, edges[popular])]

    def require_exact(self, consequence: str) -> None:
        """Skip a check that has meaning only for the sampler of a joint."""
        if not self.model.exact:
            raise NotApplicable(f"This rule does not sample the declared model, {consequence}.")

    def moving(self, prior: Prior) -> Vector:
        """Return the edges that the conditional asks to have resampled."""
        conditional, data, edges = (
            self.model.conditional(),
            self.data,
            np.arange(self.data.num_edges),
        )
        if not isinstance(conditional, Factors) or conditional.moves is None:
            return edges
        moves = conditional.moves(prior.at(reader=data.reader, writer=data.writer, edge=edges))
        return edges[np.broadcast_to(moves, len(edges))]

    def _step(self, step: int, present: Vector, edges: Vector) -> Target:
        """LDA's posterior for the edges that are present, while the others wait outside."""
        data = replace(
            self.data, reader=self.data.reader[present], writer=self.data.writer[present]
        )
        states = Labellings(data, data.num_topics).states
        (collapsed,) = collapse(Declared(self.model, data, self.prior), states, [{}])
        labels = np.full((len(states), len(present)), data.num_topics)
        labels[:, present] = states
        law = np.zeros(len(self.labellings.states))
        law[self.labellings.index(labels)] = softmax(collapsed.log_joint)
        return Target(self.model.settle(self.data, self.prior, {"step": float(step)}), law, edges)
