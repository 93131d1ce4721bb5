"""Opening the fit that a command names, and matching typed ids to that fit's."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

import retinue
from retinue.cli.flags import Setting, Settings
from retinue.errors import InputError

if TYPE_CHECKING:
    from retinue.data.ids import Ids


def _none(text: str) -> bool:
    if text != "none":
        raise ArgumentTypeError("only `retinue fit` learns reasons, so give none or leave this out")
    return False


RANKING = Settings(
    "ordering the lists (default: as the fit does)",
    (
        Setting("--power", "power", float, "below 1, a reader's lesser topics and writers gain"),
        Setting("--novelty", "novelty", float, "above 0, writers with fewer followers gain"),
        Setting("--reasons", "reasons", _none, "rank by the topics alone", "none"),
    ),
)


def load_graph_fit(path: str) -> retinue.Fit:
    """Open a fit, and refuse one of documents."""
    fit = retinue.load(path)
    if not isinstance(fit, retinue.Fit):
        raise InputError(f"{path} is a fit of documents. This command needs a fit of an edge list.")
    return fit


def load_document_fit(path: str) -> retinue.DocumentFit:
    """Open a fit, and refuse one of a graph."""
    fit = retinue.load(path)
    if isinstance(fit, retinue.Fit):
        raise InputError(f"{path} is a fit of a graph. This command needs a fit of documents.")
    return fit


def load_ranked_fit(options: Namespace) -> retinue.Fit:
    """Open a fit of a graph, with its lists ordered as the flags of `RANKING` say."""
    return load_graph_fit(options.fit).ranked(**RANKING.given(options))


def as_id(typed: str, known: Ids) -> str:
    """Return a typed id, less the apostrophe that CSV output puts before one such as ``@ann``.

    An id that the fit knows just as it was typed is left alone.
    """
    guarded = typed.startswith("'") and typed not in known and typed[1:] in known
    return typed[1:] if guarded else typed


def as_ids(typed: Sequence[str] | None, known: Ids) -> list[str] | None:
    """Apply `as_id` to several ids. No ids at all give None."""
    return [as_id(text, known) for text in typed] if typed else None
