"""Two Dask workers against one, inspecting the same wheels in full. Target: at least 1.6× as fast.

Each worker stands for a machine: it has a core of its own, and an empty cache. The time includes
reaching the cluster and sending each wheel, but not downloading it.
"""

import argparse
import os
import sys
import time
from functools import partial
from pathlib import Path

import loopback

from wheelgap import cache, introspect
from wheelgap.index import published
from wheelgap.introspect.model import Fingerprint
from wheelgap.pipeline import cluster
from wheelgap.pipeline.executor import Worker
from wheelgap.pipeline.graph import Graph, Task
from wheelgap.system import machine

TARGET = 1.6
# The last four stable releases.
WHEELS = ("mxnet==1.9.1", "mxnet==1.9.0", "mxnet==1.8.0.post0", "mxnet==1.7.0.post2")


def inspect(wheel: Path, worker: Worker) -> Fingerprint:
    return worker.call(introspect.fingerprint, worker.send(wheel))


def seconds(wheels: list[Path], cores: list[int]) -> float:
    allowed = machine.allowed_cores()
    with cache.scratch() as folder, loopback.cluster(folder) as started:
        for core in cores:
            os.sched_setaffinity(0, [core])
            started.add_workers(f"core-{core}")
        os.sched_setaffinity(0, allowed)
        began = time.monotonic()
        tasks = [Task(f"inspect {wheel.name}", partial(inspect, wheel)) for wheel in wheels]
        with cluster.executor(None, started.address) as executor:
            Graph(executor).complete(tasks)
        elapsed = time.monotonic() - began
    if not all(task.result.auditwheel and not task.result.auditwheel.problem for task in tasks):
        sys.exit("A wheel was not inspected in full, so the time means nothing.")
    return elapsed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="*", default=WHEELS, metavar="REQUIREMENT")
    wheels = [published.wheel(each) for each in parser.parse_args().wheels]
    if len(cores := machine.allowed_cores()[:2]) < 2:
        sys.exit("This needs two cores.")
    one, two = seconds(wheels, cores[:1]), seconds(wheels, cores)
    print(
        f"{len(wheels)} wheels on {machine.describe().cpu}: {one:.1f} s with one worker, "
        f"{two:.1f} s with two, {one / two:.2f}× as fast (target: {TARGET}×)"
    )
    return int(one / two < TARGET)


if __name__ == "__main__":
    sys.exit(main())
