"""From turns to seconds per item, and from pairs of processes to a verdict."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median, stdev

from wheelgap.measure.model import ALPHA, CONFIDENCE, MARGIN, Pair, Turn, Verdict

# With fewer pairs of processes, their spread gives no useful interval.
FEWEST_PAIRS = 3
# So few can agree closely by chance, so sampling goes on at least this far.
PAIRS_TO_SETTLE = 5
TRIMMED = 0.3  # of the turns, at each end


@dataclass(frozen=True)
class Estimate:
    """B's speed over A's, its interval (None with too few pairs), and the verdict on it."""

    ratio: float
    interval: tuple[float | None, float | None]
    verdict: Verdict
    settled: bool  # more pairs are not worth their time


def seconds_per_item(turns: Sequence[Sequence[Turn]]) -> list[float]:
    """Each side's time in one round, where `turns[side][cycle]` ran close together in time.

    What slowed a whole cycle is taken out first, so that trimming drops only the turns that were
    hit alone.
    """
    logs = [[math.log(turn.seconds / turn.items) for turn in side] for side in turns]
    usual = list(map(median, logs))
    levels = [
        median(value - centre for value, centre in zip(cycle, usual, strict=True))
        for cycle in zip(*logs, strict=True)
    ]
    steadied = [[value - level for value, level in zip(side, levels, strict=True)] for side in logs]
    return [math.exp(_trimmed_mean(side) + _trimmed_mean(levels)) for side in steadied]


def interval(values: Sequence[float], confidence: float = CONFIDENCE) -> tuple[float, float, float]:
    """The mean of two or more values, and the ends of Student's interval for it."""
    mean, half = fmean(values), _half_width(values, 1 - confidence, len(values) - 1)
    return mean, mean - half, mean + half


def significant(values: Sequence[float], alpha: float = ALPHA) -> bool:
    """Whether the mean differs from zero. Asked after every new value, it errs within `alpha`."""
    count = len(values)
    if count < FEWEST_PAIRS:
        return False
    # The shares of all looks, from the first on, add up to one.
    share = (FEWEST_PAIRS + 3) / ((count + 3) * (count + 4))
    return abs(fmean(values)) > _half_width(values, alpha * share, count - 1)


def judge(
    logs: Sequence[float],
    *,
    margin: float = MARGIN,
    alpha: float = ALPHA,
    confidence: float = CONFIDENCE,
) -> Estimate:
    """The verdict on the logarithms of B's speed over A's, one for each pair of processes."""
    count, mean, edge = len(logs), fmean(logs), math.log1p(margin)
    if count < FEWEST_PAIRS:
        return Estimate(math.exp(mean), (None, None), "inconclusive", settled=False)
    # Stopping once the interval is narrow favours samples that understate their spread. Giving
    # up one degree of freedom makes good the coverage that this would cost.
    half = _half_width(logs, 1 - confidence, max(count - 2, 2))
    verdict: Verdict = "inconclusive"
    if abs(mean) + half <= edge:
        verdict = "same"
    elif abs(mean) > edge and significant(logs, alpha):
        verdict = "faster" if mean > 0 else "slower"
    # An estimate just past the margin has to be sharper than one far from it.
    sharp = half <= edge / 2 or (half <= edge and abs(abs(mean) - edge) >= half / 2)
    settled = verdict != "inconclusive" and count >= PAIRS_TO_SETTLE and sharp
    return Estimate(
        math.exp(mean), (math.exp(mean - half), math.exp(mean + half)), verdict, settled
    )


def judge_pairs(
    pairs: Sequence[Pair], *, margin: float, alpha: float, confidence: float
) -> tuple[Estimate, list[Pair]]:
    """The verdict, and the pairs behind it: untrimmed, if the slow turns are one side's own."""
    rules = {"margin": margin, "alpha": alpha, "confidence": confidence}
    wholes = [replace(pair, a=untrimmed(pair.a_turns), b=untrimmed(pair.b_turns)) for pair in pairs]
    trimmed, counted = log_ratios(pairs), log_ratios(wholes)
    dropped = [whole - part for whole, part in zip(counted, trimmed, strict=True)]
    steady, whole = judge(trimmed, **rules), judge(counted, **rules)
    if len(pairs) < FEWEST_PAIRS or _negligible(dropped, math.log1p(margin)):
        return steady, list(pairs)
    if _sign(dropped, alpha):
        return whole, wholes
    # The slow turns may be the machine's or a side's own, so the result has to allow for both.
    # This never settles, so it is looked at only once, when the budget ends.
    upheld = {"faster": _sign(counted, alpha) > 0, "slower": _sign(counted, alpha) < 0}
    agreed = upheld.get(steady.verdict, steady.verdict == whole.verdict)
    ends = [end for end in (*steady.interval, *whole.interval) if end is not None]
    verdict = steady.verdict if agreed else "inconclusive"
    return Estimate(steady.ratio, (min(ends), max(ends)), verdict, settled=False), list(pairs)


def clear_of(pairs: Sequence[Pair], ratio: float, alpha: float) -> bool:
    """Whether B's speed over A's is shown to differ from the given ratio."""
    return significant([value - math.log(ratio) for value in log_ratios(pairs)], alpha)


def _negligible(dropped: Sequence[float], edge: float) -> bool:
    """Whether trimming hardly moves the ratio, and not merely because large moves cancel."""
    return (
        abs(fmean(dropped)) <= edge / 2 and stdev(dropped) / math.sqrt(len(dropped)) <= edge * 0.75
    )


def _sign(values: Sequence[float], alpha: float) -> int:
    """The sign of the mean, or 0 if one look at level `alpha` leaves it open."""
    _, low, high = interval(values, 1 - alpha)
    return (low > 0) - (high < 0)


def log_ratios(pairs: Sequence[Pair]) -> list[float]:
    """The logarithm of B's speed over A's in each pair."""
    return [math.log(pair.a / pair.b) for pair in pairs]


def untrimmed(turns: Sequence[Turn]) -> float:
    """Seconds per item over all the turns."""
    return sum(turn.seconds for turn in turns) / sum(turn.items for turn in turns)


def _trimmed_mean(values: Sequence[float]) -> float:
    cut = min(round(len(values) * TRIMMED), (len(values) - 1) // 2)
    return fmean(sorted(values)[cut : len(values) - cut])


def _half_width(values: Sequence[float], miss: float, freedom: int) -> float:
    return critical_value(miss, freedom) * stdev(values) / math.sqrt(len(values))


@functools.lru_cache(maxsize=4096)
def critical_value(miss: float, freedom: int) -> float:
    """Student's t: the value that |T| exceeds with probability `miss`.

    It is right to about ten digits, however small that probability is.

    >>> round(critical_value(0.05, 4), 3)
    2.776
    """
    low, high = 0.0, 1.0
    while _two_tails(high, freedom) > miss:
        low, high = high, 2 * high
    while high - low > 1e-13 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if _two_tails(middle, freedom) > miss else (low, middle)
    return high


def _two_tails(t: float, freedom: int) -> float:
    """P(|T| > t) for t > 0: the incomplete beta function I_x(freedom/2, 1/2)."""
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    # The tail is summed directly: one minus the centre would lose its digits.
    if t > 1:
        return _incomplete_beta(freedom / 2, 0.5, x, rest)
    return 1 - _incomplete_beta(0.5, freedom / 2, rest, x)


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """I_x(a, b), where `rest` is 1 - x, by its hypergeometric series. Every term is positive."""
    total, term, n = 0.0, 1.0, 0
    while term > 1e-17 * total:
        total += term
        term *= x * (a + b + n) / (a + 1 + n)
        n += 1
    beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return total * math.exp(a * math.log(x) + b * math.log(rest) - beta) / a
