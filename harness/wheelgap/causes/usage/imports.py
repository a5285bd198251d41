"""Names the imports that make one side slower to start, by Python's own `-X importtime`."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from time import monotonic

from wheelgap.causes.model import SlowImport
from wheelgap.measure.runner import Runner

# The meter in the worker writes this line where the workload's imports begin.
_BEGINNING = "import time: the workload begins"
_LINE = re.compile(r"^import time: +(\d+) \| +\d+ \| ( *)(\S+)$", re.M)
# An import is named if it holds this part of the gap, and takes this part longer than it did.
_LEAST_SHARE, _LEAST_SLOWING = 0.2, 0.25
# Each module counts with its shortest time in so many starts, or in two if they take this long.
_STARTS, _MOST_SECONDS = 4, 8.0


@dataclass
class Import:
    """A module, the seconds of its own code, and the modules that it was the first to import."""

    module: str
    seconds: float
    inner: list["Import"] = field(default_factory=list)

    def walk(self) -> Iterator["Import"]:
        yield self
        for each in self.inner:
            yield from each.walk()


def find(runner: Runner, slower: int, faster: int, gap_seconds: float) -> tuple[SlowImport, ...]:
    """Start both variants a few times, and give the imports that hold much of a gap.

    Raises `WorkerFailed` if one does not run.
    """
    began, starts = monotonic(), {slower: list[list[Import]](), faster: list[list[Import]]()}
    while True:
        for at, own in starts.items():
            own.append(read(runner.profiled(at, [], 0, {"PYTHONPROFILEIMPORTTIME": "1"}).output))
        found, count = slow(starts[slower], starts[faster], gap_seconds), len(starts[slower])
        if not found or count >= _STARTS or (count > 1 and monotonic() - began > _MOST_SECONDS):
            return found


def read(log: str) -> list[Import]:
    """The outermost imports in a worker's log, since the workload last began."""
    waiting: list[tuple[int, Import]] = []  # each is printed after those that it imports
    for micro, indent, module in _LINE.findall(log.rpartition(_BEGINNING)[2]):
        own = Import(module, int(micro) / 1e6)
        while waiting and waiting[-1][0] > len(indent):
            own.inner.insert(0, waiting.pop()[1])
        waiting.append((len(indent), own))
    return [each for _, each in waiting]


def slow(
    slower: Sequence[Sequence[Import]], faster: Sequence[Sequence[Import]], gap_seconds: float
) -> tuple[SlowImport, ...]:
    """The imports that hold a gap, the largest first, from some starts of each side.

    Of those that the faster side never makes, the outermost is named. One that both sides make is
    named only for the time which no import inside it accounts for. A module is set against itself,
    so that it costs nothing to import it from another place.
    """
    now, before = _shortest(slower), _shortest(faster)
    least = _LEAST_SHARE * gap_seconds

    def named(one: Import, outer: tuple[str, ...]) -> list[SlowImport]:
        modules = {each.module for each in one.walk()}
        usual = sum(before.get(each, 0) for each in modules)
        if (extra := sum(now[each] for each in modules) - usual) < least:
            return []
        if one.module not in before:
            return [SlowImport(one.module, outer, extra, is_new=True)]
        inner = [found for each in one.inner for found in named(each, (*outer, one.module))]
        rest = extra - sum(each.seconds for each in inner)
        is_slower = rest >= max(least, _LEAST_SLOWING * usual)
        return inner + [SlowImport(one.module, outer, rest, is_new=False)] * is_slower

    # Each of a command's processes may import the same module.
    found = {each.module: each for root in slower[-1] for each in named(root, ())}
    return tuple(sorted(found.values(), key=lambda each: -each.seconds))


def _shortest(starts: Sequence[Sequence[Import]]) -> Mapping[str, float]:
    """Each module's own seconds in the start where it was quickest, over all of its processes."""
    found: dict[str, float] = {}
    for roots in starts:
        totals: dict[str, float] = {}
        for each in (one for root in roots for one in root.walk()):
            totals[each.module] = totals.get(each.module, 0) + each.seconds
        found |= {name: min(own, found.get(name, math.inf)) for name, own in totals.items()}
    return found
