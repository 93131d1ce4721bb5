"""`fit` and `load`, the two ways to get a result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Literal, ParamSpec, Protocol, cast, overload

from retinue.data.corpus import Corpus
from retinue.data.graph import Graph
from retinue.errors import InputError
from retinue.fitting.cluster import Cluster
from retinue.fitting.corpus_fitting import fit_corpus
from retinue.fitting.graph_fitting import sample
from retinue.fitting.job import Job
from retinue.fitting.reasoning import wanted_reasons, with_reasons
from retinue.fitting.seeding import seeds_for
from retinue.fitting.tuning import choose_settings
from retinue.io.atomic import FilePath
from retinue.io.options import Options
from retinue.models.model import Model
from retinue.models.names import DOCUMENT_MODELS, WEIGHTED
from retinue.models.plsa import PLSA
from retinue.posterior.mode import Mode
from retinue.posterior.run import Run
from retinue.posterior.sampled import SampledCorpus
from retinue.posterior.saved import read_posterior, run_of
from retinue.results.base import Result
from retinue.results.document_fit import DocumentFit
from retinue.results.graph_fit import Fit, held_out_edges

P = ParamSpec("P")
_FOR_DOCUMENTS = (  # the options of `read_documents` that `read_edges` lacks
    *("ids", "vocabulary", "labels", "references", "link_options", "min_documents"),
    *("stop_words", "token_pattern", "tokenizer", "stem", "phrases", "phrase_threshold"),
)


class _Untyped(Protocol[P]):
    def __call__(self, graph: Any, *args: P.args, **kwargs: P.kwargs) -> Fit | DocumentFit: ...


class _Fitter(Protocol[P]):
    """Tells type checkers which result each kind of data gives, without repeating the keywords."""

    @overload
    def __call__(self, graph: Graph, *args: P.args, **kwargs: P.kwargs) -> Fit: ...
    @overload
    def __call__(self, graph: Corpus, *args: P.args, **kwargs: P.kwargs) -> DocumentFit: ...
    @overload
    def __call__(self, graph: Any, *args: P.args, **kwargs: P.kwargs) -> Fit | DocumentFit: ...


def _typed_by_data(function: _Untyped[P]) -> _Fitter[P]:
    return cast("_Fitter[P]", function)


@_typed_by_data
def fit(
    graph: Any,
    model: str | Model | PLSA | None = None,
    *,
    num_topics: int | Literal["auto"] | None = None,
    num_chains: int | None = None,
    num_sweeps: int | None = None,
    num_warmup: int | None = None,
    num_draws: int | None = None,
    seed: int | None = None,
    plain: bool | None = None,
    cores: int | None = None,
    shards: int | None = None,
    device: str | None = None,
    cluster: Cluster | None = None,
    progress: bool | None = None,
    watch: Any = None,
    checkpoint: FilePath | None = None,
    resume: Result | Run | FilePath | None = None,
    search: Mapping[str, Any] | None = None,
    goal: Literal["lists", "groups"] | None = None,
    budget: float | None = None,
    validation: Any = None,
    reasons: bool | str | Sequence[str] | None = None,
    links: Any = None,
    seeds: Any = None,
    **settings: Any,
) -> Fit | DocumentFit:
    """Fit a topic model to a graph, which gives a `Fit`, or to documents: a `DocumentFit`.

    Parameters
    ----------
    graph
        A `Graph`, or anything that `read_edges` reads. For documents: a `Corpus`, or with ``links``
        or a model of documents, anything that `read_documents` reads.
    model
        The name of a built-in model, or a model object such as ``LIMTM(xi=0.3)`` or one of your
        own. By default ``"polya-w"`` for a graph, and for documents ``"limtm"`` if they have links
        and ``"plsa"`` if not. With ``weights``, such as ``"values"``, it is ``"polya-w+wlda-w"``.
    num_topics
        By default, a number that suits the graph. ``"auto"`` chooses on held-out edges.
    num_chains
        By default, a number that suits the graph. Predictions average over chains, and gain more
        from them than from sweeps.
    num_sweeps, num_warmup
        Each chain's sweeps in all, and how many of them come before any draw (half). By default
        the chains run for 100 sweeps, and then for 200 or 400 if they have not settled.
    num_draws
        How many draws each chain keeps (5), evenly spaced after warm-up.
    seed
        0 by default. The same seed gives the same fit on any number of cores.
    plain
        If true, only sweep, one label at a time. By default a chain opens with extra topics, merges
        them in warm-up, and also moves whole blocks of edges, wherever those moves are exact.
    cores
        How many cores to use. By default, all.
    shards
        How many cores each chain runs on: 1 by default. More make the sampler approximate.
    device
        ``"cpu"`` by default. ``"gpu"`` runs ``lda`` or an exact polya model on another exact
        sampler, which needs more sweeps.
    cluster
        The other processes that make this same call. They share out the shards if there are any,
        and otherwise the chains. Each returns the fit that one process would.
    progress
        Whether to show a progress bar. By default, in a terminal or a notebook.
    watch
        Held-out edges, a few of whose probabilities are traced for the diagnostics. By default,
        likely pairs that are not in the graph.
    checkpoint
        A file that keeps the work so far. If it holds this same run, sampling goes on from there.
        If it holds another, the fit is refused and the file is left alone.
    resume
        An earlier fit or checkpoint to go on from, which also supplies any setting left out.
        It may be given more chains or more sweeps, and with more sweeps another warm-up and draws.
    search
        A record, in plain JSON, of how the settings were chosen. It is kept with the fit.
    goal
        With ``num_topics="auto"``: ``"lists"`` chooses the settings that recommend best, and is the
        default for a graph. ``"groups"`` finds how many topics the data supports, and is the only
        goal for documents.
    budget
        With the goal of lists: about how many seconds to take, on two cores.
    validation
        With ``num_topics="auto"``: the edges on which to compare settings. They are not fitted.
        By default a tenth of the graph's own is held out, and if they have times, the latest.
    reasons
        Further reasons to follow: some of ``"back"``, ``"neighbours"`` and ``"similar"``, True for
        those that suit the graph, or False for none. Their weights are learned on held-out edges.
        By default there are none, but ``"auto"`` adds those that help.
    links
        The links between documents, as `read_documents` takes them.
    seeds
        Writers or words that some topics are about, as in ``{"games": ["minecraft", "steam"]}``.
        Those topics come first and keep their names. For prior counts of your own choice, give
        ``{"games": {"steam": 50}}``, or a table or file of topic, member and weight.
    **settings
        The model's own, such as ``rule``, ``alpha``, ``beta``, ``lambda1`` or ``path_share``;
        and the options of `read_edges` or `read_documents`, if ``graph`` is still to be read.

    Examples
    --------
    >>> graph = retinue.planted_graph().graph
    >>> fit = retinue.fit(graph, "lda", alpha=0.1, num_topics=5, num_sweeps=10)
    >>> fit.settings["model"], fit.num_topics
    ('lda', 5)
    """
    earlier = run_of(resume.posterior) if isinstance(resume, Result) else resume
    job = Job(
        cores=cores, progress=progress, cluster=cluster, checkpoint=checkpoint, resume=earlier
    )
    keywords = [*(field.name for field in fields(Options)), *_FOR_DOCUMENTS]
    reading = {name: settings.pop(name) for name in keywords if name in settings}
    settings |= _given(num_topics=num_topics, num_chains=num_chains, num_sweeps=num_sweeps)
    settings |= _given(num_warmup=num_warmup, num_draws=num_draws, seed=seed)
    settings |= _given(plain=plain, shards=shards, device=device)
    for name, value in _given(goal=goal, budget=budget, validation=validation).items():
        if num_topics != "auto" and not (name == "validation" and reasons):
            raise InputError(f'`{name}` is for `num_topics="auto"`. Give both, or neither.')
        settings[name] = value

    of_documents = isinstance(model, PLSA) or model in DOCUMENT_MODELS
    of_documents |= any(name in reading for name in _FOR_DOCUMENTS)
    if isinstance(graph, Corpus) or links is not None or of_documents:
        for name in _given(validation=validation, reasons=reasons):
            raise InputError(f"`{name}` is for the edges of a graph. Leave it out for documents.")
        settings |= _given(watch=watch)  # a model of documents refuses it
        corpus = _as_corpus(graph, links, reading)
        settings |= {} if seeds is None else {"seeds": seeds_for(corpus, seeds)}
        return DocumentFit(*fit_corpus(corpus, model, settings, job))
    assert not isinstance(model, PLSA)
    if cluster is not None and not isinstance(graph, Graph):
        reading.setdefault("low_memory", True)
    graph = as_graph(graph, **reading)
    settings |= {} if seeds is None else {"seeds": seeds_for(graph, seeds)}
    if model is None and resume is None and "weights" in settings:
        model = WEIGHTED
    if validation is not None:
        settings["validation"] = held_out_edges(graph, validation)
    names, held_out = wanted_reasons(graph, reasons, settings, job), settings.get("validation")
    if num_topics == "auto":
        settings, search = choose_settings(graph, model, settings, job, with_reasons=names is None)
    settings.pop("validation", None)
    watched = None if watch is None else held_out_edges(graph, watch)
    posterior = sample(graph, model, settings, job, watched, search)
    return Fit(with_reasons(posterior, names, held_out, job))


def load(path: FilePath, model: type[Model] | Model | None = None) -> Fit | DocumentFit:
    """Open a saved fit.

    Parameters
    ----------
    model
        For a fit of a model of your own, its class. A fit file holds settings, but no code.

    Examples
    --------
    >>> fit = retinue.fit(retinue.planted_graph().graph, num_topics=5, num_sweeps=10)
    >>> fit.save("planted.fit")
    >>> retinue.load("planted.fit").topics().equals(fit.topics())
    True
    """
    posterior, settings = read_posterior(path, model)
    if isinstance(posterior, Mode | SampledCorpus):
        return DocumentFit(posterior, settings)
    if not posterior.run.finished:
        raise InputError(
            f"{path} is the checkpoint of an unfinished fit. To finish it, fit again with `resume`."
        )
    return Fit(posterior)


def as_graph(source: Any, **options: Any) -> Graph:
    """Return ``source`` as a graph, without importing the readers if it is one."""
    if isinstance(source, Graph) and not options:
        return source
    from retinue.io.edges import read_edges

    return read_edges(source, **options)


def _as_corpus(source: Any, links: Any, options: Mapping[str, Any]) -> Corpus:
    if isinstance(source, Corpus) and links is None and not options:
        return source
    from retinue.io.documents import read_documents

    return read_documents(source, links, **options)


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}
