"""Geweke's test of the whole sampler, the updates of the hyperparameters included.

Hyperparameters, labels and writers are drawn from the declared story, which makes the first two a
draw from their posterior given the third. Steps of a correct sampler keep them so. Each replicate
starts afresh, so replicates are independent and there is no autocorrelation to allow for.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import norm, rankdata

from retinue.arrays import Vector
from retinue.errors import InputError
from retinue.inference.checks.outcome import FALSE_ALARM, Outcome, broken, judged
from retinue.inference.checks.subject import LATE, Subject
from retinue.inference.draws import Draw
from retinue.inference.gibbs import Sampler
from retinue.models.core.counts import Data

NUM_REPLICATES, NUM_STEPS = 300, 3


def check_geweke(subject: Subject) -> Outcome:
    """Compare statistics, and their products, before and after some steps of the sampler."""
    subject.require_exact("which this test assumes")
    model, declared, rng = subject.model, subject.declared, np.random.default_rng(subject.seed)
    told = declared.simulate(subject.seed, NUM_REPLICATES)
    # A Gamma variable with a shape near zero can underflow, about once in a thousand stories.
    usable = np.all([np.isfinite(x).reshape(len(x), -1).all(axis=1) for x in told.values()], axis=0)
    before, after = [], []
    for index in np.flatnonzero(usable):
        # Repeated edges are kept, and the prior keeps the constants of the original degrees.
        data = replace(subject.data, writer=told[declared.observed[0]][index].astype(np.int32))
        sampler = Sampler(model, data, subject.prior)
        labels = told[declared.label][index].astype(data.label_type)
        start = Draw(0, labels, {name: told[name][index] for name in model.learned})
        position = sampler.position(start, log_joint=0.0)
        try:
            for _ in range(NUM_STEPS):
                position = sampler.step(rng, position, LATE)
        except InputError:
            return broken(
                "On a simulated graph, the conditional gave weights that are negative, all zero or "
                "not numbers."
            )
        before.append(_statistics(data, start))
        after.append(_statistics(data, sampler.draw(position, 0)))

    names = list(before[0])
    values = np.array([[list(row.values()) for row in rows] for rows in (before, after)])
    for name, still in zip(names, (values[0] == values[1]).all(axis=0), strict=True):
        if still and name.partition("[")[0] in model.learned:
            return broken(f"{name} is said to be learned, but never changes.")
    scores, limit, claims = _compared(values, names)
    worst = np.abs(scores).argmax()
    return judged(
        abs(scores[worst]),
        limit,
        f"{len(before)} simulated graphs keep their joint law under the updates of "
        f"{', '.join(('the labels', *model.learned))}.",
        f"{claims[worst]} {'rises' if scores[worst] > 0 else 'falls'} under the sampler by "
        f"{abs(scores[worst]):.1f} standard errors.",
    )


def _statistics(data: Data, draw: Draw) -> dict[str, float]:
    same = draw.labels[:, None] == draw.labels
    one_reader, one_writer = (codes[:, None] == codes for codes in (data.reader, data.writer))
    on_path = draw.labels == data.num_topics
    row: dict[str, Any] = {
        "the size of topic 0": (draw.labels == 0).sum(),
        "the size of the popularity path": on_path.sum(),
        "the agreement of a reader's labels": same[one_reader].mean(),
        "the agreement of a writer's labels": same[one_writer].mean(),
        "the agreement of a label's writers": one_writer[same].mean(),
        "the agreement of a reader's paths": (on_path[:, None] == on_path)[one_reader].mean(),
    }
    for name, value in draw.learned.items():
        row |= {f"{name}{list(at) or ''}": entry for at, entry in np.ndenumerate(value)}
    return row


def _compared(values: Vector, names: list[str]) -> tuple[Vector, float, list[str]]:
    """Return paired z-scores of ranks, which are bounded whatever the tails of the statistics."""
    ranks = rankdata(values.reshape(-1, len(names)), axis=0).reshape(values.shape)
    ranks -= ranks.mean()
    first, second = np.triu_indices(len(names))
    change = np.diff(np.dstack([ranks, ranks[..., first] * ranks[..., second]]), axis=0)[0]
    scores = change.sum(axis=0) / np.sqrt(np.maximum((change**2).sum(axis=0), 1))
    claims = [f"The mean of {name}" for name in names] + [
        f"The spread of {names[i]}" if i == j else f"The covariance of {names[i]} and {names[j]}"
        for i, j in zip(first, second, strict=True)
    ]
    return scores, norm.isf(FALSE_ALARM / 2 / len(scores)), claims
