"""A plan fitted to the workers that will carry it out: to their GPUs, and to their cores."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from wheelgap import builders
from wheelgap.errors import EnvironmentLacks
from wheelgap.matrix import Cell, Pair
from wheelgap.measure import catalog
from wheelgap.measure.model import Skipped
from wheelgap.pipeline.executor import Worker
from wheelgap.pipeline.planning import Plan, Timing
from wheelgap.system import devices


def fit(plan: Plan, workers: Sequence[Worker]) -> tuple[Plan, list[Skipped]]:
    """The plan without what cannot run, and the results that are missing for that."""
    reasons = [_obstacle(timing, workers) for timing in plan.timings]
    for timing, reason in zip(plan.timings, reasons, strict=True):
        if reason and not timing.optional and not _has_gpu(workers):
            raise EnvironmentLacks(reason)
    timings: list[Timing] = []
    skipped = []
    for timing, reason in _one_release_each(plan.timings, reasons):
        if reason:
            said = f"Not run on a GPU against {timing.pair.baseline.id}. {reason}"
            label, cell = timing.pair.candidate_label, timing.pair.candidate.id
            skipped.append(Skipped(label, timing.job.workload, said, cell=cell))
        else:
            timings += _at_each_count(timing, able(timing, workers))
    unused = plan.spare - _needed(timings)
    # A `default: gpu` cell that is not timed on a GPU is still built where there is one.
    if (untimed := unused - _needed(plan.timings)) and _has_gpu(workers):
        unused -= untimed
    cells = tuple(cell for cell in plan.cells if cell.id not in unused)
    kept = tuple(timing for timing in timings if not unused & _sides(timing))
    return replace(plan, cells=cells, timings=kept), list(dict.fromkeys(skipped))


def able(timing: Timing, workers: Sequence[Worker]) -> list[Worker]:
    """The workers that can make a timing. Those whose GPU should fit it leave out the others."""
    if not devices.is_accelerator(timing.job.device):
        return list(workers)
    with_gpu = [worker for worker in workers if worker.gpus.found]
    return [worker for worker in with_gpu if not _misfit(timing.pair, worker)] or with_gpu


def _has_gpu(workers: Sequence[Worker]) -> bool:
    return any(worker.gpus.found for worker in workers)


def _obstacle(timing: Timing, workers: Sequence[Worker]) -> str | None:
    if not devices.is_accelerator(timing.job.device):
        return None
    if not (chosen := able(timing, workers)):
        first = workers[0]
        where = "" if first.shares_files else f"No worker has a GPU. On {first.name}: "
        # Its advice, to use --device cpu, is for those who typed --device gpu.
        reason = first.gpus.reason
        return where + (f"{reason.rpartition('. ')[0] or reason}." if timing.optional else reason)
    # Cells that were asked for are downloaded, and judged by their own code.
    return _misfit(timing.pair, chosen[0]) if timing.offered else None


def _misfit(pair: Pair, worker: Worker) -> str | None:
    """Why a published wheel of the pair is not to be expected to run on the worker's GPU."""
    try:
        for cell in (pair.baseline, pair.candidate):
            builders.builder(cell).check_gpus(cell, worker.gpus.found)
    except EnvironmentLacks as error:
        return str(error)
    return None


def _one_release_each(
    timings: Sequence[Timing], reasons: Sequence[str | None]
) -> list[tuple[Timing, str | None]]:
    """Of the timings offered for several GPU releases, the newest that fits, if any does."""
    choices: dict[Hashable, list[tuple[Timing, str | None]]] = {}
    for at, (timing, reason) in enumerate(zip(timings, reasons, strict=True)):
        choices.setdefault(_but_for_release(timing) or at, []).append((timing, reason))
    return [
        max(same, key=lambda each: (not each[1], _release(each[0]))) for same in choices.values()
    ]


def _but_for_release(timing: Timing) -> Hashable:
    pair = timing.pair
    a, b = pair.baseline, pair.candidate
    chosen = _chosen_by_device(a)
    if not (
        timing.offered
        and devices.is_accelerator(timing.job.device)
        and chosen == _chosen_by_device(b) != {}
    ):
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
    """A pattern such as relink-* in a CPU comparison does not ask for the `default: gpu` cells."""
    asking = [
        each for each in timings if devices.is_accelerator(each.job.device) or not each.offered
    ]
    return {cell for each in asking for cell in _sides(each)}


def _sides(timing: Timing) -> set[str]:
    return {timing.pair.baseline.id, timing.pair.candidate.id}
