"""From a corpus to a posterior: by EM, by Gibbs sampling, or for `link-prior` by both in turn."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.arrays import frozen
from retinue.data.corpus import Corpus
from retinue.errors import InputError, require_choice, require_number
from retinue.fitting.em_fitting import solve
from retinue.fitting.em_planning import USUAL_TOPICS, Settings, planned
from retinue.fitting.graph_fitting import sample
from retinue.fitting.job import Job
from retinue.fitting.tuning import choose_settings
from retinue.inference.draws import Schedule
from retinue.inference.em.surfer import Surfer
from retinue.limits import MAX_EDGES
from retinue.machine.memory import require_memory
from retinue.messages import counted
from retinue.models.link_prior import LinkPrior
from retinue.models.model import Model
from retinue.models.names import DOCUMENT_MODELS
from retinue.models.plsa import PLSA
from retinue.posterior.mode import Mode, Point
from retinue.posterior.run import Run
from retinue.posterior.sampled import SampledCorpus
from retinue.posterior.settings import part
from retinue.predict.word_lists import LISTINGS

_USUAL = {"num_topics": USUAL_TOPICS, "num_chains": 4, "num_sweeps": 200}
_SAMPLING = ("num_chains", *Schedule._fields, "plain")


def fit_corpus(
    corpus: Corpus, model: str | Model | PLSA | None, given: Settings, job: Job
) -> tuple[Mode | SampledCorpus, Settings]:
    """Return the posterior of a model of documents, or of any model of graphs, and its settings."""
    _check_corpus(corpus)
    if (earlier := job.resumed(model)) is not None:
        job = replace(job, resume=earlier)
    noted = earlier.search if isinstance(earlier, Run) else earlier and earlier.settings
    listing = given.pop("listing", (noted or {}).get("listing", LISTINGS[0]))
    require_choice("listing", listing, *LISTINGS)
    if model is None:
        model = earlier.settings["model"] if earlier else "limtm" if corpus.num_links else "plsa"
    if given.get("num_topics") == "auto" and given.setdefault("goal", "groups") == "lists":
        raise InputError('Documents have no lists to tune. Use `goal="groups"`.')
    posterior: Mode | SampledCorpus
    if model == "link-prior":
        posterior, settings = _fit_link_prior(corpus, given, job)
    elif isinstance(model, PLSA) or model in DOCUMENT_MODELS:
        posterior = _fit_by_em(corpus, model, given, job)  # type: ignore[arg-type]
        settings = dict(posterior.settings)
    else:
        run = _sample(corpus, model, given, job)
        posterior, settings = SampledCorpus(run, corpus), run.settings
    # The run notes it too, for a fit that resumes this one.
    settings = settings | {"listing": listing}
    if isinstance(posterior, Mode):
        return replace(posterior, settings=settings), settings
    search = {**(posterior.run.search or {}), "listing": listing}
    return replace(posterior, run=replace(posterior.run, search=search)), settings


def _fit_by_em(corpus: Corpus, model: str | PLSA, given: Settings, job: Job) -> Mode:
    if job.cluster is not None:
        raise InputError("EM runs on one machine. Leave out `cluster`.")
    run, model = planned(corpus, model, given, job)
    best, restarts = solve(run, model, job)
    point = Point(*map(frozen, (best.theta, best.parameters.beta.T, best.parameters.pi)))
    return Mode(corpus, point, restarts, run.settings, run.choice)


def _fit_link_prior(corpus: Corpus, given: Settings, job: Job) -> tuple[SampledCorpus, Settings]:
    """Rank the documents by LIMTM, then sample with that ranking as the prior."""
    if "seeds" in given:
        raise InputError("link-prior takes no `seeds`. Use limtm, plsa or lda.")
    sampling = {name: given[name] for name in _SAMPLING if name in given}
    earlier = job.earlier(None)
    record = dict(earlier.search or {}) if earlier else {}
    given = record.get("settings", {}) | given
    if earlier and given.get("num_topics") == "auto":  # it keeps the choice that it made
        given["num_topics"] = earlier.settings["num_topics"]
        del given["goal"]
    priors = {name: given.pop(name, getattr(LinkPrior, name)) for name in ("a", "b")}
    for name, value in priors.items():
        require_number(name, value)
    given = {name: value for name, value in given.items() if name not in (*_SAMPLING, "model")}

    # The checkpoint is the sampler's, which takes far longer than EM.
    of_em = Job(cores=job.cores, progress=job.progress)
    ranking, limtm = planned(corpus, "link-prior", given, of_em)
    best, restarts = solve(ranking, limtm, of_em)
    settings = dict(ranking.settings) | priors
    kappa = corpus.num_tokens * best.parameters.pi * settings["xi"] / (1 - settings["xi"])
    pull = np.zeros_like(best.theta) if best.gamma is None else best.gamma * kappa
    pull = pull[corpus.graph_rows]
    if earlier and "settings" in record and "num_hops" not in record["settings"]:
        # Its ranking came from a start that cannot be repeated, so its chains keep theirs.
        pull = earlier.problem.model.settings["pull"]
    model = part(LinkPrior, settings | {"pull": pull})
    sampling |= {name: settings[name] for name in ("num_topics", "seed")}
    run = _sample(corpus, model, sampling, job, {**(ranking.choice or {}), "settings": settings})
    neighbours = part(Surfer, settings).followed(corpus.links) if settings["xi"] else None
    settings = settings | {name: run.settings[name] for name in _SAMPLING}
    return SampledCorpus(run, corpus, neighbours, restarts), settings


def _sample(
    corpus: Corpus, model: Any, given: Settings, job: Job, search: Mapping[str, Any] | None = None
) -> Run:
    """Sample a model of graphs, with an edge from document to word for each token."""
    if corpus.num_tokens > MAX_EDGES:
        raise InputError(f"Gibbs sampling takes at most {MAX_EDGES:,} tokens. Use limtm or plsa.")
    require_memory({"the size of the corpus": 12.0 * corpus.num_tokens})
    graph = corpus.to_graph()
    if given.get("num_topics") == "auto":
        given, search = choose_settings(graph, model, given, job)
    return sample(graph, model, given, job, search=search, usual=_USUAL).run


def _check_corpus(corpus: Corpus) -> None:
    """Refuse a corpus with no words, and warn of documents that have none."""
    if not corpus.num_tokens:
        raise InputError(
            "No document has any word left. Check which column is the text, lower "
            "`min_documents`, or change `stop_words` or `token_pattern`."
        )
    if empty := int((corpus.lengths == 0).sum()):
        warnings.warn(
            f"{counted(empty, 'document')} of {corpus.num_documents:,} had no words, such as "
            f"{str(corpus.ids[corpus.lengths.argmin()])!r}. They are given the topics of their "
            "links, or else those of the whole corpus.",
            stacklevel=4,
        )
