"""One round: fresh processes that take short turns in random order on the same cores."""

import contextlib
import math
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from wheelgap import cache
from wheelgap.measure import idle_cores, statistics
from wheelgap.measure.idle_cores import Cycle, Disturbance
from wheelgap.measure.model import Turn
from wheelgap.measure.outputs import samples
from wheelgap.measure.outputs.samples import Sample
from wheelgap.measure.stretches import Length
from wheelgap.measure.usage import readings
from wheelgap.measure.usage.readings import Reading, Usage
from wheelgap.measure.variants import VariantSet
from wheelgap.measure.workers import proc_threads
from wheelgap.measure.workers.worker import Worker, WorkerFailed
from wheelgap.system import machine

# Trimming needs three turns. Slow ones may overrun the planned time this often over to get them.
FEWEST_CYCLES, MOST_OVERRUN = 3, 4


@dataclass(eq=False)
class Process:
    """A worker that is set up and warm. It knows its `variants` by their places in that list."""

    worker: Worker
    variants: list[int]
    reply: dict[str, Any] = field(default_factory=dict)
    cores: int = 1
    granted: int | None = None  # threads, as the library says
    cap: int | None = None
    clocks: dict[str, proc_threads.Clock] = field(default_factory=dict)  # before its first turn
    faults_of_children: int = 0  # likewise
    resident_bytes: int = 0  # likewise


@dataclass(frozen=True)
class Row:
    """What one round measured, by variant. Turns with the same index ran close together."""

    turns: dict[int, list[Turn]] = field(default_factory=dict)
    stretches: dict[int, list[Turn]] = field(default_factory=dict)
    usage: dict[int, Usage] = field(default_factory=dict)

    def aligned(self, variants: Collection[int]) -> list[list[Turn]]:
        """These variants' turns, for as many cycles as all of them took."""
        cycles = min(len(self.turns[variant]) for variant in variants)
        return [self.turns[variant][:cycles] for variant in variants]

    def per_item(self, variants: Collection[int]) -> dict[int, float]:
        """The seconds per item of those of the variants that ran, from their turns."""
        ran = [variant for variant in variants if variant in self.turns]
        times = statistics.seconds_per_item(self.aligned(ran)) if ran else []
        return dict(zip(ran, times, strict=True))


class Round:
    """Live processes, stopped between requests. A variant whose process fails leaves `row`.

    `cores` are those to run on, the quietest first.
    """

    def __init__(
        self, variant_set: VariantSet, processes: Sequence[Process], cores: list[int]
    ) -> None:
        self.processes = {
            each.variants[at]: each for each in processes for at in each.reply["variants"]
        }  # by variant; a stage that adds no work has none
        self.row = Row({variant: [] for variant in self.processes})
        self._variant_set, self._cores = variant_set, cores
        self._turn_seconds = variant_set.turn_seconds
        self._allowance = readings.allowance()
        for each in processes:
            proc_threads.pin(each.worker.pid, cores[: each.cores])
            each.clocks = proc_threads.clocks(each.worker.pid)
            each.faults_of_children = proc_threads.faults_of_children(each.worker.pid)
            each.resident_bytes = proc_threads.resident_bytes(each.worker.pid)

    def take_turns(
        self, variants: Collection[int], seconds: float, disturbance: Disturbance | None = None
    ) -> None:
        """Cycle through the variants until they have had, on average, that long each.

        With `disturbance`, the cycles after the first run on idle cores too. The earliest of
        them are added to it, and are taken again alone if they show it to be too large.
        """
        while due := self._cycles_due(variants, seconds):
            taken = {at: turns for at, turns in self.row.turns.items() if at in variants}
            cores = self._cores[: min(due, self._most_at_once(taken))]
            if not disturbance or disturbance.is_too_large or not cores[1:]:
                self._cycle(list(taken))
                continue
            cycles = self._cycles_at_once(list(taken), cores)
            if alone := {at: turns[0] for at, turns in taken.items() if not turns[1:]}:
                disturbance.add(alone, cycles)
            for cycle in [] if disturbance.is_too_large else cycles:
                for variant, turn in cycle.items():
                    taken[variant].append(turn)

    def _cycles_due(self, variants: Collection[int], seconds: float) -> int:
        """About how many more cycles these variants need. Before the first, that is one."""
        taken = [turns for at, turns in self.row.turns.items() if at in variants]
        if not taken or not (cycles := min(map(len, taken))):
            return min(len(taken), 1)
        if cycles >= FEWEST_CYCLES and self.has_grown(variants):
            return 0
        spent = sum(turn.whole_seconds for turns in taken for turn in turns) / len(taken)
        filling = math.ceil(cycles * seconds / spent)
        overrunning = math.ceil(cycles * seconds * MOST_OVERRUN / spent)
        return max(max(filling, min(FEWEST_CYCLES, overrunning)) - cycles, 0)

    def has_grown(self, variants: Collection[int], allowances: int = 1) -> bool:
        """Whether one of their processes has gained more than so many requests may add."""
        processes = {self.processes[at] for at in variants if at in self.processes}
        gains = (proc_threads.resident_bytes(p.worker.pid) - p.resident_bytes for p in processes)
        return max(gains, default=0) > allowances * self._allowance

    def _most_at_once(self, variants: Collection[int]) -> int:
        processes = {self.processes[at] for at in variants}
        if self._variant_set.device.is_accelerator or any(each.cores > 1 for each in processes):
            return 1
        return min(len(processes), machine.core_count())

    def _cycle(self, variants: Sequence[int]) -> None:
        for variant in random.sample(variants, len(variants)):
            if process := self.processes.get(variant):
                with self.guarding(process):
                    self.row.turns[variant].append(self._turn(process, variant))

    def _cycles_at_once(self, variants: Sequence[int], cores: Sequence[int]) -> list[Cycle]:
        processes = {at: self.processes[at] for at in variants}
        failures: dict[Process, WorkerFailed] = {}

        def turn(variant: int, core: int) -> Turn | None:
            if (process := processes[variant]) not in failures:
                try:
                    proc_threads.pin(process.worker.pid, [core])
                    return self._turn(process, variant)
                except WorkerFailed as error:
                    failures[process] = error
            return None

        cycles = idle_cores.cycles_at_once(processes, cores, turn)
        for process in set(processes.values()):
            proc_threads.pin(process.worker.pid, cores[:1])
            with self.guarding(process):
                if process in failures:
                    raise failures[process]
        return cycles

    def _turn(self, process: Process, variant: int) -> Turn:
        return process.worker.unpaused_turn(self._turn_seconds, process.variants.index(variant))

    def stretch(self, variants: Sequence[int], length: Length) -> None:
        """Let each variant work uninterrupted, in this order."""
        for batch in (
            self.apart(variants) if length.at_once else ([variant] for variant in variants)
        ):
            begun = {
                variant: self.processes[variant] for variant in batch if variant in self.processes
            }
            for variant, process in begun.items():
                process.worker.begin_stretch(
                    length, self._turn_seconds, process.variants.index(variant)
                )
            for variant, process in begun.items():
                with self.guarding(process):
                    self.row.stretches[variant] = process.worker.end_stretch(length)

    def read_usage(self, variants: Collection[int]) -> None:
        """Put in `row` what these variants have used so far, before anything else adds to it."""
        for process in {self.processes[at] for at in variants if at in self.processes}:
            with self.guarding(process):
                process.worker.send("usage")
                reply = process.worker.receive()
                for at, own in zip(process.variants, reply.pop("readings"), strict=True):
                    if at in variants and at in self.processes:
                        self.row.usage[at] = Usage([Reading(*each) for each in own], **reply)

    def outputs(self, variants: Collection[int]) -> Iterator[tuple[int, Sample | str]]:
        """Each variant's output, or the reason why it has none."""
        for batch in self.apart(sorted(variants)):
            with contextlib.ExitStack() as stack:
                for variant in batch:
                    process, folder = self.processes[variant], stack.enter_context(cache.scratch())
                    process.worker.send(
                        "sample", variant=process.variants.index(variant), folder=folder
                    )
                read = [(variant, self._sample(self.processes[variant])) for variant in batch]
            yield from read

    def apart(self, variants: Sequence[int]) -> Iterator[list[int]]:
        """The variants in batches that can work at once, each moved to a core of its own.

        Only processes with one thread share a batch. No more turns may be timed afterwards.
        """
        left = list(variants)
        while left := [variant for variant in left if variant in self.processes]:
            batch = {self.processes[left[0]]: left[0]}
            if self.processes[left[0]].cores == 1 and not self._variant_set.device.is_accelerator:
                for variant in left:
                    if self.processes[variant].cores == 1 and len(batch) < machine.core_count():
                        batch.setdefault(self.processes[variant], variant)
                for process, core in zip(batch, self._cores, strict=False):
                    proc_threads.pin(process.worker.pid, [core])
            yield list(batch.values())
            left = [variant for variant in left if variant not in batch.values()]

    @contextlib.contextmanager
    def guarding(self, process: Process) -> Iterator[None]:
        """If the process fails inside the block, take its variants out, and raise nothing."""
        try:
            yield
        except WorkerFailed as error:
            process.worker.discard()
            self._variant_set.record_failure(process.variants, error)
            self.leave_out(process.variants)

    def leave_out(self, variants: Collection[int]) -> None:
        """Take variants out of the round, with what they have measured."""
        for variant in variants:
            for table in (self.processes, self.row.turns, self.row.stretches, self.row.usage):
                table.pop(variant, None)

    def _sample(self, process: Process) -> Sample | str:
        try:
            return samples.read(process.worker.receive())
        except WorkerFailed as error:
            # Its times count, but it may be dead or still at work, so it is asked nothing more.
            self.processes = {
                at: each for at, each in self.processes.items() if each is not process
            }
            return f"sample() failed. {error}"
