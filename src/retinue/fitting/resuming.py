"""Going on from earlier work: a fit that the user resumes, or a checkpoint that is found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from retinue.errors import InputError
from retinue.fitting.job import Job
from retinue.inference.course import has_time_to_merge
from retinue.posterior.run import Run


def continued(run: Run, earlier: Run | None, job: Job) -> Run:
    """Return ``run`` with the chains of ``earlier`` or of the checkpoint, whichever is further on.

    Work that does not lead to ``run`` is refused, so that it is never written over.
    """
    if earlier is not None and earlier.numbering is not None:
        raise InputError(
            "Cannot resume a fit that was updated. To run its chains on, give `num_sweeps` to "
            "update. For more chains, start a new fit."
        )
    if earlier is not None and (difference := _difference(earlier, run, may_extend=True)):
        raise InputError(f"Cannot resume: {difference}. Give the same as then, or start a new fit.")
    if (kept := job.kept(run.problem.model)) is not None:
        if kept.until_settled and run.until_settled:  # it may have reached a later stage
            stage = kept.schedule._replace(num_draws=run.schedule.num_draws)
            run = replace(run, schedule=max(run.schedule, stage))
        if difference := _difference(kept, run, may_extend=earlier is not None):
            raise job.other_work(difference)
        earlier = kept if earlier is None or kept.sweeps_done > earlier.sweeps_done else earlier
    if earlier is None:
        return run
    run = replace(run, watched=earlier.watched, search=earlier.search)
    if _takes_another_course(run, earlier.schedule.num_warmup):
        return run  # the earlier sweeps are not those of the longer run, so it starts again
    return replace(run, chains=earlier.chains + run.chains[len(earlier.chains) :])


def _takes_another_course(run: Run, num_warmup: int) -> bool:
    """Return whether a warm-up of ``num_warmup`` would have changed the first sweeps of ``run``."""
    if run.problem.model.depends_on_warmup:
        return num_warmup != run.schedule.num_warmup
    now, before = map(has_time_to_merge, (run.schedule.num_warmup, num_warmup))
    return not run.plain and now != before


def _difference(earlier: Run, run: Run, may_extend: bool) -> str | None:
    """Say how ``run`` differs from ``earlier``, or return None if it goes on from it.

    With ``may_extend``, more sweeps and more chains are no difference.
    """
    if earlier.problem.graph != run.problem.graph:
        return f"the earlier run is of {earlier.problem.graph}, whose edges differ from these"
    before, now = _choices(earlier), _choices(run)
    if may_extend and now["num_sweeps"] > before["num_sweeps"]:
        before |= run.schedule._asdict()
    if may_extend:
        before["num_chains"] = max(before["num_chains"], now["num_chains"])
    if difference := changed(before, now):
        return difference
    weights: list[Any] = [each.problem.data.weight for each in (earlier, run)]
    return None if np.array_equal(*weights) else "the earlier run's edges have other weights"


def changed(before: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """Name the first setting of an earlier run that has another value now, if there is one."""
    for name, value in before.items():
        if not np.array_equal(value, now.get(name)):  # type: ignore[arg-type]
            if np.ndim(value) and np.ndim(now.get(name, 0)):
                return f"the earlier run has other `{name}`"
            return f"the earlier run has `{name}` {_shown(value)}, not {_shown(now.get(name))}"
    return None


def _choices(run: Run) -> dict[str, Any]:
    """Return every setting that a run depends on, those that chose its prior first."""
    of_prior = (run.search or {}).get("settings", {})
    return {"seeds": None, **of_prior, **run.settings, "shards": run.shards, "device": run.device}


def _shown(value: Any) -> str:
    return "unset" if value is None else "of its own" if np.ndim(value) else str(value)
