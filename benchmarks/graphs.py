"""The graphs that benchmarks run on: edge lists, and generated ones that are known by name."""

import numpy as np

import retinue

PAPER = {  # the size in Cha et al. 2013
    "num_readers": 14_000,
    "num_writers": 12_000_000,
    "num_edges": 10_100_000,
    "num_topics": 100,
    "num_celebrities": 2000,
    "popular_share": 0.1,
}


def weak_graph(num_accounts, num_groups=60, within=0.4, seed=0):
    """Return a social network whose groups are weak, and most of whose readers are tiny.

    Half of the readers make three follows or fewer. A follow stays in the reader's group with
    probability ``within``, and in either case picks a writer in proportion to their fame.
    """
    rng = np.random.default_rng(seed)
    follows = np.ceil(rng.lognormal(1.1, 1.7, num_accounts)).clip(1, num_accounts // 30)
    reader = np.repeat(np.arange(num_accounts), follows.astype(int))
    fame = np.r_[0, np.cumsum(rng.lognormal(0, 1.7, num_accounts))]
    shares = np.cumsum(rng.dirichlet(np.ones(num_groups)))
    bounds = np.r_[0, np.rint(shares * num_accounts).astype(int)]
    group, local = np.searchsorted(bounds, reader, "right") - 1, rng.random(len(reader)) < within
    low, high = np.where(local, bounds[group], 0), np.where(local, bounds[group + 1], num_accounts)
    writer = np.searchsorted(fame, rng.uniform(fame[low], fame[high]), "right") - 1
    shuffled = rng.permutation(num_accounts)  # so that ids say nothing of the groups
    return retinue.read_edges(np.column_stack([shuffled[reader], shuffled[writer]]))


def graph_named(source):
    """Return ``paper``, ``debian``, ``weak-N`` with N accounts, or the edges in a file."""
    if source.startswith("weak-"):
        return weak_graph(int(source.removeprefix("weak-")))
    if source == "paper":
        return retinue.planted_graph(**PAPER).graph
    return retinue.debian_graph() if source == "debian" else retinue.read_edges(source)
