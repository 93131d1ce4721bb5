"""`verify`: does a sampler do what its model declares?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from retinue.errors import InputError, require_choice, require_count
from retinue.inference.checks.document_models import check_documents, check_em
from retinue.inference.checks.fixtures import fixture_model
from retinue.inference.checks.outcome import CHECKS, FAILED, FINDING, NOT_APPLICABLE, PASSED, Check
from retinue.inference.checks.plain import Plain
from retinue.inference.checks.suite import check_model
from retinue.inference.devices import prepare_jax
from retinue.messages import progress_bar
from retinue.models.model import Model
from retinue.models.names import DOCUMENT_MODELS, NAMES
from retinue.models.plsa import PLSA
from retinue.verification import further_reasons
from retinue.verification.fitted import check_results
from retinue.verification.functions import check_function, with_formula

if TYPE_CHECKING:
    import pandas as pd

_RULES = ("exact", "published")
Job = tuple[str, Callable[..., Iterable[Check]]]


@dataclass(frozen=True, repr=False)
class Verification:
    """The rows that `verify` found. It is true if no check failed, so it can be asserted."""

    checks: tuple[Check, ...]

    @property
    def failures(self) -> tuple[Check, ...]:
        """The checks that failed."""
        return tuple(check for check in self if not check.passed)

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    @property
    def summary(self) -> str:
        """One line that counts the outcomes."""
        count = Counter(check.status for check in self)
        return (
            f"{count[PASSED]} passed, {count[FAILED]} failed, {count[FINDING]} reported without "
            f"being judged, {count[NOT_APPLICABLE]} not applicable."
        )

    def to_records(self) -> list[dict[str, Any]]:
        """Return a dictionary for each check, with the columns of `to_frame` as keys."""
        return [{**check._asdict(), "passed": check.passed} for check in self]

    def to_frame(self) -> pd.DataFrame:
        """Return ``model, rule, check, status, error, limit, detail, passed`` for each check."""
        import pandas as pd

        return pd.DataFrame(self.to_records())

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __repr__(self) -> str:
        lines = []
        for (model, rule), checks in groupby(self, lambda check: check[:2]):
            lines += [f"{model}, {rule} rule", *(_line(check) for check in checks), ""]
        failed = [f"FAILED: {c.model}, {c.rule} rule, {c.check}" for c in self.failures]
        return "\n".join([*lines, *failed, self.summary])

    def _repr_html_(self) -> str:
        table = self.to_frame().drop(columns="passed").style.hide()
        table.format(escape="html").format("{:.2g}", ["error", "limit"], na_rep="")
        table.set_properties(**{"text-align": "left", "white-space": "pre-wrap"})
        table.map(lambda s: "color: #d22; font-weight: bold" if s == FAILED else "", "status")
        return f"<p><b>{self.summary}</b></p>{table.to_html()}"


def verify(
    *models: str | Model | PLSA | type[Model] | Callable[..., Any] | Sequence[str | Model],
    conditional: Callable[..., Any] | Mapping[str, Callable[..., Any]] | None = None,
    data: Mapping[str, Any] | None = None,
    rule: str | None = None,
    checks: str | Sequence[str] | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Verification:
    """Check that samplers do what their declared NumPyro models say.

    Formulas are compared with the enumerated posterior of a tiny graph, the compiled kernel with a
    plain replay on a large one, and a fit's results with its draws.

    Parameters
    ----------
    *models
        Names of built-in models or ``"reasons"`` (by default, all), or `Model` objects of your
        own, which are checked with the settings that they have. Or, with ``conditional``, one
        NumPyro function.
    conditional
        A function that returns each topic's unnormalised weight for one edge. Its parameters and
        the NumPyro function's are filled in by name. Both may ask for ``num_readers``,
        ``num_writers``, ``num_topics`` and ``num_edges``. The NumPyro function gets ``reader`` and
        ``writer`` for all edges, ``follows`` for all readers and ``followers`` for all writers. The
        conditional gets those four for its own edge, and the other edges' counts in each topic:
        ``n_rk``, ``n_kw`` and ``n_k``.

        Or, for any function that `retinue.derive` accepts, a dictionary with such a function for
        each site of labels to be checked. It may ask for the entry ``i``, for ``n_TABLE`` (a
        table's counts without that entry's draws), for any site of labels, and for any of ``data``.
    data
        The NumPyro function's own arguments, by name.
    rule
        ``"exact"`` or ``"published"``, for models given by name. By default, both.
    checks
        Some of conditional, derived, by_hand, log_joint, predictive, distance, reference, chain,
        replay, blocks, updates, geweke, seeds, results, gpu, nuts and svi. By default, all.
    seed
        For the statistical checks.
    progress
        Whether to show a progress bar. By default, in a terminal or a notebook.

    Returns
    -------
    Verification
        A row for each model, rule and check. It is true if no check failed.

    Examples
    --------
    >>> result = retinue.verify("lda", rule="exact", checks=["conditional", "by_hand"])
    >>> print(result.summary)
    2 passed, 0 failed, 0 reported without being judged, 0 not applicable.
    """
    prepare_jax()
    names = CHECKS if checks is None else tuple(dict.fromkeys(np.ravel(checks).tolist()))
    for name in names or [""]:
        require_choice("A check", name, *CHECKS)
    if rule is not None:
        require_choice("rule", rule, *_RULES)
    seed = require_count("seed", seed, 0, 2**63 - 1)
    given = [one for each in models for one in (each if isinstance(each, list | tuple) else [each])]
    if conditional is not None or data is not None:
        jobs = [_paired(given, conditional, data)]
    elif models and not given:
        raise InputError("The list of models is empty. Leave it out to check them all.")
    else:
        built_in = (*NAMES, further_reasons.NAME, *DOCUMENT_MODELS)
        jobs = [job for model in given or built_in for job in _jobs(model, rule)]

    rows = []
    with progress_bar(progress, total=len(jobs), unit="model", leave=False, smoothing=0) as bar:
        for title, run in jobs:
            bar.set_description(title)
            found = [row for row in run(checks=names, seed=seed) if rule in (None, row.rule)]
            if given and not found:
                raise InputError(f"{title} has no {rule} rule.")
            rows += found
            bar.update()
    return Verification(tuple(rows))


def _paired(given: list[Any], conditional: Any, data: Any) -> Job:
    if len(given) != 1 or not callable(given[0]) or isinstance(given[0], type):
        raise InputError("`conditional` and `data` go with one NumPyro function.")
    name = getattr(given[0], "__name__", "model")
    if data is not None or isinstance(conditional, Mapping):
        return name, partial(check_function, given[0], conditional, {} if data is None else data)
    if not callable(conditional):
        raise InputError(f"`conditional` must be a function, not {conditional!r}.")
    plain = Plain(story=given[0], weights=conditional)
    ((_, run),) = _jobs(plain, None)
    return name, lambda **options: with_formula(plain, run(**options))


def _jobs(model: Any, rule: str | None) -> list[Job]:
    check = partial(check_model, check_results=check_results)
    if isinstance(model, str):
        if model == further_reasons.NAME:
            return [(model, further_reasons.check_reasons)]
        if model in DOCUMENT_MODELS:
            return [(model, partial(check_documents, model))]
        models = [fixture_model(model, each) for each in _RULES if rule in (None, each)]
        return [(model, partial(check, each)) for each in models]
    if isinstance(model, type) and issubclass(model, Model | PLSA):
        try:
            model = model()
        except TypeError as error:
            raise InputError(f"Make the model yourself, with its settings: {error}.") from error
    if not isinstance(model, Model | PLSA):
        raise InputError(
            f"Cannot check {model!r}. Give a model's name, a Model, or a NumPyro function together "
            "with its conditional."
        )
    if rule not in (None, model.settings.get("rule", "exact")):
        raise InputError(f"Give `rule` to {model.name} when you make it.")
    return [
        (model.name, partial(check_em, model) if isinstance(model, PLSA) else partial(check, model))
    ]


def _line(check: Check) -> str:
    size = "" if np.isnan(check.error) else f"{check.error:.2g}"
    size += "" if np.isnan(check.limit) else f" {'<=' if check.passed else '>'} {check.limit:.2g}"
    status = check.status if check.passed else check.status.upper()
    return f"  {check.check:<12} {status:<15} {size:<17} {check.detail}"
