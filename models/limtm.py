"""LIMTM: PLSA in which a topic also picks documents by their importance in the link graph.

With gamma_zi the importance of document i in topic z, from a topical PageRank or HITS:

    p(i, w) = sum_z pi_z m_zi beta_zw,      m_zi = xi gamma_zi + (1 - xi) phi_zi

The updates are those of ``plsa.py``, with m in place of phi in the E step. For phi itself:

    Equation 10:  phi_zi is proportional to  n_zi
    true EM:      phi_zi is proportional to  n_zi (1 - xi) phi_zi / m_zi
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import Any

from retinue.arrays import Matrix
from retinue.errors import require_choice, require_number
from retinue.models.plsa import FLOOR, PLSA, Parameters

FULL_BELIEF = 0.6  # the links count for half as much again as the words
_MOST_HOPS = 8
_WORTHLESS, _SOUND = 0.25, 0.45  # shares of links that join documents on the same topics


@dataclass(frozen=True, kw_only=True, eq=False)
class LIMTM(PLSA):
    """A topic picks a document either by its words or by its rank among the links.

    Parameters
    ----------
    xi
        The belief in the links. At 0 this is PLSA. It stops short of 1, where a document's words
        would have no say in its topics. By default a fit chooses it, with `belief`.
    rule
        ``"published"`` is the paper's Equation 10, under which links act as pseudo-counts. It can
        lower the likelihood. ``"exact"`` is true EM, under which phi cancels most of the links.
    eta
        As for `PLSA`.
    """

    # The declaration: PLSA's, with m in place of phi

    def documents(self, phi: Any, gamma: Any) -> Any:
        """Return m, the mixture of Equation 4."""
        xi = self.settings["xi"]
        return xi * gamma + (1 - xi) * phi

    # The update

    def credit(self, old: Parameters, gamma: Any, documents: Matrix) -> Matrix:
        """Equation 10 credits phi with every token, and true EM only with its own share."""
        if self.rule == "published":
            return documents
        own = (1 - self.settings["xi"]) * old.phi
        return documents * (own / self.documents(old.phi, gamma)) + FLOOR

    # Settings

    family = "limtm"
    xi: float | None = None
    rule: str = "published"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("xi", self.xi, 0, 0.99)
        require_choice("rule", self.rule, "published", "exact")

    def defaults(self) -> dict[str, Any]:
        return {"xi": FULL_BELIEF}


def belief(homophily: float | None) -> float:
    """Return xi for links of which this share joins documents on the same topics.

    Links are believed in full if about half of them do, and not at all if three in four do not.
    Links that could not be tested are believed.
    """
    if homophily is None:
        return FULL_BELIEF
    trust = (homophily - _WORTHLESS) / (_SOUND - _WORTHLESS)
    return round(FULL_BELIEF * min(max(trust, 0.0), 1.0), 2)


def hops(xi: float) -> int:
    """Return over how many links the start pools words, if links are believed this far."""
    return ceil(_MOST_HOPS * min(xi / FULL_BELIEF, 1))
