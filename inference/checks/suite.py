"""Every check of one model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from jax.errors import JAXIndexError, JAXTypeError

from retinue.errors import InputError
from retinue.inference.checks.compiled_chain import check_chain
from retinue.inference.checks.distance import check_distance
from retinue.inference.checks.exact import check_conditional, check_log_joint, check_predictive
from retinue.inference.checks.fixtures import MEDIUM, SMALL, TRANSPOSED
from retinue.inference.checks.geweke import check_geweke
from retinue.inference.checks.gpu_chain import check_uncollapsed
from retinue.inference.checks.nuts_and_svi import References
from retinue.inference.checks.outcome import CHECKS, Check, NotApplicable, Outcome, not_applicable
from retinue.inference.checks.plain import Plain
from retinue.inference.checks.subject import Subject
from retinue.models.core.counts import Data
from retinue.models.f2step import F2Step
from retinue.models.model import Model


def check_model(
    model: Model, checks: Sequence[str] = CHECKS, seed: int = 0, data: Data | None = None
) -> Iterator[Check]:
    """Yield one row for each of ``checks``.

    ``data`` is a graph whose labellings can be enumerated, to use in place of the usual ones.
    """
    try:
        yield from _check(model, checks, seed, data)
    except (JAXTypeError, JAXIndexError) as error:
        raise InputError(
            f"JAX cannot trace {model.name}: {str(error).splitlines()[0].rstrip('.')}. In place of "
            "NumPy use jax.numpy, and in place of `if` on a count or a label use jax.numpy.where."
        ) from error


def _check(model: Model, checks: Sequence[str], seed: int, data: Data | None) -> Iterator[Check]:
    # Each step of F2Step needs several edges, so only one writer may be popular.
    subject = Subject(model, data or (TRANSPOSED if isinstance(model, F2Step) else SMALL), seed)
    references = References(subject)
    runs: dict[str, Callable[[], Outcome]] = {
        "conditional": lambda: check_conditional(subject),
        "log_joint": lambda: check_log_joint(subject),
        "predictive": lambda: check_predictive(subject),
        "distance": lambda: check_distance(subject),
        "chain": lambda: check_chain(subject),
        "geweke": lambda: check_geweke(Subject(model, data or MEDIUM, seed)),
        "gpu": lambda: check_uncollapsed(subject),
        "nuts": references.check_nuts,
        "svi": references.check_svi,
    }
    rule = model.settings.get("rule", "exact" if model.exact else "published")
    for name in checks:
        try:
            if isinstance(model, Plain) and name in ("log_joint", "predictive"):
                raise NotApplicable(f"A pair of functions has no {name}. A Model does.")
            outcome = runs[name]()
        except NotApplicable as reason:
            outcome = not_applicable(str(reason))
        yield Check(model.name, rule, name, *outcome)
