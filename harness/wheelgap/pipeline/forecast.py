"""About how much time and disk a run will take, said before it starts."""

import math
import shutil
from collections.abc import Sequence

from wheelgap import builders, cache
from wheelgap.builders.model import Cost
from wheelgap.pipeline.executor import Worker
from wheelgap.pipeline.model import Plan
from wheelgap.system import machine
from wheelgap.system.text import counted

# Inspecting and installing a wheel that is new to the cache.
_NEW_WHEEL = Cost(core_seconds=30, megabytes=300)


def describe(plan: Plan, workers: Sequence[Worker] = ()) -> str:
    if not all(worker.shares_files for worker in workers):
        return _on_cluster(plan, workers)
    cost = builders.cost(plan.cells)
    new = sum(not builders.is_cached(cell) for cell in plan.cells)
    building = cost.wall_seconds() + new * _NEW_WHEEL.wall_seconds()
    measuring = plan.seconds if plan.timings else 0
    gigabytes = (cost.megabytes + new * _NEW_WHEEL.megabytes) / 1000
    free = shutil.disk_usage(cache.folder("scratch")).free / 1e9
    wheels = f"{_minutes(building)} to get {new} of them" if new else "all in the cache"
    lines = [
        f"About {_minutes(building + measuring)} on {counted(machine.core_count(), 'core')}, and "
        f"{gigabytes:.1f} GB more in {cache.root()} ({free:.0f} GB free).",
        f"  Cells: {len(plan.cells)}, {wheels}.",
        f"  Comparisons: {len(plan.timings)}, at most {_minutes(measuring)} to time and explain.",
    ]
    if gigabytes > free:
        lines.append("  That may not fit: set WHEELGAP_CACHE to a folder on a larger disk.")
    return "\n".join(lines)


def _on_cluster(plan: Plan, workers: Sequence[Worker]) -> str:
    """How long the builds take depends on caches and disks that are not this machine's."""
    hosts = len({worker.host.kernel for worker in workers})
    with_gpu = sum(bool(worker.gpus.found) for worker in workers)
    measuring = _minutes(plan.seconds if plan.timings else 0)
    return (
        f"Workers: {len(workers)} on {counted(hosts, 'host')}, {with_gpu} with a GPU.\n"
        f"  Cells: {len(plan.cells)}, whose wheels will come to {cache.root()}.\n"
        f"  Comparisons: {len(plan.timings)}, at most {measuring} to time and explain."
    )


def _minutes(seconds: float) -> str:
    return f"{math.ceil(seconds / 60)} min"
