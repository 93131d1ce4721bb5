"""How long a fit runs when the user gives no number of sweeps: until it has settled.

The chains run in stages. While the verdict is "run longer", the sweeps are doubled and all those so
far become warm-up. Only the draws decide this, so the cores and any stops play no part, and the
result is the fit that asking for the final number of sweeps would give.
"""

from __future__ import annotations

import numpy as np

from retinue.diagnostics.verdict import diagnose
from retinue.inference.distributed.process_group import ProcessGroup
from retinue.inference.draws import Schedule
from retinue.posterior.sampled import Sampled

FIRST_SWEEPS = 100
MOST_SWEEPS = 400


def next_stage(posterior: Sampled, group: ProcessGroup) -> Schedule | None:
    """Return the longer schedule that a finished run should go on to, or None if it is done."""
    sweeps, _, num_draws = posterior.run.schedule
    if not posterior.run.until_settled or 2 * sweeps > MOST_SWEEPS:
        return None
    # Process 0 decides for all, in case their processors round differently.
    unsettled = group.index == 0 and diagnose(posterior).status == "run longer"
    go_on = group.add(np.array([unsettled], np.int32)).any()
    return Schedule(2 * sweeps, sweeps, num_draws) if go_on else None
