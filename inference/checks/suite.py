"""Every check of one model, and the graph that each runs on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from jax.errors import JAXIndexError, JAXTypeError

from retinue.errors import InputError
from retinue.inference.checks import exact
from retinue.inference.checks.by_hand import check_by_hand
from retinue.inference.checks.chains import check_chain, check_reference
from retinue.inference.checks.fixtures import (
    MANY_READERS,
    MEDIUM,
    SMALL,
    THREE_TOPICS,
    WIDE,
)
from retinue.inference.checks.geweke import check_geweke, check_updates
from retinue.inference.checks.gpu_chain import check_uncollapsed
from retinue.inference.checks.moved_blocks import check_blocks
from retinue.inference.checks.nuts_and_svi import References
from retinue.inference.checks.outcome import CHECKS, Check, NotApplicable, Outcome, not_applicable
from retinue.inference.checks.plain import Plain
from retinue.inference.checks.replay import check_replay
from retinue.inference.checks.second_opinion import check_derived
from retinue.inference.checks.seeded import check_seeds
from retinue.inference.checks.subject import Subject
from retinue.models.core.counts import Data
from retinue.models.f2step import F2Step
from retinue.models.model import Model

# The check of a fit's results needs `retinue.fit`, which lies above this layer and so is passed in.
ResultsCheck = Callable[[Subject], Outcome]


def check_model(
    model: Model,
    checks: Sequence[str] = CHECKS,
    seed: int = 0,
    data: Data | None = None,
    check_results: ResultsCheck | None = None,
) -> Iterator[Check]:
    """Yield one row for each of ``checks``.

    ``data`` is a graph whose labellings can be enumerated, to use in place of the usual ones.
    """
    rule = model.settings.get("rule", "exact" if model.exact else "published")
    try:
        runs = _runs(model, seed, data, check_results or _no_results)
        for name in checks:
            try:
                if isinstance(model, Plain) and name in ("log_joint", "predictive", "results"):
                    raise NotApplicable(f"A pair of functions has no {name}. A Model does.")
                outcome = runs[name]()
            except NotApplicable as reason:
                outcome = not_applicable(str(reason))
            yield Check(model.name, rule, name, *outcome)
    except (JAXTypeError, JAXIndexError) as error:
        raise InputError(
            f"JAX cannot trace {model.name}: {str(error).splitlines()[0].rstrip('.')}. In place of "
            "NumPy use jax.numpy, and in place of `if` on a count or a label use jax.numpy.where."
        ) from error


def _runs(
    model: Model, seed: int, data: Data | None, check_results: ResultsCheck
) -> dict[str, Callable[[], Outcome]]:
    subject = Subject(model, data, seed) if data else _smallest_subject(model, seed)
    # A rule that is not exact is only measured against the declared posterior, never judged. That
    # takes two topics, as integrating out the auxiliary variables of `simple` allows no more.
    is_judged = model.exact or isinstance(model, F2Step)
    measured = subject if is_judged or data else subject.on(SMALL) or subject
    references = References(subject)

    @cache
    def on(graph: Data) -> Subject:
        return subject.on(graph.with_topics(subject.data.num_topics)) or subject

    return {
        "conditional": lambda: exact.check_conditional(measured),
        "derived": lambda: check_derived(subject.on(WIDE) or subject),
        "by_hand": lambda: check_by_hand(model),
        "log_joint": lambda: exact.check_log_joint(subject),
        "predictive": lambda: exact.check_predictive(subject),
        "distance": lambda: exact.check_distance(measured),
        "reference": lambda: check_reference(subject),
        "chain": lambda: check_chain(subject),
        "replay": lambda: check_replay(model, seed),
        "blocks": lambda: check_blocks(subject),
        "updates": lambda: check_updates(on(MEDIUM), on(MANY_READERS)),
        "geweke": lambda: check_geweke(on(MEDIUM)),
        "seeds": lambda: check_seeds(model, seed),
        "results": lambda: check_results(on(MANY_READERS)),
        "gpu": lambda: check_uncollapsed(subject),
        "nuts": references.check_nuts,
        "svi": references.check_svi,
    }


def _smallest_subject(model: Model, seed: int) -> Subject:
    """Use three topics, unless the model is made for two, as by an alpha with two entries."""
    try:
        return Subject(model, THREE_TOPICS, seed)
    except InputError as error:
        try:
            return Subject(model, SMALL, seed)
        except InputError:
            raise error from None


def _no_results(subject: Subject) -> Outcome:
    raise NotApplicable("Only retinue.verify checks the results of a fit.")
