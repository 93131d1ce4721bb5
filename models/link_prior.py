"""A Bayesian LIMTM: importance in the link graph is the prior on each topic's documents.

With M documents i, V words w, and the ranking gamma and its weights kappa held fixed:

    pi     ~ Dirichlet(a)
    m_z    ~ Dirichlet(b + kappa_z gamma_z)       each topic's shares of the documents
    phi_z  ~ Dirichlet(eta)                       each topic's shares of the words
    z ~ pi,  i ~ m_z,  w ~ phi_z                  for each token

A token's topic given all the others has the weight

    (n_z + a)  (n_zi + b + kappa_z gamma_zi) / (n_z + M b + kappa_z)  (n_zw + eta) / (n_z + V eta)

The middle factor has the form of the LIMTM paper's Equation 10. To the sampler, a token is an edge
from its document (the reader) to its word (the writer).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from retinue.arrays import Matrix, Vector
from retinue.errors import InputError, require_number
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Counts, CountTables, Data
from retinue.models.core.dirichlet import log_rising
from retinue.models.core.lazy import dist, jnp, numpyro
from retinue.models.core.predictive import Predictive, as_table, phi_from
from retinue.models.model import Model


@dataclass(frozen=True, kw_only=True, eq=False)
class LinkPrior(Model):
    """A token picks a topic, which picks a word and, with the help of the links, a document.

    Parameters
    ----------
    pull
        kappa_z gamma_zi, of shape (documents, topics): the pseudo-counts that links add.
    a, b, eta
        The prior counts of each topic, of each document in a topic, and of each word in a topic.
    """

    # The declaration

    def declare(self, data: Data, prior: Prior) -> None:
        pi = numpyro.sample("pi", dist.Dirichlet(jnp.full(data.num_topics, prior.a)))
        with numpyro.plate("topics", data.num_topics):
            documents = numpyro.sample("documents", dist.Dirichlet(jnp.asarray(prior.pseudo).T))
            phi = numpyro.sample("phi", dist.Dirichlet(jnp.full(data.num_writers, prior.eta)))
        # p(z) p(document | z) is told as p(document) p(z | document), as for a graph's readers.
        joint = pi * documents.T
        theta = joint / joint.sum(axis=1, keepdims=True)
        with numpyro.plate("edges", data.num_edges):
            label = numpyro.sample("label", dist.Categorical(theta[data.reader]))
            numpyro.sample("writer", dist.Categorical(phi[label]), obs=data.writer)
            numpyro.sample("reader", dist.Categorical(joint.sum(axis=1)), obs=data.reader)

    # The conditional

    @staticmethod
    def document_part(n_zi: Any, prior: Prior) -> Any:
        """Return n_zi + b + kappa_z gamma_zi."""
        return n_zi + prior.pseudo

    @staticmethod
    def word_part(n_zw: Any, prior: Prior) -> Any:
        """Return n_zw + eta."""
        return n_zw + prior.eta

    @staticmethod
    def topic_part(n_z: Any, prior: Prior) -> Any:
        """Return (n_z + a) / ((n_z + M b + kappa_z) (n_z + V eta))."""
        return LinkPrior.topic_weight(n_z, prior) / (n_z + prior.num_words * prior.eta)

    @staticmethod
    def topic_weight(n_z: Any, prior: Prior) -> Any:
        """Return (n_z + a) / (n_z + M b + kappa_z), which turns `document_part` into theta."""
        return (n_z + prior.a) / (n_z + prior.mass)

    def conditional(self) -> Factors:
        return Factors(self.document_part, self.word_part, self.topic_part)

    # The prior

    def prior(self, data: Data) -> Prior:
        shape = data.num_readers, data.num_topics
        if self.pull.shape != shape or not (np.isfinite(self.pull) & (self.pull >= 0)).all():
            raise InputError(f"`pull` must be an array of shape {shape}, of numbers from 0 up.")
        pseudo = self.pull.astype(float) + self.b
        return Prior(
            shared={"a": self.a, "eta": self.eta, "num_words": float(data.num_writers)},
            topic={"mass": pseudo.sum(axis=0)},
            reader={"pseudo": pseudo},
        )

    def start(self, rng: np.random.Generator, data: Data, prior: Prior) -> Vector:
        """Draw each token's topic from its document's prior, so all chains number topics alike."""
        counts = rng.multinomial(data.follows, prior.pseudo / prior.pseudo.sum(axis=1)[:, None])
        topics = np.tile(np.arange(data.num_topics, dtype=data.label_type), data.num_readers)
        order = np.argsort(data.reader + rng.random(data.num_edges))
        return np.repeat(topics, counts.ravel())[order]

    # What follows from one draw of the labels

    def predictive(self, tables: CountTables, prior: Prior) -> Predictive:
        weight = self.topic_weight(tables.topics, prior)
        theta = self.document_part(tables.readers.T.toarray(), prior) * (weight / weight.mean())
        return Predictive(as_table(theta), phi_from(self.conditional(), tables, prior))

    def probability(self, counts: Counts, prior: Prior) -> Vector:
        theta = self.document_part(counts.reader, prior) * self.topic_weight(counts.topic, prior)
        return self.conditional().topics(counts, prior).sum(axis=-1) / theta.sum(axis=-1)

    def log_joint(self, tables: CountTables, prior: Prior) -> float:
        data, cells = tables.data, tables.readers.tocoo()
        return (
            log_rising(prior.a, tables.topics)
            - log_rising(data.num_topics * prior.a, data.num_edges)
            + log_rising(prior.pseudo[cells.col, cells.row], cells.data)
            - log_rising(prior.mass, tables.topics)
            + log_rising(prior.eta, tables.writers.data)
            - log_rising(prior.num_words * prior.eta, tables.topics)
        )

    # Settings

    family = "link-prior"
    exact_note = "The sampler is the exact conditional of the declared model, given the ranking."
    pull: Matrix
    a: float = 1.0
    b: float = 0.01
    eta: float = 0.1

    def __post_init__(self) -> None:
        for name in ("a", "b", "eta"):
            require_number(name, getattr(self, name))
