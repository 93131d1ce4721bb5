"""Whether a run may go on from an earlier one."""

from __future__ import annotations

from typing import Any

import numpy as np

from retinue.errors import InputError
from retinue.posterior.run import Run


def require_same(earlier: Run, run: Run) -> None:
    """Refuse to go on from ``earlier`` unless ``run`` is the same, or the same for longer."""
    if earlier.problem.graph != run.problem.graph:
        raise InputError(
            f"Cannot resume: the earlier run is of {earlier.problem.graph}, whose edges differ "
            "from these. Give the same file and reading options, or start a new fit."
        )
    before, now = (
        {**each.settings, "shards": each.shards, "device": each.device} for each in (earlier, run)
    )
    if now["num_sweeps"] > before["num_sweeps"]:
        before |= run.schedule._asdict()
    for name in before:
        if not np.array_equal(before[name], now.get(name)):  # type: ignore[arg-type]
            raise InputError(
                f"Cannot resume: the earlier run has {name} {_shown(before[name])}, not "
                f"{_shown(now.get(name))}. Give the same settings, or start a new fit."
            )


def _shown(value: Any) -> str:
    return "unset" if value is None else "of its own" if np.ndim(value) else str(value)
