"""The base class of the models that are fitted by Gibbs sampling.

The symbols are the same in every model's file:

    r, w, k      a reader, a writer and a topic; there are J writers and K topics
    N, N_r, f_w  the number of edges: in all, from reader r, and to writer w
    n_rk, n_kw   the edges in topic k from reader r, and to writer w; n_k is all of its edges
    theta, phi   each reader's shares of the topics, and each topic's shares of the writers

A star stands for a sum, as in alpha_*. In a conditional, the counts leave out the edge that is
being resampled.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.models.core.conditional import Conditional, Factors, Prior, Values
from retinue.models.core.configurable import Configurable
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.dirichlet import cells_of, log_rising
from retinue.models.core.predictive import Predictive, phi_from, theta_from
from retinue.models.core.starting import clustered_labels, seeded_labels


class Clock(NamedTuple):
    """How many sweeps a chain has done, and how many of its sweeps are warm-up."""

    sweep: int
    warmup: int


class Update(NamedTuple):
    """The result of resampling a model's hyperparameters.

    Attributes
    ----------
    values
        The new values, by name.
    log_joint_change
        By how much they change the log joint. If it is None, the sampler works the log joint out
        afresh, which is slower.
    """

    values: Values
    log_joint_change: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Model(Configurable, ABC):
    """A generative story for edges, and the conditional that samples their labels.

    A model is a frozen dataclass that holds settings and no data. It must define `declare`,
    `conditional` and `prior`; the other methods have defaults. Most new models are easier to write
    as a subclass of `LDA`.

    Attributes
    ----------
    exact_note
        The sentence that a fit shows if its sampler is exact.
    departure
        A sentence on how the paper's rule differs from the exact conditional, if it does.
    depends_on_warmup
        Whether `learn` reads ``clock.warmup``. A chain of such a model takes another course if
        warm-up has another length, so it can only be resumed with the warm-up that it had.
    seedable
        Whether `declare` adds ``data.seeds`` to the prior of phi. It is not inherited, because a
        variant may use n_kw or n_k in some way that seeds should not change.
    """

    exact_note: ClassVar[str] = "The sampler is the exact conditional of the declared model."
    departure: ClassVar[str] = ""
    depends_on_warmup: ClassVar[bool] = False
    seedable: ClassVar[bool] = False

    # What every model defines

    @abstractmethod
    def declare(self, data: Data, prior: Prior) -> None:
        """Tell the generative story in NumPyro.

        In a plate over the edges, the site ``label`` holds each edge's label and the site
        ``writer`` is observed. Each name in `learned` is a site too.
        """

    @abstractmethod
    def conditional(self) -> Conditional:
        """Return p(label | all other labels), up to a constant: `Factors` or any function.

        The kernel is compiled once for each distinct result, so build it from static methods or
        functions at module level, and pass numbers to them through the prior.
        """

    @abstractmethod
    def prior(self, data: Data) -> Prior:
        """Return the model's constants, and the starting values of what it learns."""

    # The course of a chain

    def weigh(self, data: Data) -> Data:
        """Give the edges weights, if they have any. All other methods receive the result."""
        return data

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        """Draw the labels that a chain starts from."""
        return clustered_labels(rng, data) if data.seeds is None else seeded_labels(rng, data)

    @property
    def learned(self) -> tuple[str, ...]:
        """The names of the values in the prior that `learn` changes."""
        return ()

    def learn(
        self, rng: np.random.Generator, tables: CountTables, prior: Prior, clock: Clock
    ) -> Update | None:
        """Resample the hyperparameters before a sweep, or return None to leave them as they are."""
        return None

    def settle(self, data: Data, prior: Prior, learned: Values) -> Prior:
        """Return the prior with the learned values in it, and all that derives from them."""
        return prior.updated(learned)

    # What follows from one draw of the labels

    def smoothing(self) -> Factors:
        """Return the factors that turn counts into estimates of theta and phi."""
        conditional = self.conditional()
        if not isinstance(conditional, Factors):
            raise InputError(
                f"The conditional of {self.name} is not `Factors`, so the model must define "
                "`smoothing`, or start from LDA."
            )
        return conditional

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        """Return theta and phi given one draw's counts. Lists and memberships come from these."""
        factors = self.smoothing()
        return Predictive(theta_from(factors, tables, prior), phi_from(factors, tables, prior))

    def interval_prior(self, tables: CountTables, prior: Prior) -> Prior:
        """Return the prior that intervals are worked out under, given one draw's counts.

        That is the model's own, unless part of it was estimated from the graph and is uncertain.
        """
        return prior

    def probability(self, counts: Counts, prior: Prior) -> Vector:
        """Return sum_k theta_rk phi_kw for a few pairs. A chain traces it at every sweep."""
        factors = self.smoothing()
        theta = factors.reader(counts.reader, prior)
        return (theta * factors.phi(counts, prior)).sum(axis=-1) / theta.sum(axis=-1)

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        """Return ln p(labels, edges, learned values), with theta and phi integrated out.

        By default, theta and phi are taken to be Dirichlet. Their priors are the reader and writer
        parts of `smoothing` at a count of zero.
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
        if (seeds := tables.data.seeds) is not None:  # they were counted as edges, but are prior
            total += log_rising(by_writer.sum(), tables.data.seed_totals)
            total -= log_rising(by_writer[seeds.indices], seeds.data)
        return total

    # What the rest of the package asks about a model

    def checked_prior(self, data: Data) -> Prior:
        """Return `prior`, or raise an error if the kernel cannot use one of its values."""
        if data.seeds is not None and not takes_seeds(self):
            raise InputError(
                f"{self.name} takes no `seeds`. Use lda, or a polya, 2path or hyperprior model."
            )
        prior = self.prior(data)
        names = [name for values in prior for name in values]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(
                f"The prior of {self.name} has two values named {repeated[0]!r}, which vary with "
                "different things. Only one could be used, so give the new one another name."
            )
        shapes: dict[str, dict[str, tuple[int, ...]]] = {
            "topic": {"(topics,)": (data.num_topics,)},
            "reader": {
                "(readers,)": (data.num_readers,),
                "(readers, topics)": (data.num_readers, data.num_topics),
            },
            "writer": {"(writers,)": (data.num_writers,)},
            "edge": {"(edges,)": (data.num_edges,)},
        }
        for scope, allowed in shapes.items():
            for name, value in getattr(prior, scope).items():
                if np.shape(value) not in allowed.values():
                    wanted = " or ".join(f"{axes} = {shape}" for axes, shape in allowed.items())
                    raise InputError(
                        f"The prior of {self.name} has the {scope} value {name!r} with shape "
                        f"{np.shape(value)}, where it must have shape {wanted}. Only a reader "
                        "value may vary with the topic as well."
                    )
        return prior

    @property
    def has_path(self) -> bool:
        """Whether an edge can take the popularity path, a label beyond the topics."""
        conditional = self.conditional()
        return isinstance(conditional, Factors) and conditional.path is not None

    @property
    def exact(self) -> bool:
        """Whether the conditional is meant to be that of the declared model."""
        return not self.departure or getattr(self, "rule", None) == "exact"

    @property
    def note(self) -> str:
        """One sentence on how the sampler relates to the declared model."""
        if self.exact:
            return self.exact_note
        return self.departure or "The sampler is not the conditional of the declared model."


def takes_seeds(model: Model) -> bool:
    """Return whether a model's own class says that it is ``seedable``, and its base's if any."""
    base = getattr(model, "base", None)
    own = bool(vars(type(model)).get("seedable"))
    return own and (not isinstance(base, Model) or takes_seeds(base))
