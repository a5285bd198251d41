"""Checks the verdict of short turns against stretches: seconds of work that nothing interrupts.

Short turns cancel the machine's drift, but a thread's wait passes while its process is stopped,
and a rare stall may never be met. A stretch sees both, but carries the drift. So stretches
overrule the turns only where they differ by more than the drift explains, and do so again.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median, stdev

from wheelgap.measure import statistics
from wheelgap.measure.model import Pair, StretchCheck, Turn
from wheelgap.measure.statistics import Estimate

SECONDS = 2.5
# A part of a stretch that takes this many times the usual is a stall. A busy core costs two.
STALL = 3.0
# How far a stretch may lie from the turns: this many deviations of the drift, but no more than...
DRIFTS = 2.5
MOST_DRIFT = 0.25
# A large gap is known less sharply: to this part of its logarithm, but no worse than...
PART_OF_GAP = 0.15
MOST_FOR_GAP = 0.1


@dataclass(frozen=True)
class Length:
    """Untimed work comes first, which uses up whatever queued while the process was stopped.

    With `at_once`, sides with one thread each work at the same time, on cores of their own.
    """

    lead_in: float
    seconds: float
    at_once: bool = False


@dataclass(frozen=True)
class Checked:
    """An estimate from short turns, as it stands once the stretches have been set against it."""

    estimate: Estimate
    outcome: StretchCheck | None  # None with no stretch
    is_tied: bool = False  # as many stretches disagree as not, so one more is worth its time
    is_unsteady: bool = False  # the ratio keeps changing within a stretch

    @property
    def is_contradicted(self) -> bool:
        """Whether most of the stretches disagree with the short turns."""
        return self.outcome in ("decides", "disputes")


def first_length(budget: float) -> Length:
    """A twelfth of the budget, but a second if that fits, and at most `SECONDS`."""
    seconds = min(SECONDS, max(budget / 12, min(1.0, budget / 6)))
    return Length(seconds / 10, seconds)


def later_length(budget: float) -> Length:
    """Longer if the budget allows, and begun at a random point of any cycle in the workload."""
    return _at_random(max(first_length(budget).seconds, min(2 * SECONDS, budget / 15)))


def like(stretches: Sequence[Pair]) -> Length:
    """As long as the shortest of these, and begun at a random point."""
    sides = [side for each in stretches for side in (each.a_turns, each.b_turns)]
    return _at_random(min(sum(part.seconds for part in side) for side in sides))


def _at_random(seconds: float) -> Length:
    return Length(seconds * random.uniform(0.1, 0.6), seconds)


def pair(a: Sequence[Turn], b: Sequence[Turn]) -> Pair:
    """One stretch of each side, from all of its parts."""
    return Pair(statistics.untrimmed(a), statistics.untrimmed(b), tuple(a), tuple(b))


def check(
    turns: Estimate,
    pairs: Sequence[Pair],
    stretches: Sequence[Pair],
    *,
    counts_stalls: bool,
    margin: float,
    alpha: float,
    confidence: float,
) -> Checked:
    """The estimate from `pairs` of short turns, kept, replaced or widened by the stretches.

    With no stretch there is no verdict.
    `counts_stalls` says that the estimate already includes one side's stalls.
    """
    if not stretches:
        return Checked(replace(turns, verdict="inconclusive", settled=False), None)
    expected, edge = math.log(turns.ratio), math.log1p(margin)
    least = max(edge, min(PART_OF_GAP * abs(expected), MOST_FOR_GAP))
    allowed = max(least, min(DRIFTS * _drift(pairs), MOST_DRIFT))
    logs = statistics.log_ratios(stretches)
    signs = []
    for value, each in zip(logs, stretches, strict=True):
        # Drift cannot imitate a stall, so one counts unless the total leans the other way.
        stalls = 0 if counts_stalls else _sign(_stalls(each), least)
        is_offset = _sign(value - expected, least) == -stalls
        signs.append(_sign(value - expected, allowed) or (0 if is_offset else stalls))
    against = max(signs.count(1), signs.count(-1))
    if 2 * against <= len(signs):
        return Checked(turns, "agrees", is_tied=2 * against == len(signs))
    long = statistics.judge(logs, margin=margin, alpha=alpha, confidence=confidence)
    gap = {"faster": 1, "slower": -1}.get(turns.verdict)
    # A gap survives a dispute over its size if every stretch shows at least half of it.
    is_upheld = all(_sign(value, max(edge, abs(expected) / 2)) == gap for value in logs)
    if against < max(statistics.FEWEST_PAIRS, 0.75 * len(signs)):
        return Checked(_spanning(turns, logs, is_upheld), "disputes")
    trends = {_sign(_trend(each), allowed) for each in stretches}
    trend = trends.pop() if len(trends) == 1 else 0
    if long.verdict == "inconclusive" and is_upheld:
        # Both methods see the gap, and only its size is open.
        low, high = long.interval
        if not (low and high) or low <= 1 <= high:
            return Checked(_spanning(turns, logs, is_upheld), "disputes")
        long = replace(long, verdict=turns.verdict)
    # A gap that grows as the sides run is a gap. One that shrinks may end, or turn round.
    if trend and trend != {"faster": 1, "slower": -1}.get(long.verdict):
        heading = [value + _trend(each) for value, each in zip(logs, stretches, strict=True)]
        long = _spanning(long, [*heading, 0.0], is_upheld=False)
    return Checked(long, "decides", is_unsteady=bool(trend))


def _spanning(estimate: Estimate, logs: Sequence[float], is_upheld: bool) -> Estimate:
    """The estimate, with an interval that also holds these log ratios."""
    ends = [*(end for end in estimate.interval if end is not None), *map(math.exp, logs)]
    verdict = estimate.verdict if is_upheld else "inconclusive"
    return Estimate(estimate.ratio, (min(ends), max(ends)), verdict, settled=False)


def _drift(pairs: Sequence[Pair]) -> float:
    """The deviation to expect in the log ratio of two stretches, from how whole rounds vary."""
    return math.sqrt(2) * stdev(math.log(each.a * each.b) / 2 for each in pairs)


def _stalls(stretch: Pair) -> float:
    """What the two sides' stalls add to the log ratio."""

    def cost(parts: Sequence[Turn]) -> float:
        usual = _usual(parts)
        steady = (
            usual * part.items if part.seconds > STALL * usual * part.items else part.seconds
            for part in parts
        )
        return math.log(sum(part.seconds for part in parts) / sum(steady))

    return cost(stretch.a_turns) - cost(stretch.b_turns)


def _trend(stretch: Pair) -> float:
    """How far the log ratio moves from a stretch's first third to its last, stalls aside."""

    def slowing(parts: Sequence[Turn]) -> float:
        third = max(len(parts) // 3, 1)
        return math.log(_usual(parts[-third:]) / _usual(parts[:third]))

    return slowing(stretch.a_turns) - slowing(stretch.b_turns)


def _usual(parts: Sequence[Turn]) -> float:
    return median(part.seconds / part.items for part in parts)


def _sign(value: float, beyond: float) -> int:
    return (value > beyond) - (value < -beyond)
