"""How much memory this process may take."""

import os

from retinue.errors import InputError
from retinue.machine import cgroups


def require_memory(needs: dict[str, float]) -> None:
    """Refuse work that would not fit in memory, rather than be killed part of the way through.

    ``needs`` has the bytes of each part of the work, under the settings that would lower them.
    """
    total, free = sum(needs.values()), available_memory()
    if total > free:
        remedy = max(needs, key=lambda name: needs[name])
        raise InputError(
            f"This needs about {spelled_size(total)} of memory, and {spelled_size(free)} is "
            f"available. Lower {remedy}, or allow it more memory."
        )


def available_memory() -> int:
    """Return the bytes that this process can still take.

    That is the least of what the machine has free and what is left under each limit: those of its
    control groups (a container, systemd or Slurm), its Slurm job and ``ulimit -v``.
    """
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    spare = [psutil.virtual_memory().available, *cgroups.spare_memory()]
    if job := _slurm_memory():
        spare.append(job - used.rss)
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            spare.append(limit - used.vms)
    return max(0, min(spare))


def _slurm_memory() -> int:
    """Return the bytes that a Slurm job has on this node, or 0 if there is no such limit.

    Some sites enforce this by watching the job, with no control group to show it.
    """
    per_node, per_core, cores = (
        int(text) if (text := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    return (per_node or per_core * cores) * 2**20


def spelled_size(num_bytes: float) -> str:
    """Return a number of bytes in GB, MB or kB."""
    if num_bytes < 1e6:
        return f"{num_bytes / 1e3:.0f} kB"
    return f"{num_bytes / 1e9:,.1f} GB" if num_bytes >= 1e9 else f"{num_bytes / 1e6:.0f} MB"
