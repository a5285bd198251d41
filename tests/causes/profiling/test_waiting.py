import sys
import time

import pytest

from wheelgap.causes.profiling import waiting
from wheelgap.system import process


def watched(loop):
    code = f"import threading, time\nprint(flush=True)\nwhile True: {loop}"
    with process.spawn([sys.executable, "-ISc", code], stdout=-1) as child:
        child.stdout.readline()
        watch = waiting.Watch(child.pid, cores=1)
        while watch.polls < 40:
            time.sleep(0.007)
            watch.poll()
    return watch


def test_computing_is_not_waiting_even_on_a_busy_machine():
    assert watched("pass").waiting < 0.1


@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        ("time.sleep(0.05)", "sleeping"),
        ("threading.Timer(0.04, int).start(); time.sleep(0.05)", "sleeping"),
        ("threading.Event().wait(0.05)", "lock"),
    ],
)
def test_a_sleep_is_told_from_a_lock(loop, reason):
    watch = watched(loop)
    assert watch.waiting > 0.5
    # Some kernels hide what a thread waits for.
    assert reason in watch.reason or watch.reason == "blocked"
