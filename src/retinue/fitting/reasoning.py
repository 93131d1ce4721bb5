"""Learning a fit's further reasons to follow, from edges that its topics have not seen."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.data.graph import Graph
from retinue.errors import InputError, require_choice, require_count
from retinue.fitting.climbing import Split, validation
from retinue.fitting.graph_fitting import RUN_SETTINGS, sample
from retinue.fitting.job import Job
from retinue.models.reasons import REASONS
from retinue.posterior.sampled import Sampled
from retinue.predict.blending import Mixture, Observed, Reasons
from retinue.predict.exclusions import Exclusions
from retinue.predict.filters import listed
from retinue.predict.ranking import Ranking
from retinue.predict.scoring import Scorer

# A reason must raise recall by this share. A smaller gain may be noise, and a final fit with more
# chains than the trials has less to gain.
_LEAST_GAIN = 0.005
_PILOT_CHAINS = 4


def possible_reasons(exclusions: Exclusions) -> list[str]:
    """Return the reasons that make sense for a graph."""
    return list(REASONS) if exclusions.same_accounts else ["similar"]


def wanted_reasons(
    graph: Graph, reasons: Any, settings: Mapping[str, Any], job: Job
) -> list[str] | None:
    """Check the keyword ``reasons`` before any work, and return their names unless it is None."""
    if reasons is None or reasons is False:
        return None if reasons is None else []
    if job.cluster is not None:
        raise InputError(
            "A cluster cannot learn `reasons`. Add them afterwards on one machine, with `resume`."
        )
    given, seed = (
        settings.get("validation"),
        require_count("seed", settings.get("seed", 0), 0, 2**63 - 1),
    )
    if validation(graph, seed, given) is None:
        raise InputError("The graph is too small to hold out edges and learn `reasons` from them.")
    for name, value in settings.items():
        if given is None and name not in (*RUN_SETTINGS, "alpha") and np.ndim(value):
            raise InputError(
                f"`reasons` fits a part of the edges too, so `{name}` cannot be a list. Or give "
                "held-out edges as `validation`."
            )
    possible = possible_reasons(Exclusions(graph))
    if reasons is True:  # among accounts, similar readers add little to neighbours
        return possible[:2]
    for name in (names := listed(reasons)):
        require_choice("reasons", name, *REASONS)
        if name not in possible:
            raise InputError(
                f"The reason {name!r} needs readers and writers to be the same accounts, and in "
                'this graph they are not. Try `reasons="similar"`.'
            )
    return [name for name in REASONS if name in names]


def choose_reasons(
    scorer: Scorer, split: Split, score: float, judge: Callable[[Scorer, str], float]
) -> Reasons | None:
    """Add one reason at a time to the topics' lists, which have ``score``. Keep those that help."""
    exclusions, chosen = Exclusions(split.train), None
    evidence = _evidence(scorer, split, exclusions, possible_reasons(exclusions))
    for name in evidence.names:
        tried = evidence.learn([*(chosen.names if chosen else ()), name])
        mixture = Mixture(exclusions.paths(tried.names), np.array(tried.weights))
        reached = judge(scorer.with_readers(blend=mixture), " ".join(tried.names))
        if reached > score * (1 + _LEAST_GAIN):
            chosen, score = tried, reached
    return chosen


def with_reasons(
    posterior: Sampled, names: list[str] | None, given: Graph | None, job: Job
) -> Sampled:
    """Return a fit with the named reasons, or as it is if ``names`` is None.

    They are weighed on the ``given`` edges. Without any, a few more chains fit most of the graph,
    and the reasons are weighed on the rest.
    """
    if names is None:
        return posterior
    run = posterior.run
    search = {key: value for key, value in (run.search or {}).items() if key != "reasons"}
    try:
        if names:
            search["reasons"] = _learned(posterior, names, given, job)._asdict()
    except KeyboardInterrupt:
        from retinue.fitting.sampling import Keeper  # it imports JAX

        where = "after the last sweep, while learning the `reasons`, which must be given again"
        raise Keeper(job.checkpoint).stopped(run, where) from None
    return Sampled(replace(run, search=search or None))


def _learned(posterior: Sampled, names: list[str], given: Graph | None, job: Job) -> Reasons:
    run, pilot = posterior.run, posterior
    split = validation(run.problem.graph, run.seed, given)
    assert split is not None  # `wanted_reasons` has checked
    if given is None:
        settings = {name: value for name, value in run.settings.items() if name in RUN_SETTINGS}
        settings["num_chains"] = min(len(run.chains), _PILOT_CHAINS)
        alone = Job(cores=job.cores, progress=job.progress)
        pilot = sample(split.train, run.problem.model, settings, alone)
    scorer = Scorer(Ranking.of(posterior).mixtures(pilot))
    return _evidence(scorer, split, Exclusions(split.train), names).learn(names)


def _evidence(
    scorer: Scorer, split: Split, exclusions: Exclusions, names: Sequence[str]
) -> Observed:
    held_out, paths = split.held_out, exclusions.paths(names)
    edges = np.isin(held_out.reader, split.readers) & ~paths.known[held_out.reader, held_out.writer]
    return Observed.of(scorer, paths, held_out.reader[edges], held_out.writer[edges])
