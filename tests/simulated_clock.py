"""Stands in for the worker's script, and gives it a clock that only `time.sleep` moves.

A workload that sleeps then takes exactly the time that it was written to take, on any machine.
"""

import os
import runpy
import sys
import time
from pathlib import Path

WORKER = Path(__file__).parents[1] / "harness/wheelgap/workloads/worker.py"
# Reading the clock takes this long, so that a turn with no sleep in it ends too.
TICK = 1e-5
now = 0.0


def sleep(seconds):
    global now
    now += seconds


def perf_counter():
    sleep(TICK)
    return now


if __name__ == "__main__":
    perf_counter.__module__ = "time"  # pytest-benchmark finds its timer again by name
    time.real_sleep, time.sleep, time.perf_counter = time.sleep, sleep, perf_counter
    sys.path[0] = os.fspath(WORKER.parent)
    runpy.run_path(os.fspath(WORKER), run_name="__main__")
