"""A label's conditional, written in the user's own names as plain text or as LaTeX."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from retinue.inference.derivation.expressions import (
    Axis,
    Entry,
    Expression,
    Operation,
    Source,
    apply,
    axes_of,
    entries,
    is_number,
    parts,
    rewrite,
    tabulate,
)
from retinue.inference.derivation.terms import Structure, Term

# The draws that earlier factors have put back in the same cell, and in the same row.
_IN_CELL, _IN_ROW, _WHOLE_ROW = Axis("same_cell", 0), Axis("same_row", 0), Axis(":", 0)
_MOST_PARTS, _MOST_LISTED = 14, 6  # a longer formula, or a longer array, is shown by a name
_GREEK = {"alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda"}
_GREEK |= {"mu", "nu", "xi", "pi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega"}
# How tightly each operator binds, its sign in text, and its sign in LaTeX.
_OPERATORS = {
    "logical_or": (1, "or", r"\text{ or }"),
    "logical_and": (2, "and", r"\text{ and }"),
    "equal": (3, "==", "="),
    "not_equal": (3, "!=", r"\ne"),
    "less": (3, "<", "<"),
    "less_equal": (3, "<=", r"\le"),
    "greater": (3, ">", ">"),
    "greater_equal": (3, ">=", r"\ge"),
    "add": (4, "+", "+"),
    "subtract": (4, "-", "-"),
    "multiply": (5, "*", r"\cdot"),
    "divide": (5, "/", "/"),
    "floor_divide": (5, "//", r"\operatorname{div}"),
    "remainder": (5, "%", r"\bmod"),
}
_MEANINGS = {
    "n": "counts of a table's draws, without those that depend on this label",
    "a": "a table's concentration",
    "p": "the fixed probability that the function gives to a site's value",
}
_OPPOSITES = {"equal": "not_equal", "less": "greater_equal", "greater": "less_equal"}
_OPPOSITES |= {opposite: name for name, opposite in _OPPOSITES.items()}


class Factor(NamedTuple):
    """``above / below``, multiplied over the axes ``over``, wherever ``when`` holds."""

    over: tuple[Axis, ...]
    when: Expression
    above: Expression
    below: Expression


def text(structure: Structure, labels: Sequence[Source]) -> str:
    """Return the conditionals of some sites of labels as plain text."""
    blocks, shown = [], []
    for label in labels:
        lines, factors = [], list(_factors(structure, label))
        for over, when, above, below in factors:
            line = _show(above, 6) + ("" if below == 1 else f" / {_show(below, 6)}")
            if over:
                line = f"product over {', '.join(axis.name for axis in over)} of {line}"
            lines.append(line if when == 1 else f"{line}   where {_show(when)}")
        head = f"p({_show(_own(label))} = k | rest) ∝"
        blocks.append(f"{head}\n    " + ("\n  * ".join(lines) or "1"))
        shown += factors
    return "\n\n".join([*blocks, "\n".join(_legend(shown))]).strip() or "There are no labels."


def latex(structure: Structure, labels: Sequence[Source]) -> str:
    """Return the conditionals of some sites of labels as LaTeX."""
    rows, shown = [], []
    for label in labels:
        line, factors = [], list(_factors(structure, label))
        for over, when, above, below in factors:
            ratio = rf"\frac{{{_show(above, tex=True)}}}{{{_show(below, tex=True)}}}"
            ratio = _show(above, 6, tex=True) if below == 1 else ratio
            condition = "" if when == 1 else _show(when, tex=True)
            if over:
                limits = r" \,:\, ".join(filter(None, [", ".join(a.name for a in over), condition]))
                line.append(rf"\prod_{{{limits}}} {ratio}")
            else:
                line.append(rf"\left[{ratio}\right]^{{[{condition}]}}" if condition else ratio)
        head = rf"p({_show(_own(label), tex=True)} = k \mid \text{{rest}}) &\propto "
        rows.append(head + (r" \; ".join(line) or "1"))
        shown += factors
    rows += [rf"&\text{{{note}}}" for note in _legend(shown, tex=True)]
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _own(label: Source) -> Entry:
    """Return the label being resampled: ``z[i]``, or ``z[i, j]``."""
    long = [size for size in label.shape if size > 1]
    names = iter("ij" if len(long) <= 2 else [f"i{d}" for d in range(len(long))])
    return Entry(label, tuple(Axis(next(names), size) if size > 1 else 0 for size in label.shape))


def _factors(structure: Structure, label: Source) -> Iterator[Factor]:
    """Yield the predictive probabilities of the draws that depend on one label."""
    candidate = Axis("k", label.num_values)
    terms = [_seen_from(label, term, candidate) for term in structure.terms if term.reads(label)]
    uses = Counter(term.cell.source for term in terms if term.cell)
    for term in terms:
        varies = candidate in parts(term.when)
        if term.cell is None:
            if _is_long(factor := term.factor):
                axes = dict.fromkeys(x for x in parts(factor) if isinstance(x, Axis))
                factor = Entry(Source("table", f"p_{term.site}", ()), tuple(sorted(axes)))
            if term.when != 0 and (varies or not is_number(factor)):
                yield Factor(term.axes, term.when, factor, 1)
            continue
        table, cell = term.cell
        concentration, row = structure.concentrations[table], (*cell[:-1], _WHOLE_ROW)
        counts, named = (Source("table", f"{x}_{table.name}", table.shape) for x in "na")
        own = rewrite(concentration, dict(zip(axes_of(table.shape), cell, strict=True)).get)
        if _is_long(own) or any(not _name(each.source) for each in entries("data", own)):
            own = Entry(named, cell)
        totals = tabulate(concentration, axes_of(table.shape)).sum(axis=-1)
        total = float(totals.max()) if np.ptp(totals) <= 1e-12 * totals.max() else Entry(named, row)
        above, below = (
            apply("add", Entry(counts, cell), own),
            apply("add", Entry(counts, row), total),
        )
        if term.axes or uses[table] > 1:
            above, below = apply("add", above, _IN_CELL), apply("add", below, _IN_ROW)
        elif not varies and candidate not in parts(below):
            below = 1  # it is the same for every candidate
        yield Factor(term.axes, term.when, above, below)


def _seen_from(label: Source, term: Term, candidate: Axis) -> Term:
    """Keep the draws of a term that depend on one label, and put the candidate in its place.

    The axes that are left are those over which there are several such draws.
    """
    own, reads = _own(label), term.reads(label)
    renamed: dict[Expression, Expression] = {axis: 0 for axis in term.axes if axis.size == 1}
    if len(reads) == 1:
        each = zip(reads[0].at, own.at, strict=True)
        renamed |= {axis: i for axis, i in each if isinstance(axis, Axis)}
    left = [axis for axis in term.axes if axis not in renamed]
    names = "mn" if len(left) <= 2 else [f"m{d}" for d in range(len(left))]
    over = tuple(map(Axis, names, [axis.size for axis in left]))
    renamed |= dict(zip(left, over, strict=True))

    depends: Expression = False
    for read in reads:
        same: Expression = True
        for part, i, size in zip(read.at, own.at, label.shape, strict=True):
            if size > 1:
                same = apply("logical_and", same, apply("equal", rewrite(part, renamed.get), i))
        depends = apply("logical_or", depends, same)
        # With several, any of them may be the label itself, which the legend says stands for k.
        renamed |= {read: candidate} if len(reads) == 1 else {}
    term = term.rewritten(renamed.get)
    when = apply("logical_and", depends, term.when)
    if len(reads) > 1:
        return Term(term.site, over, when, term.factor).rewritten(
            lambda x: (
                Entry(_primed(label), x.at) if isinstance(x, Entry) and x.source is label else None
            )
        )
    return Term(term.site, over, when, term.factor)


def _is_long(expression: Expression) -> bool:
    return any(number >= _MOST_PARTS for number, _ in enumerate(parts(expression)))


def _primed(label: Source) -> Source:
    return Source("label", f"{label.name}'", label.shape, num_values=label.num_values)


def _legend(factors: Sequence[Factor], tex: bool = False) -> Iterator[str]:
    expressions = [x for factor in factors for x in factor[1:]]
    names = {_name(x.source) for kind in ("label", "data") for x in entries(kind, *expressions)}
    for letter, meaning in _MEANINGS.items():
        found = {
            x.source.name for x in entries("table", *expressions) if x.source.name[0] == letter
        }
        if found:
            yield f"{letter if tex else ', '.join(sorted(found))}: {meaning}."
    if any(_IN_CELL in parts(x) for x in expressions):
        cell, row = ("same cell", "same row") if tex else ("same_cell", "same_row")
        yield f"{cell}, {row}: how many earlier factors fell there, so these are rising factorials."
    for name in sorted(name for name in names if name.endswith("'")):
        yield f"{'A prime' if tex else name}: the labels, with k in place of this one."
    if "" in names:
        yield "const: an array that the function computes from its data."


def _show(expression: Expression, within: int = 0, tex: bool = False) -> str:
    """Spell an expression, in brackets if it binds less tightly than ``within``."""
    binds = 9
    match expression:
        case Axis(name, _):
            shown = (r"\cdot" if name == ":" else _word(name)) if tex else name
        case Entry(source, index):
            inside = ", ".join(_show(part, tex=tex) for part in index)
            shown = (_typeset(source) if tex else _name(source)) or "const"
            if index:
                shown += f"_{{{inside}}}" if tex else f"[{inside}]"
            shown += ".sum()" * (_WHOLE_ROW in index and not tex)
        # JAX wraps negative indices round and clips the rest, which a reader takes for granted.
        case Operation("clip", (x, 0, int())):
            return _show(x, within, tex)
        case Operation("where", (Operation("less", (x, 0)), Operation("add", (y, _)), z)) if (
            x == y == z
        ):
            return _show(x, within, tex)
        case Operation("logical_not", (Operation(name, arguments),)) if name in _OPPOSITES:
            return _show(Operation(_OPPOSITES[name], arguments), within, tex)
        case Operation("where", (condition, x, y)):
            words = (r" \text{ if } ", r" \text{ else } ") if tex else (" if ", " else ")
            shown = _show(x, 1, tex) + words[0] + _show(condition, 1, tex) + words[1]
            binds, shown = 0, shown + _show(y, 0, tex)
        case Operation(name, (x, y)) if name in _OPERATORS:
            binds, sign = _OPERATORS[name][0], _OPERATORS[name][1 + tex]
            shown = f"{_show(x, binds + (binds == 3), tex)} {sign} {_show(y, binds + 1, tex)}"
        case Operation(name, arguments):
            name = name.removeprefix("logical_")
            shown = _word(name) if tex else name
            shown += f"({', '.join(_show(part, tex=tex) for part in arguments)})"
        case _:
            shown = f"{expression:.7g}"
            shown = shown.replace("e", r" \times 10^{") + "}" if tex and "e" in shown else shown
    if binds >= within:
        return shown
    return rf"\left({shown}\right)" if tex else f"({shown})"


def _name(source: Source) -> str:
    """Return an array's name, or else its values if they are few, or else nothing."""
    if source.name or source.values.size > _MOST_LISTED or source.values.ndim > 1:
        return source.name
    return f"[{', '.join(f'{value:.7g}' for value in source.values.flat)}]"


def _typeset(source: Source) -> str:
    if source.kind == "table":
        return f"{source.name[0]}^{{{_word(source.name[2:])}}}"
    return _word(source.name) if source.name else _name(source) or _word("const")


def _word(name: str) -> str:
    if name in _GREEK:
        return f"\\{name}"
    escaped = "".join(x if x.isalnum() or x == "'" else r"\_" for x in name)
    return name if len(name) == 1 else rf"\mathrm{{{escaped}}}"
