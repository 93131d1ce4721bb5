"""The limits that Linux's control groups put on this process, as in a container or a batch job.

A process belongs to a chain of nested groups, and is held to the limit of each. Version 2 of the
interface has one tree of groups, and version 1 has a tree for each controller.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_ROOT = Path("/sys/fs/cgroup")


def spare_memory() -> Iterator[int]:
    """Yield the bytes that are left in each group that limits memory."""
    for group in _groups("memory"):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            # Cached files also count against the limit, but the kernel drops them to make room.
            words = _words(group / "memory.stat")
            used = dict(zip(words[::2], words[1::2], strict=False))
            yield int(limit[0]) - int(used.get("anon") or used.get("total_rss") or 0)


@cache
def cpu_quotas() -> tuple[float, ...]:
    """Return the number of cores' worth of time that each group with a quota allows."""
    quotas = []
    for group in _groups("cpu"):
        quota = _words(group / "cpu.max") or [
            *_words(group / "cpu.cfs_quota_us"),
            *_words(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2 and quota[0].isdigit():  # "max" and -1 mean that there is none
            quotas.append(int(quota[0]) / int(quota[1]))
    return tuple(quotas)


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folder of this process's group, and of each group that contains it.

    Inside a container some of these folders do not exist, because its own group is the root.
    """
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(name.lstrip("/"))
            yield from (_ROOT / controllers / each for each in (group, *group.parents))


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # as on any system but Linux
        return ""
