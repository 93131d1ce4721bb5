"""A model's hand-written conditional, against the one that `retinue.derive` finds for its story.

This is a second opinion that shares nothing with ``collapse.py``. As it enumerates nothing, it can
also have more topics and larger counts.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from numpyro import handlers

from retinue.errors import InputError
from retinue.inference.checks.labellings import probabilities_of_rule, shown
from retinue.inference.checks.outcome import ROUNDING, NotApplicable, Outcome, judged
from retinue.inference.checks.subject import Subject
from retinue.inference.derivation.derived import derive

NUM_STATES, NUM_EDGES = 3, 20


def check_derived(subject: Subject) -> Outcome:
    """Compare the two conditionals at some edges in some states, with learned values held still."""
    subject.require_exact("so its conditional cannot be derived")
    model, data, prior, site = (
        subject.model,
        subject.data,
        subject.priors[0],
        subject.declared.label,
    )
    held = dict(subject.settings[0])
    story = handlers.substitute(partial(model.declare, data, subject.prior), held)
    rng = np.random.default_rng(subject.seed)
    states = np.array([subject.uneven_labels(rng) for _ in range(NUM_STATES)], int)
    edges = rng.integers(data.num_edges, size=NUM_EDGES)
    try:
        derived = derive(handlers.block(story, hide=list(held)))
        expected = np.array(
            [[derived.conditional(site, i, {site: z}) for z in states] for i in edges.tolist()]
        )
    except InputError as error:
        raise NotApplicable(f"retinue.derive cannot derive this conditional. {error}") from error
    actual = probabilities_of_rule(
        model.conditional(), data, prior, subject.num_labels, edges, states
    )
    gaps = np.nan_to_num(np.abs(actual - expected), nan=1.0).max(axis=-1)
    worst = np.unravel_index(gaps.argmax(), gaps.shape)
    edge = edges[worst[0]]
    return judged(
        gaps.max(),
        ROUNDING,
        f"It is the conditional that retinue.derive finds, on {data.num_edges} edges with "
        f"{data.num_topics} topics.",
        f"At an edge of reader {data.reader[edge]} and writer {data.writer[edge]}: derived "
        f"{shown(expected[worst])}, actual {shown(actual[worst])}.\n{derived}",
    )
