"""What a round would cost in time and in memory, going by the rounds before it."""

from collections.abc import Collection

from wheelgap.measure.rounds import FEWEST_CYCLES, MOST_OVERRUN, Round
from wheelgap.measure.stretches import Length
from wheelgap.measure.variants import Roster
from wheelgap.measure.workers import proc_threads
from wheelgap.system import machine

_PART_OF_MEMORY = 0.5
# Where starting is slow, more turns are the cheaper way to less noise. So a round spends this part
# of its starting time on turns, up to this many seconds for a lane.
_PART_OF_START, _MOST_FOR_START = 0.5, 0.4


def worth_the_start(start_seconds: float, lanes: Collection[int]) -> float:
    """The least seconds of turns for each lane of a round that took that long to start."""
    return min(_PART_OF_START * start_seconds / len(lanes), _MOST_FOR_START)


class Costs:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._process_seconds = 0.0  # to start one, beside the others of its round
        self._process_bytes = 0  # of the largest
        self._turn_seconds: dict[int, float] = {}  # each lane's latest

    def learn(self, running: Round, start_seconds: float | None) -> None:
        """From a round that has had its turns. `start_seconds` is None if that was unusual."""
        pids = {each.worker.pid for each in running.processes.values()}
        self._process_bytes = max([self._process_bytes, *map(proc_threads.resident_bytes, pids)])
        self._turn_seconds |= {at: own[-1].whole_seconds for at, own in running.row.turns.items()}
        if pids and start_seconds is not None:
            self._process_seconds = start_seconds / len(pids)

    def seconds(self, lanes: Collection[int], each: float, stretch: Length | None = None) -> float:
        """For a round in which every lane gets `each` seconds of turns, and then the stretch."""
        slowest = max(self._turn_seconds.values(), default=0.0)
        turns = [self._turn_seconds.get(at, slowest) for at in lanes]
        total = len(self._roster.by_process(lanes)) * self._process_seconds
        total += sum(
            max(each, turn, min(FEWEST_CYCLES * turn, MOST_OVERRUN * each)) for turn in turns
        )
        if stretch:
            # A lead-in and a stretch each last a whole turn or more.
            long = sum(max(stretch.lead_in, turn) + max(stretch.seconds, turn) for turn in turns)
            total += long / (min(machine.core_count(), len(turns)) if stretch.at_once else 1)
        return total

    def fits(self, lanes: Collection[int]) -> bool:
        """Whether the machine holds these lanes' processes at once. Any two are taken to fit."""
        most = self._roster.device.most_processes
        if self._process_bytes:
            most = min(most, int(_PART_OF_MEMORY * machine.memory_bytes() / self._process_bytes))
        elif not self._roster.workload.is_built_in:
            most = 0  # until it is known what one takes
        return len(self._roster.by_process(lanes)) <= max(most, 2)
