"""Seeds: what a user knows of some topics beforehand, as in "this one is about these accounts"."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from retinue.arrays import Vector
from retinue.data.ids import Ids
from retinue.errors import InputError, require_number
from retinue.messages import counted

_LIGHTEST, _HEAVIEST = 1e-3, 1e8


class Seed(NamedTuple):
    """A prior count of ``weight`` for one writer or word, the ``member``, in one named topic."""

    topic: str
    member: Any
    weight: float


class Seeds(tuple[Seed, ...]):
    """A sparse prior s on (topic, writer), so that phi_k ~ Dirichlet(the model's prior + s_k).

    The seeded topics are numbered from 0, in the order in which they are first named.
    """

    @classmethod
    def of(cls, rows: Iterable[Iterable[Any]]) -> Seeds:
        """Rebuild seeds from their rows, as a fit file holds them."""
        return cls(Seed(str(topic), member, float(weight)) for topic, member, weight in rows)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the seeded topics, in order."""
        return tuple(dict.fromkeys(seed.topic for seed in self))

    def table(self, ids: Ids, num_topics: int) -> sparse.csr_array:
        """Return s, of shape (topics, ids). A member who is not among ``ids`` is left out."""
        number = {name: topic for topic, name in enumerate(self.names)}
        if len(number) > num_topics:
            raise InputError(
                f"`seeds` names {len(number):,} topics, so `num_topics` cannot be {num_topics:,}."
            )
        topics = np.array([number[seed.topic] for seed in self], np.int32)
        weights = np.array([seed.weight for seed in self])
        known = (codes := ids.find([seed.member for seed in self])) >= 0
        cells = weights[known], (topics[known], codes[known])
        return sparse.csr_array(cells, shape=(num_topics, len(ids)))


NO_SEEDS = Seeds()


def seed_rows(given: Any) -> list[tuple[Any, Any, Any]]:
    """Return rows of a topic's name, a member and a weight (or None), from a dictionary or list."""
    if not isinstance(given, Mapping):  # lists of members, each named after its first
        given = {next(iter(_members(own)), ""): own for own in given}
    if empty := [name for name, own in given.items() if not _members(own)]:
        raise InputError(f"In `seeds`, the topic {empty[0]!r} has no members.")
    return [(name, *member) for name, own in given.items() for member in _members(own).items()]


def resolve_seeds(
    rows: list[tuple[Any, Any, Any]],
    ids: Ids,
    find: Callable[[list[Any]], Vector],
    totals: Vector,
    remedy: str,
) -> Seeds:
    """Look the members up with ``find``, and give a weight to those that have none.

    ``totals`` has the number of edges or tokens of each of ``ids``. That is the usual weight, so a
    seed counts as much in its topic as all of its own edges do, however large the data are.
    ``remedy`` ends the message about members who are not found.
    """
    codes = find([member for _, member, _ in rows])
    weights: dict[str, dict[int, float]] = {str(topic): {} for topic, _, _ in rows}
    for (topic, member, weight), code in zip(rows, codes.tolist(), strict=True):
        require_number(f"In `seeds`, the weight of {member!r}", weight, _LIGHTEST, _HEAVIEST)
        if code >= 0:  # two words with one stem are one seed
            weight = max(totals[code], 1) if weight is None else weight
            weights[str(topic)][code] = max(float(weight), weights[str(topic)].get(code, 0))
    if lost := [topic for topic, own in weights.items() if not own]:
        member = next(member for topic, member, _ in rows if str(topic) == lost[0])
        raise InputError(
            f"None of the `seeds` of {lost[0]!r}, such as {member!r}, is in the data. {remedy}"
        )
    if unknown := [repr(row[1]) for row, code in zip(rows, codes, strict=True) if code < 0]:
        listed = ", ".join(unknown[:5]) + ", ..." * (len(unknown) > 5)
        warnings.warn(
            f"Left out {counted(len(unknown), 'seed')} not found in the data: {listed}. {remedy}",
            stacklevel=4,
        )
    return Seeds(
        Seed(topic, member, weight)
        for topic, own in weights.items()
        for member, weight in zip(ids[list(own)].tolist(), own.values(), strict=True)
    )


def _members(own: Any) -> dict[Any, Any]:
    """Return a weight or None for each member of a topic. Sets are sorted, for a repeatable fit."""
    if hasattr(own, "items"):
        return dict(own.items())
    if isinstance(own, set | frozenset):
        own = sorted(own, key=str)
    return dict.fromkeys([own] if np.isscalar(own) else own)
