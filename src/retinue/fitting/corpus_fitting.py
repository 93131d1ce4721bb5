"""From a corpus to a posterior: by EM, by Gibbs sampling, or for `link-prior` by both in turn."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.arrays import Vector, frozen
from retinue.data.corpus import Corpus
from retinue.errors import InputError, require_count, require_number
from retinue.fitting.graph_fitting import sample
from retinue.fitting.job import Job
from retinue.fitting.tuning import choose_settings
from retinue.inference.draws import Schedule
from retinue.inference.em.solver import EM, Restart, Search, Solution
from retinue.inference.em.surfer import Surfer
from retinue.limits import MAX_CHAINS, MAX_EDGES, MAX_TOPICS
from retinue.machine.memory import require_memory
from retinue.machine.threads import available_cores
from retinue.messages import counted, progress_bar
from retinue.models.limtm import LIMTM
from retinue.models.link_prior import LinkPrior
from retinue.models.model import Model
from retinue.models.names import DOCUMENT_MODELS
from retinue.models.plsa import PLSA
from retinue.posterior.mode import Mode, Point
from retinue.posterior.run import Run
from retinue.posterior.sampled import SampledCorpus
from retinue.posterior.settings import part

Settings = dict[str, Any]
_USUAL = {"num_topics": 10, "num_chains": 4, "num_sweeps": 200}
_SAMPLING = ("num_chains", *Schedule._fields, "plain")
_TABLES_A_THREAD = 12  # a running restart holds about so many tables of (documents + words) x K


def fit_corpus(
    corpus: Corpus, model: str | Model | PLSA | None, given: Settings, job: Job
) -> tuple[Mode | SampledCorpus, Settings]:
    """Return the posterior of a model of documents, or of any model of graphs, and its settings."""
    _check_corpus(corpus)
    earlier = job.earlier(model)
    job = job if earlier is None else replace(job, resume=earlier)
    if model is None:
        model = earlier.problem.model.name if earlier else "limtm" if corpus.num_links else "plsa"
    if given.get("num_topics") == "auto":
        _check_auto(model, given := {"goal": "groups"} | given)
    if model == "link-prior":
        return _fit_link_prior(corpus, given, job, earlier)
    if isinstance(model, PLSA) or model in DOCUMENT_MODELS:
        return _fit_by_em(corpus, model, given, job, earlier)  # type: ignore[arg-type]
    run = _sample(corpus, model, given, job)
    return SampledCorpus(run, corpus), run.settings


def _fit_by_em(
    corpus: Corpus, model: str | PLSA, given: Settings, job: Job, earlier: Run | None
) -> tuple[Mode, Settings]:
    if earlier is not None:
        raise InputError("Cannot resume with EM, which always starts afresh. Leave out `resume`.")
    if job.kept(None) is not None:
        raise job.other_work("it was sampled, and this one is by EM")
    if job.cluster is not None:
        raise InputError("EM runs on one machine. Leave out `cluster`.")
    if isinstance(model, PLSA):
        if repeated := [name for name in model.settings if name in given]:
            raise InputError(f"Give {', '.join(repeated)} to the model when you make it.")
    else:
        model = part(LIMTM if model == "limtm" else PLSA, given)
    settings = _em_settings(model.name, model, given)
    best, restarts, order = _solve(corpus, model, settings, job)
    point = best.theta[:, order], best.parameters.beta.T[order], best.parameters.pi[order]
    return Mode(corpus, Point(*map(frozen, point)), restarts, part(Search, settings)), settings


def _fit_link_prior(
    corpus: Corpus, given: Settings, job: Job, earlier: Run | None
) -> tuple[SampledCorpus, Settings]:
    """Rank the documents by LIMTM, then sample with that ranking as the prior."""
    sampling = {name: given[name] for name in _SAMPLING if name in given}
    inherited = (earlier.search or {}).get("settings", {}) if earlier else {}
    given = {name: value for name, value in (inherited | given).items() if name not in _SAMPLING}
    priors = {name: given.pop(name, getattr(LinkPrior, name)) for name in ("a", "b")}
    for name, value in priors.items():
        require_number(name, value)
    limtm = part(LIMTM, given)
    settings = _em_settings("link-prior", limtm, given) | priors
    best, restarts, order = _solve(corpus, limtm, settings, job)

    kappa = corpus.num_tokens * best.parameters.pi * limtm.xi / (1 - limtm.xi)
    pull = np.zeros_like(best.theta) if best.gamma is None else best.gamma * kappa
    model = part(LinkPrior, settings | {"pull": pull[corpus.graph_rows][:, order]})
    sampling |= {name: settings[name] for name in ("num_topics", "seed")}
    run = _sample(corpus, model, sampling, job, {"settings": settings})
    neighbours = part(Surfer, settings).followed(corpus.links) if limtm.xi else None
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


def _check_auto(model: str | Model | PLSA, given: Settings) -> None:
    """Refuse a search for the number of topics that documents cannot have."""
    if given["goal"] == "lists":
        raise InputError('Documents have no lists to tune. Use `goal="groups"`.')
    if isinstance(model, PLSA) or model in DOCUMENT_MODELS:
        raise InputError(
            f"{getattr(model, 'name', model)} cannot choose its number of topics. Give "
            '`num_topics` a number, or find one from the text alone with `model="lda"`.'
        )


def _em_settings(name: str, model: PLSA, given: Mapping[str, Any]) -> Settings:
    """Check the settings that were given for EM, and add the rest."""
    num_topics = given.get("num_topics", _USUAL["num_topics"])
    settings = {
        "model": name,
        "num_topics": require_count("num_topics", num_topics, high=MAX_TOPICS),
        "seed": require_count("seed", given.get("seed", 0), 0, 2**63 - 1),
        **model.settings,
        **(part(Surfer, given).settings if isinstance(model, LIMTM) else {}),
        **part(Search, given).settings,
    }
    settings["num_restarts"] = require_count(
        "num_restarts", settings["num_restarts"], 1, MAX_CHAINS
    )
    for count in ("max_rounds", "num_rankings"):
        settings[count] = require_count(count, settings[count])
    if not isinstance(model, LIMTM):
        del settings["num_rankings"]
    for setting in given:
        if setting not in settings:
            known = ", ".join(f"`{each}`" for each in list(settings)[1:])
            raise InputError(f"{name} has no setting `{setting}`. Its settings are {known}.")
    return settings


def _solve(
    corpus: Corpus, model: PLSA, settings: Settings, job: Job
) -> tuple[Solution, tuple[Restart, ...], Vector]:
    """Return EM's best solution, every restart's record, and the topics from the largest."""
    from retinue.inference.em.expectation import Expectation

    search, surfer = part(Search, settings), None
    if settings.get("xi"):
        surfer = part(Surfer, settings)
        if not corpus.num_links:
            warnings.warn(
                f"There are no links for {settings['model']} to use. Give some, or use plsa.",
                stacklevel=5,
            )
    elif isinstance(model, LIMTM):
        model = PLSA(eta=model.eta)
    threads = _threads(corpus, settings["num_topics"], search.num_restarts, job.cores)
    em = EM(model, corpus.counts, corpus.links, surfer, Expectation(corpus.counts))
    with progress_bar(
        job.progress, total=search.num_restarts, desc=model.name, unit="restart"
    ) as bar:
        best, restarts = em.solve(
            settings["num_topics"], search, settings["seed"], threads, bar.update
        )
    if best.record.change[-1] >= search.tolerance:
        warnings.warn(
            f"EM had not settled after {counted(search.max_rounds, 'round')}. Raise `max_rounds`.",
            stacklevel=5,
        )
    return best, restarts, np.argsort(-best.parameters.pi, kind="stable")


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
