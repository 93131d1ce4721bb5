"""Taking new edges into a finished run, whose topics keep their numbers.

A few new edges are labelled given the old ones, which keep their labels. That is quick, but the old
labels then know nothing of the new edges. So once there are many such edges, the chains sweep the
whole graph again, starting from those labels.
"""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from itertools import islice

import numpy as np

from retinue.arrays import Vector
from retinue.data.graph import Graph
from retinue.data.growing import grown, places_in
from retinue.errors import InputError, require_count
from retinue.inference.draws import Chain, Draw, Schedule
from retinue.limits import MOST_UNSWEPT, require_size
from retinue.machine.threads import Threads, available_cores
from retinue.messages import progress_bar
from retinue.models.core.counts import CountTables
from retinue.models.core.starting import clustered_labels
from retinue.models.paths import Paths
from retinue.posterior.new_labels import NewEdges, new_labels
from retinue.posterior.run import Problem, Run
from retinue.posterior.sampled import Sampled

_WARMUP = 3  # sweeps over the new edges before their labels are kept


def updated(
    posterior: Sampled,
    more: Graph | None,
    num_sweeps: int | None = None,
    cores: int | None = None,
    progress: bool | None = None,
) -> Sampled:
    """Return the posterior with ``more`` edges. `Fit.update` describes the arguments."""
    run, reference = posterior.run, posterior.reference
    if num_sweeps is not None:
        require_count("num_sweeps", num_sweeps, 0)
    cores = available_cores() if cores is None else require_count("cores", cores)
    before = run.problem.graph
    graph = before if more is None else grown(before, more)
    require_size(graph.num_edges, 1)
    added = graph.num_edges - before.num_edges
    if added and np.ndim(run.settings.get("weights", "")):
        raise InputError(
            "This fit was given a weight for each edge, so new edges have none. Fit with "
            '`weights="values"` to take the weights from a column.'
        )
    problem, chains = replace(run.problem, graph=graph), posterior.chains
    if added:
        chains = _extended(chains, problem, places_in(graph, before), run.seed, cores)
    unswept = run.unswept + added
    if num_sweeps is None and not (added and unswept > MOST_UNSWEPT * graph.num_edges):
        num_sweeps = 0
    readers, writers = graph.readers.find(before.readers), graph.writers.find(before.writers)
    pairs = run.watched.astype(int)
    watched = np.column_stack([readers[pairs[:, 0]], writers[pairs[:, 1]]])
    run = replace(run, problem=problem, chains=chains, watched=watched)
    if added or num_sweeps != 0:
        numbering = {"chain": reference.chain, "labels": reference.labels.tolist()}
        run = replace(run, numbering=numbering, unswept=unswept, until_settled=False)
    return Sampled(run if num_sweeps == 0 else _swept(run, num_sweeps, cores, progress))


def _extended(
    chains: tuple[Chain, ...], problem: Problem, old: Vector, seed: int, cores: int
) -> tuple[Chain, ...]:
    """Give every draw a label for each new edge. ``old`` has the positions of the other edges."""
    data, is_new = problem.data, np.ones(problem.graph.num_edges, bool)
    is_new[old] = False
    (new,) = np.nonzero(is_new)
    weight = np.ones(data.num_edges) if data.weight is None else data.weight
    edges = NewEdges(data.reader[new], data.writer[new], weight[new])
    known = replace(data, reader=data.reader[old], writer=data.writer[old])
    known = known if data.weight is None else replace(known, weight=weight[old])

    def extend(index: int) -> Chain:
        # A chain's draws number their topics alike, so the counts of its last serve for them all.
        chain, rng = chains[index], np.random.default_rng([seed, index, data.num_edges, 2])
        tables = CountTables(known, chain.latest.labels)
        predictive = problem.model.predictive(tables, problem.prior_of(chain.latest))
        sweeps = islice(new_labels(rng, predictive, edges), _WARMUP, None)
        draws = []
        for draw in chain.draws:
            labels = np.empty(data.num_edges, draw.labels.dtype)
            labels[~is_new], labels[new] = draw.labels, next(sweeps)
            draws.append(draw._replace(labels=labels))
        return chain._replace(latest=draws[-1], draws=tuple(draws))

    with Threads(cores) as threads:
        return tuple(threads.map(extend, range(len(chains))))


def _start(problem: Problem, draw: Draw) -> Draw:
    """Return a draw as the start of a chain, with no label that the new prior rules out."""
    labels, model, data = draw.labels, problem.model, problem.data
    if isinstance(model, Paths) and model.exact:  # a writer may no longer count as popular
        stranded = (labels == problem.num_topics) & (problem.prior.g[data.writer] == 0)
        labels = np.where(stranded, clustered_labels(np.random.default_rng(0), data), labels)
    return Draw(0, labels, draw.learned)


def _swept(run: Run, num_sweeps: int | None, cores: int, progress: bool | None) -> Run:
    """Run new chains, with traces of their own, from where those of ``run`` ended."""
    from retinue.inference.block_sampler import BlockSampler
    from retinue.inference.gibbs import Sampler
    from retinue.inference.parallel_chains import run_chains
    from retinue.inference.traced_pairs import TracedPairs, likely_pairs

    schedule, problem = run.schedule, run.problem
    if num_sweeps is not None:
        schedule = Schedule(num_sweeps, num_sweeps // 2, schedule.num_draws)
    starts = [Chain(_start(problem, chain.latest), (), {}) for chain in run.chains if chain]
    sampler = (Sampler if run.plain else BlockSampler)(problem.model, problem.data, problem.prior)
    watched = run.watched[~problem.graph.has(*run.watched.T)]
    watched = watched if len(watched) else likely_pairs(problem.data)
    traced = TracedPairs(problem.model, problem.data, watched)
    news = run_chains(sampler, run.seed, starts, schedule, traced, cores)
    total = len(starts) * schedule.num_sweeps
    with closing(news), progress_bar(progress, total=total, desc="update", unit="sweep") as bar:
        for reached in news:
            bar.update(reached.sweeps - bar.n)
    run = replace(run, schedule=schedule, chains=reached.chains, watched=watched, unswept=0)
    return replace(run, shards=1, device="cpu")
