"""Which settings each model of documents takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

from retinue.errors import InputError, require_count, require_number
from retinue.inference.em.solver import Search
from retinue.inference.em.surfer import Surfer
from retinue.limits import MAX_TOPICS
from retinue.models.limtm import LIMTM
from retinue.models.link_prior import LinkPrior
from retinue.models.plsa import PLSA

T = TypeVar("T")
MODELS = ("limtm", "plsa", "link-prior", "lda")
SAMPLING = ("num_chains", "num_sweeps", "num_warmup", "num_draws")
LDA_SETTINGS = ("alpha", "beta", "rule")


def part(kind: type[T], settings: Mapping[str, Any]) -> T:
    """Make one of the dataclasses that hold settings, from those that are its own."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: settings[name] for name in names if name in settings})


def complete(model: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the settings that were given, and add the rest, except for the Gibbs sampler's."""
    if model not in MODELS:
        raise InputError(
            f"There is no model of documents named {model!r}. Choose {', '.join(MODELS)}; or in "
            "Python, fit any model of graphs to corpus.to_graph()."
        )
    settings = {
        "model": model,
        "num_topics": require_count("num_topics", given.get("num_topics", 10), high=MAX_TOPICS),
        "seed": require_count("seed", given.get("seed", 0), 0, 2**63 - 1),
    }
    linked = [LIMTM, Surfer, Search]
    parts: dict[str, list[Any]] = {"plsa": [PLSA, Search], "lda": []}
    for kind in parts.get(model, linked):
        settings |= part(kind, given).settings
    if model == "plsa":
        del settings["num_rankings"]
    if model == "link-prior":
        settings |= {name: given.get(name, getattr(LinkPrior, name)) for name in ("a", "b")}
        for name in ("a", "b"):
            require_number(name, settings[name])
    for name in ("max_rounds", "num_restarts", "num_rankings"):
        if name in settings:
            settings[name] = require_count(name, settings[name])
    others = {"link-prior": SAMPLING, "lda": SAMPLING + LDA_SETTINGS}.get(model, ())
    for name in given:
        if name not in (*settings, *others):
            known = ", ".join([*settings, *others][1:])
            raise InputError(f"{model} has no setting {name}. Its settings are {known}.")
    return settings | {name: given[name] for name in others if name in given}
