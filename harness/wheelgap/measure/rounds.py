"""One round: fresh processes that take short turns in random order on the same cores."""

import contextlib
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wheelgap import cache
from wheelgap.measure import statistics
from wheelgap.measure.model import Turn
from wheelgap.measure.outputs import samples
from wheelgap.measure.outputs.samples import Sample
from wheelgap.measure.stretches import Length
from wheelgap.measure.variants import Roster
from wheelgap.measure.workers import proc_threads
from wheelgap.measure.workers.worker import Worker, WorkerFailed
from wheelgap.system import machine

# Trimming needs three turns. Slow ones may overrun the planned time this often over to get them.
FEWEST_CYCLES, MOST_OVERRUN = 3, 4


@dataclass(eq=False)
class Process:
    """A worker that is set up and warm. It knows each of its `lanes` by its place in that list."""

    worker: Worker
    lanes: list[int]
    reply: dict[str, Any] = field(default_factory=dict)
    cores: int = 1
    granted: int | None = None  # threads, as the library says
    cap: int | None = None
    clocks: dict[str, proc_threads.Clock] = field(default_factory=dict)  # before its first turn
    faults_of_children: int = 0  # likewise


@dataclass(frozen=True)
class Row:
    """What one round measured, by lane. Turns at the same place in two lists ran close together."""

    turns: dict[int, list[Turn]] = field(default_factory=dict)
    stretches: dict[int, list[Turn]] = field(default_factory=dict)

    def aligned(self, lanes: Collection[int]) -> list[list[Turn]]:
        """These lanes' turns, for as many cycles as all of them took."""
        cycles = min(len(self.turns[lane]) for lane in lanes)
        return [self.turns[lane][:cycles] for lane in lanes]

    def per_item(self, lanes: Collection[int]) -> dict[int, float]:
        """The seconds per item of those of the lanes that ran, from their turns."""
        ran = [lane for lane in lanes if lane in self.turns]
        times = statistics.seconds_per_item(self.aligned(ran)) if ran else []
        return dict(zip(ran, times, strict=True))


class Round:
    """Live processes, stopped between requests. A lane whose process fails leaves `row`.

    `cores` are those to run on, the quietest first.
    """

    def __init__(self, roster: Roster, processes: Sequence[Process], cores: list[int]) -> None:
        self.processes = {
            each.lanes[at]: each for each in processes for at in each.reply["lanes"]
        }  # by lane; a stage that adds no work has none
        self.row = Row({lane: [] for lane in self.processes})
        self._roster, self._cores = roster, cores
        self._turn_seconds = roster.device.turn_seconds
        for each in processes:
            proc_threads.pin(each.worker.pid, cores[: each.cores])
            each.clocks = proc_threads.clocks(each.worker.pid)
            each.faults_of_children = proc_threads.faults_of_children(each.worker.pid)

    def take_turns(self, lanes: Collection[int], seconds: float) -> None:
        """Cycle through the lanes until they have had, on average, that long each in this round."""
        while taken := {at: turns for at, turns in self.row.turns.items() if at in lanes}:
            cycles = min(map(len, taken.values()))
            spent = sum(t.whole_seconds for turns in taken.values() for t in turns) / len(taken)
            if cycles and spent >= seconds * (1 if cycles >= FEWEST_CYCLES else MOST_OVERRUN):
                return
            for lane in random.sample(list(taken), len(taken)):
                if process := self.processes.get(lane):
                    with self.guarding(process):
                        at = process.lanes.index(lane)
                        taken[lane].append(process.worker.unpaused_turn(self._turn_seconds, at))

    def stretch(self, lanes: Sequence[int], length: Length) -> None:
        """Let each lane work uninterrupted, in this order."""
        for batch in self.apart(lanes) if length.at_once else ([lane] for lane in lanes):
            begun = {lane: self.processes[lane] for lane in batch if lane in self.processes}
            for lane, process in begun.items():
                process.worker.begin_stretch(length, self._turn_seconds, process.lanes.index(lane))
            for lane, process in begun.items():
                with self.guarding(process):
                    self.row.stretches[lane] = process.worker.end_stretch(length)

    def outputs(self, lanes: Collection[int]) -> Iterator[tuple[int, Sample | str]]:
        """Each lane's output, or the reason why it has none."""
        for batch in self.apart(sorted(lanes)):
            with contextlib.ExitStack() as stack:
                for lane in batch:
                    process, folder = self.processes[lane], stack.enter_context(cache.scratch())
                    process.worker.send("sample", lane=process.lanes.index(lane), folder=folder)
                read = [(lane, self._sample(self.processes[lane])) for lane in batch]
            yield from read

    def apart(self, lanes: Sequence[int]) -> Iterator[list[int]]:
        """The lanes in batches that can work at once, each moved to a core of its own.

        Only processes with one thread share a batch. No more turns may be timed afterwards.
        """
        left = list(lanes)
        while left := [lane for lane in left if lane in self.processes]:
            batch = {self.processes[left[0]]: left[0]}
            if self.processes[left[0]].cores == 1 and not self._roster.device.is_accelerator:
                for lane in left:
                    if self.processes[lane].cores == 1 and len(batch) < machine.core_count():
                        batch.setdefault(self.processes[lane], lane)
                for process, core in zip(batch, self._cores, strict=False):
                    proc_threads.pin(process.worker.pid, [core])
            yield list(batch.values())
            left = [lane for lane in left if lane not in batch.values()]

    @contextlib.contextmanager
    def guarding(self, process: Process) -> Iterator[None]:
        """A failure of the process inside the block takes its lanes out, and goes no further."""
        try:
            yield
        except WorkerFailed as error:
            process.worker.discard()
            self._roster.blame(process.lanes, error)
            self.leave_out(process.lanes)

    def leave_out(self, lanes: Collection[int]) -> None:
        """Take lanes out of the round, with what they have measured."""
        for lane in lanes:
            for table in (self.processes, self.row.turns, self.row.stretches):
                table.pop(lane, None)

    def _sample(self, process: Process) -> Sample | str:
        try:
            return samples.read(process.worker.receive())
        except WorkerFailed as error:
            # Its times count, but it may be dead or still at work, so it is asked nothing more.
            self.processes = {
                at: each for at, each in self.processes.items() if each is not process
            }
            return f"sample() failed. {error}"
