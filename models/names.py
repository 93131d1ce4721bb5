"""The built-in models by their names in the paper. Importing this file loads none of them."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from retinue.errors import InputError

if TYPE_CHECKING:
    from retinue.models.model import Model

DEFAULT = "polya-w"
WEIGHTED = "polya-w+wlda-w"  # the default if the edges are given weights
DOCUMENT_MODELS = ("plsa", "limtm", "link-prior")  # those that fit nothing but documents
_SIDES = ("w", "r", "wr")
NAMES = (
    "lda",
    "f2step",
    "simple",
    *(f"{family}-{side}" for family in ("polya", "2path", "hyperprior", "wlda") for side in _SIDES),
    *(f"polya-{first}+wlda-{second}" for first in _SIDES for second in _SIDES),
)


def model_named(name: str, **settings: Any) -> Model:
    """Return a built-in model of graphs.

    Parameters
    ----------
    name
        The model's name, such as ``"lda"``, ``"2path-w"`` or ``"polya-w+wlda-r"``.
    **settings
        Fields of the model, such as ``rule="published"``.
    """
    from retinue.models import f2step, hyperprior, lda, polya, simple, two_path, wlda

    if name not in NAMES:
        raise InputError(
            f"There is no model named {name!r}. Choose lda, f2step, simple, polya-S, 2path-S, "
            "hyperprior-S, wlda-S or polya-S+wlda-S, where S is w, r or wr."
        )
    families: dict[str, Any] = {
        "lda": lda.LDA,
        "f2step": f2step.F2Step,
        "simple": simple.Simple,
        "polya": polya.Polya,
        "2path": two_path.TwoPath,
        "hyperprior": hyperprior.Hyperprior,
        "wlda": wlda.WLDA,
    }
    model = None
    known: list[str] = []
    for part in f"lda+{name}".split("+") if name.startswith("wlda") else name.split("+"):
        family, _, side = part.partition("-")
        names = [f.name for f in fields(families[family]) if f.name not in ("side", "base")]
        given = {key: settings[key] for key in names if key in settings}
        given |= ({"side": side} if side else {}) | ({"base": model} if model else {})
        model, known = families[family](**given), known + names
    for key in settings:
        if key not in known:
            listed = ", ".join(f"`{each}`" for each in known)
            raise InputError(f"{name} has no setting `{key}`. Its settings are {listed}.")
    assert model is not None
    return model
