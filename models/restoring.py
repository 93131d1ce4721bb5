"""From a model to the name and settings in a fit file, and back. The file holds no code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any

from retinue.errors import InputError
from retinue.models.lda import LDA
from retinue.models.link_prior import LinkPrior
from retinue.models.model import Model
from retinue.models.names import NAMES, model_named
from retinue.models.polya import Polya
from retinue.models.wlda import WLDA


def saved_name(model: Model) -> str:
    """Return the name under which to save a model: its own, unless that is another's."""
    if model.name in NAMES and _classes(model) != _classes(model_named(model.name)):
        return f"{model.name} (a subclass)"
    return model.name


def model_from_saved(
    name: str, settings: Mapping[str, Any], own: type[Model] | Model | None = None
) -> Model:
    """Return the model that was saved as ``name``, or refuse if it cannot be rebuilt as it was.

    Parameters
    ----------
    name, settings
        The model's `saved_name` and its ``settings``.
    own
        What the user gave as ``model``: the class, or any instance of it. Only the class is used.
        A weighted model over a class of the user's needs an instance, or that class.
    """
    if own is not None and not issubclass(_classes(own)[0], Model):
        raise InputError(f"`model` must be a Model or a subclass of Model, not {own!r}.")
    if name in NAMES:
        model = model_named(name, **{key: v for key, v in settings.items() if key != "side"})
        if own is not None and not set(_classes(own)) <= set(_classes(model)):
            raise InputError(
                f"This fit is of {name}, not of {_shown(own)}. Leave out `model`, or give that one."
            )
        return model
    if own is None and name == LinkPrior.family:
        own = LinkPrior
    if own is None:
        raise InputError(
            f"This fit is of {name}, which is not a built-in model, and a fit file holds no code. "
            "Open it in Python with retinue.load(path, model=...), giving the model or its class."
        )
    mismatch = InputError(
        f"This fit is of {name}, with the settings {', '.join(settings)}, not of {_shown(own)}. "
        "Give the model that was fitted as `model`."
    )
    kind, *base = _classes(own)
    if "+wlda-" in name and not issubclass(kind, WLDA):
        kind, base = WLDA, [kind]
    try:
        model = _weighted(kind, base, settings) if issubclass(kind, WLDA) else kind(**settings)
    except TypeError as error:  # a setting that the class does not have, or the reverse
        raise mismatch from error
    same_base = not isinstance(model, WLDA) or settings.get("base") in (None, model.base.name)
    if saved_name(model) != name or not same_base:
        raise mismatch
    return model


def _weighted(kind: type[WLDA], base: list[Any], settings: Mapping[str, Any]) -> WLDA:
    """Undo `WLDA.settings`, which merges the base model's settings with its own."""
    own = {field.name: field for field in fields(kind)}
    default, base_name = own.pop("base"), str(settings.get("base"))
    if base_name in NAMES:
        base = [LDA if base_name == "lda" else Polya]
    elif not base:
        usual = default.default if default.default_factory is MISSING else default.default_factory()
        base = [type(usual)]
    rest = {key: v for key, v in settings.items() if key not in own and key != "base"}
    for key in own:
        if f"base_{key}" in rest:
            rest[key] = rest.pop(f"base_{key}")
    given: dict[str, Any] = {key: settings[key] for key in own if key in settings}
    return kind(**given | {"base": base[0](**rest)})


def _classes(model: type[Model] | Model) -> list[type[Model]]:
    """Return a model's class, followed by its base model's if it has one."""
    if isinstance(model, type):
        return [model]
    return [type(model), type(model.base)] if isinstance(model, WLDA) else [type(model)]


def _shown(own: type[Model] | Model) -> str:
    return " over ".join(kind.__name__ for kind in _classes(own))
