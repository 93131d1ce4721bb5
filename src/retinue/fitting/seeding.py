"""From the `seeds` that a user gives to a prior on the ids of the data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Number
from typing import Any

from retinue.arrays import Vector, count
from retinue.data.corpus import Corpus
from retinue.data.graph import Graph
from retinue.data.seeds import Seeds, resolve_seeds, seed_rows
from retinue.errors import InputError


def seeds_for(data: Graph | Corpus, given: Any) -> Seeds:
    """Read seeds in any of the forms that `retinue.fit` takes, and look their members up."""
    if isinstance(given, Number):
        raise InputError("`seeds` are the writers or words of topics. The random one is `seed`.")
    find: Callable[[list[Any]], Vector]
    if isinstance(data, Graph):
        ids, find, totals = data.writers, data.writers.find, count(data.writer, data.num_writers)
        remedy = f"Seeds are ids of writers, such as {ids[int(totals.argmax())]!r}."
    else:
        ids, find, totals = data.vocabulary, data.find_words, data.frequencies
        remedy = "Rare words and stop words are not kept, and several words need `phrases`."
    if isinstance(given, Seeds):  # those of another fit
        rows = [(topic, member, weight) for topic, member, weight in given]
    elif isinstance(given, Mapping | list | tuple):
        rows = seed_rows(given)
    else:
        from retinue.io.seed_tables import read_seed_rows

        rows = read_seed_rows(given, ids)
    return resolve_seeds(rows, ids, find, totals, remedy)
