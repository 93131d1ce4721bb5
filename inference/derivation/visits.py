"""Planning a visit to one label: which draws depend on it, worked out once for all the labels.

A plan's terms are written over three axes: `LABEL`, the position of the label in its flattened
site; `CANDIDATE`, the value that it might take; and `DRAW`, for a label with several draws.
Whatever depends on data alone is tabulated, so that the sampler reads it with one look-up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from retinue.arrays import Vector, count, starts
from retinue.inference.derivation.expressions import (
    Axis,
    Entry,
    Expression,
    Operation,
    Source,
    apply,
    data,
    entries,
    entry,
    evaluate,
    ravel,
    tabulate,
    unravel,
    where,
)
from retinue.inference.derivation.terms import Structure, Term

# Their sizes vary from site to site, and nothing is simplified on the strength of these.
LABEL, DRAW, CANDIDATE = (Axis(name, 2**31) for name in ("label", "draw", "candidate"))
_MOST_CELLS = 10**8  # of fixed probabilities, that are searched for zeros


class Dependents(NamedTuple):
    """The draws of one term that depend on each label.

    Label i has those from ``first[i]`` up to ``first[i + 1]``, along `DRAW`. If no label has more
    than one, ``first`` is None and the term is written over `LABEL` alone.
    """

    term: Term
    first: Source | None


class Plan(NamedTuple):
    """How to resample the labels of one site.

    Attributes
    ----------
    label
        The site, flattened.
    num_options, option
        How many values a label chooses among, and the value that `CANDIDATE` stands for. Values
        that fixed probabilities rule out are skipped, such as the authors of other documents.
    """

    label: Source
    dependents: list[Dependents]
    num_options: int
    option: Expression

    @property
    def interacting(self) -> list[Dependents]:
        """The terms in which a label can have several draws from one table."""
        uses = Counter(term.cell.source for term, _ in self.dependents if term.cell)
        return [
            each
            for each in self.dependents
            if each.first or (each.term.cell and uses[each.term.cell.source] > 1)
        ]


def plan_visits(structure: Structure) -> list[Plan]:
    """Return a plan for each site of labels, in the function's order."""
    flat = {
        label: Source("label", label.name, (prod(label.shape),), num_values=label.num_values)
        for label in structure.labels.values()
    }

    def flattened(part: Expression) -> Expression | None:
        if isinstance(part, Entry) and part.source in flat:
            return Entry(flat[part.source], (ravel(part.at, part.source.shape),))
        return None

    terms, plans = [term.rewritten(flattened) for term in structure.terms], []
    for label in flat.values():
        shared: list[Source] = []
        dependents = [_dependents(label, term, shared) for term in terms if term.reads(label)]
        plans.append(Plan(label, dependents, *_options(label, dependents)))
    return plans


def _dependents(label: Source, term: Term, shared: list[Source]) -> Dependents:
    (num_labels,), shape = label.shape, [axis.size for axis in term.axes]
    num_draws, reads = prod(shape), term.reads(label)
    owners = np.stack([tabulate(read.at[0], term.axes).ravel() for read in reads])
    pairs = np.sort(owners * num_draws + np.arange(num_draws), axis=None)
    owner, draw = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], num_draws)
    sizes = count(owner, num_labels)
    single = sizes.max() == 1
    if single:  # a label with no draw is given the first, and told to pass over it
        draw = count(owner, num_labels, draw).astype(int)
    axis, present = (LABEL, entry(data(sizes > 0), (LABEL,))) if single else (DRAW, True)
    at = dict(zip(term.axes, unravel(Entry(data(draw), (axis,)), shape), strict=True))
    term = term.rewritten(at.get)

    def folded(part: Expression) -> Expression | None:
        if entries("label", part) or entries("table", part):
            return None
        return _column(evaluate(part, {axis: np.arange(len(draw))}), axis, shared)

    def with_candidate(part: Expression) -> Expression | None:
        if not isinstance(part, Entry) or part.source is not label:
            return None
        return where(len(reads) == 1 or apply("equal", part.at[0], LABEL), CANDIDATE, part)

    term = term.rewritten(folded).rewritten(with_candidate)
    when = apply("logical_and", present, term.when)
    return Dependents(
        Term(term.site, (axis,), when, term.factor), None if single else data(starts(sizes))
    )


def _column(values: Vector, axis: Axis, shared: list[Source]) -> Expression:
    """Return ``values[axis]``, sharing the array with any equal one that was met before."""
    if values.dtype.kind == "i" and np.array_equal(values, np.arange(len(values))):
        return axis
    for source in shared:
        if source.values.dtype == values.dtype and np.array_equal(source.values, values):
            return entry(source, (axis,))
    shared.append(data(values))
    return entry(shared[-1], (axis,))


def _options(label: Source, dependents: Sequence[Dependents]) -> tuple[int, Expression]:
    """Return how many values a label can take, and the value of each option."""
    for term, first in dependents:
        weight = where(term.when, term.factor, 1)
        if first or term.cell or entries("label", weight):
            continue
        # Labels with the same data, such as those of one document, have the same options.
        groups = np.zeros(label.shape, int)
        for column in _columns(weight):
            own = np.unique(evaluate(column, {LABEL: np.arange(len(groups))}), return_inverse=True)[
                1
            ]
            groups = np.unique(groups * (own.max() + 1) + own, return_inverse=True)[1]
        examples = np.unique(groups, return_index=True)[1]
        if len(examples) * label.num_values > _MOST_CELLS:
            continue
        known = {LABEL: examples[:, None], CANDIDATE: np.arange(label.num_values)}
        closed = np.broadcast_to(evaluate(weight, known) == 0, (len(examples), label.num_values))
        most = int((~closed).sum(axis=1).max())
        if 0 < most <= label.num_values // 2:  # a shorter list is padded with closed values
            options = np.argsort(closed, axis=1, kind="stable")[:, :most]
            return most, entry(data(options), (entry(data(groups), (LABEL,)), CANDIDATE))
    return label.num_values, CANDIDATE


def _columns(expression: Expression) -> Iterator[Expression]:
    """Yield the parts through which an expression depends on `LABEL`."""
    if expression == LABEL or (isinstance(expression, Entry) and expression.at == (LABEL,)):
        yield expression
    elif isinstance(expression, Entry | Operation):
        for part in expression[1]:
            yield from _columns(part)
