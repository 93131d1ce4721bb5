"""Formulas for one entry of an array, such as ``phi[z[i], word[i]]``.

An expression is a number, an `Axis` (``i``), an `Entry` of an array (``z[i]``) or an `Operation`
on other expressions. `entry` and `apply` build them, and simplify as they go.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, Literal, NamedTuple

import numpy as np

from retinue.arrays import AnyArray


@dataclass(frozen=True, eq=False)
class Source:
    """An array that expressions index: fixed data, a site of labels, or a table.

    Data have ``values``, and labels take ``num_values`` values. A table's last axis runs over
    outcomes, so a Beta site has one more axis here than in NumPyro, for the outcomes 0 and 1.
    """

    kind: Literal["data", "label", "table"]
    name: str
    shape: tuple[int, ...]
    values: AnyArray = field(default_factory=lambda: np.empty(0), repr=False)
    num_values: int = 0

    @cached_property
    def bounds(self) -> tuple[Any, Any]:
        """The least and the greatest value of an entry."""
        if self.kind == "label":
            return 0, self.num_values - 1
        if self.values.size:
            return self.values.min().item(), self.values.max().item()
        return -inf, inf


class Axis(NamedTuple):
    """An index that runs from 0 to ``size - 1``."""

    name: str
    size: int


class Entry(NamedTuple):
    """``source[index]``."""

    source: Source
    at: tuple[Expression, ...]


class Operation(NamedTuple):
    """A function applied entry by entry. Its name is NumPy's, or a key of `_OTHER_FUNCTIONS`."""

    name: str
    arguments: tuple[Expression, ...]


Expression = float | Axis | Entry | Operation
Index = tuple[Expression, ...]

_OTHER_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "to_integer": lambda xp, x: xp.asarray(x).astype(int),
    "logistic": lambda xp, x: 1 / (1 + xp.exp(-x)),
}


def data(values: Any, name: str = "") -> Source:
    """Return a source that holds fixed values."""
    values = np.asarray(values)
    if values.dtype == np.float32 and not values.ndim:
        values = np.asarray(float(str(values)))  # 0.3 as it was written, and not 0.30000001
    if values.dtype.kind != "b":
        values = values.astype(float if values.dtype.kind == "f" else int, copy=False)
    return Source("data", name, values.shape, values)


def axes_of(shape: Sequence[int], prefix: str = "axis") -> tuple[Axis, ...]:
    """Return an index that runs over a whole array."""
    return tuple(Axis(f"{prefix}{number}", size) for number, size in enumerate(shape))


def entry(source: Source, index: Sequence[Expression]) -> Expression:
    """Return ``source[index]``, as a number if it is known."""
    if source.kind == "data":
        least, greatest = source.bounds
        if least == greatest:
            return least
        if all(map(is_number, index)):
            return source.values[tuple(index)].item()  # type: ignore[index]
    return Entry(source, tuple(index))


def apply(name: str, *arguments: Expression) -> Expression:
    """Return a function of some expressions, simplified."""
    if all(map(is_number, arguments)):
        return np.asarray(_call(np, name, arguments)).item()
    call: Any = name, *arguments
    match call:
        case ("add", 0, x) | ("multiply", 1, x) | ("logical_and", 1, x) | ("logical_or", 0, x):
            return x
        case ("add" | "subtract" | "logical_or", x, 0):
            return x
        case ("multiply" | "divide" | "floor_divide" | "power" | "logical_and", x, 1):
            return x
        case ("multiply" | "logical_and", 0, _) | ("multiply" | "logical_and", _, 0):
            return 0
        case ("clip", x, int(low), int(high)) if low <= bounds(x)[0] and bounds(x)[1] <= high:
            return x
        case ("less", x, y) if bounds(x)[1] < bounds(y)[0] or bounds(x)[0] >= bounds(y)[1]:
            return bounds(x)[1] < bounds(y)[0]
        case ("equal", x, y) if x == y:
            return True
        case ("not_equal", x, y):
            return apply("logical_not", apply("equal", x, y))
        case ("logical_not", Operation("logical_not", (x,))):
            return x
        case ("logical_not", Operation("equal", (x, 0 | 1 as value))) if is_binary(x):
            return apply("equal", x, 1 - value)
        case ("subtract", 1, Entry(table, (*row, outcome))) if _has_two_outcomes(table):
            return Entry(table, (*row, apply("subtract", 1, outcome)))
        case ("subtract", 1, Operation("where", (condition, x, y))):
            return where(condition, apply("subtract", 1, x), apply("subtract", 1, y))
        case ("where", condition, x, y):
            return where(condition, x, y)
    return Operation(name, arguments)


def where(condition: Expression, x: Expression, y: Expression) -> Expression:
    """Return ``x if condition else y``, simplified."""
    if is_number(condition) or x == y:
        return x if condition else y
    match condition, x, y:
        case (Operation("equal", (label, 1)), 0 | 1, 0 | 1) if is_binary(label):
            return label if x else apply("subtract", 1, label)
        case (_, Entry(table, first), Entry(other, second)) if table is other:
            if table.kind == "table":
                pairs = zip(first, second, strict=True)
                return Entry(table, tuple(where(condition, *pair) for pair in pairs))
    return Operation("where", (condition, x, y))


def ravel(index: Sequence[Expression], shape: Sequence[int]) -> Expression:
    """Return the position of an entry in the flattened array."""
    position: Expression = 0
    for part, size in zip(index, shape, strict=True):
        position = apply("add", apply("multiply", position, size), part)
    return position


def unravel(position: Expression, shape: Sequence[int]) -> Index:
    """Return the index of an entry, from its position in the flattened array."""
    index = []
    for size in reversed(shape[1:]):
        index.append(apply("remainder", position, size) if size > 1 else 0)
        position = apply("floor_divide", position, size)
    return (position, *reversed(index)) if shape else ()


def is_number(expression: Expression) -> bool:
    """Return whether an expression is a plain number."""
    return not isinstance(expression, tuple)


def is_binary(expression: Expression) -> bool:
    """Return whether an expression is an integer entry or an axis that can only be 0 or 1."""
    if isinstance(expression, Entry) and expression.source.kind == "data":
        return bounds(expression) == (0, 1) and expression.source.values.dtype.kind == "i"
    return isinstance(expression, Entry | Axis) and bounds(expression) == (0, 1)


def bounds(expression: Expression) -> tuple[Any, Any]:
    """Return two numbers between which the expression certainly lies."""
    match expression:
        case Axis(_, size):
            return 0, size - 1
        case Entry(source, _):
            return source.bounds
        case Operation("add", (x, y)):
            return bounds(x)[0] + bounds(y)[0], bounds(x)[1] + bounds(y)[1]
        case Operation("subtract", (x, y)):
            return bounds(x)[0] - bounds(y)[1], bounds(x)[1] - bounds(y)[0]
        case Operation("where" | "clip", (_, x, y)):
            return min(bounds(x)[0], bounds(y)[0]), max(bounds(x)[1], bounds(y)[1])
        case Operation():
            return -inf, inf
    return expression, expression


def parts(expression: Expression) -> Iterator[Expression]:
    """Yield an expression and all the expressions inside it."""
    yield expression
    if isinstance(expression, Entry | Operation):
        for part in expression[1]:
            yield from parts(part)


def entries(kind: str, *expressions: Expression) -> list[Entry]:
    """Return the distinct entries of one kind of source that some expressions read."""
    found = (part for expression in expressions for part in parts(expression))
    return list(dict.fromkeys(p for p in found if isinstance(p, Entry) and p.source.kind == kind))


def rewrite(expression: Expression, rule: Callable[[Any], Expression | None]) -> Expression:
    """Replace each outermost part for which ``rule`` gives a replacement."""
    if is_number(expression):
        return expression
    if (replacement := rule(expression)) is not None:
        return replacement
    match expression:
        case Entry(source, index):
            return entry(source, [rewrite(part, rule) for part in index])
        case Operation(name, arguments):
            return apply(name, *(rewrite(part, rule) for part in arguments))
    return expression


def evaluate(
    expression: Expression,
    known: Mapping[Any, Any],
    xp: Any = np,
    read: Callable[[Source, Any, tuple[Any, ...]], Any] = lambda _, array, index: array[index],
) -> Any:
    """Compute an expression with NumPy, or with ``xp``.

    ``known`` gives the value of each axis, and the array of each source that is not data.
    """
    match expression:
        case Axis():
            return known[expression]
        case Entry(source, index):
            at = tuple(evaluate(part, known, xp, read) for part in index)
            return read(source, known.get(source, source.values), at)
        case Operation(name, arguments):
            return _call(xp, name, [evaluate(part, known, xp, read) for part in arguments])
    return expression


def grid(axes: Sequence[Axis], xp: Any = np) -> dict[Any, Any]:
    """Return values for some axes that broadcast to all their combinations."""
    return dict(zip(axes, xp.indices([axis.size for axis in axes], sparse=True), strict=True))


def tabulate(expression: Expression, axes: Sequence[Axis]) -> AnyArray:
    """Return the values of an expression of data alone, with one dimension for each axis."""
    return np.broadcast_to(evaluate(expression, grid(axes)), [axis.size for axis in axes])


def _has_two_outcomes(source: Source) -> bool:
    return source.kind == "table" and source.shape[-1] == 2


def _call(xp: Any, name: str, arguments: Sequence[Any]) -> Any:
    with np.errstate(all="ignore"):  # `where` computes the branch that it does not take too
        if name in _OTHER_FUNCTIONS:
            return _OTHER_FUNCTIONS[name](xp, *arguments)
        return getattr(xp, name)(*arguments)
