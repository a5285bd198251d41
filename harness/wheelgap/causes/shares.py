"""From rounds of times to the share of a gap that a swap moved."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

from wheelgap.causes.model import Estimate
from wheelgap.measure import statistics, student

FEWEST_ROUNDS = 3
# Stricter than a verdict's, since an explanation holds many swaps, and looks after every round.
_ALPHA = 0.001
_CLEARING_ALPHA = 0.01
_OWN_ALPHA = 0.02
# More degrees of freedom would narrow an interval by a few percent, and are slow to compute with.
_MOST_FREEDOM = 60
# The rounds' levels are fitted until they change by less than this, far below any noise.
_FITTING_STEPS, _FITTED = 20, 1e-5

Lanes = tuple[int, int]  # of A or its hybrid, and of B or its hybrid


@dataclass(frozen=True)
class Moved:
    """What a swap did. `samples` are those of A and B before it, and of A and B after it.

    `most` is the largest share, of either sign, that it may have. `is_real` says that chance does
    not explain it. `gap_is_clear` says that the gap is known to within half of its size.
    """

    share: Estimate
    seconds: float
    most: float
    is_real: bool
    gap_is_clear: bool
    samples: tuple[tuple[float, ...], ...]

    @property
    def rounds(self) -> int:
        return len(self.samples[0])


class Rounds:
    """Seconds per item by round and lane.

    A time is taken for its lane's own, times the round's level, times the noise of one process.
    That noise is estimated from all the lanes together, so that a few rounds give fair intervals.
    """

    def __init__(self, times: Iterable[dict[int, float]] = ()) -> None:
        self.times = [each for each in times if each]
        logs = [{lane: math.log(time) for lane, time in each.items()} for each in self.times]
        lanes, levels = {lane for each in logs for lane in each}, [0.0] * len(logs)
        usual: dict[int, float] = {}
        for _ in range(_FITTING_STEPS):
            rows = list(zip(logs, levels, strict=True))
            usual = {at: fmean(row[at] - level for row, level in rows if at in row) for at in lanes}
            levels = [fmean(value - usual[at] for at, value in row.items()) for row in logs]
            if all(abs(new - old) < _FITTED for new, (_, old) in zip(levels, rows, strict=True)):
                break
        rows = list(zip(logs, levels, strict=True))
        squares = [(v - usual[at] - level) ** 2 for row, level in rows for at, v in row.items()]
        self._levels = [math.exp(level - fmean(levels)) for level in levels]
        freedom = len(squares) - len(lanes) - len(logs) + 1
        self._noise, self._freedom = sum(squares) / max(freedom, 1), min(freedom, _MOST_FREEDOM)

    def count(self, *lanes: int) -> int:
        """The rounds in which all these lanes ran."""
        return sum(each.keys() >= set(lanes) for each in self.times)

    def moved(self, sides: Lanes, before: Lanes, after: Lanes) -> Moved | None:
        """How much smaller the gap is between the lanes `after` than between those `before`.

        None until there are rounds enough.
        """
        lanes = {*sides, *before, *after}
        used = [
            (t, level)
            for t, level in zip(self.times, self._levels, strict=True)
            if t.keys() >= lanes
        ]
        if len(used) < FEWEST_ROUNDS or self._freedom < 1:
            return None
        rows = [{lane: times[lane] / level for lane in lanes} for times, level in used]
        gap, change = _weights((sides, 1)), _weights((before, 1), (after, -1))
        (whole, whole_error), (seconds, error) = self._mean(rows, gap), self._mean(rows, change)
        share = seconds / whole if whole else 0.0
        # The gap's own error counts as well, less what it has in common with that of the change.
        _, rest = self._mean(rows, _weights((before, 1), (after, -1), (sides, -share)))
        spread = rest / (abs(whole) or 1)
        usual, clearing, strict = (
            student.critical_value(miss, self._freedom) for miss in (0.05, _CLEARING_ALPHA, _ALPHA)
        )
        return Moved(
            Estimate(share, share - usual * spread, share + usual * spread),
            seconds,
            most=abs(share) + clearing * spread,
            is_real=abs(seconds) > strict * error and _stands_by_itself(_sums(rows, change)),
            gap_is_clear=abs(whole) > 2 * usual * whole_error,
            samples=tuple(tuple(times[lane] for times, _ in used) for lane in (*before, *after)),
        )

    def _mean(
        self, rows: list[dict[int, float]], weights: Mapping[int, float]
    ) -> tuple[float, float]:
        """A weighted sum's mean and standard error. Lanes that vary more than most count so."""
        sums = _sums(rows, weights)
        sizes = (weight * fmean(row[lane] for row in rows) for lane, weight in weights.items())
        expected = self._noise * sum(size**2 for size in sizes)
        mean = fmean(sums)
        variance = sum((each - mean) ** 2 for each in sums) / (len(sums) - 1)
        return mean, math.sqrt(max(expected, variance) / len(rows))


def _sums(rows: list[dict[int, float]], weights: Mapping[int, float]) -> list[float]:
    return [sum(weight * row[lane] for lane, weight in weights.items()) for row in rows]


def _stands_by_itself(values: list[float]) -> bool:
    """Whether the mean leaves out zero by the values' own spread, which may be unlike others'."""
    _, low, high = statistics.interval(values, 1 - _OWN_ALPHA)
    return low > 0 or high < 0


def _weights(*gaps: tuple[Lanes, float]) -> Mapping[int, float]:
    """Each lane's weight in a sum of gaps, each of which is B's time less A's."""
    weights: dict[int, float] = defaultdict(float)
    for (a, b), weight in gaps:
        weights[a] -= weight
        weights[b] += weight
    return weights
