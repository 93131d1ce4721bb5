"""LIMTM: PLSA in which a topic also picks documents by their importance in the link graph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

from retinue.arrays import Vector
from retinue.errors import require_choice, require_number
from retinue.models.plsa import FLOOR, PLSA, Parameters


@dataclass(frozen=True, kw_only=True)
class LIMTM(PLSA):
    """p(document | z) = xi gamma_zi + (1 - xi) phi_zi, where gamma is a topical ranking.

    Parameters
    ----------
    xi
        The belief in the links. At 0 this is PLSA. It stops short of 1, where a document's words
        would have no say in its topics.
    rule
        ``"published"`` is the paper's Equation 10, under which links act as pseudo-counts. It can
        lower the likelihood. ``"exact"`` is true EM, under which phi cancels most of the links.
    """

    name: ClassVar[str] = "limtm"
    xi: float = 0.5
    rule: str = "published"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("xi", self.xi, 0, 0.99)
        require_choice("rule", self.rule, "published", "exact")

    def documents(self, phi: Any, gamma: Any) -> Any:
        """The mixture of Equation 4."""
        return self.xi * gamma + (1 - self.xi) * phi

    def credit(self, old: Parameters, gamma: Any, documents: Vector) -> Vector:
        """Equation 10 credits phi with every token, and true EM only with its own share."""
        if self.rule == "published":
            return documents
        return documents * ((1 - self.xi) * old.phi / self.documents(old.phi, gamma)) + FLOOR
