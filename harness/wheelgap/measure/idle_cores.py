"""Cycles of turns on several cores at once, for as long as the variants do not disturb each other.

A cycle stays on one core, so whatever sets that core apart is the same for all of its turns.
"""

import math
import random
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from wheelgap.measure.model import Turn

# How much longer turns may take beside others than alone: all variants together, and any one.
# Two threads of one physical core, or a shared lock, cost several times as much.
_MOST_OF_ALL, _MOST_OF_ONE = 0.05, 0.10
# One variant must show that in this many rounds running, since any one turn may be lucky.
_ROUNDS_FOR_ONE = 3

Cycle = dict[int, Turn]  # a turn of each variant


class Disturbance:
    """How much slower a session's variants are when they work at once. It is kept across rounds."""

    def __init__(self) -> None:
        self.is_too_large = False
        self._logs: defaultdict[int, list[float]] = defaultdict(list)

    def add(self, alone: Cycle, at_once: Sequence[Cycle]) -> None:
        """Take in cycles of one round. Once `is_too_large` is set, it stays so."""
        for variant, turn in alone.items():
            if times := [_per_item(each[variant]) for each in at_once if variant in each]:
                self._logs[variant].append(math.log(median(times) / _per_item(turn)))
        own = [min(x[-_ROUNDS_FOR_ONE:]) for x in self._logs.values() if len(x) >= _ROUNDS_FOR_ONE]
        everyone = [value for each in self._logs.values() for value in each]
        self.is_too_large |= (
            median(everyone or [0.0]) > _MOST_OF_ALL or max(own, default=0.0) > _MOST_OF_ONE
        )


def cycles_at_once(
    processes: Mapping[int, Hashable],
    cores: Sequence[int],
    turn: Callable[[int, int], Turn | None],
) -> list[Cycle]:
    """One cycle on each core, in random order, with no process in two turns at once.

    `processes` has the process of each variant. `turn(variant, core)` is called on threads, and
    gives None if the variant failed.
    """
    busy, freed = set[Hashable](), threading.Condition()

    def cycle(core: int) -> Cycle:
        left, taken = random.sample(list(processes), len(processes)), Cycle()
        while left:
            with freed:
                while not (free := [at for at in left if processes[at] not in busy]):
                    freed.wait()
                # The process with the most turns to go would otherwise keep the others waiting.
                owners = [processes[at] for at in left]
                left.remove(variant := max(free, key=lambda at: owners.count(processes[at])))
                busy.add(processes[variant])
            try:
                if found := turn(variant, core):
                    taken[variant] = found
            finally:
                with freed:
                    busy.remove(processes[variant])
                    freed.notify_all()
        return taken

    pool = ThreadPoolExecutor(len(cores))
    try:
        return list(pool.map(cycle, cores))
    finally:
        # After Ctrl-C the threads end with their workers, which the caller is about to stop.
        pool.shutdown(wait=False)


def _per_item(turn: Turn) -> float:
    return turn.seconds / turn.items
