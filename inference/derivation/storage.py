"""Where a derived sweep keeps its counts and data, and how it reads expressions from them.

Every array is flat. The axis that candidates run along is stored last, so that in LDA, say, one
word's counts in all the topics are read as a single run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from retinue.inference.derivation.expressions import (
    Entry,
    Expression,
    Source,
    apply,
    axes_of,
    data,
    entries,
    entry,
    evaluate,
    grid,
    parts,
    rewrite,
    tabulate,
    where,
)
from retinue.inference.derivation.terms import Structure, Term
from retinue.inference.derivation.visits import CANDIDATE, Plan
from retinue.inference.kernel.native import bump, get, i32, native, read, u32, write

Arrays = dict[str, Array]


class Storage:
    """The layout of a sweep's arrays. Each ends in ``spare`` entries, for a run to overhang."""

    def __init__(self, structure: Structure, plans: Sequence[Plan], spare: int) -> None:
        self.structure, self._spare = structure, spare
        self._rows: dict[Source, Source] = {}
        self._priors: dict[Source, Expression] = {}
        for table, concentration in structure.concentrations.items():
            rows = self._rows[table] = Source("table", f"rows of {table.name}", table.shape[:-1])
            axes = axes_of(table.shape)
            values = tabulate(concentration, axes)
            used = [axis for axis in axes if axis in parts(concentration)]
            compact = values[tuple(slice(None) if axis in used else 0 for axis in axes)]
            self._priors[table] = entry(data(compact), used)
            self._priors[rows] = entry(data(values.sum(axis=-1)), axes[:-1])

        self._last_axis: dict[Source, int] = {}
        for plan in sorted(plans, key=lambda plan: plan.num_options):  # the most options win
            factors = [self.predictive(each.term) for each in plan.dependents]
            for source, index in entries("table", *factors) + entries("data", *factors):
                if CANDIDATE in index:
                    self._last_axis[source] = index.index(CANDIDATE)
        self._fixed = cache(lambda source: self._flattened(source, source.values, np))

    def state(self, labels: Mapping[str, Array]) -> Arrays:
        """Return some labels, and the counts that follow from them, as a sweep keeps them."""
        state = {name: jnp.ravel(values).astype(i32) for name, values in labels.items()}
        for table, counts in count_draws(self.structure, labels).items():
            for source, n in (table, counts), (self._rows[table], counts.sum(-1, dtype=i32)):
                state[source.name] = self._flattened(source, n, jnp)
        return state

    def predictive(self, term: Term, proportional: bool = False) -> Expression:
        """Return a term's factor with its table integrated out, given the counts.

        If it need only be ``proportional``, a divisor that is the same for all candidates goes.
        """
        if term.cell is None:
            return where(term.when, term.factor, 1)
        table, cell = term.cell
        at = dict(zip(axes_of(table.shape), cell, strict=True)).get
        above, below = (
            apply(
                "add", Entry(source, cell[: len(source.shape)]), rewrite(self._priors[source], at)
            )
            for source in (table, self._rows[table])
        )
        if proportional and CANDIDATE not in (*parts(below), *parts(term.when)):
            below = 1
        return where(term.when, apply("divide", above, below), 1)

    def in_separate_rows(self, plan: Plan) -> bool:
        """Return whether each candidate has rows of its own, so that all can be weighed at once."""
        cells = [each.term.cell for each in plan.interacting if each.term.cell]
        if plan.option != CANDIDATE or len({cell.source for cell in cells}) < len(cells):
            return False
        return all(
            [d for d, part in enumerate(index) if CANDIDATE in parts(part)] == [last]
            and index[last] == CANDIDATE
            and self._last_axis.get(self._rows[table]) == last
            for table, index in cells
            for last in [self._last_axis.get(table, -1)]
        )

    def evaluate(self, expression: Expression, axes: Mapping[Any, Any], state: Arrays) -> Any:
        """Compute an expression at one value of each axis, or at a vector of all candidates."""

        def look_up(source: Source, _: Any, index: tuple[Any, ...]) -> Array:
            array = (
                jnp.asarray(self._fixed(source)) if source.kind == "data" else state[source.name]
            )
            address, run = self._address(source, index, axes.get(CANDIDATE))
            if run:
                return read(array, address, run)
            return array.at[address].get(mode="clip") if address.ndim else get(array, address)

        return evaluate(expression, axes, jnp, look_up)

    def add(self, cell: Entry, axes: Mapping[Any, Any], state: Arrays, amount: Array) -> Arrays:
        """Return a table's counts, with ``amount`` added to one cell and to its row."""
        index, changed = native(lambda: [self.evaluate(x, axes, state) for x in cell.at])(), {}
        index = [axes[x] if x == CANDIDATE else i for x, i in zip(cell.at, index, strict=True)]
        for source in cell.source, self._rows[cell.source]:
            counts = state[source.name]
            address, run = self._address(source, index[: len(source.shape)], axes[CANDIDATE])
            if run:
                before = native(partial(read, size=run))(counts, address)
                changed[source.name] = write(counts, address, before + amount)
            else:
                changed[source.name] = bump(counts, address, amount)
        return changed

    def _order(self, source: Source) -> list[int]:
        return sorted(range(len(source.shape)), key=lambda d: d == self._last_axis.get(source))

    def _flattened(self, source: Source, values: Any, xp: Any) -> Any:
        return xp.pad(values.transpose(self._order(source)).ravel(), (0, self._spare))

    def _address(self, source: Source, index: Sequence[Any], candidate: Any) -> tuple[Array, int]:
        """Return where an entry is, and 0; or the start and length of a run of all candidates."""
        order, address, run = self._order(source), u32(0), 0
        for d in order:
            address *= source.shape[d]
            if d == order[-1] and index[d] is candidate and candidate.ndim and not address.ndim:
                run = len(candidate)
            else:
                address += jnp.asarray(index[d]).astype(u32)
        return address, run


def on_device(expression: Expression, known: Mapping[Any, Any]) -> Any:
    """Compute an expression with JAX, at any number of values of its axes."""
    return evaluate(expression, known, jnp, lambda _, array, index: jnp.asarray(array)[index])


def count_draws(structure: Structure, labels: Mapping[str, Array]) -> dict[Source, Array]:
    """Return each table's counts, shaped as the table."""
    counts = {table: jnp.zeros(table.shape, i32) for table in structure.concentrations}
    for term in structure.terms:
        if term.cell:
            table, index = term.cell
            *cell, when = (at_each_draw(term, x, structure, labels) for x in (*index, term.when))
            counts[table] = (
                counts[table].at[tuple(x.astype(i32) for x in cell)].add(when.astype(i32))
            )
    return counts


def at_each_draw(
    term: Term, expression: Expression, structure: Structure, labels: Mapping[str, Array]
) -> Array:
    """Return an expression's value at each of a term's draws."""
    known = {label: labels[name].reshape(label.shape) for name, label in structure.labels.items()}
    values = on_device(expression, known | grid(term.axes, jnp))
    return jnp.broadcast_to(values, [axis.size for axis in term.axes])
