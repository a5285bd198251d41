"""A plan fitted to the workers that will carry it out: to their devices, and to their cores."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from wheelgap import builders
from wheelgap.errors import EnvironmentLacks
from wheelgap.matrix import Cell
from wheelgap.measure import catalog
from wheelgap.measure.model import Skipped
from wheelgap.pipeline.executor import Accelerators, Worker, has_accelerator
from wheelgap.pipeline.planning import Plan, Timing
from wheelgap.system import devices

_NOT_OFFERED = "It has no plug-in for that device."
_NO_PLUG_IN = Accelerators((), _NOT_OFFERED, _NOT_OFFERED)


def fit(plan: Plan, workers: Sequence[Worker]) -> tuple[Plan, list[Skipped]]:
    """The plan with its thread counts and without what cannot run, and a `Skipped` for the latter.

    Raises `EnvironmentLacks` if the user asked for a device that no worker has.
    """
    reasons = [_obstacle(timing, workers) for timing in plan.timings]
    for timing, reason in zip(plan.timings, reasons, strict=True):
        if reason and not timing.optional and not able(timing, workers):
            raise EnvironmentLacks(reason)
    timings: list[Timing] = []
    skipped = []
    for timing, reason in _one_release_each(plan.timings, reasons):
        if reason:
            said = f"{reason} The baseline is {timing.pair.baseline.id}."
            label, cell = timing.pair.candidate_label, timing.pair.candidate.id
            skipped.append(Skipped(label, timing.job.workload, said, cell=cell))
        else:
            timings += _at_each_count(timing, able(timing, workers))
    unused = plan.spare - _needed(timings)
    # A `default: DEVICE` cell that is not timed on its device is still built where there is one.
    if (untimed := unused - _needed(plan.timings)) and any(map(has_accelerator, workers)):
        unused -= untimed
    cells = tuple(cell for cell in plan.cells if cell.id not in unused)
    kept = tuple(timing for timing in timings if not unused & _sides(timing))
    return replace(plan, cells=cells, timings=kept), list(dict.fromkeys(skipped))


def able(timing: Timing, workers: Sequence[Worker]) -> list[Worker]:
    """The workers that have a timing's device: those whose device fits its wheels, or else all."""
    if not timing.is_accelerated:
        return list(workers)
    equipped = [worker for worker in workers if has_accelerator(worker, timing.job.device)]
    return [worker for worker in equipped if not _misfit(timing, worker)] or equipped


def _obstacle(timing: Timing, workers: Sequence[Worker]) -> str | None:
    """Why no worker can make a timing, if none can."""
    if not timing.is_accelerated:
        return None
    if not (chosen := able(timing, workers)):
        first, device = workers[0], devices.named(timing.job.device)
        where = "" if first.shares_files else f"No worker has a {device.title}. On {first.name}: "
        lack = first.accelerators.get(device.name, _NO_PLUG_IN)
        return where + (lack.problem if timing.optional else lack.refusal)
    # Cells that were asked for are downloaded, and judged by their own code.
    return _misfit(timing, chosen[0]) if timing.offered else None


def _misfit(timing: Timing, worker: Worker) -> str | None:
    """Why a published wheel of the pair is not expected to run on the worker's device."""
    found = worker.accelerators[timing.job.device].found
    try:
        for cell in (timing.pair.baseline, timing.pair.candidate):
            builders.builder(cell).check_accelerators(cell, found)
    except EnvironmentLacks as error:
        return str(error)
    return None


def _one_release_each(
    timings: Sequence[Timing], reasons: Sequence[str | None]
) -> list[tuple[Timing, str | None]]:
    """Of the timings offered for several releases, the newest that fits, if any does."""
    choices: dict[Hashable, list[tuple[Timing, str | None]]] = {}
    for at, (timing, reason) in enumerate(zip(timings, reasons, strict=True)):
        choices.setdefault(_but_for_release(timing) or at, []).append((timing, reason))
    return [
        max(same, key=lambda each: (not each[1], _release(each[0]))) for same in choices.values()
    ]


def _but_for_release(timing: Timing) -> Hashable:
    """A key for timings that differ only in the release that the device chooses, or `None`."""
    pair = timing.pair
    a, b = pair.baseline, pair.candidate
    chosen = _chosen_by_device(a)
    if not (timing.offered and timing.is_accelerated and chosen == _chosen_by_device(b) != {}):
        return None
    blank = dict.fromkeys(chosen)
    plain = replace(pair, baseline=a.replaced(**blank), candidate=b.replaced(**blank))
    return plain.baseline.id, plain.candidate_label, timing.job, timing.threads


def _release(timing: Timing) -> list[Version]:
    return list(map(Version, _chosen_by_device(timing.pair.baseline).values()))


def _chosen_by_device(cell: Cell) -> dict[str, str]:
    return {k: str(v) for k, v in cell.values.items() if cell.definition.axis[k].chosen_by_device}


def _at_each_count(timing: Timing, workers: Sequence[Worker]) -> Iterator[Timing]:
    # The smallest worker sets the count, so that any can take the timing over.
    cores = min(worker.host.machine.cores for worker in workers)
    counts = catalog.thread_counts(timing.job, cores) if timing.scales else (timing.threads,)
    return (replace(timing, threads=count, scales=False) for count in counts)


def _needed(timings: Sequence[Timing]) -> set[str]:
    """The cells that timings ask for. A pattern on the CPU asks for no `default: DEVICE` cell."""
    asking = [each for each in timings if each.is_accelerated or not each.offered]
    return {cell for each in asking for cell in _sides(each)}


def _sides(timing: Timing) -> set[str]:
    return {timing.pair.baseline.id, timing.pair.candidate.id}
