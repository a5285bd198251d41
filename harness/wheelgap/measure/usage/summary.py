"""Two sides' memory and start-up, from all of their processes, and where they differ."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from wheelgap.measure import statistics
from wheelgap.measure.model import Excess, Memory, Startup
from wheelgap.measure.rounds import Row
from wheelgap.measure.usage.readings import Usage

# What counts as a difference: so many times the other side's, and so much more. Two builds of one
# release differ by a few megabytes and milliseconds.
_GROWTH_RATIO = 1.5
_PEAK_RATIO, _PEAK_BYTES = 1.2, 16_000_000
_START_RATIO, _START_SECONDS = 1.25, 0.015
# A difference in start-up is only shown, and decides nothing, so it may err more than a verdict.
_START_ALPHA = 0.05
# Memory that a process has freed can hide its growth. So a side lacks the other's growth only if
# its items would have gained a quarter of what the other did, or this many bytes.
_PART_TO_LACK, _BYTES_TO_LACK = 0.25, 32_000_000


class Summary:
    """What a session's rounds say of two variants. Each pair here has A's and then B's."""

    def __init__(self, table: Sequence[Row], variants: tuple[int, int]) -> None:
        self._all = [[row.usage[at] for row in table if at in row.usage] for at in variants]
        # Each side's process that got furthest, or else its latest.
        self._longest = [
            max(own[::-1], key=lambda each: (bool(each.soaked), each.last.items), default=Usage())
            for own in self._all
        ]
        both = ([row.usage.get(at, Usage()).start_seconds for at in variants] for row in table)
        starts = [(a, b) for a, b in both if a is not None and b is not None]
        # The first start reads its files from the disk.
        self._starts = starts[1:] if len(starts) > statistics.FEWEST_PAIRS else starts

    @property
    def growing(self) -> tuple[int, float] | None:
        """The index of the side that gains clearly more than the other, and its bytes per item."""
        a, b = (each.growth or 0.0 for each in self._longest)
        return (int(b > a), max(a, b)) if max(a, b) > _GROWTH_RATIO * min(a, b) else None

    @property
    def needs_soak(self) -> bool:
        """Whether a side seems to grow, and has not been given the time to level off."""
        return bool((found := self.growing) and not self._longest[found[0]].soaked)

    @property
    def memory(self) -> Memory:
        a, b = (self._peak(side, each) for side, each in enumerate(self._longest))
        growths = [each.growth for each in self._longest]
        if (found := self.growing) and not self._lacks(1 - found[0], found[1]):
            growths[1 - found[0]] = None
        return Memory(a, b, *(each and float(f"{each:.4g}") for each in growths))

    @property
    def startup(self) -> Startup:
        if not self._starts:
            return Startup(None, None)
        return Startup(*(median(side) for side in zip(*self._starts, strict=True)))

    @property
    def start_may_differ(self) -> bool:
        """Whether the start-ups lie far enough apart, be it by chance."""
        found = self.startup
        return _differ(found.a_seconds, found.b_seconds, _START_RATIO, _START_SECONDS)

    def excesses(self) -> Iterator[Excess]:
        """The measures in which one side needs clearly more, the gravest first."""
        memory, startup = self.memory, self.startup
        if (found := self.growing) and not self.needs_soak:
            last = self._longest[found[0]].last
            rates = memory.a_growth or 0.0, memory.b_growth or 0.0
            yield Excess("growth", *rates, self._is_leak(*found), last.items, int(last.gained))
        # The peak of a side that keeps growing says only how long it ran.
        elif not found and _differ(memory.a_peak, memory.b_peak, _PEAK_RATIO, _PEAK_BYTES):
            peak = Excess("peak", memory.a_peak or 0, memory.b_peak or 0)
            yield from [peak] if self._peaks_repeat(peak.side) else []
        logs = [math.log(b / a) for a, b in self._starts if a and b]
        is_certain = statistics.significant(logs, _START_ALPHA) or self._starts_repeat()
        if self.start_may_differ and is_certain:
            yield Excess("startup", startup.a_seconds or 0, startup.b_seconds or 0)

    def _peak(self, side: int, usage: Usage) -> int | None:
        """A process's peak, less what it gained by doing more items than the shortest did."""
        fewest = min(each.last.items for own in self._all for each in own or [usage])
        growth = self._longest[side].growth or 0
        return usage.peak and round(peak_after(usage, fewest, growth))

    def _peaks_repeat(self, high: int) -> bool:
        """Whether the side `high` stays the higher, even by each side's second worst process."""
        lower, higher = (
            sorted(filter(None, (self._peak(side, each) for each in self._all[side])))
            for side in (1 - high, high)
        )
        if not lower[1:] or not higher[1:]:
            return False
        # A cache that filled in a soak has had no time to in the other processes.
        usual = higher[-1] if self._longest[high].has_levelled else higher[1]
        return usual > lower[-2] and _differ(usual, lower[-2], _PEAK_RATIO, _PEAK_BYTES)

    def _starts_repeat(self) -> bool:
        """Whether every round shows the difference by itself, and always in the same direction."""
        return (
            len(self._starts) >= statistics.FEWEST_PAIRS
            and len({b > a for a, b in self._starts}) == 1
            and all(_differ(a, b, _START_RATIO**2, _START_SECONDS) for a, b in self._starts)
        )

    def _lacks(self, side: int, rate: float) -> bool:
        """Whether a side has done enough items to show that it does not gain this much for each."""
        own, other = self._longest[side], self._longest[1 - side]
        needed = min(_PART_TO_LACK * other.last.gained, _BYTES_TO_LACK)
        return own.growth is not None and (own.growth > 0 or own.last.items * rate >= needed)

    def _is_leak(self, side: int, rate: float) -> bool:
        own, other = self._longest[side], self._longest[1 - side]
        # The other side may have the same cache, and have been quicker to fill it. Or it may be
        # slower, and gain as much for each item in steps, as a table does that doubles.
        others_gain = other.last.gained * max(own.last.items / max(other.last.items, 1), 1)
        is_beyond = bool(other.growth) or own.last.gained > _GROWTH_RATIO * others_gain
        return (
            own.items_short_of_leak(rate) <= 0
            and not own.is_filling
            and is_beyond
            and self._lacks(1 - side, rate)
        )


def peak_after(usage: Usage, items: float, growth: float) -> float:
    """A process's peak, had it stopped after that many items."""
    since = min(growth * (usage.last.items - items), max(usage.last.gained, 0))
    return (usage.peak or 0) - since


def _differ(a: float | None, b: float | None, ratio: float, least: float) -> bool:
    if a is None or b is None:
        return False
    return max(a, b) >= ratio * min(a, b) and abs(a - b) >= least
