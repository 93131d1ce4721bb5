"""One Gibbs sweep over the labels of any derived model, compiled to one native function.

For each label in turn: take the draws that depend on it out of the counts, weigh each candidate by
the probability of putting them back, choose one, and put them back. The code follows the rules in
`retinue.inference.kernel.native`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from retinue.inference.derivation.expressions import (
    Entry,
    Expression,
    apply,
    entries,
    rewrite,
)
from retinue.inference.derivation.storage import Arrays, Storage, on_device
from retinue.inference.derivation.terms import Structure, Term
from retinue.inference.derivation.visits import CANDIDATE, DRAW, LABEL, Dependents, Plan
from retinue.inference.kernel.bins import Binned
from retinue.inference.kernel.edge_range import Product, Shape
from retinue.inference.kernel.native import f32, get, i32, native, peek, put, u32
from retinue.inference.kernel.threefry import uniforms
from retinue.inference.kernel.xla import loop_body

T = TypeVar("T")
_FEW = 8  # options that are weighed one by one, as a padded vector of them would cost more
_LEAST_EXPONENT = -(2**30)


class DerivedSweep:
    """The sampler of any function that `derive` accepts.

    Its state holds, by name, each site's labels and each table's counts, all flattened.
    """

    def __init__(self, structure: Structure, plans: list[Plan]) -> None:
        self.structure, self.plans = structure, plans
        spare = max((_shape(plan).width for plan in plans), default=0)
        self.storage = Storage(structure, plans, spare)

    def start(self, key: Array) -> Arrays:
        """Return a state with each label drawn evenly from its options."""
        labels = {}
        for plan, own in zip(self.plans, jax.random.split(key, len(self.plans)), strict=True):
            (size,) = plan.label.shape
            options = jax.random.randint(own, (size,), 0, plan.num_options)
            values = on_device(plan.option, {LABEL: jnp.arange(size), CANDIDATE: options})
            labels[plan.label.name] = jnp.broadcast_to(values, size)
        return self.state(labels)

    def state(self, labels: Mapping[str, Array]) -> Arrays:
        """Return the state that has these labels."""
        return self.storage.state(labels)

    def labels(self, state: Arrays) -> Arrays:
        """Return each site's labels, flattened."""
        return {name: state[name] for name in self.structure.labels}

    def sweep(self, key: Array, state: Arrays) -> Arrays:
        """Resample every label once, site by site."""
        keys = jax.random.bits(key, (len(self.plans), 2), u32)
        for plan, own in zip(self.plans, keys, strict=True):
            numbers = uniforms(own, lax.iota(u32, plan.label.shape[0]))
            state = native(partial(self._sweep_site, plan))(state, numbers)
        return state

    def _sweep_site(self, plan: Plan, state: Arrays, numbers: Array) -> Arrays:
        name = plan.label.name

        def resample(state: Arrays, i: Array) -> tuple[Arrays, None]:
            labels = self.labels(state)
            counts = {table: n for table, n in state.items() if table not in labels}
            visit, (old,) = _Visit(plan, self.storage, labels, {LABEL: i}), peek((labels[name], i))
            counts = visit.at(old).counted(counts, plan.dependents, -1)
            counts, new = visit.choose(counts, get(numbers, i))
            visit = replace(visit, labels=labels | {name: put(labels[name], i, new)})
            # This is 1. Making it depend on the choice keeps the writes after the choice's reads.
            one = (new >= 0).astype(i32)
            return visit.at(new).counted(counts, plan.dependents, one) | visit.labels, None

        return lax.scan(native(resample), state, lax.iota(i32, len(numbers)))[0]


@dataclass(frozen=True)
class _Visit:
    """A visit to one label. ``axes`` holds the values of `LABEL`, `CANDIDATE` and `DRAW`.

    The candidate is one value, or else a vector of them all, from 0 up to a padded width.
    """

    plan: Plan
    storage: Storage
    labels: Arrays
    axes: dict[Any, Any]

    def at(self, value: Any, axis: Expression = CANDIDATE) -> _Visit:
        return replace(self, axes=self.axes | {axis: value})

    def value(self, expression: Expression, counts: Arrays) -> Any:
        return self.storage.evaluate(expression, self.axes, self.labels | counts)

    def each_draw(self, dependents: Dependents, step: Callable[[_Visit, T], T], carry: T) -> T:
        """Call ``step`` for each draw of one term that depends on the label."""
        if dependents.first is None:
            return step(self, carry)
        bounds = (Entry(dependents.first, (apply("add", LABEL, n),)) for n in (0, 1))
        first, end = (self.value(bound, {}).astype(u32) for bound in bounds)
        return _for_each(first, end, lambda j, c: step(self.at(j.astype(i32), DRAW), c), carry)

    def counted(self, counts: Arrays, dependents: list[Dependents], amount: Any) -> Arrays:
        """Add ``amount`` to the counts of the draws that depend on the label."""
        for each in dependents:
            if each.term.cell:
                counts = self.each_draw(
                    each, partial(_Visit.added, term=each.term, amount=amount), counts
                )
        return counts

    def added(self, counts: Arrays, term: Term, amount: Any) -> Arrays:
        """Add ``amount`` to the counts of one draw."""
        (cell,) = entries("table", term.factor)
        when = apply("logical_and", term.when, apply("less", CANDIDATE, self.plan.label.num_values))

        @native
        def add(counts: Arrays) -> Arrays:
            change = jnp.where(self.value(when, counts), amount, 0)
            return self.storage.add(cell, self.axes, self.labels | counts, change)

        return {**counts, **add(counts)}

    def choose(self, counts: Arrays, uniform: Array) -> tuple[Arrays, Array]:
        """Draw the label from its conditional, given counts that leave out its draws."""
        plan, shape = self.plan, _shape(self.plan)
        lanes = lax.iota(i32, shape.width)
        if not plan.interacting:
            weight: Expression = 1
            for term, _ in plan.dependents:
                weight = apply("multiply", weight, self.storage.predictive(term, proportional=True))
            weight = rewrite(weight, {CANDIDATE: plan.option}.get)
            if plan.num_options <= _FEW:
                each = [rewrite(weight, {CANDIDATE: k}.get) for k in range(plan.num_options)]
                return counts, native(partial(self._among_few, each))(counts, uniform)
            weights = native(lambda: self._padded(self.at(lanes).value(weight, counts)))()
        else:
            counts, weights = self._put_back_each(counts, lanes)
        binned = Binned.of(weights, shape)
        option = binned.locate(uniform * binned.mass)
        # Rounding can lead to an option with no weight. Step back from it.
        option = lax.while_loop(lambda k: (k > 0) & ~(get(weights, k) > 0), lambda k: k - 1, option)
        return counts, native(self._chosen)(option, binned.mass, uniform)

    def _among_few(self, weights: list[Expression], counts: Arrays, uniform: Array) -> Array:
        *running, mass = accumulate(jnp.asarray(self.value(x, counts), f32) for x in weights)
        passed = [(so_far <= uniform * mass).astype(i32) for so_far in running]
        return self._chosen(sum(passed, i32(0)), mass, uniform)

    def _chosen(self, option: Array, mass: Array, uniform: Array) -> Array:
        """Return an option's value. From a start that is impossible, the chain moves at random."""
        number = self.plan.num_options
        option = jnp.where(mass > 0, option.astype(i32), (uniform * number).astype(i32))
        return self._value_of(jnp.minimum(option, number - 1))

    def _value_of(self, option: Array) -> Array:
        return jnp.asarray(self.at(option.astype(i32)).value(self.plan.option, {}), i32)

    def _padded(self, weights: Any) -> Array:
        lanes = lax.iota(i32, _shape(self.plan).width)
        return jnp.where(lanes < self.plan.num_options, weights, f32(0))

    def _put_back_each(self, counts: Arrays, lanes: Array) -> tuple[Arrays, Array]:
        """Weigh candidates whose draws affect each other, by putting those back one at a time."""
        if self.storage.in_separate_rows(self.plan):
            counts, product = self.at(lanes)._put_back(counts)
        else:

            def one(k: Array, carry: tuple[Arrays, Product]) -> tuple[Arrays, Product]:
                counts, own = self.at(self._value_of(k))._put_back(carry[0])
                return counts, jax.tree.map(lambda every, x: put(every, k, x), carry[1], own)

            counts, product = _for_each(0, self.plan.num_options, one, (counts, _one(lanes)))
        return counts, self._rescaled(product)

    def _rescaled(self, product: Product) -> Array:
        """Return long products, which would underflow, as multiples of the largest."""
        mantissas = native(lambda: self._padded(jnp.nan_to_num(product.mantissa)))()
        exponents = native(lambda: jnp.where(mantissas > 0, product.exponent, _LEAST_EXPONENT))()

        def higher(k: Array, top: Array) -> Array:
            return jnp.maximum(top, get(exponents, k))

        top = _for_each(0, self.plan.num_options, higher, i32(_LEAST_EXPONENT))
        return native(lambda: mantissas * jnp.exp2((exponents - top).astype(f32)))()

    def _put_back(self, counts: Arrays) -> tuple[Arrays, Product]:
        """Return the counts as they were, and the probability of the candidate's draws."""

        def step(
            visit: _Visit, carry: tuple[Arrays, Product], term: Term
        ) -> tuple[Arrays, Product]:
            counts, product = carry

            @native
            def times() -> tuple[Product, Array]:
                factor = jnp.asarray(visit.value(self.storage.predictive(term), counts), f32)
                after = product.times(jnp.where(factor > 0, factor, -1))  # NaN stands for 0
                # The second result is 1, and keeps the next write after these reads.
                return after, (after.exponent.ravel()[0] > _LEAST_EXPONENT).astype(i32)

            product, one = times()
            if term.cell and term in interacting:
                counts = visit.added(counts, term, one)
            return counts, product

        dependents = self.plan.interacting
        interacting, carry = (
            [each.term for each in dependents],
            (counts, _one(self.axes[CANDIDATE])),
        )
        for each in self.plan.dependents:
            carry = self.each_draw(each, partial(step, term=each.term), carry)
        return self.counted(carry[0], dependents, -1), carry[1]


def _for_each(first: Any, end: Any, body: Callable[[Array, T], T], carry: T) -> T:
    """As `native.for_each`, which XLA can make endless if its bounds turn out to be constants."""
    step: Any = loop_body(lambda both: body(*both))
    return lax.fori_loop(u32(first), u32(end), lambda i, carry: step((i, carry)), carry)


def _one(like: Array) -> Product:
    return Product(jnp.ones(like.shape, f32), jnp.zeros(like.shape, i32))


def _shape(plan: Plan) -> Shape:
    return Shape(plan.num_options, has_path=False)
