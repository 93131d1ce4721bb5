"""Which chains merge topics and move blocks, and when. A fit is planned from this without JAX."""

from __future__ import annotations

from math import ceil

import numpy as np

from retinue.errors import InputError
from retinue.models.core.conditional import Factors, Prior
from retinue.models.core.counts import Data
from retinue.models.model import Model

OPENING = 20  # sweeps that a chain begins with, before any merge or block move
_FEWEST_WARMUP = OPENING + 10  # sweeps of warm-up that leave a chain time to recover from merging
_WIDENING = 3  # a chain opens with this many times the topics
_MOST_TOPICS = 1000  # beyond which comparing every pair of topics takes too long


def has_block_moves(model: Model, data: Data) -> bool:
    """Return whether a model's blocks can be moved exactly.

    That takes `Factors` that are the conditional of a joint, for edges that each count once and
    are all free to move, and whole seeds. The published rules are left as the paper has them.
    """
    factors = model.conditional()
    if not isinstance(factors, Factors) or factors.moves is not None or data.amounts is not None:
        return False
    return data.num_topics > 1 and model.exact and model.settings.get("rule") != "published"


def is_turn_of_blocks(sweeps_done: int, num_topics: int) -> bool:
    """Return whether the next sweep is followed by block moves.

    Every third one is, after the opening. With thousands of topics a block's proposal takes time in
    proportion to their number, so the moves come that much less often.
    """
    return sweeps_done >= OPENING and sweeps_done % (3 * ceil(num_topics / 1000)) == 0


def has_time_to_merge(num_warmup: int) -> bool:
    """Return whether a warm-up is long enough for a chain to open with extra topics."""
    return num_warmup >= _FEWEST_WARMUP


def widened(model: Model, data: Data, prior: Prior) -> tuple[Data, Prior] | None:
    """Return the data and the prior with extra topics, or None if a chain should have none.

    Merging numbers the topics anew, so it does not suit a prior that tells them apart.
    """
    by_topic = [*prior.topic.values(), *(v for v in prior.reader.values() if np.ndim(v) > 1)]
    if data.num_topics > _MOST_TOPICS or any((v != v[..., :1]).any() for v in by_topic):
        return None
    wide = data.with_topics(_WIDENING * data.num_topics)
    try:
        return wide, model.checked_prior(wide)
    except InputError:  # some setting has an entry for each topic
        return None
