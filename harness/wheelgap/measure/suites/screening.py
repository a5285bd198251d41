"""Which benchmarks of a suite moved: a quick look at all, and then fresh samples of the suspects.

The screening never calls a gap. It only chooses what to time again, so the error rate need be
shared only among the few that it chooses, and no luck of its own reaches their ratios. Nothing here
starts a process or reads a clock.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from wheelgap.measure import statistics
from wheelgap.measure.model import Pair
from wheelgap.measure.sampling import Next, Rules, Sampling
from wheelgap.measure.stretches import Checked

# Each side's turns at a benchmark, in one round of screening.
SCREENING_SECONDS = 0.03
# A ratio beyond the margin makes a suspect if an interval of this confidence leaves out 1. A wrong
# suspect costs only time, so it is low.
_SUSPICION = 0.8
# Unless the user gives a budget, a benchmark gets at most these rounds: once it has a gap,
# while it shows none, and while a gap or the gate's limit is open.
ROUNDS_FOR_GAP, USUAL_ROUNDS, MOST_ROUNDS = 5, 8, 24
# The first suspects get this part of the error rate, and each later lot that part of what is left.
_FIRST_PART, _LATER_PART = 0.7, 0.25
# Each suspect's turns and stretches are as long as those of a comparison with this budget, divided
# among a lot, and within these seconds.
_LOT_SECONDS, _LEAST_SECONDS, _MOST_SECONDS = 15.0, 1.1, 3.7


class Screening(Sampling):
    """Samples that can show a benchmark to be as fast as before, and nothing else."""

    def add(self, turns: Pair, stretch: Pair | None = None) -> None:
        self.raw.append(turns)
        self.turns, self.pairs = statistics.judge_pairs(self.raw, **vars(self.rules))
        is_same = self.turns.verdict == "same"
        self.checked = Checked(
            replace(self.turns, verdict="same" if is_same else "inconclusive"), None
        )


@dataclass(eq=False)
class Benchmark:
    """One benchmark on one pair of sides. `confirming` has the samples of a suspect."""

    screening: Screening
    confirming: Sampling | None = None
    grows: bool = field(default=False, kw_only=True)  # a side seems to leak, which needs a stretch

    @property
    def sampling(self) -> Sampling:
        """Where its next sample goes."""
        return self.confirming or self.screening

    @property
    def is_screened(self) -> bool:
        """Whether it has had the rounds that every benchmark gets, and no fresh samples yet."""
        return not self.confirming and len(self.screening.raw) >= statistics.FEWEST_PAIRS

    @property
    def is_suspect(self) -> bool:
        """Whether it waits for a part of the error rate."""
        return self.is_screened and (self.grows or _seems_moved(self.screening))

    @property
    def seconds(self) -> float:
        """Each side's turns in its next round."""
        return self.confirming.turn_seconds(1.0) if self.confirming else SCREENING_SECONDS

    def wanted(self, *, is_thrifty: bool) -> Next | None:
        """Its next round, if one would help. One that `is_thrifty` does without the last word."""
        sampling, count = self.sampling, len(self.sampling.raw)
        if count < statistics.FEWEST_PAIRS and not self.confirming:
            return Next(None, statistics.FEWEST_PAIRS - count)
        if count:
            verdict, is_clear = sampling.checked.estimate.verdict, _is_clear_of_limit(sampling)
            most = USUAL_ROUNDS if verdict == "inconclusive" else ROUNDS_FOR_GAP
            if not is_clear or (verdict == "inconclusive" and _seems_moved(sampling)):
                most = MOST_ROUNDS
            if (verdict == "same" and is_clear) or (is_thrifty and count >= most):
                return None
        return sampling.wanted(lambda _: True) if self.confirming else Next(None, 1)

    def result(self) -> Sampling:
        """The samples to report. A suspect's screening gives no interval, since it chose itself."""
        if self.confirming and self.confirming.raw:
            return self.confirming
        if not self.confirming and not self.is_suspect:
            return self.screening
        shown = Screening(self.screening.rules, raw=self.screening.raw, pairs=self.screening.pairs)
        shown.turns = statistics.Estimate(
            self.screening.turns.ratio, (None, None), "inconclusive", False
        )
        shown.checked = Checked(shown.turns, None)
        return shown


class ErrorRate:
    """A suite's chance of a false verdict, which is handed out to its suspects as they turn up."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._left = rules, 1.0

    def confirm(self, benchmarks: Sequence[Benchmark]) -> None:
        """Begin fresh samples for those of a pair's benchmarks that have become suspects."""
        if not (lot := [each for each in benchmarks if each.is_suspect]):
            return
        part = self._left * (_FIRST_PART if self._left == 1 else _LATER_PART)
        self._left -= part
        rules = replace(self._rules, alpha=self._rules.alpha * part / len(lot))
        # A gate acts on the intervals, so there they must hold all at once too.
        joint = replace(rules, confidence=1 - (1 - rules.confidence) * part / len(lot))
        seconds = min(max(_LOT_SECONDS / len(lot), _LEAST_SECONDS), _MOST_SECONDS)
        for each in lot:
            limit = each.screening.boundary
            each.confirming = Sampling(joint if limit else rules, seconds, limit)


def _seems_moved(sampling: Sampling) -> bool:
    if len(sampling.raw) < statistics.FEWEST_PAIRS:
        return False
    mean, low, high = statistics.interval(statistics.log_ratios(sampling.deciding), _SUSPICION)
    highest = sampling.checked.estimate.interval[1] or math.inf
    is_beyond = abs(mean) > math.log1p(sampling.rules.margin) and not low <= 0 <= high
    return is_beyond or highest < (sampling.boundary or 0)


def _is_clear_of_limit(sampling: Sampling) -> bool:
    low, high = sampling.checked.estimate.interval
    return not sampling.boundary or bool(low and high and not low < sampling.boundary <= high)
