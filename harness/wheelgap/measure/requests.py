"""From what was asked for to jobs and sides. A mistake is refused before any download."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import targets
from wheelgap.environments import creating
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import BadInput
from wheelgap.index import requirements
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import catalog, settings
from wheelgap.measure.model import Job, Measuring, Side
from wheelgap.system import devices, process
from wheelgap.targets import same_python

_IS_INSTALLED = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


def jobs(measuring: Measuring) -> list[Job]:
    """A job for each workload and each of its shapes, with the device and the data checked."""
    # Even with nothing to time, since a pass would read as a pass on that device.
    devices.named(measuring.device).find()
    found = catalog.jobs(measuring.workloads, measuring)
    for job in found:
        catalog.check(job)
    catalog.check_sustain(found)
    catalog.check_select(measuring.select, found)
    catalog.check_data(measuring.data, found)
    return found


def sides_and_jobs(
    typed: Sequence[str], measuring: Measuring, matrix: Path | None
) -> tuple[list[Side], list[Job]]:
    """The typed sides, downloaded or built, and the jobs asked for or else their default.

    Raises `BadInput` if no workload is given and the package has none built in.
    """
    asked = jobs(measuring)
    found = sides(typed, matrix)
    asked = asked or jobs(replace(measuring, workloads=(_default_workload(found),)))
    is_typed = any(side.fixes_threads for side in found)
    return found, [replace(job, keeps_cap=False) if is_typed else job for job in asked]


def at_each_count(a: Side, b: Side, job: Job, measuring: Measuring) -> list[tuple[Side, Side]]:
    """Two sides at each of the thread counts at which to compare them."""
    counts = measuring.threads or catalog.thread_counts(job)
    # Beside a side with a count of its own, only counts that the user typed are of interest.
    fixed = [side.fixes_threads for side in (a, b)]
    counts = counts[:1] if all(fixed) or (any(fixed) and not measuring.threads) else counts
    return [(at_threads(a, count), at_threads(b, count)) for count in counts]


def at_threads(side: Side, threads: int) -> Side:
    """The side at a thread count, unless it was typed with one of its own."""
    return side if side.fixes_threads else replace(side, threads=threads)


def sides(typed: Sequence[str], matrix: Path | None) -> list[Side]:
    """Settings with no target before them apply to the first side's."""
    parsed = [settings.split(text) for text in typed]
    first = parsed[0][0]
    if not first:
        raise BadInput(f"'{typed[0]}' names no target. Put one before the @.")
    names = dict.fromkeys(target or first for target, _ in parsed)
    found = same_python.resolve(names, matrix, lambda name: _runnable(name, matrix))
    return [
        Side(
            label=text if target else first + text,
            wheel=found[target or first].path.absolute(),
            arguments=own.arguments,
            variables=own.variables,
            threads=own.threads or 1,
            fixes_threads=own.threads is not None,
            python=found[target or first].python,
            dependencies=Dependencies(found[target or first].extras),
        )
        for text, (target, own) in zip(typed, parsed, strict=True)
    ]


def _runnable(typed: str, matrix: Path | None) -> targets.Target:
    target = targets.resolve_runnable(typed, matrix)
    if not creating.is_interpreter(target.path):
        requirements.read(target.path)
    return target


def _default_workload(sides: Sequence[Side]) -> WorkloadSpec:
    """That of the first wheel's package or, among interpreters alone, of one that A has."""
    side = next((each for each in sides if not creating.is_interpreter(each.wheel)), sides[0])
    if creating.is_interpreter(side.wheel):
        offered = [each for each in catalog.built_in().values() if each.is_interpreter_default]
        name = next((each.name for each in offered if _has(side, str(each.package))), None)
    else:
        name = catalog.default_for(requirements.read(side.wheel).module)
    if not name:
        raise BadInput(f"No workload is built in for {side.label}. {catalog.HOW_TO_GIVE_ONE}")
    return WorkloadSpec(name)


def _has(interpreter: Side, module: str) -> bool:
    environment = creating.for_wheel(interpreter.wheel)
    done = process.run(
        environment.command("-c", _IS_INSTALLED, module),
        what=f"Looking for {module} in {interpreter.label}",
        env=environment.variables() | interpreter.variables,
        timeout=60,
        check=False,
    )
    return not done.returncode
