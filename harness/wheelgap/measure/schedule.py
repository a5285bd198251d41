"""What goes into the next round, and what it would cost, so that begun questions get answers."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from wheelgap.measure.rounds import FEWEST_CYCLES, MOST_OVERRUN, Round
from wheelgap.measure.stretches import Length
from wheelgap.measure.variants import VariantSet
from wheelgap.measure.workers import proc_threads
from wheelgap.system import machine

# The processes of one round may take this part of the machine's memory.
_PART_OF_MEMORY = 0.5
# Where starting is slow, more turns are the cheaper way to less noise. So a round spends this part
# of its starting time on turns, up to this many seconds for a variant.
_PART_OF_START, _MOST_FOR_START = 0.5, 0.4

# What a round of these variants would cost, in seconds; infinite if it needs too many processes.
Cost = Callable[[frozenset[int]], float]


@dataclass(frozen=True)
class Wanted:
    """The variants that a question needs in one round, and how many such rounds at least.

    Each variant gets `seconds` of turns, and then the `stretch` if there is one.
    """

    variants: frozenset[int]
    rounds: int = 1
    seconds: float = 0.0
    stretch: Length | None = None
    is_under_way: bool = False  # its rounds so far would be wasted without more


def in_turns(queues: Iterable[Sequence[Wanted]]) -> list[Wanted]:
    """The best of each queue, then the second best, and so on; but first what is under way."""
    merged = filter(None, itertools.chain(*itertools.zip_longest(*queues)))
    return sorted(merged, key=lambda each: not each.is_under_way)


def choose(
    wanted: Sequence[Wanted], cost: Cost, seconds: float, after: Sequence[Wanted] = ()
) -> list[Wanted]:
    """What to time next: `after`, and each of `wanted` whose rounds still fit into the seconds."""
    chosen = list(after)
    for each in wanted:
        more = [*chosen, each]
        rounds = range(max(one.rounds for one in more))
        variants = (
            frozenset(at for one in more if one.rounds > n for at in one.variants) for n in rounds
        )
        if (total := sum(map(cost, variants))) <= seconds and total < math.inf:
            chosen = more
    return chosen


def worth_the_start(start_seconds: float, variants: Collection[int]) -> float:
    """The least seconds of turns for each variant of a round that took that long to start."""
    return min(_PART_OF_START * start_seconds / len(variants), _MOST_FOR_START)


class Costs:
    """What a round would cost in time and in memory, going by the rounds before it."""

    def __init__(self, variant_set: VariantSet) -> None:
        self._variant_set = variant_set
        self._process_seconds = 0.0  # to start one, beside the others of its round
        self._process_bytes = 0  # of the largest
        self._turn_seconds: dict[int, float] = {}  # each variant's latest

    def learn(self, running: Round, start_seconds: float | None) -> None:
        """Take the costs of a round that has had its turns.

        `start_seconds` is how long it took to start, or None if that says nothing of later rounds.
        """
        pids = {each.worker.pid for each in running.processes.values()}
        self._process_bytes = max([self._process_bytes, *map(proc_threads.resident_bytes, pids)])
        self._turn_seconds |= {at: own[-1].whole_seconds for at, own in running.row.turns.items()}
        if pids and start_seconds is not None:
            self._process_seconds = start_seconds / len(pids)

    def seconds(
        self, variants: Collection[int], each: float, stretch: Length | None = None
    ) -> float:
        """How long a round takes in which every variant gets `each` seconds, and the stretch."""
        slowest = max(self._turn_seconds.values(), default=0.0)
        turns = [self._turn_seconds.get(at, slowest) for at in variants]
        total = len(self._variant_set.by_process(variants)) * self._process_seconds
        total += sum(
            max(each, turn, min(FEWEST_CYCLES * turn, MOST_OVERRUN * each)) for turn in turns
        )
        if stretch:
            # A lead-in and a stretch each last a whole turn or more.
            long = sum(max(stretch.lead_in, turn) + max(stretch.seconds, turn) for turn in turns)
            total += long / (min(machine.core_count(), len(turns)) if stretch.at_once else 1)
        return total

    def fits(self, variants: Collection[int]) -> bool:
        """Whether the machine holds these variants' processes at once. Any two are taken to fit."""
        most = self._variant_set.device.most_processes
        if self._process_bytes:
            most = min(most, int(_PART_OF_MEMORY * machine.memory_bytes() / self._process_bytes))
        elif not self._variant_set.workload.is_built_in:
            most = 0  # until it is known what one takes
        return len(self._variant_set.by_process(variants)) <= max(most, 2)
