"""What a user gets from `retinue.fit`, against dense arithmetic on the draws that the fit kept."""

from __future__ import annotations

from itertools import permutations, product
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix
from retinue.errors import InputError
from retinue.fitting.entry import fit
from retinue.inference.checks.labellings import shown
from retinue.inference.checks.outcome import NotApplicable, Outcome, broken, judged
from retinue.inference.checks.subject import Subject
from retinue.models.core.counts import CountTables
from retinue.models.core.predictive import Predictive, Table

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-5  # lists are scored in single precision
_LISTED = 5


def check_results(subject: Subject) -> Outcome:
    """Fit the subject's graph, and compare ``memberships`` and ``recommend`` with its draws."""
    edges = list(zip(subject.data.reader.tolist(), subject.data.writer.tolist(), strict=True))
    options: dict[str, Any] = {"num_topics": subject.data.num_topics, "seed": subject.seed}
    options |= {"num_sweeps": 20, "num_draws": 2, "progress": False}
    try:
        one, two = (fit(edges, subject.model, num_chains=n, **options) for n in (1, 2))
    except InputError as error:
        if subject.model.name in str(error):  # the sampler could not run its conditional
            return broken(str(error))
        raise NotApplicable(f"The model does not fit this check's graph. {error}") from error
    cases = _memberships(one) | _lists(two)

    def gap(what: str) -> float:
        expected, actual = cases[what]
        return float(np.nan_to_num(np.abs(actual - expected), nan=np.inf).max())

    worst = max(cases, key=gap)
    expected, actual = cases[worst]
    row = np.nan_to_num(np.abs(actual - expected), nan=np.inf).max(axis=1).argmax()
    return judged(
        gap(worst),
        _ROUNDING,
        "A fit's memberships and recommendations are the means over its draws.",
        f"Row {row} of {worst}: expected {shown(expected[row])}, actual {shown(actual[row])}.",
    )


def _memberships(fitted: Any) -> dict[str, tuple[Matrix, Matrix]]:
    """Return the expected and the actual theta and phi."""
    graph, draws = fitted.graph, _predictives(fitted)
    topics = list(range(fitted.num_topics))
    theta = _grid(fitted.memberships("readers"), "id", graph.readers, "topic", topics, "share")
    phi = _grid(fitted.memberships("writers"), "topic", topics, "id", graph.writers, "share")
    # A fit numbers the topics of each draw as it sees fit, so take the numbering that agrees best.
    both = [np.hstack([_dense(draw.theta).T, _dense(draw.phi)]) for draw in draws]
    renumbered = ([table[list(order)] for order in permutations(topics)] for table in both)
    means = (np.mean(tables, axis=0) for tables in product(*renumbered))
    best = min(means, key=lambda mean: np.abs(mean - np.hstack([theta.T, phi])).sum())
    return {
        "the readers' memberships": (best[:, : len(theta)].T, theta),
        "the writers' memberships": (best[:, len(theta) :], phi),
    }


def _lists(fitted: Any) -> dict[str, tuple[Matrix, Matrix]]:
    """Return the expected and the actual scores: of all writers, and of the best unseen ones."""
    graph, expected = fitted.graph, np.mean([_scores(d) for d in _predictives(fitted)], axis=0)
    everything = fitted.recommend(n=graph.num_writers, exclude_seen=False, exclude_self=False)
    scores = _grid(everything, "reader", graph.readers, "writer", graph.writers, "score")
    unseen = expected.copy()
    unseen[graph.reader, graph.writer] = np.nan
    lists, ranks = fitted.recommend(n=_LISTED, exclude_self=False), list(range(1, _LISTED + 1))
    # Writers may tie, so a list is judged by the true scores of the writers whom it names.
    lists["true"] = unseen[
        _codes(graph.readers, lists["reader"]), _codes(graph.writers, lists["writer"])
    ]
    best = np.nan_to_num(-np.sort(-unseen, axis=1)[:, :_LISTED])
    listed = _grid(lists.fillna(np.inf), "reader", graph.readers, "rank", ranks, "true")
    return {"the scores": (expected, scores), "the listed writers' scores": (best, listed)}


def _predictives(fitted: Any) -> list[Predictive]:
    model, data = fitted.model, fitted.problem.data
    prior = model.prior(data)
    return [
        model.predictive(CountTables(data, draw.labels), model.settle(data, prior, draw.learned))
        for draw in fitted.draws
    ]


def _scores(draw: Predictive) -> Matrix:
    """Return p(w | r) for every pair."""
    by_topics = _dense(draw.theta) @ _dense(draw.phi)
    if draw.path is None or draw.path_share is None:
        return by_topics
    share = draw.path_share[:, None]
    return (1 - share) * by_topics + share * _dense(draw.path)


def _dense(table: Table) -> Matrix:
    """Return a table with rows that sum to one, using none of its own methods."""
    whole = table.cells.toarray() + table.left @ sparse.csr_array(table.right).toarray()
    return whole / whole.sum(axis=1, keepdims=True)


def _grid(
    frame: pd.DataFrame, row: str, rows: Any, column: str, columns: Any, value: str
) -> Matrix:
    """Spread a long table out into a matrix, with zero where it has no entry."""
    grid = np.zeros((len(rows), len(columns)))
    np.add.at(grid, (_codes(rows, frame[row]), _codes(columns, frame[column])), frame[value])
    return grid


def _codes(ids: Any, wanted: pd.Series) -> Any:
    return wanted.map({name: code for code, name in enumerate(ids)}).to_numpy(int)
