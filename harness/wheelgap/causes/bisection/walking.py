"""Where the speed changes along an ordered list of builds."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from wheelgap.measure.model import Comparison, Side, Skipped

# The result of each pair, all timed together.
Compare = Callable[[Sequence[tuple[Side, Side]]], list[Comparison | Skipped]]


@dataclass(frozen=True)
class Bisection:
    comparisons: tuple[Comparison, ...]
    skipped: tuple[Skipped, ...]

    @property
    def steps(self) -> list[Comparison]:
        return list(filter(_is_step, self.comparisons))


def most_comparisons(builds: int) -> int:
    """How many verdicts a search of that many builds can give, and so share its error rate."""
    return builds - 1 + builds // 3


def search(builds: Sequence[Side], compare: Compare) -> Bisection:
    """Time each build against the last one before it that runs.

    Halving the list would miss a slowdown that a later build undoes. The ends of each level
    stretch are compared too, since steps within the margin can add up.
    """
    running = list(range(len(builds)))
    results: dict[tuple[int, int], Comparison | Skipped] = {}
    while new := [pair for pair in itertools.pairwise(running) if pair not in results]:
        results |= zip(new, compare([(builds[a], builds[b]) for a, b in new]), strict=True)
        for a, b in new:
            if isinstance(result := results[a, b], Skipped):
                at_fault = b if result.target == builds[b].label else a
                running = [at for at in running if at != at_fault]
    neighbours = [c for p in itertools.pairwise(running) if isinstance(c := results[p], Comparison)]
    skipped = [result for _, result in sorted(results.items()) if isinstance(result, Skipped)]
    across = compare(list(_level_stretches(neighbours)))
    skipped += [result for result in across if isinstance(result, Skipped)]
    measured = [result for result in across if isinstance(result, Comparison)]
    return Bisection((*neighbours, *measured), tuple(dict.fromkeys(skipped)))


def _is_step(comparison: Comparison) -> bool:
    return comparison.verdict in ("faster", "slower")


def _level_stretches(neighbours: Sequence[Comparison]) -> Iterator[tuple[Side, Side]]:
    stretch: list[Comparison] = []
    for comparison in (*neighbours, None):
        if comparison and not _is_step(comparison):
            stretch.append(comparison)
            continue
        if len(stretch) > 1:
            yield stretch[0].a_observed.side, stretch[-1].b_observed.side
        stretch = []
