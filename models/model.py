"""What a model provides, and what it gets by default."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.models.core.conditional import Conditional, Factors, Prior, Values
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.dirichlet import cells_of, log_rising
from retinue.models.core.predictive import Predictive, phi_from, theta_from
from retinue.models.core.starting import clustered_labels


class Clock(NamedTuple):
    """How many sweeps a chain has done, and how many of its sweeps are warm-up."""

    sweep: int
    warmup: int


class Update(NamedTuple):
    """New values for learned hyperparameters, and the change in the log joint if it is known."""

    values: Values
    log_joint_change: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(ABC):
    """A generative story for edges, and the conditional that samples its labels.

    A model holds settings only, as dataclass fields. It must define `prior`, `declare` and
    `conditional`; most start from `retinue.models.lda.LDA` and change a part of it.
    """

    @property
    def name(self) -> str:
        """The name by which results refer to the model."""
        return type(self).__name__

    @abstractmethod
    def prior(self, data: Data) -> Prior:
        """Return the model's constants, and the values at which learned ones start."""

    @abstractmethod
    def declare(self, data: Data, prior: Prior) -> None:
        """Tell the generative story in NumPyro.

        In a plate over the edges, the site ``label`` holds each edge's label and the site
        ``writer`` is observed. Each name in `learned` is a site too.
        """

    @abstractmethod
    def conditional(self) -> Conditional:
        """Return p(label | all other labels), up to a constant: `Factors` or any function.

        The kernel is compiled once for each distinct result, so build it from functions at
        module level and pass numbers through the prior.
        """

    @property
    def exact(self) -> bool:
        """Whether the conditional is meant to be that of the declared model."""
        return True

    @property
    def note(self) -> str:
        """One sentence on how the sampler relates to the declared model."""
        return "The sampler is the exact conditional of the declared model."

    @property
    def has_path(self) -> bool:
        """Whether there is one more label than there are topics."""
        conditional = self.conditional()
        return isinstance(conditional, Factors) and conditional.path is not None

    @property
    def settings(self) -> dict[str, Any]:
        """The model's fields by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def weigh(self, data: Data) -> Data:
        """Return the edges with the weights that they count by. Other methods receive these."""
        return data

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        """Draw the labels that a chain starts from."""
        return clustered_labels(rng, data)

    @property
    def learned(self) -> tuple[str, ...]:
        """The names of the prior's values that `learn` changes."""
        return ()

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        """Resample hyperparameters given the labels, or return None. Runs before each sweep."""
        return None

    def settle(self, data: Data, prior: Prior, learned: Values) -> Prior:
        """Put learned values into the prior, and refresh whatever is derived from them."""
        return prior.updated(learned)

    def smoothing(self) -> Factors:
        """Return the factors that turn counts into theta and phi."""
        conditional = self.conditional()
        if not isinstance(conditional, Factors):
            raise InputError(
                f"The conditional of {self.name} is not `Factors`, so the model must define "
                "`smoothing`, or start from LDA."
            )
        return conditional

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        """Return what one draw predicts."""
        factors = self.smoothing()
        return Predictive(theta_from(factors, tables, prior), phi_from(factors, tables, prior))

    def probability(self, counts: Counts, prior: Prior) -> Vector:
        """Return sum_k theta_rk phi_kw for a few new edges, cheaply enough to trace each sweep."""
        factors = self.smoothing()
        theta = factors.reader(counts.reader, prior)
        return (theta * factors.phi(counts, prior)).sum(axis=-1) / theta.sum(axis=-1)

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        """Return ln p(labels, edges, learned values), with theta and phi integrated out.

        By default the parts of `smoothing`, at a count of zero, are taken as Dirichlet priors.
        """
        factors = self.smoothing()
        theta = theta_from(factors, tables, prior)
        total = -log_rising(theta.left @ theta.right.sum(axis=1), theta.cells.sum(axis=1))
        by_writer = np.broadcast_to(factors.writer(0.0, prior), tables.data.num_writers)
        total -= log_rising(by_writer.sum(), tables.topics)
        for topics, readers, counts in cells_of(tables.readers):
            total += log_rising((theta.left[readers] * theta.right.T[topics]).sum(axis=1), counts)
        for _, writers, counts in cells_of(tables.writers):
            total += log_rising(by_writer[writers], counts)
        return total
