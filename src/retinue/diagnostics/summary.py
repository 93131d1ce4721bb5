"""A fit as a notebook shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from retinue.diagnostics.page import render
from retinue.diagnostics.verdict import Verdict
from retinue.messages import printable
from retinue.posterior.interface import Posterior

if TYPE_CHECKING:
    import pandas as pd

NUM_TOPICS, NUM_MEMBERS = 8, 6


def summary(posterior: Posterior, description: str, verdict: Verdict, leading: pd.DataFrame) -> str:
    """Return HTML with what was fitted, the verdict, and the first topics of ``leading``."""
    column = posterior.axes.terms.column
    members = leading[column].map(printable).groupby(leading["topic"]).agg(", ".join)
    return render(
        "summary.html",
        posterior=posterior,
        heading=description.partition("\n")[0],
        verdict=verdict,
        members=members.head(NUM_TOPICS),
    )
