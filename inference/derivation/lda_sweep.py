"""Recognising LDA in a derived model, and running it on the fast kernel."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from retinue.arrays import Vector
from retinue.inference.derivation.expressions import (
    axes_of,
    entries,
    evaluate,
    parts,
    ravel,
    tabulate,
)
from retinue.inference.derivation.terms import Structure
from retinue.inference.derivation.visits import CANDIDATE, LABEL, Plan
from retinue.inference.kernel.sweep import Kernel, State
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Data
from retinue.models.lda import LDA


def _topic_part(n_k: Any, prior: Prior) -> Any:
    return 1 / (n_k + prior.beta_total)


class LDAState(NamedTuple):
    """The kernel's state, a key for the masked labels, and a number that the kernel wants kept."""

    counted: State
    key: Array
    touched: Any = np.uint32(0)


class LDASweep:
    """The sampler of a function with LDA's structure. It answers as a `DerivedSweep` does.

    ``tokens`` lists the positions of the labels that are not masked, in the order of ``data``.
    """

    def __init__(self, name: str, size: int, tokens: Vector, data: Data, prior: Prior) -> None:
        self.name, self.size, self.tokens, self.data, self.prior = name, size, tokens, data, prior
        self.kernel = Kernel(
            Factors(LDA.reader_part, LDA.writer_part, _topic_part), data, prior, False
        )

    def start(self, key: Array) -> LDAState:
        """Put documents that share a word in one topic, much as a fit starts.

        Counts are then sparse from the first sweep. Each word draws a time, each document takes
        the earliest of its words', and the documents in that order are cut into equal topics.
        """
        data = self.data
        ratio = np.maximum(data.followers, 1) / max(2 * data.num_readers / data.num_topics, 4)
        times = jax.random.exponential(key, ratio.shape) * np.maximum(ratio, 1 / ratio)
        earliest = jax.ops.segment_min(times[data.writer], data.reader, data.num_readers)
        order = jnp.argsort(earliest)
        lengths = jnp.asarray(data.follows)[order]
        moved = (jnp.cumsum(lengths) - lengths)[jnp.argsort(order)] - (
            data.follows.cumsum() - data.follows
        )
        rank = jnp.arange(data.num_edges) + moved[data.reader]
        labels = rank // -(-data.num_edges // data.num_topics)
        return LDAState(self.kernel.traced_state(labels), key)

    def state(self, labels: Mapping[str, Array]) -> LDAState:
        """Return the state that has these labels."""
        own = labels[self.name].ravel()[self.tokens]
        return LDAState(self.kernel.traced_state(own), jax.random.key(0))

    def labels(self, state: LDAState) -> dict[str, Array]:
        """Return the labels, flattened. Nothing bears on masked ones, so they are uniform."""
        counted, key, _ = state
        place = np.full(self.size, -1, np.int32)
        place[self.tokens] = self.kernel.place
        labels = counted.labels[place].astype(jnp.int32)
        if len(self.tokens) < self.size:
            even = jax.random.randint(key, place.shape, 0, self.data.num_topics, jnp.int32)
            labels = jnp.where(place < 0, even, labels)
        return {self.name: labels}

    def sweep(self, key: Array, state: LDAState) -> LDAState:
        """Resample every label once."""
        key, for_masked = jax.random.split(key)
        words = jax.random.bits(key, (2,), jnp.uint32)
        counted, touched = self.kernel.traced_sweep(words, state.counted, self.prior)
        return LDAState(counted, for_masked, touched)


def as_lda(structure: Structure, plans: list[Plan]) -> LDASweep | None:
    """Return the fast sampler if the model is LDA, under whatever names and shapes.

    That takes one site of labels, each drawn from a row of one table and picking a row of another
    for one draw. The prior may differ between documents and topics, and between words.
    """
    match plans:
        case [Plan(label, [(first, None), (second, None)])] if first.cell and second.cell:
            (theta, (*doc, topic)), (phi, (*row, word)) = first.cell, second.cell
        case _:
            return None
    fixed, tables = [*doc, word, first.when], [t.cell.source for t in structure.terms if t.cell]
    (size,), num_topics = label.shape, label.num_values
    if (
        topic != CANDIDATE
        or ravel(row, phi.shape[:-1]) != CANDIDATE
        or first.when != second.when
        or entries("label", *fixed)
        or any(CANDIDATE in parts(x) for x in fixed)
        or tables.count(theta) + tables.count(phi) != 2
        or sum(prod(axis.size for axis in t.axes) for t in structure.terms if t.cell) != 2 * size
    ):
        return None
    alpha, beta = (
        tabulate(structure.concentrations[t], axes_of(t.shape)).reshape(-1, t.shape[-1])
        for t in (theta, phi)
    )
    if alpha.shape[1] != num_topics or np.any(beta != beta[0]):
        return None

    every = {LABEL: np.arange(size)}
    doc_of, word_of, present = (
        np.broadcast_to(evaluate(x, every), size)
        for x in (ravel(doc, theta.shape[:-1]), word, first.when)
    )
    tokens = np.flatnonzero(present)
    tokens = tokens[np.argsort(doc_of[tokens], kind="stable")]
    reader, writer = (x[tokens].astype(np.int32) for x in (doc_of, word_of))
    prior = Prior(shared={"beta_total": beta[0].sum()})
    prior = (
        prior.plus(reader={"alpha": alpha})
        if np.any(alpha != alpha[0])
        else prior.plus(topic={"alpha": alpha[0]})
    )
    prior = (
        prior.plus(writer={"beta": beta[0]})
        if np.ptp(beta[0])
        else prior.plus(shared={"beta": beta[0, 0]})
    )
    data = Data(reader, writer, len(alpha), beta.shape[1], num_topics)
    return LDASweep(label.name, size, tokens, data, prior) if len(tokens) else None
