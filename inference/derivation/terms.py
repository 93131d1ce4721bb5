"""A model's joint density as a product of terms, each a cell of a table or a known number."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist

from retinue.inference.derivation.expressions import (
    Axis,
    Entry,
    Expression,
    Index,
    Operation,
    Source,
    apply,
    axes_of,
    bounds,
    data,
    entries,
    rewrite,
    tabulate,
    where,
)
from retinue.inference.derivation.jaxprs import LONGEST, Lazy, Unreadable, choose, interpret
from retinue.inference.derivation.tracing import BERNOULLI, TABLES, Program, Traced


class Term(NamedTuple):
    """One factor of the probability of every draw at a site.

    In LDA the site ``w`` has the one term ``phi[z[i], word[i]]``. With a switch it has two:
    that one when ``x[i] == 0``, and ``common[word[i]]`` when ``x[i] == 1``.

    Attributes
    ----------
    axes
        They run over the site's draws.
    when
        Whether a draw has this factor.
    factor
        A cell of a table, or an expression of data and labels alone.
    """

    site: str
    axes: tuple[Axis, ...]
    when: Expression
    factor: Expression

    @property
    def cell(self) -> Entry | None:
        """The factor, if it is a cell of a table."""
        return next(iter(entries("table", self.factor)), None)

    def reads(self, label: Source) -> list[Entry]:
        """Return the entries of a site of labels on which a draw's factor depends."""
        return [each for each in entries("label", self.when, self.factor) if each.source is label]

    def rewritten(self, rule: Any) -> Term:
        """Return this term with `rewrite` applied to its expressions."""
        return self._replace(when=rewrite(self.when, rule), factor=rewrite(self.factor, rule))


class Structure(NamedTuple):
    """The sites of labels, each table's concentration (over `axes_of` its shape), and the terms."""

    labels: dict[str, Source]
    concentrations: dict[Source, Expression]
    terms: list[Term]


def read_structure(traced: Traced, program: Program) -> Structure:
    """Read the terms off a traced function, or refuse it."""
    found, sources = Structure({}, {}, []), dict[str, Source]()

    def latent(name: str, index: Index) -> Expression:
        return Entry(sources[name], (*index, 1) if traced.sites[name].law is dist.Beta else index)

    inputs = [Lazy.of(_named(constant, traced)) for constant in program.closed.consts]
    for name in traced.latent:
        inputs.append(Lazy(traced.sites[name].shape, partial(latent, name), frozenset([name])))
    outputs = interpret(program.closed.jaxpr, inputs)
    described = jax.tree.unflatten(jax.tree.structure(program.outputs), outputs)

    for name, (law, shape, observed) in traced.sites.items():
        given = described[name]
        try:
            if 0 in shape:
                raise Unreadable("is empty")
            if law not in TABLES:
                if not observed:
                    label = Source("label", name, shape, num_values=_num_values(law, given))
                    sources[name] = found.labels[name] = label
                found.terms.extend(_terms(name, law, axes_of(shape), given, observed))
            elif not observed:
                sources[name] = Source("table", name, (*shape, 2) if law is dist.Beta else shape)
                found.concentrations[sources[name]] = _concentration(sources[name], given)
            else:  # an observed table is data, whose density must not depend on anything
                _require_fixed("is observed, with parameters that depend", *_arrays(given))
        except Unreadable as reason:
            raise traced.refusal(name, str(reason)) from None
    return found


def _concentration(table: Source, given: dict[str, Any]) -> Expression:
    axes = axes_of(table.shape)
    _require_fixed("must have a fixed concentration, but depends", *_arrays(given, but="value"))
    if any(not tabulate(mask.at(own := axes_of(mask.shape)), own).all() for mask in given["masks"]):
        raise Unreadable("is masked, which leaves rows of it with no prior")
    if "concentration" in given:
        concentration = given["concentration"].broadcast(axes)
    else:
        each = [given[f"concentration{outcome}"].broadcast(axes[:-1]) for outcome in (0, 1)]
        concentration = choose(axes[-1], each)
    values = tabulate(concentration, axes)
    if not 0 < values.min() <= values.max() < np.inf:
        raise Unreadable(
            "has a concentration that is not positive and finite. To close a cell, give it a tiny "
            "one, such as 1e-10"
        )
    return concentration


def _num_values(law: type, given: dict[str, Any]) -> int:
    if law is not dist.DiscreteUniform:
        return 2 if law in BERNOULLI else given["probs"].shape[-1]
    _require_fixed("must have fixed bounds, but depends", given["low"], given["high"])
    low, high = (
        tabulate(x.at(own := axes_of(x.shape)), own) for x in (given["low"], given["high"])
    )
    if low.min() < 0:
        raise Unreadable("can be negative, and labels count from 0")
    return int(high.max()) + 1


def _terms(
    name: str, law: type, axes: tuple[Axis, ...], given: dict[str, Any], observed: bool
) -> Iterator[Term]:
    """Yield the terms of a site of draws."""
    value = given["value"].broadcast(axes)
    masks = (mask.broadcast(axes) for mask in given["masks"])
    present = reduce(partial(apply, "logical_and"), [True, *masks])
    if entries("table", value, present):
        raise Unreadable("has a value or a mask that depends on a table")
    if observed and not given["value"].sites and not entries("label", present):
        seen = tabulate(value, axes)[tabulate(present, axes).astype(bool)]
        if len(odd := seen[(seen < 0) | (seen >= _num_values(law, given)) | (seen % 1 != 0)]):
            raise Unreadable(
                f"observes {odd[0]}, but its values run from 0 to {_num_values(law, given) - 1}"
            )
    for when, factor in _factors(present, _probability(law, given, axes, value)):
        term = Term(name, axes, when, factor).rewritten(_with_fixed_indices)
        if term.when != 0 and term.factor != 1:
            yield term


def _probability(law: type, given: dict[str, Any], axes: Index, value: Expression) -> Expression:
    """Return the probability that a draw takes its value."""
    if law is dist.DiscreteUniform:
        low, high = given["low"].broadcast(axes), given["high"].broadcast(axes)
        inside = apply("equal", apply("clip", value, low, high), value)
        return where(inside, apply("divide", 1, apply("add", apply("subtract", high, low), 1)), 0)
    if law in BERNOULLI:
        success = given["probs"].broadcast(axes)
        return where(apply("equal", value, 1), success, apply("subtract", 1, success))
    index = (*axes, apply("clip", value, 0, given["probs"].shape[-1] - 1))
    match "logits" in given and given["logits"].broadcast(index):
        case Operation("log", (probability,)) if entries("table", probability):
            return probability  # if it needed normalising, the function's own density will say so
    return given["probs"].broadcast(index)


def _factors(when: Expression, probability: Expression) -> Iterator[tuple[Expression, Expression]]:
    """Split a probability into cells of tables and known numbers, each with when it applies."""
    tables = entries("table", probability)
    match probability:
        case _ if not tables or tables == [probability]:
            yield when, probability
        case Operation("where", (condition, x, y)) if not entries("table", condition):
            yield from _factors(apply("logical_and", when, condition), x)
            yield from _factors(apply("logical_and", when, apply("logical_not", condition)), y)
        case Operation("multiply", (x, y)):
            yield from _factors(when, x)
            yield from _factors(when, y)
        case Operation("divide", (x, y)) if not entries("table", y):
            yield from _factors(when, apply("multiply", x, apply("divide", 1, y)))
        case Operation("add" | "subtract") if switches := _switches(probability):
            # A sum such as x * common + (1 - x) * phi[z] is one cell at each value of x.
            cases = range(int(bounds(switch := switches[0])[1]) + 1)
            each = [rewrite(probability, {switch: case}.get) for case in cases]
            yield from _factors(when, choose(switch, each))
        case _:
            names = " and ".join(sorted({each.source.name for each in tables}))
            raise Unreadable(
                f"has probabilities that are computed from {names}, not picked from a row, so "
                f"{names} cannot be integrated out. Write a mixture with a label that picks the row"
            )


def _switches(expression: Expression) -> list[Entry]:
    """Return the labels and yes-or-no data that an expression uses outside a table's index."""
    outside = rewrite(
        expression, {cell: Axis("cell", 3) for cell in entries("table", expression)}.get
    )
    labels = [each for each in entries("label", outside) if each.source.num_values <= LONGEST]
    flags = [each for each in entries("data", outside) if np.isin(each.source.values, (0, 1)).all()]
    return labels + flags


def _with_fixed_indices(part: Expression) -> Expression | None:
    """Write ``z[d, y[i]]`` as a choice among ``z[d, 0]``, ``z[d, 1]``, and so on.

    Which labels a draw can depend on is then known before any are drawn.
    """
    if not isinstance(part, Entry) or part.source.kind != "label":
        return None
    for d, size in enumerate(part.source.shape):
        if entries("label", part.at[d]):
            if size > LONGEST:
                raise Unreadable(
                    f"uses a label to pick among more than {LONGEST} labels of {part.source.name}"
                )
            each = [Entry(part.source, (*part.at[:d], n, *part.at[d + 1 :])) for n in range(size)]
            return rewrite(choose(part.at[d], each), _with_fixed_indices)
    return part


def _arrays(given: dict[str, Any], but: str = "") -> list[Lazy]:
    return [*given["masks"], *(x for name, x in given.items() if name not in ("masks", but))]


def _require_fixed(complaint: str, *arrays: Lazy) -> None:
    if sites := sorted(set().union(*(array.sites for array in arrays))):
        raise Unreadable(f"{complaint} on {' and '.join(sites)}")


def _named(constant: Any, traced: Traced) -> Source:
    """Return a constant of the program, with the user's name and precision if it is theirs."""
    if jnp.issubdtype(constant.dtype, jax.dtypes.prng_key):
        constant = jax.random.key_data(constant)
    candidates = [traced.arguments]
    if inspect.isfunction(traced.model):
        candidates += inspect.getclosurevars(traced.model)[:2]  # type: ignore[arg-type]
    for name, value in (item for scope in candidates for item in scope.items()):
        alike = hasattr(value, "__array__") and np.shape(value) == constant.shape
        alike = alike and _kind(value) == _kind(constant)
        if alike and np.array_equal(np.asarray(value, constant.dtype), constant):
            return data(np.array(value), name)
    return data(np.array(constant))


def _kind(array: Any) -> str:
    return getattr(getattr(array, "dtype", None), "kind", "")
