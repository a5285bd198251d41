"""The work of `wheelgap bench`: each side timed against the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgap.measure import catalog, planner, requests
from wheelgap.measure.model import Comparison, Measuring, Skipped
from wheelgap.measure.sampling import Rules
from wheelgap.measure.scaling import Scaling, curves
from wheelgap.measure.session import Ask


@dataclass(frozen=True)
class Benched:
    """The comparisons that were made, those that were not, and each side's speed by threads."""

    comparisons: tuple[Comparison, ...]
    skipped: tuple[Skipped, ...]
    scaling: tuple[Scaling, ...]


def measure(typed: Sequence[str], measuring: Measuring, matrix: Path | None = None) -> Benched:
    """A single side is timed against itself."""
    first, *rest = typed
    (a, *others), jobs = requests.sides_and_jobs([first, *(rest or [first])], measuring, matrix)
    asks = [
        Ask(*sides, job, measuring.budget or catalog.find(job.workload).budget)
        for job in jobs
        for b in others
        for sides in requests.at_each_count(a, b, job, measuring)
    ]
    results = planner.compare(asks, Rules.among(len(asks), measuring.margin))
    comparisons = tuple(each for each in results if isinstance(each, Comparison))
    skipped = tuple(dict.fromkeys(_skipped(asks, results)))
    return Benched(comparisons, skipped, tuple(curves(comparisons)))


def _skipped(asks: Sequence[Ask], results: Sequence[planner.Result]) -> Iterator[Skipped]:
    for ask, result in zip(asks, results, strict=True):
        if isinstance(result, Skipped):
            yield result
            if result.failed and result.target == ask.a.label != ask.b.label:
                reason = f"Its baseline, {ask.a.label}, failed."
                yield Skipped.of(ask.b, ask.job.workload, reason)
