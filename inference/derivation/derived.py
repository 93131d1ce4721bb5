"""The collapsed conditionals of a NumPyro function.

Once the function has been read as a product of `Term`s, each table appears only as a product of
its cells, so it integrates out to a Dirichlet-multinomial term for each row. The conditional of
one label follows: take out every draw that depends on it, and weigh each candidate by the
probability of putting those draws back.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np
import numpyro.distributions as dist
from scipy.special import gammaln, softmax

from retinue.arrays import AnyArray, Vector
from retinue.errors import InputError
from retinue.inference.derivation import formulas
from retinue.inference.derivation.expressions import (
    Source,
    axes_of,
    evaluate,
    grid,
    ravel,
    tabulate,
)
from retinue.inference.derivation.terms import Term, read_structure
from retinue.inference.derivation.tracing import Traced
from retinue.inference.devices import cpu

Labels = Mapping[str, Any]
Draws = list[tuple[Term, dict[Any, Any]]]  # terms, each with the values of its axes at some draws


def derive(model: Callable[..., Any], /, *args: Any, **data: Any) -> Derived:
    """Derive the collapsed Gibbs conditionals of a NumPyro function.

    The function may have Dirichlet and Beta sites with fixed concentrations ("tables"), and
    Categorical and Bernoulli sites whose probabilities are fixed or a row of a table. Data and
    latent draws ("labels") may decide which row. The tables are integrated out, and the result is
    confirmed against the function's own density.

    Parameters
    ----------
    model
        A NumPyro function.
    *args, **data
        Its arguments.

    Returns
    -------
    Derived
        The conditionals as text (print it), as LaTeX and as numbers.

    Raises
    ------
    InputError
        If the function is not of this kind. The message names the site and the reason.

    Examples
    --------
    >>> import numpy as np, numpyro, numpyro.distributions as dist
    >>> def lda(doc, word):
    ...     theta = numpyro.sample("theta", dist.Dirichlet(np.full((2, 3), 0.5)))
    ...     phi = numpyro.sample("phi", dist.Dirichlet(np.full((3, 4), 0.1)))
    ...     z = numpyro.sample("z", dist.Categorical(theta[doc]))
    ...     numpyro.sample("w", dist.Categorical(phi[z]), obs=word)
    >>> derived = retinue.derive(lda, doc=np.array([0, 0, 1]), word=np.array([3, 3, 0]))
    >>> print(derived)
    p(z[i] = k | rest) ∝
        (n_theta[doc[i], k] + 0.5)
      * (n_phi[k, word[i]] + 0.1) / (n_phi[k, :].sum() + 0.4)
    ...
    >>> derived.conditional("z", 0, {"z": [0, 1, 2]}).round(2).tolist()
    [0.09, 0.88, 0.03]
    """
    # A sampler under `jax.pmap` is derived while JAX is tracing, and must stand apart from that.
    with jax.core.eval_context(), jax.default_device(cpu()):
        return Derived(Traced(model, args, data))


class Derived:
    """The conditionals of a NumPyro function's labels, with its tables integrated out.

    Made by `retinue.derive`. Printing it shows the formulas, and a notebook typesets them.

    Attributes
    ----------
    labels
        The sites of labels by name. Each has a ``shape``, and takes ``num_values`` values.
    concentrations
        Each table's concentration by name, shaped as its counts.
    """

    def __init__(self, traced: Traced) -> None:
        program = traced.program()
        self.traced, self.structure = traced, read_structure(traced, program)
        self.labels, tables, self.terms = self.structure
        self.concentrations = {t.name: tabulate(a, axes_of(t.shape)) for t, a in tables.items()}
        self._confirm(traced.log_densities(program))

    def conditional(self, site: str, i: int | Sequence[int], labels: Labels) -> Vector:
        """Return the probability of each value of one label, given all the others.

        Parameters
        ----------
        site
            The name of a site of labels.
        i
            Which of its entries: an index, or a position in the flattened site.
        labels
            The values of every site of labels, by name. That of the entry itself has no effect.
        """
        known, label = self._known(labels), self._label(site)
        index, draws = self._index(label, i), self._draws_of(site, i)
        counts, log_weights = self.counts(labels, without=(site, i)), []
        for candidate in range(label.num_values):
            known[label][index] = candidate
            log_weights.append(self._log_probability(draws, known, counts))
        if max(log_weights) == -np.inf:
            raise InputError(f"Given the other labels, no value of {site}[{i}] is possible.")
        return softmax(log_weights)

    def counts(
        self, labels: Labels, without: tuple[str, int | Sequence[int]] | None = None
    ) -> dict[str, AnyArray]:
        """Return how many draws fall in each cell of each table, by the table's name.

        Counts are shaped as the site. A Beta site's have one more axis: the 0s, then the 1s.
        ``without=(site, i)`` leaves out the draws that depend on that label.
        """
        known = self._known(labels)
        counts = {name: np.zeros(a.shape) for name, a in self.concentrations.items()}
        for draws, sign in (self._all_draws, 1), (self._draws_of(*without) if without else [], -1):
            for name, cells in _cells(draws, known).items():
                np.add.at(counts[name].reshape(-1), cells, sign)
        return counts

    def log_joint(self, labels: Labels) -> float:
        """Return ln p(labels, observations), with the tables integrated out."""
        no_counts = {name: np.zeros(a.shape) for name, a in self.concentrations.items()}
        return self._log_probability(self._all_draws, self._known(labels), no_counts)

    def is_possible(self, labels: Labels) -> bool:
        """Return whether the function's fixed probabilities allow these labels."""
        fixed = [(term, at) for term, at in self._all_draws if term.cell is None]
        return not fixed or self._log_probability(fixed, self._known(labels), {}) > -np.inf

    def text(self, site: str | None = None) -> str:
        """Return the conditional of one site of labels, or of all, as plain text."""
        return formulas.text(self.structure, self._chosen(site))

    def latex(self, site: str | None = None) -> str:
        """Return the conditional of one site of labels, or of all, as LaTeX for math mode."""
        return formulas.latex(self.structure, self._chosen(site))

    def __repr__(self) -> str:
        return self.text()

    def _repr_latex_(self) -> str:
        return f"$$\n{self.latex()}\n$$"

    def _log_probability(
        self, draws: Draws, known: dict[Any, Any], counts: Mapping[str, AnyArray]
    ) -> float:
        """Return the log probability of adding some draws to the counts."""
        total = 0.0
        for term, at in draws:
            if term.cell is None:
                with np.errstate(divide="ignore"):
                    total += np.log(_where_present(term, term.factor, known | at)).sum()
        for name, cells in _cells(draws, known).items():
            a, n = self.concentrations[name], counts[name]
            cell, number = np.unique(cells, return_counts=True)
            total += _log_rising(a.flat[cell] + n.flat[cell], number)
            row, number = np.unique(cells // a.shape[-1], return_counts=True)
            whole = np.add.outer(row * a.shape[-1], np.arange(a.shape[-1]))
            total -= _log_rising((a.flat[whole] + n.flat[whole]).sum(axis=1), number)
        return float(total)

    def _confirm(self, own_density: Callable[[Labels], Mapping[str, AnyArray]]) -> None:
        """Compare the terms with the function's own density, at random tables and labels."""
        rng = np.random.default_rng(0)
        num_values = sum(np.prod(site.shape) for site in self.traced.sites.values())
        for _ in range(int(np.clip(100_000 // max(num_values, 1), 1, 8))):
            values: dict[str, Any] = {
                name: rng.integers(label.num_values, size=label.shape)
                for name, label in self.labels.items()
            }
            known = self._known(values)
            for table in self.structure.concentrations:
                cells = rng.uniform(0.1, 1, table.shape)
                known[table] = cells = cells / cells.sum(axis=-1, keepdims=True)
                is_beta = self.traced.sites[table.name].law is dist.Beta
                values[table.name] = cells[..., 1] if is_beta else cells
            for site, own in own_density(values).items():
                derived = np.zeros(self.traced.sites[site].shape)
                for term, at in self._all_draws:
                    if term.site == site:
                        when, factor = (evaluate(x, known | at) for x in (term.when, term.factor))
                        with np.errstate(divide="ignore", invalid="ignore"):
                            derived = derived + np.log(np.where(when, factor, 1))
                if not _agree(derived, own):
                    raise self.traced.refusal(
                        site,
                        "does not have the density of a draw from fixed probabilities or from a "
                        "row of a table. Check for an index out of range, and for probabilities "
                        "that are negative or are normalised afterwards",
                    )

    @cached_property
    def _all_draws(self) -> Draws:
        return [(term, grid(term.axes)) for term in self.terms]

    def _draws_of(self, site: str, i: int | Sequence[int]) -> Draws:
        """Return the draws that depend on one label."""
        label, draws = self._label(site), []
        position = ravel(self._index(label, i), label.shape)
        for term in self.terms:
            if reads := [tabulate(ravel(x.at, label.shape), term.axes) for x in term.reads(label)]:
                found = np.argwhere(np.any([read == position for read in reads], axis=0))
                if len(found):
                    draws.append((term, dict(zip(term.axes, found.T, strict=True))))
        return draws

    def _chosen(self, site: str | None) -> list[Source]:
        return list(self.labels.values()) if site is None else [self._label(site)]

    def _label(self, site: str) -> Source:
        if site not in self.labels:
            raise InputError(
                f"{self.traced.name} has no labels called {site!r}. Its sites of labels are: "
                f"{', '.join(self.labels) or 'none'}."
            )
        return self.labels[site]

    def _index(self, label: Source, i: Any) -> tuple[int, ...]:
        try:
            position = np.ravel_multi_index(tuple(i), label.shape) if np.ndim(i) else np.asarray(i)
            return tuple(map(int, np.unravel_index(position, label.shape)))
        except (TypeError, ValueError):
            raise InputError(f"{label.name} has shape {label.shape}, so no entry {i}.") from None

    def _known(self, labels: Labels) -> dict[Any, Any]:
        """Return a checked copy of each site's labels."""
        known = {}
        for name, label in self.labels.items():
            values = np.asarray(labels.get(name, -1))
            fits = values.squeeze().shape == tuple(size for size in label.shape if size > 1)
            if not fits or np.any((values < 0) | (values >= label.num_values) | (values % 1 != 0)):
                raise InputError(
                    f"`labels` must hold {name!r}: an array of shape {label.shape}, with whole "
                    f"numbers from 0 to {label.num_values - 1}."
                )
            known[label] = values.astype(int).reshape(label.shape)
        return known


def _cells(draws: Draws, known: dict[Any, Any]) -> dict[str, Vector]:
    """Return the cell of each draw, as a position in its flattened table, by the table's name."""
    found: dict[str, list[Vector]] = {}
    for term, at in draws:
        if cell := term.cell:
            positions = _where_present(term, ravel(cell.at, cell.source.shape), known | at)
            found.setdefault(cell.source.name, []).append(positions.astype(int))
    return {name: np.concatenate(positions) for name, positions in found.items()}


def _where_present(term: Term, expression: Any, known: dict[Any, Any]) -> Vector:
    """Return an expression's value at each draw that has the term."""
    axes = (known[axis] for axis in term.axes)
    when, values, *_ = np.broadcast_arrays(
        evaluate(term.when, known), evaluate(expression, known), *axes
    )
    return values[when.astype(bool)]


def _log_rising(start: Vector, steps: Vector) -> float:
    """Return the sum of ln(start (start + 1) ... (start + steps - 1))."""
    return (gammaln(start + steps) - gammaln(start)).sum()


def _agree(derived: AnyArray, own: AnyArray) -> bool:
    """Compare log probabilities. NumPyro sums those of an event, and rounds 0 and 1 inwards."""
    derived = derived.sum(axis=tuple(range(np.ndim(own), derived.ndim)))
    impossible = (derived < -80) & (own < -15)
    return bool(np.all(impossible | np.isclose(derived, own, rtol=1e-4, atol=1e-5)))
