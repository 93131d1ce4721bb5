"""What a fit may ask for, checked before any work is done."""

from __future__ import annotations

from numbers import Integral
from pathlib import Path
from typing import Any

from retinue.models.errors import InputError

MAX_TOPICS = 50_000  # labels have 16 bits
MAX_EDGES = 2_000_000_000  # edges are numbered in 31 bits
MAX_SHARD_EDGES = 400_000_000  # lists take up to five words an edge, also addressed in 31 bits
MAX_SHARDS = 256  # a sweep is the square of this many calls of the kernel
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_count(name: str, value: Any, low: int = 1, high: int = 2**31 - 1) -> int:
    """Return ``value`` as an int, or refuse it unless it is whole and from ``low`` to ``high``."""
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def require_size(num_edges: int, shards: int) -> None:
    """Refuse a graph with more edges than the kernel can number."""
    if num_edges > min(MAX_EDGES, shards * MAX_SHARD_EDGES):
        raise InputError(
            f"A fit takes at most {MAX_SHARD_EDGES:,} edges a shard and {MAX_EDGES:,} in all, not "
            f"{num_edges:,}. Give more shards, or fewer edges."
        )


def require_memory(needs: dict[str, float]) -> None:
    """Refuse work that would not fit in memory. ``needs`` maps what to lower to its bytes."""
    total, free = sum(needs.values()), available_memory()
    if total > free:
        remedy = max(needs, key=lambda name: needs[name])
        raise InputError(
            f"This needs about {total / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"available. Lower {remedy}."
        )


def available_memory() -> int:
    """Return the bytes that this process can still take, in a container too."""
    import psutil

    free: int = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit) - psutil.Process().memory_info().rss) if limit.isdigit() else free
