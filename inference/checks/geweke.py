"""Geweke's test, of the whole sampler and of the hyperparameters' updates alone.

Hyperparameters, labels and writers are simulated from the declared story, which makes the first two
a draw from their posterior given the third. Steps of a correct sampler keep them so, and then no
statistic rises or falls on average. Every simulation starts afresh, so they are independent.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.stats import norm, rankdata

from retinue.arrays import AnyArray, Vector
from retinue.errors import InputError
from retinue.inference.checks.outcome import FALSE_ALARM, NotApplicable, Outcome, broken, judged
from retinue.inference.checks.subject import LATE, Subject
from retinue.inference.draws import Draw
from retinue.inference.gibbs import Sampler
from retinue.models.core.counts import CountTables, Data

NUM_GRAPHS, NUM_STEPS = 200, 3
NUM_UPDATES = 3  # on every simulated graph, as updates alone are far cheaper than steps

Statistics = dict[str, float]


def check_geweke(subject: Subject) -> Outcome:
    """Compare statistics before and after some steps of the sampler that a fit runs."""
    model, rng, pairs = subject.model, np.random.default_rng(subject.seed), []
    for data, start in islice(_simulated(subject), NUM_GRAPHS):
        sampler = Sampler(model, data, subject.prior)
        position = sampler.position(start, log_joint=0.0)
        try:
            for _ in range(NUM_STEPS):
                position = sampler.step(rng, position, LATE)
        except InputError:
            return broken(
                "On a simulated graph, the conditional gave weights that are negative, all zero or "
                "not numbers."
            )
        pairs.append([_statistics(data, draw) for draw in (start, sampler.draw(position, 0))])
    return _judge(subject, [pairs], ", ".join(("the labels", *model.learned)))


def check_updates(*subjects: Subject) -> Outcome:
    """Compare statistics before and after some calls of `Model.learn`, with the labels held still.

    A wrong hyperprior or spread shows best on a small graph, where the posterior is wide. A small
    mistake that is made for every reader shows best on a graph with many readers.
    """
    model, rng, groups = subjects[0].model, np.random.default_rng(subjects[0].seed), []
    subjects[0].require_exact("which this test assumes")
    if not model.learned:
        raise NotApplicable("With these settings the model learns no hyperparameters.")
    for subject in subjects:
        pairs = []
        for data, start in _simulated(subject):
            tables, values = CountTables(data, start.labels), dict(start.learned)
            for _ in range(NUM_UPDATES):
                prior = model.settle(data, subject.prior, values)
                if update := model.learn(rng, tables, prior, LATE):
                    values |= update.values
            end = start._replace(learned={name: values[name] for name in model.learned})
            pairs.append([_statistics(data, draw) for draw in (start, end)])
        groups.append(pairs)
    return _judge(subjects[0], groups, ", ".join(model.learned))


def _simulated(subject: Subject) -> Iterator[tuple[Data, Draw]]:
    """Yield graphs drawn from the story, each with the labels and hyperparameters behind it.

    Repeated edges are kept, and constants of the prior stay those of the original degrees.
    """
    subject.require_exact("which this test assumes")
    declared = subject.declared
    told = subject.simulations
    # A Gamma variable with a shape near zero can underflow, about once in a thousand stories.
    usable = np.all([np.isfinite(x).reshape(len(x), -1).all(axis=1) for x in told.values()], axis=0)
    for index in np.flatnonzero(usable):
        data = replace(subject.data, writer=told[declared.observed[0]][index].astype(np.int32))
        labels = told[declared.label][index].astype(data.label_type)
        yield data, Draw(0, labels, {name: told[name][index] for name in subject.model.learned})


def _statistics(data: Data, draw: Draw) -> Statistics:
    def equal_pairs(*codes: Vector) -> int:
        """Count the pairs of edges that agree in all of these."""
        cells = np.ravel_multi_index(codes, [int(each.max()) + 1 for each in codes])
        return int(np.square(np.bincount(cells)).sum())

    labels, on_path = draw.labels, (draw.labels == data.num_topics).astype(int)
    by_writer = equal_pairs(data.writer, labels)
    row: dict[str, Any] = {
        "the size of topic 0": (labels == 0).sum(),
        "the size of the popularity path": on_path.sum(),
        "the agreement of a reader's labels": equal_pairs(data.reader, labels),
        "the agreement of a writer's labels": by_writer / equal_pairs(data.writer),
        "the agreement of a label's writers": by_writer / equal_pairs(labels),
        "the agreement of a reader's paths": equal_pairs(data.reader, on_path),
    }
    for name, value in draw.learned.items():
        row |= {f"{name}{list(at) or ''}": entry for at, entry in np.ndenumerate(value)}
        if np.ndim(value):
            row[f"the sum of {name}"] = np.sum(value)
    return row


def _judge(subject: Subject, groups: list[list[list[Statistics]]], updated: str) -> Outcome:
    """Judge groups of simulated graphs, each with its statistics before and after."""
    names, scores = list(groups[0][0][0]), []
    for pairs in groups:
        values = np.array([[list(row.values()) for row in pair] for pair in pairs])
        for name, still in zip(names, (values[:, 0] == values[:, 1]).all(axis=0), strict=True):
            if still and name.partition("[")[0] in subject.model.learned:
                return broken(f"{name} is said to be learned, but never changes.")
        if not np.isfinite(values).all():
            return broken(f"The updates of {updated} gave values that are not numbers.")
        scores.append(_z_scores(values))
    claims = [f"The mean of {name}" for name in names] + [
        f"The spread of {names[i]}" if i == j else f"The covariance of {names[i]} and {names[j]}"
        for i, j in zip(*np.triu_indices(len(names)), strict=True)
    ]
    z = np.concatenate(scores)
    worst = np.abs(z).argmax()
    return judged(
        abs(z[worst]),
        norm.isf(FALSE_ALARM / 2 / len(z)),
        f"{sum(map(len, groups)):,} simulated graphs keep their joint distribution under the "
        f"updates of {updated}.",
        f"{claims[worst % len(claims)]} {'rises' if z[worst] > 0 else 'falls'} under the sampler "
        f"by {abs(z[worst]):.1f} standard errors.",
    )


def _z_scores(values: AnyArray) -> Vector:
    """Return paired z-scores of each statistic and each product of two, from (graphs, 2, names).

    Ranks stand in for the values, as they are bounded however long the statistics' tails are.
    """
    ranks = rankdata(values.reshape(-1, values.shape[-1]), axis=0).reshape(values.shape)
    ranks -= ranks.mean()
    first, second = np.triu_indices(values.shape[-1])
    change = np.diff(np.dstack([ranks, ranks[..., first] * ranks[..., second]]), axis=1)[:, 0]
    return change.sum(axis=0) / np.sqrt(np.maximum((change**2).sum(axis=0), 1))
