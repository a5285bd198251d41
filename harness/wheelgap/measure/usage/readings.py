"""What one process used, and what its readings say of its growth."""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from wheelgap.system import machine

# One request may add this part of the machine's memory to a worker. A process gets about four long
# ones, so that two which leak stay under half of it.
_PART_OF_MEMORY = 0.05
# A smaller rise is a few of an allocator's pools, and no growth.
LEAST_RISE = 400_000
# Growth is steady if none of this many parts of the work has much less than the usual one.
_PARTS, _LEAST_OF_USUAL = 4, 0.3
# Pools and buffers fill in the first part of a process's work, which therefore says nothing.
_EARLY = 1 / 3
# Growth is a leak once it has gone on for any of these bytes and items, which few caches outlast,
# and for this many readings of a soak.
_FAR_ENOUGH = ((256_000_000, 0), (16_000_000, 2_500), (2_000_000, 150_000))
_SOAKED_FOR_LEAK = 5


class Reading(NamedTuple):
    """Since a variant was set up: the items that it did, the bytes that it gained, and its time."""

    items: float
    gained: float
    seconds: float


@dataclass(frozen=True)
class Usage:
    """One variant in one process. None is what could not be measured there.

    A soak is further work that is not timed, with the garbage collected before each reading.
    """

    readings: Sequence[Reading] = ()
    peak: int | None = None
    start_seconds: float | None = None
    starts_processes: bool = False  # each turn is a fresh one, so that it times a start-up
    soaked: int = 0  # how many of the last readings are from a soak
    has_levelled: bool = False  # in the soak
    is_filling: bool = False  # during the soak, a cache that states a limit grew towards it

    @property
    def last(self) -> Reading:
        return self.readings[-1] if self.readings else Reading(0, 0, 0)

    @property
    def late(self) -> Sequence[Reading]:
        """The readings that speak for the long run: those of the soak, or all but the early."""
        if self.soaked:
            return self.readings[-self.soaked :]
        early = _EARLY * self.last.items
        return self.readings[bisect.bisect_left(self.readings, early, key=lambda r: r.items) :]

    @property
    def growth(self) -> float | None:
        """The bytes per item that it keeps gaining; 0 if none. None with too few readings."""
        return 0.0 if self.has_levelled else steady_growth(self.late)

    def items_short_of_leak(self, rate: float) -> float:
        """For how many more items it must gain `rate` bytes each, to have outlasted most caches."""
        items, gained, _ = self.last
        short = min(max((size - gained) / rate, count - items) for size, count in _FAR_ENOUGH)
        return short if self.soaked >= _SOAKED_FOR_LEAK else max(short, 1)


def allowance() -> int:
    """The bytes that one request may add to a worker."""
    return int(_PART_OF_MEMORY * machine.memory_bytes())


def floors(readings: Sequence[Reading]) -> list[float]:
    """For each reading, the part of its gain that was never given back."""
    return list(itertools.accumulate((each.gained for each in reversed(readings)), min))[::-1]


def slope(readings: Sequence[Reading]) -> float | None:
    """The bytes per item that were never given back. None with fewer than two readings."""
    if not readings[1:]:
        return None
    kept = floors(readings)
    return (kept[-1] - kept[0]) / (readings[-1].items - readings[0].items)


def steady_growth(readings: Sequence[Reading]) -> float | None:
    """The usual bytes per item if every part of the work gains about as many, and otherwise 0.

    None with fewer than three readings.
    """
    if (parts := min(_PARTS, len(readings) - 1)) < 2:
        return None
    kept = floors(readings)
    first, span = readings[0].items, readings[-1].items - readings[0].items
    inner = (
        bisect.bisect_left(readings, first + span * n / parts, key=lambda each: each.items)
        for n in range(1, parts)
    )
    marks = sorted({0, *inner, len(readings) - 1})
    slopes = [
        (kept[end] - kept[at]) / (readings[end].items - readings[at].items)
        for at, end in itertools.pairwise(marks)
    ]
    if not slopes[1:]:
        return None
    usual = median(slopes)
    return usual if usual * span >= LEAST_RISE and min(slopes) >= _LEAST_OF_USUAL * usual else 0.0
