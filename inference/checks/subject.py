"""A model on one graph, with what several checks need of it worked out once."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpyro.distributions import constraints
from scipy.special import softmax

from retinue.arrays import AnyArray, Matrix, Vector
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

# A time long after warm-up. The sweep is divisible by 1 to 10, so periodic updates are all due.
LATE = Clock(sweep=2520, warmup=0)
NUM_SIMULATIONS = 250


class Target(NamedTuple):
    """What a sweep under ``prior`` should do: resample ``edges``, and preserve ``law``.

    The law has a probability for each of `Labellings.states`.
    """

    prior: Prior
    law: Vector
    edges: Vector


class Subject:
    """A model that is being checked, on edges that have not yet been through ``model.weigh``.

    Attributes
    ----------
    stepwise
        Whether the model is `F2Step`, which has no posterior and is checked one step at a time.
    """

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

    def on(self, data: Data) -> Subject | None:
        """Return the same model on another graph, or None if its settings tie it to this one."""
        try:
            return Subject(self.model, data, self.seed)
        except InputError:
            return None

    @cached_property
    def labellings(self) -> Labellings:
        """Every state of the labels."""
        return Labellings(self.data, self.num_labels)

    @cached_property
    def sampler(self) -> Sampler:
        """The sampler that a fit would run."""
        return Sampler(self.model, self.data, self.prior)

    @cached_property
    def simulations(self) -> dict[str, AnyArray]:
        """Every site's values in many independent runs of the story, along the first axis."""
        return self.declared.simulate(self.seed, NUM_SIMULATIONS)

    @cached_property
    def settings(self) -> list[Values]:
        """Values of the learned hyperparameters to check at: uneven ones, and a chain's first."""
        if self.stepwise:
            return [{"step": 1.0}, {"step": 2.0}]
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

    def uneven_labels(self, rng: np.random.Generator) -> Vector:
        """Draw labels that give a few large counts and many small ones."""
        data = self.data
        labels = self.model.start(rng, data, self.prior)  # which knows who may be on the path
        home = -rng.zipf(2.0, data.num_readers) % data.num_topics
        home[0] = data.num_topics - 1  # the reader with the most edges joins the largest topic
        anywhere = rng.integers(data.num_topics, size=data.num_edges)
        topics = np.where(rng.random(data.num_edges) < 0.8, home[data.reader], anywhere)
        return np.where(labels == data.num_topics, labels, topics).astype(data.label_type)

    def long_run(self, turn: Vector) -> tuple[Matrix, Vector]:
        """Return the table of the model's own conditional, and the law that its sweeps reach."""
        labellings, prior = self.labellings, self.priors[0]
        table = np.nan_to_num(labellings.table_of_rule(self.model.conditional(), prior))
        start = np.zeros(len(labellings.states))
        start[labellings.index(self.model.start(np.random.default_rng(0), self.data, prior))] = 1
        return table, labellings.stationary(start, table, turn)

    def require_exact(self, consequence: str) -> None:
        """Skip a check that only makes sense if the sampler is meant to be exact."""
        if not self.model.exact:
            raise NotApplicable(f"This rule does not sample the declared model, {consequence}.")

    def moving(self, prior: Prior) -> Vector:
        """Return the edges that the conditional asks to have resampled."""
        conditional, data = self.model.conditional(), self.data
        edges = np.arange(data.num_edges)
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
        return Target(self.priors[step - 1], law, edges)
