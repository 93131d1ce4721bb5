"""From a corpus to a result: EM for `plsa` and `limtm`, Gibbs sampling for the others."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

import retinue.fitting.entry
from retinue.data.corpus import Corpus
from retinue.errors import InputError, require_count
from retinue.fitting.corpus_settings import LDA_SETTINGS, SAMPLING, complete, part
from retinue.inference.em.expectation import Expectation
from retinue.inference.em.solver import EM, Restart, Search, Solution
from retinue.inference.em.surfer import Surfer
from retinue.io.archive import FilePath, read_archive
from retinue.limits import MAX_EDGES
from retinue.machine.memory import require_memory
from retinue.machine.threads import available_cores
from retinue.messages import counted, progress_bar
from retinue.models.limtm import LIMTM
from retinue.models.link_prior import LinkPrior
from retinue.models.plsa import PLSA
from retinue.posterior.run import Run
from retinue.results.document_fit import DocumentFit, Point

_TABLES_A_THREAD = 12  # of (documents + words) x topics, which a running restart holds, roughly


def fit_documents(
    source: Any,
    model: Any = None,
    *,
    links: Any = None,
    cores: int | None = None,
    progress: bool | None = None,
    checkpoint: FilePath | None = None,
    resume: DocumentFit | Run | FilePath | None = None,
    **given: Any,
) -> DocumentFit:
    """Fit a topic model to documents. `retinue.fit` comes here; see docs/documents.md.

    Parameters
    ----------
    source, links
        A `Corpus`, or anything that `read_documents` reads.
    model
        ``"limtm"`` (the default if there are links), ``"plsa"`` (the default if there are none),
        ``"link-prior"`` or ``"lda"``.
    checkpoint, resume
        As for graphs. Only ``link-prior`` and ``lda`` keep a checkpoint or can be resumed.
    **given
        ``num_topics`` (10), ``seed`` (0), and the model's settings.
    """
    cores = None if cores is None else require_count("cores", cores)
    corpus = source
    if links is not None or not isinstance(source, Corpus):
        from retinue.io.documents import read_documents

        corpus = read_documents(source, links)
    earlier, inherited = _earlier(resume)
    model = model or inherited.get("model") or ("limtm" if corpus.num_links else "plsa")
    if earlier and model != inherited["model"]:
        raise InputError(f"Cannot resume: the earlier run is of {inherited['model']}, not {model}.")
    placing = ("shards", "device", "cluster") if model == "lda" else ()
    running = {name: given.pop(name) for name in placing if name in given}
    running |= {"cores": cores, "progress": progress, "checkpoint": checkpoint}
    settings = complete(model, inherited | given)
    threads = cores or _usual_threads(corpus, settings)
    _check(corpus, settings, threads)
    sampling: dict[str, Any] = {"num_chains": 4, "num_sweeps": 200} if earlier is None else {}
    sampling |= {name: settings[name] for name in ("num_topics", "seed")}
    sampling |= {name: settings[name] for name in SAMPLING if name in settings}

    if model == "lda":
        own = {name: settings[name] for name in LDA_SETTINGS if name in settings}
        gibbs = retinue.fitting.entry.fit(
            corpus.to_graph(), "lda", resume=earlier, **own, **sampling, **running
        )
        settings |= {name: gibbs.settings[name] for name in LDA_SETTINGS + SAMPLING}
        return DocumentFit(corpus, settings, None, (), gibbs)
    best, restarts = _solve(corpus, settings, threads, progress)
    order = np.argsort(-best.parameters.pi, kind="stable")
    if model != "link-prior":
        point = Point(
            best.theta[:, order], best.parameters.beta.T[order], best.parameters.pi[order]
        )
        return DocumentFit(corpus, settings, point, restarts, None)
    kappa = corpus.num_tokens * best.parameters.pi * settings["xi"] / (1 - settings["xi"])
    pull = np.zeros_like(best.theta) if best.gamma is None else best.gamma * kappa
    prior = part(LinkPrior, settings | {"pull": pull[corpus.lengths > 0][:, order]})
    gibbs = retinue.fitting.entry.fit(
        corpus.to_graph(), prior, resume=earlier, **sampling, **running
    )
    settings |= {name: gibbs.settings[name] for name in SAMPLING}
    return DocumentFit(corpus, settings, None, restarts, gibbs)


def _table_bytes(corpus: Corpus, settings: dict[str, Any]) -> int:
    return 4 * (corpus.num_documents + corpus.num_words) * (settings["num_topics"] + 8)


def _usual_threads(corpus: Corpus, settings: dict[str, Any]) -> int:
    """Return how many restarts run at once: past two, only while they take a gigabyte in all."""
    affordable = 10**9 // (_TABLES_A_THREAD * _table_bytes(corpus, settings))
    return min(available_cores(), max(2, affordable))


def _check(corpus: Corpus, settings: dict[str, Any], cores: int) -> None:
    """Refuse what cannot be fitted, and warn of what may surprise."""
    if not corpus.num_tokens:
        raise InputError(
            "No document has any word left. Check which column is the text, lower "
            "--min-documents, or change --stop-words or --token-pattern."
        )
    if corpus.num_tokens > MAX_EDGES and settings["model"] in ("lda", "link-prior"):
        raise InputError(f"Gibbs sampling takes at most {MAX_EDGES:,} tokens. Use limtm or plsa.")
    restarts = settings.get("num_restarts", 0)
    table = _table_bytes(corpus, settings)
    require_memory(
        {
            "the size of the corpus": 3e8 + 40.0 * (corpus.counts.nnz + corpus.num_links),
            "--topics or --cores": table * (6 + _TABLES_A_THREAD * min(cores, restarts)),
            "--topics or --restarts": table * 3 * restarts,
        }
    )
    if settings.get("xi") and not corpus.num_links:
        message = f"There are no links for {settings['model']} to use. Give some, or use plsa."
        warnings.warn(message, stacklevel=4)
    if empty := int((corpus.lengths == 0).sum()):
        message = (
            f"{counted(empty, 'document')} of {corpus.num_documents:,} had no words, such as "
            f"{str(corpus.ids[corpus.lengths.argmin()])!r}. The topics given to them are their "
            "links', or else the whole corpus's."
        )
        warnings.warn(message, stacklevel=4)


def _solve(
    corpus: Corpus, settings: dict[str, Any], cores: int, progress: bool | None
) -> tuple[Solution, tuple[Restart, ...]]:
    search, linked = part(Search, settings), bool(settings.get("xi"))
    model = part(LIMTM, settings) if linked else part(PLSA, settings)
    surfer = part(Surfer, settings) if linked else None
    em = EM(model, corpus.counts, corpus.links, surfer, Expectation(corpus.counts))
    with progress_bar(progress, total=search.num_restarts, desc=model.name, unit="restart") as bar:
        best, restarts = em.solve(
            settings["num_topics"], search, settings["seed"], cores, bar.update
        )
    if best.record.change[-1] >= search.tolerance:
        message = f"EM had not settled after {counted(search.max_rounds, 'round')}."
        warnings.warn(f"{message} Raise `max_rounds`.", stacklevel=4)
    return best, restarts


def _earlier(resume: DocumentFit | Run | FilePath | None) -> tuple[Run | None, dict[str, Any]]:
    """Return the run to go on from, and the settings that it supplies besides its sampler's."""
    if resume is None:
        return None, {}
    if not isinstance(resume, DocumentFit | Run):
        with read_archive(resume) as (header, arrays):
            graph = header["kind"] == "graph"
            resume = (
                Run.from_archive(header, arrays, LinkPrior)
                if graph
                else DocumentFit.from_archive(header, arrays)
            )
    run = resume if isinstance(resume, Run) else getattr(resume.gibbs, "run", None)
    if run is None:
        raise InputError(
            f"Cannot resume a fit of {resume.settings['model']}: EM always starts afresh. "
            "Leave out --resume."
        )
    if isinstance(resume, Run):
        wanted = ("model", "num_topics", "seed", "a", "b", "eta")
        return run, {name: value for name, value in run.settings.items() if name in wanted}
    return run, {name: value for name, value in resume.settings.items() if name not in SAMPLING}
