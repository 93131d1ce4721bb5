import threading
import time

import pytest

from retinue.machine.threads import Threads


def test_an_error_stops_running_jobs_and_drops_waiting_ones():
    begun, running = [], threading.Event()

    def endless(number):
        begun.append(number)
        running.set()
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            threads.pause()
            time.sleep(0.001)

    with pytest.raises(KeyboardInterrupt), Threads(1) as threads:  # noqa: PT012
        first, *rest = (threads.submit(endless, number) for number in range(3))
        running.wait()
        raise KeyboardInterrupt
    assert first.exception() is not None
    assert 0 in begun
    assert all(job.cancelled() or job.exception() is not None for job in rest)
