"""How each side's speed grows with its threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from wheelgap.measure.model import Comparison, Threads


@dataclass(frozen=True)
class Point:
    """A side's speed at one thread count."""

    threads: int
    items_per_second: float
    speedup: float  # over the side's fewest threads
    observed: Threads


@dataclass(frozen=True)
class Scaling:
    """One side's speed on one workload, at each thread count.

    The counts are timed one after another, so the machine's drift is in their speedups.
    """

    target: str
    workload: str
    points: tuple[Point, ...]


def curves(comparisons: Sequence[Comparison]) -> list[Scaling]:
    """A curve for each side and workload that was timed at more than one thread count."""
    timed: dict[tuple[str, str], dict[int, list[tuple[float, Threads]]]] = {}
    for each in comparisons:
        for seconds, seen in ((each.a_seconds, each.a_observed), (each.b_seconds, each.b_observed)):
            counts = timed.setdefault((seen.side.label, each.workload), {})
            counts.setdefault(seen.side.threads, []).append((seconds, seen.threads))
    return [Scaling(*key, _points(counts)) for key, counts in timed.items() if len(counts) > 1]


def _points(counts: dict[int, list[tuple[float, Threads]]]) -> tuple[Point, ...]:
    speeds = {n: 1 / geometric_mean(seconds for seconds, _ in runs) for n, runs in counts.items()}
    base = speeds[min(speeds)]
    return tuple(Point(n, speeds[n], speeds[n] / base, counts[n][-1][1]) for n in sorted(counts))
