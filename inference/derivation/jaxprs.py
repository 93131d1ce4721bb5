"""Reading a traced JAX program backwards, to find the formula for one entry of an array.

``phi[z]`` has tokens times words entries, but is never computed here. It becomes a `Lazy` array,
which answers "what is entry (i, v)?" with the expression ``phi[z[i], v]``.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import product
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Jaxpr, JaxprEqn, Literal

from retinue.inference.derivation.expressions import (
    Expression,
    Index,
    Source,
    apply,
    axes_of,
    data,
    entries,
    entry,
    evaluate,
    grid,
    ravel,
    unravel,
    where,
)

LONGEST = 64  # the most terms of a sum, a product or a choice that are written out one by one

# JAX's names for the functions that work entry by entry, and NumPy's.
_ENTRYWISE = {
    **{name: name for name in ("add", "abs", "exp", "log", "log1p", "logistic", "sign", "sqrt")},
    **{name: name for name in ("floor", "floor_divide", "remainder", "square", "tanh")},
    **{"sub": "subtract", "mul": "multiply", "div": "divide", "neg": "negative", "pow": "power"},
    **{"max": "maximum", "min": "minimum", "rem": "fmod", "is_finite": "isfinite"},
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"},
    **{"ge": "greater_equal", "and": "logical_and", "or": "logical_or", "not": "logical_not"},
    "xor": "not_equal",
}
_REDUCTIONS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
_REDUCTIONS |= {"and": "logical_and", "or": "logical_or"}
_CALLS = ("jit", "custom_jvp_call", "custom_vjp_call", "closed_call")


class Unreadable(Exception):
    """A site is outside the class of models. The message completes "The site 'x' ..."."""


class Lazy(NamedTuple):
    """An array whose entries are worked out on demand. ``sites`` are those it depends on."""

    shape: tuple[int, ...]
    at: Callable[[Index], Expression]
    sites: frozenset[str] = frozenset()

    @classmethod
    def of(cls, source: Source) -> Lazy:
        """Return the array that holds fixed data."""
        return cls(source.shape, partial(entry, source))

    def broadcast(self, index: Index) -> Expression:
        """Return an entry of this array as NumPy would broadcast it to a larger shape."""
        own = zip(self.shape, index[len(index) - len(self.shape) :], strict=True)
        return self.at(tuple(0 if size == 1 else part for size, part in own))


def interpret(jaxpr: Jaxpr, inputs: Sequence[Lazy]) -> list[Lazy]:
    """Return a program's outputs, given its constants followed by its arguments."""
    arrays = dict(zip([*jaxpr.constvars, *jaxpr.invars], inputs, strict=True))

    def array(variable: Any) -> Lazy:
        return Lazy.of(data(variable.val)) if isinstance(variable, Literal) else arrays[variable]

    for step in jaxpr.eqns:
        operands = [array(variable) for variable in step.invars]
        if _name(step) in _CALLS:
            inner: Any = step.params.get("jaxpr") or step.params["call_jaxpr"]
            results = interpret(inner.jaxpr, [*(Lazy.of(data(c)) for c in inner.consts), *operands])
        else:
            results = _results(step, operands)
        arrays.update(zip(step.outvars, results, strict=True))
    return [array(variable) for variable in jaxpr.outvars]


def _results(step: JaxprEqn, operands: Sequence[Lazy]) -> list[Lazy]:
    """Return the results of one step of a program."""
    name, sites = _name(step), frozenset[str]().union(*(operand.sites for operand in operands))
    computed = cache(lambda: _compute(step, operands))
    origins = cache(lambda: _origins(step, operands))

    def at(number: int, index: Index) -> Expression:
        for rule in (_entrywise, _rearranged):
            if (found := rule(step, operands, index)) is not None:
                return found
        if not sites:
            return entry(computed()[number], index)
        if name in ("pad", "split", "unstack") or (name == "scatter" and not operands[1].sites):
            moved, positions = origins()
            return _concatenated(moved, 0, (entry(positions[number], index),))
        if (found := _written_out(step, operands, index)) is not None:
            return found
        names = " and ".join(sorted(sites))
        raise Unreadable(f"depends on {names} through the operation {name}, which is not indexing")

    return [Lazy(_shape(out), partial(at, n), sites) for n, out in enumerate(step.outvars)]


def _entrywise(step: JaxprEqn, operands: Sequence[Lazy], index: Index) -> Expression | None:
    """Follow a step that works entry by entry, or return None if it is not one."""
    name, values = _name(step), (operand.broadcast(index) for operand in operands)
    match name:
        case "copy" | "stop_gradient" | "device_put" if len(operands) == 1:
            return next(values)
        case "convert_element_type":
            before, after = _kind(step.invars[0]), _kind(step.outvars[0])
            if before == after or (before, after) == ("i", "f"):
                return next(values)
            if before == "b":
                return where(next(values), 1, 0)
            return apply("not_equal", *values, 0) if after == "b" else apply("to_integer", *values)
        case "select_n" if _kind(step.invars[0]) == "b":
            condition, otherwise, then = values
            return where(condition, then, otherwise)
        case "select_n":
            return choose(next(values), list(values))
        case "clamp":
            low, x, high = values
            return apply("clip", x, low, high)
        case "integer_pow":
            return apply("power", *values, step.params["y"])
        case "div" if _kind(step.outvars[0]) == "i":
            return apply("to_integer", apply("divide", *values))
        case "and" | "or" | "not" | "xor" if _kind(step.outvars[0]) != "b":
            return apply(f"bitwise_{name}", *values)
    return apply(_ENTRYWISE[name], *values) if name in _ENTRYWISE else None


def _rearranged(step: JaxprEqn, operands: Sequence[Lazy], index: Index) -> Expression | None:
    """Follow a step that indexes, reshapes or joins arrays, or return None if it is not one."""
    name, given = _name(step), step.params
    if name == "iota":
        return index[given["dimension"]]
    if not operands:
        return None
    x, each = operands[0], list(enumerate(index))
    match name:
        case "broadcast_in_dim":
            return x.broadcast(tuple(index[d] for d in given["broadcast_dimensions"]))
        case "reshape" | "squeeze" if name == "squeeze" or given["dimensions"] is None:
            return _reshaped(x, _shape(step.outvars[0])).at(index)
        case "transpose":
            return x.at(tuple(index[d] for d in np.argsort(given["permutation"])))
        case "rev":
            flipped = {d: apply("subtract", x.shape[d] - 1, index[d]) for d in given["dimensions"]}
            return x.at(tuple(flipped.get(d, i) for d, i in each))
        case "tile":
            reps = given["reps"]
            return x.at(
                tuple(apply("remainder", i, x.shape[d]) if reps[d] > 1 else i for d, i in each)
            )
        case "slice":
            starts, strides = given["start_indices"], given["strides"] or [1] * len(index)
            steps = [apply("multiply", i, int(strides[d])) for d, i in each]
            return x.at(tuple(apply("add", steps[d], int(starts[d])) for d, _ in each))
        case "dynamic_slice":
            return _window(x, [start.at(()) for start in operands[1:]], given["slice_sizes"], index)
        case "gather":
            return _gathered(
                x, operands[1], given["dimension_numbers"], given["slice_sizes"], index
            )
        case "concatenate":
            return _concatenated(operands, given["dimension"], index)
        case "stack":
            rest = tuple(i for d, i in each if d != given["axis"])
            return choose(index[given["axis"]], [operand.at(rest) for operand in operands])
    return None


def _written_out(step: JaxprEqn, operands: Sequence[Lazy], index: Index) -> Expression | None:
    """Spell out a short sum or product term by term, or return None if the step is not one."""
    name, given, x = _name(step), step.params, operands[0]
    if name == "cumprod" and x.shape[axis := given["axis"]] <= LONGEST:  # as in stick-breaking
        reached = partial(apply, "less_equal" if given["reverse"] else "greater_equal", index[axis])
        factors = [
            where(reached(n), x.at((*index[:axis], n, *index[axis + 1 :])), 1)
            for n in range(x.shape[axis])
        ]
        return reduce(partial(apply, "multiply"), factors)
    if name == "argmax" and (size := x.shape[given["axes"][0]]) <= LONGEST:  # as in `jnp.select`
        each = [_at(x, given["axes"], (n,), index) for n in range(size)]
        first: Expression = size - 1
        for n in reversed(range(size - 1)):
            ahead = [apply("greater_equal", each[n], later) for later in each[n + 1 :]]
            first = where(reduce(partial(apply, "logical_and"), ahead), n, first)
        return first
    if name == "dot_general":
        (summed, others_summed), (batch, others_batch) = given["dimension_numbers"]
        shared, split = index[: len(batch)], len(x.shape) - len(summed)

        def term(inner: Index) -> Expression:
            left = _at(x, (*batch, *summed), (*shared, *inner), index[len(batch) : split])
            right = _at(
                operands[1], (*others_batch, *others_summed), (*shared, *inner), index[split:]
            )
            return apply("multiply", left, right)

        combine = "add"
    elif name.startswith("reduce_") and (combine := _REDUCTIONS.get(name[len("reduce_") :], "")):
        summed = given["axes"]
        term = partial(_at, x, summed, rest=index)
    else:
        return None
    if not 0 < prod(x.shape[d] for d in summed) <= LONGEST:
        return None
    return reduce(partial(apply, combine), map(term, product(*(range(x.shape[d]) for d in summed))))


def choose(which: Expression, options: Sequence[Expression]) -> Expression:
    """Return ``options[which]``."""
    chosen = options[0]
    for number, option in enumerate(options[1:], 1):
        chosen = where(apply("equal", which, number), option, chosen)
    return chosen


def _at(x: Lazy, dimensions: Sequence[int], values: Index, rest: Index) -> Expression:
    """Return the entry that has ``values`` in some dimensions, and ``rest`` in the others."""
    fixed, others = dict(zip(dimensions, values, strict=True)), iter(rest)
    return x.at(tuple(fixed[d] if d in fixed else next(others) for d in range(len(x.shape))))


def _window(x: Lazy, starts: Sequence[Expression], sizes: Sequence[int], at: Index) -> Expression:
    """Return an entry of a slice. JAX moves a slice that would overhang back inside the array."""
    each = zip(starts, x.shape, sizes, at, strict=True)
    return x.at(tuple(apply("add", apply("clip", s, 0, n - size), i) for s, n, size, i in each))


def _gathered(x: Lazy, indices: Lazy, numbers: Any, sizes: Sequence[int], at: Index) -> Expression:
    """Return an entry of ``x[indices]``, following the definition of `jax.lax.gather`."""
    batch = tuple(i for d, i in enumerate(at) if d not in numbers.offset_dims)
    starts: list[Expression] = [0] * len(x.shape)
    for column, d in enumerate(numbers.start_index_map):
        starts[d] = indices.at((*batch, column))
    for d, own in zip(
        numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True
    ):
        starts[d] = batch[own]
    dropped = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    offsets = (at[d] for d in numbers.offset_dims)
    within = tuple(0 if d in dropped else next(offsets) for d in range(len(x.shape)))
    return _window(x, starts, sizes, within)


def _reshaped(x: Lazy, shape: tuple[int, ...]) -> Lazy:
    def at(index: Index) -> Expression:
        # Only dimensions that are merged or split need arithmetic, so match them up in groups.
        new = [(size, i) for size, i in zip(shape, index, strict=True) if size > 1]
        old, found = [size for size in x.shape if size > 1], list[Expression]()
        while old:
            into, group = [old.pop(0)], [new.pop(0)]
            while (gap := prod(into) - prod(size for size, _ in group)) != 0:
                group.append(new.pop(0)) if gap > 0 else into.append(old.pop(0))
            found += unravel(ravel([i for _, i in group], [size for size, _ in group]), into)
        return x.at(tuple(found.pop(0) if size > 1 else 0 for size in x.shape))

    return Lazy(shape, at, x.sites)


def _concatenated(pieces: Sequence[Lazy], axis: int, index: Index) -> Expression:
    first, *others = [piece for piece in pieces if piece.shape[axis]]

    def at(position: Expression) -> Index:
        return (*index[:axis], position, *index[axis + 1 :])

    size = first.shape[axis]
    inside = first.at(at(apply("clip", index[axis], 0, size - 1) if size > 1 else 0))
    if not others:
        return inside
    beyond = _concatenated(others, axis, at(apply("subtract", index[axis], size)))
    return where(apply("less", index[axis], size), inside, beyond)


def _origins(step: JaxprEqn, operands: Sequence[Lazy]) -> tuple[list[Lazy], list[Source]]:
    """Follow a step that only moves entries about, by running it on the entries' numbers.

    Returns the operands, flattened, and where in them each entry of each result came from.
    """
    moved: list[Lazy] = []
    numbered = list(operands)
    for number, x in enumerate(operands):
        if (_name(step), number) != ("scatter", 1):  # that operand says where entries go
            first = sum(flat.shape[0] for flat in moved)
            numbered[number] = Lazy.of(data(first + np.arange(prod(x.shape)).reshape(x.shape)))
            moved.append(_reshaped(x, (prod(x.shape),)))
    return moved, [data(each.values.astype(int)) for each in _compute(step, numbered)]


def _compute(step: JaxprEqn, operands: Sequence[Lazy]) -> list[Source]:
    """Run one step on fixed arrays. It is compiled, so that its operands are never held whole."""
    axes = [axes_of(operand.shape) for operand in operands]
    formulas = [operand.at(own) for operand, own in zip(operands, axes, strict=True)]
    sources = list({each.source: None for each in entries("data", *formulas)})

    variables: list[Any] = list(step.invars)

    def run(*arrays: Any) -> Any:
        known, whole = dict(zip(sources, arrays, strict=True)), []
        for formula, own, variable in zip(formulas, axes, variables, strict=True):
            values = jnp.asarray(evaluate(formula, known | grid(own, jnp), jnp))
            whole.append(jnp.broadcast_to(values, _shape(variable)).astype(variable.aval.dtype))
        return step.primitive.bind(*whole, **step.params)  # type: ignore[no-untyped-call]

    return [data(each) for each in jax.tree.leaves(jax.jit(run)(*(s.values for s in sources)))]


def _name(step: JaxprEqn) -> str:
    """Return the name of a step. NumPy's integer division is kept whole, as it reads better."""
    called = step.params.get("name") if step.primitive.name == "jit" else None
    return called if called in ("floor_divide", "remainder") else step.primitive.name


def _shape(variable: Any) -> tuple[int, ...]:
    return tuple(variable.aval.shape)


def _kind(variable: Any) -> str:
    """Return "b", "i" or "f", for booleans, integers and floats."""
    return variable.aval.dtype.kind.replace("u", "i")
