"""The two forms of a conditional, and the values that either is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from retinue.models.core.counts import Counts

Values = Mapping[str, Any]
_NONE: Values = {}


class Prior(NamedTuple):
    """A model's hyperparameters and constants, grouped by what each varies with.

    Each group is a dictionary, and any value can be read as an attribute: ``prior.alpha``. A
    conditional receives the prior of one edge, in which the arrays over readers, writers and edges
    have been replaced by that edge's own entries.

    Attributes
    ----------
    shared
        Single numbers.
    topic
        Arrays with an entry for each topic. Only these and the shared values can be learned.
    reader
        Arrays with an entry for each reader, or of shape (readers, topics).
    writer, edge
        Arrays with an entry for each writer, and for each edge.
    """

    shared: Values = _NONE
    topic: Values = _NONE
    reader: Values = _NONE
    writer: Values = _NONE
    edge: Values = _NONE

    def __getattr__(self, name: str) -> Any:
        for values in self:
            if name in values:
                return values[name]
        raise AttributeError(f"The prior has no value named {name!r}.")

    def plus(self, **scopes: Values) -> Prior:
        """Return this prior with more values, as in ``prior.plus(writer={"weight": ...})``."""
        return self._replace(**{s: {**getattr(self, s), **new} for s, new in scopes.items()})

    def updated(self, new: Values) -> Prior:
        """Return this prior with some of its values changed."""
        return Prior(
            *({name: new.get(name, old) for name, old in values.items()} for values in self)
        )

    def at(self, **indices: Any) -> Prior:
        """Pick out some readers, writers, edges or topics, as in ``prior.at(reader=3)``."""
        return self._replace(
            **{
                scope: {name: values[index] for name, values in getattr(self, scope).items()}
                for scope, index in indices.items()
            }
        )


class Conditional(Protocol):
    """Any function from the other edges' counts to an unnormalised weight for each label."""

    def __call__(self, counts: Counts, prior: Prior, /) -> Any: ...


Part = Callable[[Any, Prior], Any]


class Factors(NamedTuple):
    """A conditional that splits into parts, which lets the fast kernel run it::

        weight(k) = reader(n_rk) * (writer(n_kw) * topic(n_k) + background)

    Each part is a function of plain arithmetic that works element by element. Calling the
    factors gives their product, which is what the checks compare with the declared model.

    Attributes
    ----------
    reader
        A function of n_rk and the prior. It may use the prior's shared, topic and reader values.
    writer
        A function of n_kw and the prior that does not fall as n_kw grows. It may use the shared,
        writer and edge values.
    topic
        A function of n_k and the prior. It may use the shared and topic values.
    background
        A function of the prior alone. It may use the shared, writer and edge values.
    path
        A function that gives the weight of the popularity path. It receives the counts on that
        path, the prior (without its topic values), and the sum of the topics' weights.
    moves
        A function of the prior (without its topic values) that says whether to resample the edge.
    """

    reader: Part
    writer: Part
    topic: Part
    background: Callable[[Prior], Any] | None = None
    path: Callable[[Counts, Prior, Any], Any] | None = None
    moves: Callable[[Prior], Any] | None = None

    def __call__(self, counts: Counts, prior: Prior) -> Any:
        """Return the weight of each label."""
        if self.path is None:
            return self.topics(counts, prior)
        weights = self.topics(Counts(*(n[:-1] for n in counts)), prior)
        path = self.path(Counts(*(n[-1] for n in counts)), prior, weights.sum())
        arrays = weights.__array_namespace__()
        return arrays.append(weights, path)

    def topics(self, counts: Counts, prior: Prior) -> Any:
        """Return the weights of topics, given counts that leave out the popularity path."""
        return self.reader(counts.reader, prior) * self.phi(counts, prior)

    def phi(self, counts: Counts, prior: Prior) -> Any:
        """Return the writer's side of the product."""
        phi = self.writer(counts.writer, prior) * self.topic(counts.topic, prior)
        return phi if self.background is None else phi + self.background(prior)
