"""A whole run: build, inspect, gate, time, explain, store."""

import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib import metadata

from wheelgap import builders, cache, gate, introspect
from wheelgap.builders.model import Cost, Failure
from wheelgap.introspect.model import Change
from wheelgap.matrix import Cell
from wheelgap.pipeline import cluster, fit_to_workers, gating, recommending, store
from wheelgap.pipeline.executor import Worker, has_accelerator
from wheelgap.pipeline.graph import Graph
from wheelgap.pipeline.journal import Journal
from wheelgap.pipeline.measuring import Measuring
from wheelgap.pipeline.planning import Plan
from wheelgap.pipeline.preparing import Preparation, Ready
from wheelgap.report import gaps as report
from wheelgap.report.run_record import Difference, Run
from wheelgap.system import devices, machine, progress
from wheelgap.system.text import counted

# Before a longer compile than this, the published wheels are timed and their answer is shown.
LONG_BUILD_SECONDS = 90.0
# Inspecting and installing a wheel that is new to the cache.
_NEW_WHEEL = Cost(core_seconds=30, megabytes=300)


def run(plan: Plan) -> Run:
    """Carry out a plan, store the run with its reports under `plan.out`, and return it.

    A failed cell, gate or comparison is part of the result. `BadInput` or `EnvironmentLacks` is
    raised if the run cannot start or go on, as without a device that the user asked for.
    """
    started, clock = datetime.now(UTC), time.monotonic()
    gate.validate(plan.policy)
    store.prepare(plan.out)
    journal = Journal(plan.out)
    with cluster.executor(plan.jobs, plan.scheduler) as executor:
        graph, workers = Graph(executor), executor.workers()
        plan, not_run = fit_to_workers.fit(plan, workers)
        if plan.cells:
            progress.note(_forecast(plan, workers))

        preparation, measuring = Preparation(plan, graph), Measuring(plan, journal, graph)
        if early := _before_the_compile(plan, workers):
            gaps = measuring.measure(_ready(preparation.prepare(early)), is_last=False)
            answer = report.render_brief(gaps)
            progress.note(f"\nThe published wheels, while the others are built:\n\n{answer}\n")
        outcomes = preparation.prepare(plan.cells)
        ready = _ready(outcomes)
        verdict = gating.check(plan, ready, graph)
        measuring.measure(ready)

        gaps, skipped = measuring.results()
        hosts = {name: worker.host.machine for name, worker in sorted(graph.used.items())}
        record = Run(
            id=store.new_id(plan.out, started),
            started=started.isoformat(timespec="seconds"),
            elapsed_seconds=0.0,
            command=plan.command,
            version=metadata.version("wheelgap"),
            machine=next(iter(hosts.values()), None) or machine.describe(),
            cells={cell.id: cell for cell in plan.cells},
            built=tuple(cell.id for cell in plan.cells if not cell.way.published),
            wheels=tuple(each.wheel for each in ready.values()),
            failed=tuple(each for each in outcomes if isinstance(each, Failure)),
            fingerprints={cell: each.fingerprint for cell, each in ready.items()},
            differences=_differences(plan, ready),
            gate=verdict,
            comparisons=tuple(gap.comparison for gap in gaps),
            skipped=tuple(dict.fromkeys([*skipped, *not_run])),
            gaps=tuple(gaps),
            workers=hosts,
            candidate=plan.candidate,
            selection=plan.selection,
            matrix=plan.matrix_text,
        )
        record = recommending.recommend(record, plan, graph)

    elapsed = round(time.monotonic() - clock, 1)
    record = replace(record, elapsed_seconds=elapsed, placements=tuple(graph.placements))
    store.save(plan.out, record)
    journal.close()
    return record


def _before_the_compile(plan: Plan, workers: Sequence[Worker]) -> list[Cell]:
    """The published wheels that meet each other, if a long build would hold their answer up."""
    pairs = [(each.pair.baseline, each.pair.candidate) for each in plan.timings]
    early = {cell for pair in pairs if all(each.way.published for each in pair) for cell in pair}
    # A cluster builds and times side by side, and its caches are not known here.
    if not early or not workers[0].in_process:
        return []
    compiling = builders.cost(cell for cell in plan.cells if not cell.way.published)
    is_long = compiling.wall_seconds() > LONG_BUILD_SECONDS
    return [cell for cell in plan.cells if cell in early and is_long]


def _ready(outcomes: Sequence[Ready | Failure]) -> dict[str, Ready]:
    return {each.wheel.cell: each for each in outcomes if isinstance(each, Ready)}


def _differences(plan: Plan, ready: dict[str, Ready]) -> tuple[Difference, ...]:
    pairs = dict.fromkeys((each.pair.baseline.id, each.pair.candidate.id) for each in plan.timings)
    return tuple(
        Difference(a, b, _changes(ready[a], ready[b]))
        for a, b in pairs
        if a != b and a in ready and b in ready
    )


def _changes(a: Ready, b: Ready) -> tuple[Change, ...]:
    return introspect.diff(a.fingerprint, b.fingerprint, (a.wheel.path, b.wheel.path))


def _forecast(plan: Plan, workers: Sequence[Worker]) -> str:
    """About how much time and disk the run will take, to be said before it starts."""
    if not all(worker.shares_files for worker in workers):
        return _forecast_on_cluster(plan, workers)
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


def _forecast_on_cluster(plan: Plan, workers: Sequence[Worker]) -> str:
    """How long the builds take depends on caches and disks that are not this machine's."""
    hosts = len({worker.host.kernel for worker in workers})
    equipped = "".join(
        f", {sum(has_accelerator(worker, each.name) for worker in workers)} with a {each.title}"
        for each in devices.known().values()
        if each.is_accelerator
    )
    measuring = _minutes(plan.seconds if plan.timings else 0)
    return (
        f"Workers: {len(workers)} on {counted(hosts, 'host')}{equipped}.\n"
        f"  Cells: {len(plan.cells)}, whose wheels will come to {cache.root()}.\n"
        f"  Comparisons: {len(plan.timings)}, at most {measuring} to time and explain."
    )


def _minutes(seconds: float) -> str:
    return f"{math.ceil(seconds / 60)} min"
