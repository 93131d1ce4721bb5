"""Whether to trust a fit of documents."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from retinue.diagnostics.held_out import Scores
from retinue.diagnostics.verdict import (
    LEAST_AGREEMENT,
    Verdict,
    judge_chains,
    on_recurrence,
    with_scores,
)
from retinue.errors import InputError
from retinue.results.document_fit import DocumentFit


def diagnose_documents(fit: DocumentFit, test: Any) -> Verdict:
    """See `diagnose`."""
    scores = None if test is None else _scores(fit, test)
    if fit.gibbs is None:
        return with_scores(_judge_restarts(fit), scores)
    verdict = judge_chains(fit.gibbs, "token")
    if verdict.status == "different modes":
        headline = "The chains found different modes, and the topics are the best chain's."
        advice = "More sweeps will change little. Trust a topic as far as it recurs."
        verdict = replace(verdict, headline=headline, advice=advice)
    if fit.restarts:
        caveat = "All chains share one ranking from EM, so their agreement does not test it."
        verdict = replace(verdict, reasons=(*verdict.reasons, caveat))
    return with_scores(verdict, scores)


def _judge_restarts(fit: DocumentFit) -> Verdict:
    steps, tolerance = fit.restarts[fit.best].change, fit.settings["tolerance"]
    figures = {"change": float(steps[-1]), "overlap_between": float(fit.stability @ fit.sizes)}
    reasons = [
        f"In its last round of {len(steps):,}, the kept restart moved the mean document's topics "
        f"by {steps[-1]:.2g}; under {tolerance:g} counts as settled."
    ]
    if len(fit.restarts) > 1:
        reasons += [
            f"Matched topics share {figures['overlap_between']:.0%} of the documents that they "
            f"lead between restarts; from {LEAST_AGREEMENT:.0%} they count as the same.",
            on_recurrence(fit, "restarts", "token"),
        ]
    if not fit.converged:
        status, headline = "run longer", f"Run longer: EM was cut off at round {len(steps):,}."
        advice = f"Fit again with max_rounds of {max(2 * len(steps), 500):,}."
    elif len(fit.restarts) == 1:
        status, headline = "cannot tell", "Cannot tell from one restart."
        advice = "EM settled, but other starts may end elsewhere. Fit with num_restarts of 4."
    elif figures["overlap_between"] < LEAST_AGREEMENT:
        status = "different modes"
        headline = f"The {len(fit.restarts)} restarts found different modes, and one was kept."
        advice = "More rounds will not change its topics. Trust a topic as far as it recurs."
    else:
        status, headline = "converged", "EM has converged, and its restarts agree."
        advice = "Use the topics."
    if len(fit.restarts) > 1 and fit.settings.get("start") == "spectral":
        reasons.append("Spectral starts are alike, so random ones would agree less.")
    return Verdict(status, headline, advice, tuple(reasons), figures)


def _scores(fit: DocumentFit, test: Any) -> Scores:
    """Score half of each held-out document's words, by the fit and by their overall frequencies."""
    from retinue.predict import new_documents

    new = new_documents.read_new(fit, test, None)
    counts = new_documents.held_out(fit, new)
    if counts["in_training"] == counts["documents"] and not fit.corpus.ids.integers:
        raise InputError(
            "Every test document was also fitted, so none is held out. Split the corpus first, as "
            "with corpus.split(0.1), and fit the training part."
        )
    hidden = new_documents.halves(new.counts)[1].sum(axis=0)
    baseline = np.exp(
        -hidden @ np.log(fit.corpus.frequencies / fit.corpus.num_tokens) / hidden.sum()
    )
    table = pd.DataFrame({"perplexity": [counts.pop("perplexity"), baseline]})
    del counts["log_likelihood"]
    return Scores(table.set_axis(["fit", "word frequencies"]), pd.Series(dtype=float), counts)
