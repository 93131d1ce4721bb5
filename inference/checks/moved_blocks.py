"""The compiled block moves against the enumerated posterior.

Many chains start from independent draws of the posterior, and make a few block moves and no sweep.
If the moves keep the posterior, a chain is as likely to enter any set of labellings as to leave it.
Among the chains that do either, the number that enter is then exactly binomial.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.stats import binom, norm

from retinue.arrays import Matrix, Vector
from retinue.inference.block_sampler import BlockSampler
from retinue.inference.checks.invariants import Invariants
from retinue.inference.checks.outcome import FALSE_ALARM, NotApplicable, Outcome, broken, judged
from retinue.inference.checks.subject import Subject, Target
from retinue.inference.course import has_block_moves
from retinue.inference.kernel.block_moves import Pass, Side, move_blocks
from retinue.inference.kernel.compiling import compiled
from retinue.inference.kernel.edge_range import Product
from retinue.inference.kernel.native import f32, for_each, get, i32, put
from retinue.models.core.conditional import Prior

NUM_CHAINS, NUM_MOVES = 40_000, 2
_ROUNDING = 1e-3  # in a sum of a few dozen log ratios, each rounded to single precision


def check_blocks(subject: Subject) -> Outcome:
    """Test that block moves keep the posterior, and report the right change in the log joint."""
    if not has_block_moves(subject.model, subject.data):
        raise NotApplicable("This sampler has no block moves.")
    target = subject.targets[0]
    starts, ends, reported = _run(subject, target)
    if (starts == ends).all():
        raise NotApplicable("No block of this graph has another topic to go to.")
    if not target.law[ends].all():
        return broken("A block move reached a labelling that the model rules out.")
    drift = np.abs(reported - np.log(target.law[ends] / target.law[starts])).max()
    if not drift <= _ROUNDING:
        failure = f"A block move misreports the change in the log joint by {drift:.3g}."
        return judged(drift, _ROUNDING, "", failure)

    names, holds = _events(subject, target.law)
    entered = (holds[ends] & ~holds[starts]).sum(axis=0)
    left = (holds[starts] & ~holds[ends]).sum(axis=0)
    tails = np.minimum(binom.cdf(np.minimum(entered, left), entered + left, 0.5), 0.5)
    worst = tails.argmin()
    return judged(
        norm.isf(tails[worst]),
        norm.isf(FALSE_ALARM / 2 / len(tails)),
        f"{NUM_CHAINS:,} chains of compiled block moves keep the posterior.",
        f"Block moves made it true that {names[worst]} in {entered[worst]} chains, and false in "
        f"{left[worst]}. The two should be about equal.",
    )


def _run(subject: Subject, target: Target) -> tuple[Vector, Vector, Vector]:
    """Return the numbers of each chain's first and last labellings, and its reported change."""
    sampler = BlockSampler(subject.model, subject.data, subject.prior)
    rng, states = np.random.default_rng(subject.seed), subject.labellings.states
    starts = rng.choice(len(states), NUM_CHAINS, p=target.law)
    kernel, prior = sampler.kernel, sampler.kernel.laid_out(target.prior)
    labels = np.empty((NUM_CHAINS, subject.data.num_edges), subject.data.label_type)
    labels[:, kernel.place] = states[starts]
    n_k = np.eye(kernel.shape.width, dtype=np.uint8)[labels].sum(axis=1, dtype=np.int32)
    n_k += kernel.fixed_n_k
    reported = np.zeros(NUM_CHAINS)
    for plan, side in sampler.blocks.passes * NUM_MOVES:
        uniforms = rng.random(labels.shape, np.float32)
        labels, n_k, ratio = jax.device_get(_for_chains(plan)(labels, n_k, uniforms, side, prior))
        reported += np.log(ratio.mantissa) + np.log(2) * ratio.exponent
    return starts, subject.labellings.index(labels[:, kernel.place]), reported


@cache
def _for_chains(plan: Pass) -> Any:
    """Compile a pass inside a loop over chains, which is far quicker than a call for each."""

    def each(labels: Array, n_k: Array, uniforms: Array, side: Side, prior: Prior) -> Any:
        def one(chain: Array, results: Any) -> Any:
            own = get(labels, chain), get(n_k, chain), get(uniforms, chain)
            moved = move_blocks(plan, *own, side, prior)
            return jax.tree.map(lambda table, row: put(table, chain, row), results, moved)

        ratios = Product(jnp.ones(len(labels), f32), jnp.zeros(len(labels), i32))
        return for_each(0, len(labels), one, (labels, n_k, ratios))

    return compiled(each)


def _events(subject: Subject, law: Vector) -> tuple[list[str], Matrix]:
    """Return some statements, and whether each holds: a table of labellings by statements."""
    one_hot = np.eye(subject.num_labels)[subject.labellings.states]
    invariants = Invariants(subject.data, subject.num_labels)
    levels = np.quantile(law, [0.25, 0.5, 0.75], weights=law, method="inverted_cdf")
    names = [
        *invariants.names,
        *(f"edge {edge} has label {label}" for edge, label in np.ndindex(one_hot.shape[1:])),
        *(f"the labels' probability is at least {level:.2g}" for level in levels),
    ]
    tables = invariants.of(one_hot), one_hot.reshape(len(law), -1), law[:, None] >= levels
    return names, np.hstack(tables) > 0
