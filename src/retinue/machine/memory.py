"""How much memory this process may take."""

from pathlib import Path

from retinue.errors import InputError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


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
