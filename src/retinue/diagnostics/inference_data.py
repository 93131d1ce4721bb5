"""The draws as ArviZ reads a posterior: theta, phi, log-likelihoods and predictions."""

from __future__ import annotations

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from retinue.arrays import AnyArray, Matrix, Vector
from retinue.data.ids import Ids
from retinue.diagnostics.leave_one_out import log_likelihoods, require_likelihood
from retinue.diagnostics.replicas import draw_edges
from retinue.diagnostics.traces import require_chains
from retinue.errors import require_count
from retinue.inference.draws import Draw
from retinue.machine.memory import require_memory, spelled_size
from retinue.models.core.predictive import Table
from retinue.posterior.estimates import Dirichlets
from retinue.posterior.interface import Posterior
from retinue.posterior.run import Problem
from retinue.posterior.sampled import Sampled
from retinue.predict.recommending import codes_of

_FOR_LOO = 100  # draws in all: ArviZ fits a tail to a fifth of them
_WORKING_BYTES = 64  # for each entry of a table that is being drawn


def inference_data(
    posterior: Posterior,
    theta: Any,
    phi: Any,
    groups: list[str],
    num_draws: int | None,
    seed: int,
    quiet: bool,
) -> Any:
    """Return ArviZ's container, with the named ``groups`` beside the posterior.

    `Result.to_arviz` describes the arguments and the result.
    """
    sampled = require_chains(posterior)
    problem, (terms, row_ids, column_ids, *_) = sampled.problem, sampled.axes
    rows, columns = _codes(row_ids, theta, terms.row), _codes(column_ids, phi, terms.column)
    seed = require_count("seed", seed, 0, 2**63 - 1)
    if "log_likelihood" in groups:
        require_likelihood(problem)
    num_chains = len(sampled.chains)
    if num_draws is None:
        fewest = -(-_FOR_LOO // num_chains) if "log_likelihood" in groups else 1
        num_draws = max(len(sampled.chains[0].draws), fewest)
    shape = num_chains, require_count("num_draws", num_draws)
    size = _require_room(problem, shape[0] * shape[1], len(rows), len(columns), groups)
    if not quiet:
        print(f"{shape[0]} x {shape[1]:,} draws will take {spelled_size(size)}.", file=sys.stderr)

    arrays: dict[str, dict[str, AnyArray]] = defaultdict(dict)
    rng = np.random.default_rng(seed)
    if "prior_predictive" in groups:  # first, since a model with no story is refused
        writers = _prior_predictive(problem, shape[0] * shape[1], rng)
        arrays["prior_predictive"][terms.column] = writers[None]
    for number, (chain, draw) in enumerate(_draws(sampled, shape[1], seed)):
        for (group, name), value in _one_draw(sampled, chain, draw, rows, columns, groups, rng):
            if name not in arrays[group]:
                arrays[group][name] = np.empty(shape + value.shape, value.dtype)
            arrays[group][name][chain, number % shape[1]] = value

    # The names of variables and of axes must differ, so the ids are `reader_id` and `writer_id`.
    row_axis, column_axis = f"{terms.row}_id", f"{terms.column}_id"
    dims = {"theta": [row_axis, "topic"], "phi": ["topic", column_axis]}
    dims |= {name: [terms.unit] for name in (terms.row, terms.column)}
    for name, values in arrays["posterior"].items():
        if values.shape[2:] == (sampled.num_topics,):
            dims[name] = ["topic"]
    if groups:
        graph = problem.graph
        arrays["observed_data"][terms.column] = graph.writer
        arrays["constant_data"][terms.row] = row_ids.find(graph.readers)[graph.reader]
    return _container(arrays, dims, {row_axis: row_ids[rows], column_axis: column_ids[columns]})


def _codes(ids: Ids, wanted: Any, term: str) -> Vector:
    """Return the codes of the wanted ids, each once. True means all, and None or False none."""
    if wanted is None or isinstance(wanted, bool):
        return np.arange(len(ids) if wanted else 0)
    return np.array(list(dict.fromkeys(codes_of(ids, wanted, term))), int)


def _draws(posterior: Sampled, number: int, seed: int) -> Iterable[tuple[int, Draw]]:
    """Return ``number`` draws of each chain, with the chain's index."""
    if number <= len(posterior.chains[0].draws):
        return [(i, d) for i, chain in enumerate(posterior.chains) for d in chain.draws[-number:]]
    from retinue.posterior.further import further_draws

    return further_draws(posterior, number, seed)


def _require_room(
    problem: Problem, num_draws: int, num_rows: int, num_columns: int, groups: list[str]
) -> float:
    """Return the bytes of the result, or refuse if it cannot be made in the memory there is."""
    data = problem.data
    sizes = {
        "the number of ids in `theta`": 8.0 * num_draws * num_rows * data.num_topics,
        "the number of ids in `phi`": 8.0 * num_draws * num_columns * data.num_topics,
        "`num_draws`": num_draws
        * (
            data.num_edges * sum(8.0 if name == "log_likelihood" else 4.0 for name in groups)
            + 8.0 * data.num_topics * (1 + len(problem.model.learned))
        ),
    }
    whole = any(name.endswith("predictive") for name in groups)
    drawn = data.num_readers + data.num_writers if whole else num_rows + num_columns
    work = _WORKING_BYTES * (drawn * data.num_topics + data.num_edges)
    require_memory(sizes | {"`num_topics`": work})
    return sum(sizes.values())


def _one_draw(
    posterior: Sampled,
    chain: int,
    draw: Draw,
    rows: Vector,
    columns: Vector,
    groups: list[str],
    rng: np.random.Generator,
) -> list[tuple[tuple[str, str], AnyArray]]:
    """Return every value of one draw, under the names of its group and its variable."""
    problem, labels = posterior.problem, posterior.alignment.labels[chain]
    sizes = np.bincount(draw.labels, problem.data.weight, problem.num_topics)
    own = {"topic_share": sizes[labels] / sizes.sum()}
    for name, value in draw.learned.items():
        own[name] = value[labels] if name in problem.prior.topic else value
    others = {}
    if "log_likelihood" in groups:
        others["log_likelihood"] = log_likelihoods(problem, draw)
    if "posterior_predictive" in groups:
        # The same theta and phi are reported and make the prediction, so all of both is drawn.
        theta, phi = (_drawn(rng, table) for table in posterior.aligned(chain, draw))
        others["posterior_predictive"] = _predicted(rng, posterior, draw, theta, phi)
        own |= {"theta": theta[rows], "phi": phi[:, columns]}
    elif len(rows) or len(columns):
        thetas, phis = posterior.aligned(chain, draw)
        own |= {"theta": _drawn(rng, thetas, rows), "phi": _drawn(rng, phis, columns=columns)}
    column = posterior.axes.terms.column
    return [(("posterior", name), value) for name, value in own.items() if value.size] + [
        ((group, column), value) for group, value in others.items()
    ]


def _drawn(
    rng: np.random.Generator,
    laws: Dirichlets,
    rows: Vector | slice = slice(None),
    columns: Vector | slice = slice(None),
) -> Matrix:
    """Draw some rows and columns of theta or phi. The other columns are drawn as their sum."""

    def part(table: Table) -> Matrix:
        chosen = Table(table.cells[:, columns], table.left, table.right[:, columns]).rows(rows)
        rest = table.row_sums()[rows] - chosen.sum(axis=1)
        return np.maximum(np.column_stack([chosen, rest]), 1e-300)

    mean, counts = map(part, laws)
    # For a Dirichlet, mean / counts is constant in a row. It is not if phi is reweighted.
    weights = rng.gamma(counts) * (mean / counts) + 1e-300 * mean
    return (weights / weights.sum(axis=1, keepdims=True))[:, :-1]


def _predicted(
    rng: np.random.Generator, posterior: Sampled, draw: Draw, theta: Matrix, phi: Matrix
) -> Vector:
    """Draw a new writer for each edge, through the popularity path too if there is one."""
    problem = posterior.problem
    theta = theta[posterior.axes.rows.find(problem.graph.readers)]  # less any empty documents
    if problem.model.has_path:
        _, _, path, share, _ = problem.predictive(draw)
        if path is not None and share is not None:
            theta = np.column_stack([theta * (1 - share[:, None]), share])
            phi = np.vstack([phi, _drawn(rng, Dirichlets(path.normalised(), path))])
    return draw_edges(rng, theta, phi, problem.data.reader)[1]


def _prior_predictive(problem: Problem, number: int, rng: np.random.Generator) -> Matrix:
    """Return the writers of some graphs drawn from the declared model, one graph a row."""
    from retinue.diagnostics.simulation import PriorDraws

    priors, reader = PriorDraws(problem), problem.data.reader
    return np.array([draw_edges(rng, *priors.draw(rng)[:2], reader)[1] for _ in range(number)])


def _container(
    groups: dict[str, dict[str, AnyArray]], dims: dict[str, list[str]], coords: dict[str, Vector]
) -> Any:
    """Return an ``InferenceData`` for ArviZ 0.x, and a ``DataTree`` for its successors."""
    import arviz as az

    with warnings.catch_warnings():
        # With more chains than draws, ArviZ suspects that the axes are swapped.
        warnings.filterwarnings("ignore", "More chains|Found chain dim")
        if az.__version__.startswith("0."):
            return az.from_dict(**groups, dims=dims, coords=coords)
        return az.from_dict(dict(groups), dims=dims, coords=coords)
