"""What a fit may ask for, checked before any work is done."""

from __future__ import annotations

from retinue.errors import InputError

MOST_UNSWEPT = 0.25  # the share of edges that `update` may add before the chains sweep again
MAX_TOPICS = 50_000  # labels have 16 bits
MAX_EDGES = 2_000_000_000  # edges are numbered in 31 bits
MAX_SHARD_EDGES = 400_000_000  # lists take up to five words an edge, also addressed in 31 bits
MAX_CHAINS = 1_000  # or restarts: far more than gains anything, so more is a slip of the hand
MAX_SHARDS = 256  # a sweep is the square of this many calls of the kernel


def require_size(num_edges: int, shards: int) -> None:
    """Refuse a graph with more edges than the kernel can number."""
    if num_edges > min(MAX_EDGES, shards * MAX_SHARD_EDGES):
        raise InputError(
            f"A fit takes at most {MAX_SHARD_EDGES:,} edges a shard and {MAX_EDGES:,} in all, not "
            f"{num_edges:,}. Give more shards, or fewer edges."
        )
