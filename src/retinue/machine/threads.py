"""Running jobs on several cores."""

import math
import os
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event

from retinue.machine.cgroups import cpu_quotas


def available_cores() -> int:
    """Return how many cores this process may use, given its affinity and any CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, cpu_quotas())])


class Threads(ThreadPoolExecutor):
    """A pool of threads whose jobs stop when its ``with`` block ends, as on an error or Ctrl-C.

    Jobs that have not begun are dropped, and running ones stop at their next call of `pause`.
    So take the results inside the block::

        with Threads(cores) as threads:
            results = list(threads.map(lambda job: run(job, threads.pause), jobs))
    """

    def __init__(self, cores: int) -> None:
        super().__init__(cores, "retinue")
        self._stopped = Event()

    def pause(self) -> None:
        """Raise `CancelledError` if the block has ended. A long job should call this often."""
        if self._stopped.is_set():
            raise CancelledError

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self.shutdown(cancel_futures=True)
