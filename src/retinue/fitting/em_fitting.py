"""Taking a run of EM to its end: threads, the progress bar, checkpoints and interrupts."""

from __future__ import annotations

import warnings
from dataclasses import replace
from threading import Lock

import numpy as np

from retinue.arrays import Vector
from retinue.data.corpus import Corpus
from retinue.data.seeds import NO_SEEDS
from retinue.fitting.job import Job
from retinue.inference.em.solver import EM, Restart, Search, State
from retinue.inference.em.surfer import Surfer
from retinue.machine.memory import require_memory
from retinue.machine.threads import available_cores
from retinue.messages import counted, progress_bar
from retinue.models.limtm import LIMTM
from retinue.models.plsa import PLSA, Parameters
from retinue.posterior.em_run import EMRun
from retinue.posterior.settings import part

_TABLES_A_THREAD = 12  # a running restart holds about so many tables of (documents + words) x K


def solve(run: EMRun, model: PLSA, job: Job) -> tuple[State, tuple[Restart, ...]]:
    """Return the last state of the best restart, and every restart's record, the best's first.

    The state has the documents in the corpus's order, and the topics from the largest after any
    that were seeded.
    """
    from retinue.fitting.sampling import Keeper
    from retinue.inference.em.expectation import Expectation

    corpus, settings = run.corpus.sorted_by_id(), run.settings
    search, surfer = part(Search, settings), None
    if settings.get("xi"):
        surfer = part(Surfer, settings)
    elif isinstance(model, LIMTM):
        model = PLSA(eta=model.eta)
    seeds = settings.get("seeds", NO_SEEDS)
    counts = seeds.table(corpus.vocabulary, settings["num_topics"]).T.tocsr()
    threads = _threads(corpus, settings["num_topics"], search.num_restarts, job.cores)
    em = EM(model, corpus.counts, corpus.links, surfer, Expectation(corpus.counts), counts)

    states = [*run.states, *[None] * (search.num_restarts - len(run.states))]
    keeper, turn = Keeper(job.checkpoint), Lock()
    done = sum(state.is_over(search) for state in states if state)
    shown = {"total": len(states), "initial": done, "desc": settings["model"], "unit": "restart"}

    def tell(index: int, state: State) -> None:
        with turn:
            states[index] = state
            bar.update(state.is_over(search))
            keeper.offer(replace(run, states=tuple(states)))

    try:
        with progress_bar(job.progress, **shown) as bar:
            ended = em.solve(search, settings["seed"], tuple(states), threads, tell)
    except KeyboardInterrupt:
        if not (rounds := sum(len(state.trace) for state in states if state)):
            raise
        where = f"after {counted(rounds, 'round')} of EM"
        raise keeper.stopped(replace(run, states=tuple(states)), where) from None
    if ended[0].trace[-1, 1] >= search.tolerance:
        warnings.warn(
            f"EM had not settled after {counted(search.max_rounds, 'round')}. Raise `max_rounds`.",
            stacklevel=5,
        )
    rows, sizes = np.argsort(run.corpus.id_order), ended[0].parameters.pi.copy()
    sizes[: len(seeds.names)] = np.inf
    records = (state.record for state in ended)
    restarts = tuple(record._replace(clusters=record.clusters[rows]) for record in records)
    return _reordered(ended[0], rows, np.argsort(-sizes, kind="stable")), restarts


def _reordered(state: State, rows: Vector, topics: Vector) -> State:
    (pi, phi, beta), cells = state.parameters, np.ix_(rows, topics)
    return state._replace(
        parameters=Parameters(pi[topics], phi[cells], beta.T[topics].T),
        theta=state.theta[cells],
        gamma=None if state.gamma is None else state.gamma[cells],
        scores=None,
    )


def _threads(corpus: Corpus, num_topics: int, num_restarts: int, cores: int | None) -> int:
    """Return how many restarts run at once, or refuse if they would not fit in memory.

    Unless ``cores`` says otherwise, more than two run only if they take under a gigabyte in all.
    """
    table = 4 * (corpus.num_documents + corpus.num_words) * (num_topics + 8)
    threads = cores or min(available_cores(), max(2, 10**9 // (_TABLES_A_THREAD * table)))
    require_memory(
        {
            "the size of the corpus": 3e8 + 40.0 * (corpus.counts.nnz + corpus.num_links),
            "`num_topics` or `cores`": table * (6 + _TABLES_A_THREAD * min(threads, num_restarts)),
            "`num_topics` or `num_restarts`": table * 3 * num_restarts,
        }
    )
    return threads
