"""From rounds of times to the share of a gap that a swap moved."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

from wheelgap.causes.model import Estimate
from wheelgap.measure import statistics
from wheelgap.measure.model import OtherMeasure

# Fewer rounds say too little of their own spread.
FEWEST_ROUNDS = 3
# Stricter than a verdict's, since an explanation holds many swaps, and looks after every round.
_ALPHA = 0.001
# The chance of ruling out a swap that does move much of the gap.
_CLEARING_ALPHA = 0.01
# A swap must also stand out from the spread of its own rounds, which are few.
_OWN_ALPHA = 0.02
# More degrees of freedom would narrow an interval by a few percent, and are slow to compute with.
_MOST_FREEDOM = 60
# The rounds' levels are fitted until they change by less than this, far below any noise.
_FITTING_STEPS, _FITTED = 20, 1e-5

# A variant is anything that is timed in a round: a side, a hybrid or a stage. These are the numbers
# of A or its hybrid, and of B or its hybrid.
Variants = tuple[int, int]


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
    measure: OtherMeasure | None = None  # of `seconds` and the samples, if they are no times

    @property
    def rounds(self) -> int:
        return len(self.samples[0])


class Rounds:
    """Seconds per item, or the positive values of another `measure`, by round and variant.

    Each time is modelled as a product: the variant's usual time, how fast the machine was in that
    round, and the noise of one process. That noise is estimated from all the variants together, so
    that a few rounds give fair intervals.
    """

    def __init__(
        self, times: Iterable[dict[int, float]] = (), measure: OtherMeasure | None = None
    ) -> None:
        self.times, self._measure = [each for each in times if each], measure
        logs = [{variant: math.log(time) for variant, time in each.items()} for each in self.times]
        variants, levels = {variant for each in logs for variant in each}, [0.0] * len(logs)
        usual: dict[int, float] = {}
        for _ in range(_FITTING_STEPS):
            rows = list(zip(logs, levels, strict=True))
            usual = {
                at: fmean(row[at] - level for row, level in rows if at in row) for at in variants
            }
            levels = [fmean(value - usual[at] for at, value in row.items()) for row in logs]
            if all(abs(new - old) < _FITTED for new, (_, old) in zip(levels, rows, strict=True)):
                break
        rows = list(zip(logs, levels, strict=True))
        squares = [(v - usual[at] - level) ** 2 for row, level in rows for at, v in row.items()]
        self._levels = [math.exp(level - fmean(levels)) for level in levels]
        freedom = len(squares) - len(variants) - len(logs) + 1
        self._noise, self._freedom = sum(squares) / max(freedom, 1), min(freedom, _MOST_FREEDOM)

    def count(self, *variants: int) -> int:
        """The rounds in which all these variants ran."""
        return sum(each.keys() >= set(variants) for each in self.times)

    def ratio(self, sides: Variants) -> float | None:
        """The slower side's time over the faster's. None until there are rounds enough."""
        a, b = sides
        logs = [math.log(each[a] / each[b]) for each in self.times if each.keys() >= {a, b}]
        return math.exp(abs(fmean(logs))) if len(logs) >= FEWEST_ROUNDS else None

    def moved(
        self, sides: Variants, before: Variants, after: Variants, fewest: int = FEWEST_ROUNDS
    ) -> Moved | None:
        """How much smaller the gap is between the variants `after` than between those `before`.

        None until there are `fewest` rounds. Fewer than usual give an estimate, and prove nothing.
        """
        variants = {*sides, *before, *after}
        used = [
            (t, level)
            for t, level in zip(self.times, self._levels, strict=True)
            if t.keys() >= variants
        ]
        if len(used) < fewest or self._freedom < 1:
            return None
        rows = [{variant: times[variant] / level for variant in variants} for times, level in used]
        gap, change = _weights((sides, 1)), _weights((before, 1), (after, -1))
        (whole, whole_error), (seconds, error) = self._mean(rows, gap), self._mean(rows, change)
        share = seconds / whole if whole else 0.0
        # The gap's own error counts as well, less what it has in common with that of the change.
        _, rest = self._mean(rows, _weights((before, 1), (after, -1), (sides, -share)))
        spread = rest / (abs(whole) or 1)
        usual, clearing, strict = (
            statistics.critical_value(miss, self._freedom)
            for miss in (0.05, _CLEARING_ALPHA, _ALPHA)
        )
        return Moved(
            Estimate(share, share - usual * spread, share + usual * spread),
            seconds,
            most=abs(share) + clearing * spread,
            is_real=abs(seconds) > strict * error and _stands_by_itself(_sums(rows, change)),
            gap_is_clear=abs(whole) > 2 * usual * whole_error,
            samples=tuple(
                tuple(times[variant] for times, _ in used) for variant in (*before, *after)
            ),
            measure=self._measure,
        )

    def _mean(
        self, rows: list[dict[int, float]], weights: Mapping[int, float]
    ) -> tuple[float, float]:
        """A weighted sum's mean and standard error. A noisier variant than most widens it."""
        sums = _sums(rows, weights)
        sizes = (
            weight * fmean(row[variant] for row in rows) for variant, weight in weights.items()
        )
        expected = self._noise * sum(size**2 for size in sizes)
        mean = fmean(sums)
        variance = sum((each - mean) ** 2 for each in sums) / max(len(sums) - 1, 1)
        return mean, math.sqrt(max(expected, variance) / len(rows))


def _sums(rows: list[dict[int, float]], weights: Mapping[int, float]) -> list[float]:
    return [sum(weight * row[variant] for variant, weight in weights.items()) for row in rows]


def _stands_by_itself(values: list[float]) -> bool:
    """Whether the mean leaves out zero by the values' own spread, which may be unlike others'."""
    if len(values) < FEWEST_ROUNDS:
        return False
    _, low, high = statistics.interval(values, 1 - _OWN_ALPHA)
    return low > 0 or high < 0


def _weights(*gaps: tuple[Variants, float]) -> Mapping[int, float]:
    """Each variant's weight in a sum of gaps, each of which is B's time less A's."""
    weights: dict[int, float] = defaultdict(float)
    for (a, b), weight in gaps:
        weights[a] -= weight
        weights[b] += weight
    return weights
