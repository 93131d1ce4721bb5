"""The E step of PLSA and LIMTM: one native pass over the non-zero counts."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from retinue.arrays import Vector
from retinue.inference.devices import on_cpu
from retinue.inference.kernel.compiling import compiled
from retinue.inference.kernel.native import (
    f32,
    for_each,
    get,
    native,
    padded,
    put,
    read,
    round_up,
    u32,
    write,
)

_LANES = 8


class Expected(NamedTuple):
    """The sums of s_iw psi_iwz, where psi_iwz is proportional to theta_iz beta_zw.

    Attributes
    ----------
    documents, words
        n_zi, of shape (documents, topics), and n_zw, of shape (words, topics).
    log_likelihood
        Each document's sum_w s_iw ln sum_z theta_iz beta_zw.
    """

    documents: Vector
    words: Vector
    log_likelihood: Vector


class Expectation:
    """The E step for one table of word counts. Threads can share it.

    psi is never stored: memory grows with the non-zeros plus (documents + words) x topics.
    """

    def __init__(self, counts: sparse.csr_array) -> None:
        self._cells = on_cpu(
            (padded(counts.indptr, u32), padded(counts.indices, u32), padded(counts.data, f32))
        )

    def __call__(self, theta: Vector, beta: Vector) -> Expected:
        """Take theta as (documents, topics) and beta as (words, topics)."""
        num_topics = theta.shape[1]
        width = -(-num_topics // _LANES) * _LANES
        sums = _compiled()(*self._cells, _widened(theta, width), _widened(beta, width))
        documents, words, log_likelihood = map(np.asarray, sums)
        return Expected(
            theta * documents[: len(theta), :num_topics],
            beta * words[: len(beta), :num_topics],
            log_likelihood[: len(theta)].astype(float),
        )


def _sums(
    first: Array, word: Array, count: Array, theta: Array, beta: Array
) -> tuple[Array, Array, Array]:
    """With r = counts / (theta beta'), return r beta, r' theta and each row's log likelihood."""
    width, flat_theta, flat_beta = theta.shape[1], theta.ravel(), beta.ravel()

    def visit(document: Array, sums: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        documents, words, log_likelihoods = sums
        theta_i = read(flat_theta, document * width, width)

        def add(cell: Array, sums: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            own, words, log_likelihood = sums
            at, amount = get(word, cell) * width, get(count, cell)
            row = read(flat_beta, at, width)
            probability = native(_dot)(theta_i, row)
            ratio = amount / probability
            words = write(words, at, read(words, at, width) + ratio * theta_i)
            return own + ratio * row, words, log_likelihood + amount * jnp.log(probability)

        start = jnp.zeros(width, f32), words, f32(0)
        own, words, log_likelihood = for_each(
            get(first, document), get(first, document + 1), add, start
        )
        return (
            write(documents, document * width, own),
            words,
            put(log_likelihoods, document, log_likelihood),
        )

    start = jnp.zeros_like(flat_theta), jnp.zeros_like(flat_beta), jnp.zeros(len(theta), f32)
    documents, words, log_likelihoods = for_each(0, len(theta), visit, start)
    return documents.reshape(theta.shape), words.reshape(beta.shape), log_likelihoods


def _dot(left: Array, right: Array) -> Array:
    """Add by halves: XLA would take a long reduction out of the native call."""
    terms = left * right
    while len(terms) > _LANES:
        half = -(-len(terms) // (2 * _LANES)) * _LANES
        terms = terms[:half] + jnp.pad(terms[half:], (0, 2 * half - len(terms)))
    return terms.sum()


@cache
def _compiled() -> Any:
    return compiled(_sums)


def _widened(table: Vector, width: int) -> Any:
    wide = np.zeros((round_up(len(table)), width), np.float32)
    wide[: len(table), : table.shape[1]] = table
    return on_cpu(wide)
