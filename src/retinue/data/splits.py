"""Choosing the edges to hold out: at random, the latest, or each reader's last.

Each function takes a *group* for every edge, numbered from 0, and never divides a group. A group
is the copies of one edge, with those of its reverse if the graph is undirected.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from retinue.arrays import Vector

WAYS = ("random", "time", "last")


def at_random(group: Vector, share: float, seed: int) -> Vector:
    """Return which edges are in a random ``share`` of the groups."""
    distinct = int(group.max()) + 1
    held = np.arange(distinct) < round(share * distinct)
    np.random.default_rng(seed).shuffle(held)
    return held[group]


def latest(group: Vector, time: Vector, share: float) -> Vector:
    """Return which edges are in the groups that began last.

    Groups that began at the same time stay together, so the share is the nearest that ties allow.
    """
    began = _beginnings(group, time)
    moments, sizes = np.unique(began, return_counts=True)
    if len(moments) < 2:
        return np.zeros(len(group), bool)
    from_then_on = len(began) - np.cumsum(sizes)[:-1]
    return (began >= moments[1 + np.abs(from_then_on - share * len(began)).argmin()])[group]


def last_of_each(
    group: Vector, time: Vector, share: float, seed: int, reader: Vector, distinct: Vector
) -> Vector:
    """Return which edges are among the last ``share`` of their reader's ``distinct`` edges.

    A reader with two edges or more gives at least one, and keeps at least one. Ties are broken at
    random. An undirected pair is held out only if it is among the last of both its ends.
    """
    began, reader, own = _beginnings(group, time), reader[distinct], group[distinct]
    tie_break = np.random.default_rng(seed).permutation(len(began))
    in_order = own[np.lexsort((tie_break[own], began[own], reader))]
    follows = np.bincount(reader)
    kept = np.maximum(follows - np.maximum(np.rint(share * follows), 1), 1)
    place = np.arange(len(reader)) - np.searchsorted(reader, reader)
    held = np.ones(len(began), bool)
    held[in_order[place < kept[reader]]] = False
    return held[group]


def _beginnings(group: Vector, time: Vector) -> Vector:
    """Return each group's earliest time. An unknown time counts as before all others."""
    began = np.full(group.max() + 1, np.inf)
    np.minimum.at(began, group, np.where(np.isnan(time), -np.inf, time))
    return began
