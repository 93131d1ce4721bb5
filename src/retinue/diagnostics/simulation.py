"""Graphs drawn from a model's declaration, with the truth behind them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro import handlers

from retinue.arrays import AnyArray, Matrix, Vector, frozen, rows_to_one, starts
from retinue.data.graph import Graph
from retinue.data.ids import Ids
from retinue.data.reading import Reading
from retinue.diagnostics.replicas import draw_edges
from retinue.errors import InputError, require_count
from retinue.inference.checks.declared import Declared, double_precision
from retinue.inference.checks.small_programs import quick_jit
from retinue.limits import MAX_EDGES, MAX_TOPICS
from retinue.machine.forks import require_unforked
from retinue.machine.memory import require_memory
from retinue.models.model import Model
from retinue.models.names import DEFAULT, model_named
from retinue.posterior.run import Problem

_SIZES = {"num_readers": 400, "num_writers": 600, "num_edges": 12_000}
_BYTES_A_SHARE = 120  # JAX's Gamma sampler holds several numbers for each one that it draws


@dataclass(frozen=True, eq=False)
class Simulation:
    """A graph that `retinue.simulate` drew, and the truth behind it.

    Attributes
    ----------
    graph
        The edges. A reader may pick a writer more than once, and every copy is kept.
    theta
        Each reader's shares of the topics, with a row for each of ``graph.readers``.
    phi
        Each topic's shares of the writers, with a column for each of ``graph.writers``. A writer
        whom nobody picked is not in the graph, so a row can sum to less than one.
    labels
        Each edge's topic, in the order of ``graph.to_frame()``. K is the popularity path.
    sites
        Every other value that the declaration drew, by name, such as a learned ``alpha``.
    """

    graph: Graph
    theta: Matrix = field(repr=False)
    phi: Matrix = field(repr=False)
    labels: Vector = field(repr=False)
    sites: Mapping[str, AnyArray] = field(repr=False)


def simulate(
    model: str | Model | None = None,
    *,
    num_topics: int = 5,
    num_readers: int | None = None,
    num_writers: int | None = None,
    num_edges: int | None = None,
    like: Graph | None = None,
    seed: int = 0,
    **settings: Any,
) -> Simulation:
    """Draw a graph from a model, by running the generative story that it declares.

    A model says whom a reader follows, but not how many. Those numbers come from a template graph,
    and so do the degrees in any prior that depends on them, such as the popularity in ``polya-w``.
    The writers' degrees in the result scatter around the template's.

    Parameters
    ----------
    model
        The name of a built-in model, or a model object. By default ``"polya-w"``.
    num_topics
        The number of topics.
    num_readers, num_writers, num_edges
        The size of the template: by default 400, 600 and 12,000. Its readers have equal numbers
        of edges, and its writers' popularity follows Zipf's law.
    like
        A graph to use as the template instead. The result has its ids.
    seed
        The same seed gives the same graph.
    **settings
        The model's own, as in `retinue.fit`. A prior that a fit would learn, such as ``alpha``, is
        drawn from its own prior unless it is given.

    Examples
    --------
    >>> truth = retinue.simulate("lda", num_topics=3, alpha=0.1, beta=0.05)
    >>> truth.graph.num_edges, truth.theta.shape
    (12000, (400, 3))
    """
    if not isinstance(model, Model):
        model = model_named(DEFAULT if model is None else model, **settings)
    elif settings:
        raise InputError(f"Give {', '.join(settings)} to the model when you make it.")
    given = {"num_readers": num_readers, "num_writers": num_writers, "num_edges": num_edges}
    sizes = {name: size for name, size in given.items() if size is not None}
    if like is not None and (sizes or not isinstance(like, Graph)):
        raise InputError("`like` must be a Graph, as from read_edges. It sets all of the sizes.")
    like = template(**(_SIZES | sizes)) if like is None else like
    num_topics = require_count("num_topics", num_topics, high=MAX_TOPICS)
    rng = np.random.default_rng(require_count("seed", seed, 0, 2**63 - 1))

    choices, topics, sites = PriorDraws(Problem(like, model, num_topics)).draw(rng)
    labels, writer = draw_edges(rng, choices, topics, like.reader)
    order = np.lexsort((writer, like.reader))
    reading = Reading(f"a simulation of {model.name}", rows=like.num_edges, keep_repeats=True)
    graph = Graph.from_codes(like.reader, writer[order], like.readers, like.writers, reading)
    theta, phi = rows_to_one(choices[:, :num_topics]), topics[:num_topics, np.unique(writer)]
    others = {name: value for name, value in sites.items() if name not in ("theta", "phi")}
    return Simulation(graph, frozen(theta), frozen(phi), frozen(labels[order]), others)


class PriorDraw(NamedTuple):
    """All that a declaration draws before it comes to the edges.

    Attributes
    ----------
    choices
        p(label | reader), of shape (readers, labels).
    topics
        p(writer | label), of shape (labels, writers).
    sites
        The values of the latent sites, by name.
    """

    choices: Matrix
    topics: Matrix
    sites: dict[str, AnyArray]


class PriorDraws:
    """A model's declaration, compiled to run as far as the laws of its edges.

    Run to its end, a declaration would make a table of edges by writers. But all of a reader's
    edges share one law of the label, and all of a label's edges share one law of the writer. So
    only the first and the last edge of each are read, and the compiler drops the work on the rest.
    """

    def __init__(self, problem: Problem) -> None:
        require_unforked("JAX")
        self._name, data = problem.model.name, problem.data
        shares = (data.num_readers + data.num_writers) * (data.num_topics + 1)
        require_memory({"`num_topics`": shares * _BYTES_A_SHARE})
        declared = Declared(problem.model, data, problem.prior)
        if not declared.generative:
            raise InputError(
                f"{self._name} weights its edges or has factors, so no story generates its graphs. "
                "Simulate from the model that it is based on."
            )
        if data.num_edges < declared.num_labels:
            raise InputError("There are too few edges for so many topics. Lower `num_topics`.")
        first, labels = starts(data.follows), np.arange(data.num_edges) % declared.num_labels
        last = np.arange(data.num_edges - declared.num_labels, data.num_edges)
        of_readers = np.stack([first[:-1], first[1:] - 1])
        of_labels = np.stack([np.arange(declared.num_labels), last[np.argsort(labels[last])]])

        def tell(seed: Any) -> tuple[Any, Any, dict[str, Any]]:
            story = handlers.seed(declared.story, jax.random.key(seed))
            sites = handlers.trace(handlers.substitute(story, {declared.label: labels})).get_trace()
            latent = [name for name, site in declared.latent.items() if not site.auxiliary]
            return (
                _rows(sites[declared.label]["fn"], of_readers, data.num_edges),
                _rows(sites[declared.observed[0]]["fn"], of_labels, data.num_edges),
                {name: sites[name]["value"] for name in latent},
            )

        self._tell = quick_jit(tell)

    def draw(self, rng: np.random.Generator) -> PriorDraw:
        """Tell the story once."""
        with double_precision():
            choices, topics, sites = jax.device_get(self._tell(rng.integers(2**63)))
        if not (np.allclose(*choices) and np.allclose(*topics)):
            raise InputError(
                f"{self._name} cannot be simulated: an edge's label must depend only on its "
                "reader, and its writer only on its label."
            )
        return PriorDraw(choices[0], topics[0], sites)


def _rows(law: Any, edges: Matrix, num_edges: int) -> Any:
    """Return the probabilities of some edges under a categorical law."""
    probs = getattr(law, "base_dist", law).probs  # a plate wraps a law that all edges share
    return jax.numpy.broadcast_to(probs, (num_edges, probs.shape[-1]))[edges]


def template(num_readers: int, num_writers: int, num_edges: int) -> Graph:
    """Return a graph with the wanted degrees. Who follows whom in it does not matter."""
    num_readers = require_count("num_readers", num_readers)
    num_writers = require_count("num_writers", num_writers)
    num_edges = require_count("num_edges", num_edges, max(num_readers, num_writers), MAX_EDGES)
    require_memory({"`num_edges`": 100.0 * num_edges})
    zipf = np.cumsum(1 / np.arange(10, num_writers + 10))  # about ten writers lead the ranking
    extra = np.diff(np.rint(zipf / zipf[-1] * (num_edges - num_writers)), prepend=0).astype(int)
    readers, reader = Ids.encode(np.arange(num_edges) % num_readers)
    writers, writer = Ids.encode(np.repeat(np.arange(num_writers), 1 + extra))
    return Graph.from_codes(reader, writer, readers, writers, Reading(keep_repeats=True))
