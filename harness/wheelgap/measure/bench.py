"""Timing with no explanation: `wheelgap bench`, and a plug-in's probe with a script of its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.environments import creating
from wheelgap.errors import ToolFailed
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, planner, requests
from wheelgap.measure.model import BUDGET_SECONDS, Comparison, Job, Measuring, Side, Skipped
from wheelgap.measure.runner import PATIENCE_SECONDS
from wheelgap.measure.sampling import Rules
from wheelgap.measure.scaling import Scaling, curves
from wheelgap.measure.session import Ask
from wheelgap.system import process, progress
from wheelgap.system.devices import Device


@dataclass(frozen=True)
class Benched:
    """The comparisons that were made, those that were not, and each side's speed by threads."""

    comparisons: tuple[Comparison, ...]
    skipped: tuple[Skipped, ...]
    scaling: tuple[Scaling, ...]


def measure(typed: Sequence[str], measuring: Measuring, matrix: Path | None = None) -> Benched:
    """Time each typed side against the first, or a single one against itself.

    A side that cannot run is listed in `skipped`. Raises `BadInput` for a mistake in the request,
    and `EnvironmentLacks` if the machine lacks the device.
    """
    first, *rest = typed
    (a, *others), jobs = requests.sides_and_jobs([first, *(rest or [first])], measuring, matrix)
    asks = [
        Ask(*sides, job, seconds, has_default_budget=not measuring.budget)
        for job in jobs
        for seconds in [measuring.budget or catalog.find(job.workload).budget]
        for b in others
        for sides in requests.at_each_count(a, b, job, measuring)
    ]
    results = planner.compare_all(asks, Rules.among(len(asks), measuring.margin))
    comparisons = tuple(c for own in results.values() for c in own if isinstance(c, Comparison))
    skipped = tuple(dict.fromkeys(_skipped(results)))
    return Benched(comparisons, skipped, tuple(curves(comparisons)))


def time_script(
    script: Path, pairs: Sequence[tuple[str, Side, Side]], measuring: Measuring
) -> list[Comparison | Skipped]:
    """Time a workload script on pairs of sides, each after the name that its result is to have.

    `measuring` gives the device, the margin and each pair's budget. The results are in order.
    """
    job, seconds = Job(WorkloadSpec(str(script)), measuring.device), measuring.budget
    asks = [Ask(a, b, job, seconds or BUDGET_SECONDS, title=name) for name, a, b in pairs]
    results = planner.compare(asks, Rules.among(len(asks), measuring.margin))
    return [
        replace(each, workload=WorkloadSpec(ask.name))
        if isinstance(each, Skipped)
        else replace(each, workload=ask.name)
        for ask, each in zip(asks, results, strict=True)
        if each
    ]


def try_script(script: Path, argument: str, side: Side, device: Device) -> str:
    """Run a script once as a program, on a side that is an interpreter, and return what it prints.

    Raises `ToolFailed`, with the telling lines of its output, if it crashes.
    """
    environment, what = creating.for_wheel(side.wheel), f"Trying {side.label}"
    with progress.step(what):
        done = process.run(
            environment.command(script, argument),
            what=what,
            env={**environment.variables(), **device.variables},
            timeout=device.start_seconds or PATIENCE_SECONDS,
            check=False,
        )
    if done.returncode:
        raise ToolFailed(f"It crashed.\n{process.telling_lines(done.stderr)}")
    return done.stdout


def _skipped(results: Mapping[Ask, Sequence[Comparison | Skipped]]) -> Iterator[Skipped]:
    for ask, own in results.items():
        for result in (each for each in own if isinstance(each, Skipped)):
            yield result
            is_whole = result.workload == ask.job.workload
            if result.failed and is_whole and result.target == ask.a.label != ask.b.label:
                reason = f"Its baseline, {ask.a.label}, failed."
                yield Skipped.of(ask.b, ask.job.workload, reason)
