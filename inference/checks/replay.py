"""The compiled kernel at real size, against a plain replay of its sweeps in double precision.

Nothing can be enumerated here, but nothing needs to be. Given the labels before and after a sweep,
and the order of its visits, the counts that each edge met are known, and so is the conditional that
it should have been drawn from. The kernel's draws are tested against those conditionals by the bets
of ``betting.py``, apart for each kind of edge that takes its own route through the kernel.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from scipy import sparse

from retinue.arrays import Vector, count
from retinue.errors import InputError
from retinue.inference.checks.betting import Evidence, log_winnings, weighed
from retinue.inference.checks.declared import double_precision
from retinue.inference.checks.fixtures import ROW_FOLLOWERS, large_graph
from retinue.inference.checks.outcome import NotApplicable, Outcome, broken, judged
from retinue.inference.checks.subject import Subject
from retinue.inference.kernel.sweep import Kernel
from retinue.models.core.conditional import Conditional, Factors, Prior
from retinue.models.core.counts import Counts, Data
from retinue.models.model import Model

NUM_STARTS, NUM_SWEEPS = 2, 2
# Each edge that moves adds the log of a ratio of two weights, each of some dozen operations in
# single precision. This allows for all of their rounding errors falling the same way.
_ROUNDING_PER_MOVE = 1e-5


class Visits(NamedTuple):
    """What the replay found at each visit of a sweep. Every field has an entry for each visit.

    Attributes
    ----------
    valid
        Whether the weights were numbers, none negative and not all zero.
    log_ratio
        ln(weight of the new label / weight of the old one).
    stayed, p_stay
        Whether the edge kept its label, and the probability that it would.
    went, p_go
        For each kind of label, by its description: whether the edge moved to such a label, and the
        probability that it would, given that it moved.
    kinds
        For each kind of visit, by its description: whether this was one.
    """

    valid: Any
    log_ratio: Any
    stayed: Any
    p_stay: Any
    went: dict[str, Any]
    p_go: dict[str, Any]
    kinds: dict[str, Any]


def check_replay(model: Model, seed: int, graph: Data | None = None) -> Outcome:
    """Run the kernel on `large_graph`, and test every draw that it made."""
    try:
        subject = Subject(model, graph or large_graph(), seed)
    except InputError as error:
        raise NotApplicable(f"The model does not fit the large graph. {error}") from error
    data, conditional, rng = subject.data, model.conditional(), np.random.default_rng(seed)
    kernel = Kernel(conditional, data, subject.prior, model.has_path, ROW_FOLLOWERS, carried=True)
    replay = jax.jit(partial(_replay, conditional, data, subject.num_labels))
    order, found = np.argsort(kernel.place), []
    misreport, tolerance = 0.0, 0.0
    for start in range(NUM_STARTS):
        prior = subject.priors[start % len(subject.priors)]
        before = subject.uneven_labels(rng)
        state = kernel.state(before)
        for _ in range(NUM_SWEEPS):
            state, change = kernel.sweep(rng.integers(2**32, size=2, dtype=np.uint32), state, prior)
            after = kernel.labels(state)
            if after.max() >= subject.num_labels:
                return broken(f"The kernel drew {after.max()}, which is not a label.")
            if not np.allclose(
                kernel.totals(state), count(after, data.num_topics + 1, data.weight)
            ):
                return broken("After a sweep, the kernel's n_k are not the counts of its labels.")
            with double_precision():
                visits = jax.device_get(replay(prior, order, before, after))
            if not visits.valid.all():
                edge = order[visits.valid.argmin()]
                return broken(f"At edge {edge} the weights are negative, all zero or not numbers.")
            # An edge that starts under an impossible label makes the true change infinite.
            if np.isfinite(true_change := visits.log_ratio.sum()):
                misreport += abs(change - true_change)
                tolerance += _ROUNDING_PER_MOVE * (~visits.stayed).sum()
            found.append(visits)
            before = after

    visits = jax.tree.map(lambda *parts: np.concatenate(parts), *found)
    outcome = weighed(
        list(_evidence(visits)),
        f"{len(visits.stayed):,} draws of the compiled kernel, with {data.num_topics} topics and "
        f"writers of up to {data.followers.max():,} edges, agree with a plain replay.",
    )
    if outcome.error <= outcome.limit and not misreport <= tolerance:
        failure = f"The kernel misreports the change in the log joint by {misreport:.3g}."
        return judged(misreport, tolerance, "", failure)
    return outcome


def _replay(
    conditional: Conditional,
    data: Data,
    num_labels: int,
    prior: Prior,
    order: Any,
    before: Any,
    after: Any,
) -> Visits:
    """Go through a sweep again with dense counts, taking each new label from ``after``."""
    reader, writer, labels = (
        jnp.asarray(data.reader),
        jnp.asarray(data.writer),
        np.arange(num_labels),
    )
    weight = jnp.ones(data.num_edges) if data.weight is None else jnp.asarray(data.weight)
    followers = jnp.asarray(data.followers)
    moves = conditional.moves if isinstance(conditional, Factors) else None

    def add(counts: Counts, edge: Any, label: Any, sign: int) -> Counts:
        return Counts(
            counts.reader.at[reader[edge], label].add(sign * weight[edge]),
            counts.writer.at[writer[edge], label].add(sign * weight[edge]),
            counts.topic.at[label].add(sign * weight[edge]),
        )

    def visit(counts: Counts, edge: Any) -> tuple[Counts, Visits]:
        old, new = before[edge], after[edge]
        # Reading the rows from the updated tables lets XLA change those in place.
        counts = add(add(counts, edge, old, -1), edge, new, +1)
        rows = counts.reader[reader[edge]], counts.writer[writer[edge]], counts.topic
        seen = Counts(*(row - weight[edge] * (labels == new) for row in rows))
        given = prior.at(reader=reader[edge], writer=writer[edge], edge=edge)
        weights = jnp.broadcast_to(conditional(seen, given), num_labels)
        valid = (weights >= 0).all() & jnp.isfinite(weights).all() & (weights.sum() > 0)
        if moves is not None:
            weights = jnp.where(moves(given), weights, labels == old)
        others = jnp.where(labels == old, 0, weights)
        p_move = others / jnp.maximum(others.sum(), np.finfo(float).tiny)
        length, in_row = (seen.writer > 0).sum(), followers[writer[edge]] >= ROW_FOLLOWERS
        targets = {
            "the popularity path": labels == data.num_topics,
            "a label that the writer has": seen.writer > 0,
            "a label that the reader has": seen.reader > 0,
            "a label that both have": (seen.writer > 0) & (seen.reader > 0),
            "the likeliest other label": labels == p_move.argmax(),
            **{f"a label of probability below {p}": p_move < p for p in (0.001, 0.01, 0.1)},
            "the first topic": labels == 0,
            "the last topic": labels == data.num_topics - 1,
            # The kernel searches for a label by its low and its high binary digits in turn.
            **{f"a label with bit {bit} set": (labels >> bit) % 2 == 1 for bit in (0, 3, 4, 5, 8)},
        }
        kinds = {
            "all edges": jnp.bool_(True),
            "writers with no other edge": length == 0,
            "writers with up to 3 labels": (length > 0) & (length <= 3),
            "writers with 4 to 15 labels": (length > 3) & (length <= 15),
            "writers with more labels": (length > 15) & ~in_row,
            "the most followed writers": in_row,
            "edges whose label has an n_kw above 127": (seen.writer[old] > 127) & ~in_row,
            "edges whose label has an n_rk above 127": seen.reader[old] > 127,
            "edges that are their writer's only one with their label": seen.writer[old] == 0,
            "edges on the popularity path": old == data.num_topics,
        }
        return counts, Visits(
            valid,
            jnp.where(new == old, 0, jnp.log(weights[new] / weights[old])),
            new == old,
            weights[old] / weights.sum(),
            {name: jnp.asarray(target)[new] for name, target in targets.items()},
            {name: p_move @ target for name, target in targets.items()},
            kinds,
        )

    seeds = jnp.asarray(data.seeds_of()[:, :num_labels])
    empty = Counts(jnp.zeros((data.num_readers, num_labels)), seeds, seeds.sum(axis=0))
    counts = add(empty, jnp.arange(data.num_edges), before, +1)
    return lax.scan(visit, counts, order)[1]


def _evidence(visits: Visits) -> Iterator[Evidence]:
    """Bet on whether edges stay, and on where they go if they move, for each kind of visit."""
    names, kinds = (
        list(visits.kinds),
        sparse.csc_array(np.array(list(visits.kinds.values()), float)),
    )

    def bet(event: str, hits: Vector, probability: Vector, kinds: Any) -> Evidence:
        bets = kinds @ log_winnings(hits, 1, np.clip(probability, 0, 1))
        worst = int(bets.max(axis=1).argmax())
        detail = (
            f"Among {names[worst]}, {(kinds @ hits)[worst]:,.0f} {event} where "
            f"{(kinds @ probability)[worst]:,.1f} were expected."
        )
        return Evidence(bets.max(), bets.size, detail)

    yield bet("kept their label", visits.stayed, visits.p_stay, kinds)
    moved = ~visits.stayed
    of_movers = kinds[:, moved]
    for name, went in visits.went.items():
        yield bet(f"moved to {name}", went[moved], visits.p_go[name][moved], of_movers)
