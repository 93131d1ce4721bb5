"""The sampler for a GPU: draw theta and phi given the labels, then all the labels at once.

It is exact for any model whose theta and phi are Dirichlet. phi is never whole: a Dirichlet draw
splits into the share of each chunk of writers and, independently, the shares within each chunk, so
one chunk at a time is drawn, used and dropped. Draws stay in logs, as a Gamma variable with a
shape of 0.001 is below the smallest float32 nine times in ten.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jax.nn import log_softmax

from retinue.arrays import Vector, count, starts
from retinue.errors import InputError
from retinue.inference.devices import prepare_jax
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Data
from retinue.models.lda import LDA
from retinue.models.model import Model
from retinue.models.polya import Polya

CELLS = 2**22  # rows by topics worked on at once: a Gamma draw takes some 150 bytes for each


class Edges(NamedTuple):
    """The edges sorted by writer, with a batch to spare, and where each chunk's edges start."""

    reader: Array
    writer: Array
    first_edge: Array


class State(NamedTuple):
    """The labels, in the order of `Edges`, and n_k."""

    labels: Array
    totals: Array


def can_run(model: Model) -> bool:
    """Return whether this sampler is right for ``model``. A subclass may declare anything."""
    return type(model) in (LDA, Polya) and model.exact


def find_gpu(model: Model) -> Any:
    """Return the GPU on which to run ``model``, or refuse."""
    if not can_run(model):
        raise InputError(
            f"{model.name} with these settings runs on the CPU only. A GPU runs lda, and the polya "
            "models under the exact rule. Leave out `device`."
        )
    prepare_jax()
    try:
        return jax.local_devices(backend="gpu")[0]
    except RuntimeError as error:
        raise InputError(
            "JAX finds no GPU. Leave out `device`, or install JAX for your GPU, as with "
            "`pip install 'jax[cuda13]'`."
        ) from error


class UncollapsedKernel:
    """A `Sweeper` that runs on any ``device``. Temporary tables have about ``cells`` entries."""

    def __init__(self, model: Model, data: Data, prior: Prior, device: Any, cells: int = CELLS):
        self.data, self._put = data, partial(jax.device_put, device=device)
        rows = max(1, cells // data.num_topics)
        chunk, self._batch = min(rows, data.num_writers), min(rows, data.num_edges)
        bounds = np.r_[: data.num_writers : chunk, data.num_writers]
        self._factors, self._shape = model.smoothing(), (len(bounds) - 1, chunk)
        self._place = np.empty(data.num_edges, np.int32)
        self._place[data.by_writer] = np.arange(data.num_edges, dtype=np.int32)
        ends = self._sorted(data.reader), self._sorted(data.writer)
        edges = Edges(*ends, starts(data.followers)[bounds])  # type: ignore[arg-type]
        constants = Prior(
            reader={name: v.astype(np.float32)[:, None] for name, v in prior.reader.items()},
            writer={name: v.astype(np.float32) for name, v in prior.writer.items()},
        )
        self._sizes = data.num_readers, data.num_writers, self._shape, self._batch
        self._require_room(device, edges, _completed(constants, prior))
        self._edges, self._constants = self._put((edges, constants))

    def state(self, labels: Vector) -> State:
        """Count a labelling."""
        totals = count(labels, self.data.num_topics).astype(np.int32)
        return State(*self._put((self._sorted(labels), totals)))

    def rebuilt(self, state: State) -> State:
        """Return the state, which holds nothing but what its labels give."""
        return state

    def sweep(
        self, key: Vector, state: State, prior: Prior, pause: Callable[[], None] = lambda: None
    ) -> tuple[State, float]:
        """Resample every label once. The change in the log joint is not known, and given as 0."""
        pause()
        given = _completed(self._constants, prior)
        return _sweep(self._factors, *self._sizes, key, state, self._edges, given), 0.0

    def labels(self, state: State, edges: Vector | None = None) -> Vector:
        """Return a copy of the labels. Given some ``edges``, only theirs leave the device."""
        if edges is None:
            return np.asarray(state.labels)[self._place]
        return np.asarray(_take(state.labels, self._place[edges]))

    def totals(self, state: State) -> Vector:
        """Return n_k, and last the count of the popularity path, which these models lack."""
        return np.append(state.totals, 0.0)

    def _sorted(self, values: Vector) -> Vector:
        return np.pad(values[self.data.by_writer], (0, self._batch))

    def _require_room(self, device: Any, edges: Edges, prior: Prior) -> None:
        """Refuse a sweep that would not fit on the device, by the compiler's own account."""
        if (free := _free_memory(device)) is None:
            return
        labels = jax.ShapeDtypeStruct(edges.reader.shape, self.data.label_type)  # type: ignore[no-untyped-call]
        state = State(labels, np.zeros(self.data.num_topics, np.int32))  # type: ignore[arg-type]
        arguments = self._factors, *self._sizes, np.zeros(2, np.uint32), state, edges, prior
        with jax.default_device(device):
            use: Any = _sweep.lower(*arguments).compile().memory_analysis()
        needed = use.argument_size_in_bytes + use.temp_size_in_bytes + use.output_size_in_bytes
        if needed > free:
            raise InputError(
                f"This needs about {needed / 1e9:,.1f} GB of the GPU's memory, and "
                f"{free / 1e9:,.1f} GB is available. Lower `num_topics`, or leave out `device`."
            )


def _free_memory(device: Any) -> int | None:
    """Return the bytes that JAX can still take on a device, or None if it does not say."""
    stats = device.memory_stats() or {}
    return stats["bytes_limit"] - stats["bytes_in_use"] if "bytes_limit" in stats else None


def _completed(constants: Prior, prior: Prior) -> Prior:
    """Join the values that stay on the device with those that may change between sweeps."""
    return constants._replace(shared=dict(prior.shared), topic=dict(prior.topic))


_take = jax.jit(jnp.take)


@partial(jax.jit, static_argnums=range(5))
def _sweep(
    factors: Factors,
    num_readers: int,
    num_writers: int,
    shape: tuple[int, int],
    batch: int,
    key: Array,
    state: State,
    edges: Edges,
    prior: Prior,
) -> State:
    (num_chunks, chunk), num_topics = shape, len(state.totals)
    keys = random.split(random.wrap_key_data(key, impl="threefry2x32"), 4)
    present = jnp.arange(len(state.labels)) < edges.first_edge[-1]

    def counted(rows: Array, num_rows: int, labels: Array, present: Array) -> Array:
        table = jnp.zeros((num_rows, num_topics), jnp.int32)
        return table.at[rows, labels].add(present.astype(jnp.int32), mode="drop")

    # theta need not sum to 1, since each label is drawn from weights in one row of it.
    n_rk = counted(edges.reader, num_readers, state.labels, present)
    rows = random.split(keys[0], num_readers), factors.reader(n_rk, prior)
    log_theta = lax.map(lambda row: random.loggamma(*row), rows, batch_size=batch)

    smoothing = jnp.broadcast_to(factors.writer(0.0, prior), num_writers)
    smoothing = jnp.pad(smoothing, (0, num_chunks * chunk - num_writers)).reshape(*shape, 1)
    n_ck = counted(edges.writer // chunk, num_chunks, state.labels, present)
    log_shares = _log_dirichlet(keys[1], n_ck + smoothing.sum(axis=1))

    def resample_chunk(index: Array, labels: Array) -> Array:
        first, end = edges.first_edge[index], edges.first_edge[index + 1]
        num_batches = -((first - end) // batch)

        def take(number: Array) -> tuple[Array, ...]:
            start = first + number * batch
            reader, writer = (lax.dynamic_slice(a, [start], [batch]) for a in edges[:2])
            return start, reader, writer % chunk, start + jnp.arange(batch) < end

        def count_batch(number: Array, n_kw: Array) -> Array:
            start, _, writer, inside = take(number)
            old = lax.dynamic_slice(state.labels, [start], [batch])
            return n_kw + counted(writer, chunk, old, inside)

        n_kw = lax.fori_loop(0, num_batches, count_batch, jnp.zeros((chunk, num_topics), jnp.int32))
        log_phi = _log_dirichlet(random.fold_in(keys[2], index), n_kw + smoothing[index])
        log_phi += log_shares[index]

        def resample_batch(number: Array, labels: Array) -> Array:
            start, reader, writer, inside = take(number)
            logits = log_theta[reader] + log_phi[writer]
            new = random.categorical(random.fold_in(keys[3], start), logits).astype(labels.dtype)
            # What overhangs the chunk is overwritten when its own chunk's turn comes.
            return lax.dynamic_update_slice(labels, jnp.where(inside, new, 0), [start])

        return lax.fori_loop(0, num_batches, resample_batch, labels)

    labels = lax.fori_loop(0, num_chunks, resample_chunk, jnp.zeros_like(state.labels))
    return State(labels, counted(edges.writer // chunk, num_chunks, labels, present).sum(axis=0))


def _log_dirichlet(key: Array, concentration: Array) -> Array:
    """Draw the logs of shares that sum to 1 down each column. Padding, at zero, gets none."""
    real = concentration > 0
    log_gamma = random.loggamma(key, jnp.where(real, concentration, 1))
    return log_softmax(jnp.where(real, log_gamma, -jnp.inf), axis=0)
