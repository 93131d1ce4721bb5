"""The pointwise log-likelihood from which ArviZ estimates leave-one-out scores.

For each edge it is ln p(writer | the other edges and their labels), with theta, phi and the edge's
own label integrated out. Importance sampling turns that into p(writer | the other edges), just as
it would ln p(writer | theta, phi). But the latter's weights have infinite variance for any writer
with few followers, and these do not.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from retinue.arrays import Matrix, Vector
from retinue.errors import InputError
from retinue.inference.draws import Draw
from retinue.models.core.conditional import Prior
from retinue.models.core.counts import Counts, CountTables
from retinue.models.model import Model
from retinue.posterior.run import Problem

_CELLS = 2**17  # edges times topics taken at a time


def require_likelihood(problem: Problem) -> None:
    """Refuse a fit whose draws are not from a posterior given its edges, each counted once."""
    if not problem.model.exact or problem.data.weight is not None:
        raise InputError(
            f"This fit of {problem.model.name} has no `log_likelihood`. That takes an exact "
            "sampler and edges with no weights. Compare it on held-out edges instead."
        )


def log_likelihoods(problem: Problem, draw: Draw) -> Vector:
    """Return ln p(writer | the other edges and their labels) for each edge."""
    model, data, prior = problem.model, problem.data, problem.prior_of(draw)
    tables, step = CountTables(data, draw.labels), max(1, _CELLS // data.num_topics)
    by_reader = sparse.vstack([tables.readers, tables.path_readers[None]]).T.tocsr()
    by_writer = sparse.vstack([tables.writers, tables.path_writers[None]]).T.tocsr()
    totals, result = np.append(tables.topics, len(tables.on_path)), np.empty(data.num_edges)
    for start in range(0, data.num_edges, step):
        edges = slice(start, start + step)
        reader, writer = data.reader[edges], data.writer[edges]
        own = draw.labels[edges, None] == np.arange(len(totals))
        counts = by_reader[reader].toarray(), by_writer[writer].toarray(), totals
        given = prior.at(reader=reader, writer=writer[:, None])
        columns = {name: v if v.ndim > 1 else v[:, None] for name, v in given.reader.items()}
        others = [np.subtract(count, own, dtype=float) for count in counts]
        result[edges] = _probability(model, others, given._replace(reader=columns))
    return np.log(result)


def _probability(model: Model, counts: list[Matrix], prior: Prior) -> Vector:
    """Return p(w | r) from n_rk, n_kw and n_k, whose last column is the popularity path."""
    in_topics = Counts(*(count[:, :-1] for count in counts))
    through_topics = model.probability(in_topics, prior)
    if not model.has_path:
        return through_topics
    factors, on_path = model.smoothing(), Counts(*(count[:, -1:] for count in counts))
    assert factors.path is not None
    weights = factors.topics(in_topics, prior).sum(axis=1, keepdims=True)
    # The path's weight is its odds, times its p(w), times the divisor that the topics leave out.
    # So a writer who makes up all of the path shows the odds.
    divisor = weights / through_topics[:, None]
    whole_path = on_path._replace(writer=on_path.topic + prior.g_total - prior.g)
    odds = factors.path(whole_path, prior, weights) / divisor
    return ((weights + factors.path(on_path, prior, weights)) / divisor / (1 + odds))[:, 0]
