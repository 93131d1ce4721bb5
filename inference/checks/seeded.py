"""The other checks again, on graphs whose topics have seeds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from retinue.inference.checks import exact
from retinue.inference.checks.chains import check_chain, check_reference
from retinue.inference.checks.fixtures import MEDIUM, THREE_TOPICS, large_graph
from retinue.inference.checks.geweke import check_updates
from retinue.inference.checks.moved_blocks import check_blocks
from retinue.inference.checks.outcome import FAILED, NotApplicable, Outcome, judged
from retinue.inference.checks.replay import check_replay
from retinue.inference.checks.subject import Subject
from retinue.models.core.counts import Data
from retinue.models.model import Model, takes_seeds


def check_seeds(model: Model, seed: int) -> Outcome:
    """Run each check that seeds bear on. The error is the largest share of a check's own limit."""
    if not takes_seeds(model):
        raise NotApplicable("This model takes no seeds.")
    passed, worst = list[str](), 0.0
    for name, check in _checks(model, seed):
        with suppress(NotApplicable):
            if (outcome := check()).status == FAILED:
                return outcome._replace(detail=f"With seeds, {name} fails. {outcome.detail}")
            if not np.isnan(outcome.limit):
                passed, worst = [*passed, name], max(worst, outcome.error / outcome.limit)
    return judged(worst, 1, f"With seeds, these pass too: {', '.join(passed)}.", "")


def _checks(model: Model, seed: int) -> Iterator[tuple[str, Callable[[], Outcome]]]:
    # Writer 0 has edges in and out of its seeded topics, and writer 3 has only one edge.
    whole = {(0, 0): 2.0, (1, 0): 1.0, (1, 3): 3.0}
    try:
        small = Subject(model, _with_seeds(THREE_TOPICS, whole), seed)
    except ValueError as error:
        raise NotApplicable(f"The model does not fit this check's graph. {error}") from error
    if model.exact:
        yield "conditional", lambda: exact.check_conditional(small)
    yield "log_joint", lambda: exact.check_log_joint(small)
    yield "predictive", lambda: exact.check_predictive(small)
    yield "reference", lambda: check_reference(small)
    yield "chain", lambda: check_chain(small)
    yield "blocks", lambda: check_blocks(small)
    if "beta" in model.learned:
        yield "updates", lambda: check_updates(Subject(model, _with_seeds(MEDIUM, whole), seed))
    # At real size the seeds are fractions, on writers with rows, with lists and with one edge.
    rng, large = np.random.default_rng(0), large_graph()
    writers = np.r_[0, 1, 2, rng.choice(large.num_writers, 1500)]
    cells = zip(rng.integers(40, size=len(writers)), writers, strict=True)
    fractions = {cell: 0.2 + rng.exponential(large.followers[cell[1]]) for cell in cells}
    yield "replay", lambda: check_replay(model, seed, _with_seeds(large, fractions))


def _with_seeds(data: Data, weights: dict[Any, float]) -> Data:
    cells = list(weights.values()), np.array(list(weights)).T
    seeds = sparse.csr_array(cells, shape=(data.num_topics, data.num_writers))
    return replace(data, seeds=seeds).rounded()
