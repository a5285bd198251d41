"""One process for each variant, which goes through many benchmarks of a suite."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from wheelgap.measure.model import Job, Side
from wheelgap.measure.rounds import Process, Round
from wheelgap.measure.runner import Runner
from wheelgap.measure.suites import dependencies
from wheelgap.measure.suites.model import MARK, Suite
from wheelgap.measure.workers.worker import Unsupported, WorkerFailed
from wheelgap.system import machine
from wheelgap.system.secrets import redact

# A benchmark gets little time in a round, and needs several turns in it.
TURN_SECONDS = 0.005

# The leaks of many benchmarks add up, so a process is replaced once it has gained as much as this
# many requests may add.
_MOST_ALLOWANCES = 3


@dataclass(frozen=True)
class Obstacle:
    """Why a variant has no time for a benchmark. Unless it `failed`, the suite means that."""

    reason: str
    failed: bool = False


class SuiteRunner(Runner):
    """Benchmarks go by their ids. One that fails is in `obstacles`, and costs no other its time.

    `listed` has each variant's benchmarks, in the tool's order, once it has been started.
    """

    def __init__(self, sides: Sequence[Side], job: Job, *, threads: int = 1) -> None:
        self.listed: dict[int, dict[str, None]] = {}
        self.obstacles: dict[int, dict[str, Obstacle]] = defaultdict(dict)
        self._current: str | None = None  # the benchmark that a failure is laid to
        self._next: str | None = None  # the one after it, for the process that is being told
        self._lost: set[int] = set()  # the variants whose present process has failed
        self._is_stopped = False
        self._files: list[str] = []  # those to collect, or none for all
        super().__init__(sides, job, threads=threads)
        self.turn_seconds = TURN_SECONDS

    @property
    def suite(self) -> Suite:
        assert self.workload.suite
        return self.workload.suite

    def obstacle(self, variant: int, benchmark: str) -> Obstacle | None:
        """Why a variant that has been started cannot time a benchmark, if it cannot."""
        own, file = self.obstacles[variant], PurePosixPath(benchmark.partition(MARK)[0])
        if benchmark in own or benchmark in self.listed.get(variant, [benchmark]):
            return own.get(benchmark)
        around = (own.get(str(each)) for each in (file, *file.parents))
        return next(filter(None, around), Obstacle("Only the other side has this benchmark."))

    @contextlib.contextmanager
    def collected(self, variants: Collection[int], benchmarks: Collection[str]) -> Iterator[Round]:
        """Fresh processes that have collected these benchmarks; the first time, all of them."""
        is_first = (
            not self.listed.keys() >= {*variants} - self.failures.keys() - self.overlays.keys()
        )
        self._files = [] if is_first else [*dict.fromkeys(b.partition(MARK)[0] for b in benchmarks)]
        self._lost, self._is_stopped = set(), False
        self.keep_apart(variants)
        with self.started(variants) as running:
            for at, each in running.processes.items():
                if at not in self.listed and at not in self.overlays:
                    self.listed[at] = dict.fromkeys(each.reply["benchmarks"])
                    for name, found in each.reply["obstacles"].items():
                        self._record(at, name, found)
            yield running
            # A process that ran nothing has shown nothing of what it imports.
            running.leave_out([at for at, turns in running.row.turns.items() if not turns])
            self.observe(running)

    def go_through(
        self, running: Round, wanted: Mapping[str, Collection[int]]
    ) -> Iterator[tuple[str, Round]]:
        """For each benchmark in order, a round of its variants, which have it set up and warm.

        It ends early if a process is lost or has leaked too much. A benchmark's checks run when the
        next is asked for, so only then is it known whether it has an obstacle.
        """
        queues = {at: [name for name in wanted if at in wanted[name]] for at in running.processes}
        following = {at: dict(itertools.pairwise(own)) for at, own in queues.items()}
        for name, variants in wanted.items():
            self._current = name
            own = {at: running.processes[at] for at in variants if at in running.processes}
            try:
                entered = self._enter(running, own, {at: following[at].get(name) for at in own})
                inner = Round(self, entered, self._cores)
                yield name, inner
                self._leave(inner)
            finally:
                self._current = None
            for at, turns in inner.row.turns.items():
                running.row.turns.get(at, []).extend(turns)
            running.leave_out(self._lost)
            if self._lost or self._is_stopped or running.has_grown(queues, _MOST_ALLOWANCES):
                return

    def stop(self) -> None:
        """Let the present benchmark be the last that `go_through` gives."""
        self._is_stopped = True

    def record_failure(self, variants: Sequence[int], error: WorkerFailed) -> None:
        """During a benchmark, only that one fails."""
        if self._current is None:
            advised = dependencies.with_advice(str(error), self.sides[variants[0]])
            super().record_failure(variants, type(error)(advised))
            return
        self._lost.update(variants)
        for at in variants:
            found = {"reason": str(error), "failed": not isinstance(error, Unsupported)}
            self._record(at, self._current, found)

    def _enter(
        self, running: Round, processes: Mapping[int, Process], following: Mapping[int, str | None]
    ) -> list[Process]:
        """Start the current benchmark in all the processes at once, each on a core of its own."""
        spare, entered = itertools.cycle(self._cores), []
        for at, each in processes.items():
            cores = [next(spare)] if each.cores == 1 else machine.allowed_cores()
            self._next = following[at]
            each.worker.send("start", **self._opening([at], cores, each.worker.scratch))
        for at, each in processes.items():
            with running.guarding(each):
                reply = each.worker.receive()
                if "obstacle" in reply:
                    self._record(at, str(self._current), reply["obstacle"])
                else:
                    entered.append(replace(each, reply=reply))
        return entered

    def _leave(self, inner: Round) -> None:
        processes = dict(inner.processes)
        for each in processes.values():
            each.worker.send("leave")
        for at, each in processes.items():
            with inner.guarding(each):
                if found := each.worker.receive()["obstacle"]:
                    self._record(at, str(self._current), found)

    def _record(self, variant: int, name: str, found: Mapping[str, Any]) -> None:
        reason = redact(found["reason"])
        if found["failed"]:
            reason = dependencies.with_advice(reason, self.sides[variant])
        self.obstacles[variant].setdefault(name, Obstacle(reason, found["failed"]))

    def _suite_context(self, at: int) -> dict[str, object] | None:
        if self._current:  # The process knows all but the benchmark.
            return {"benchmark": self._current, "next": self._next}
        whole = super()._suite_context(at) or {}
        return whole | ({"files": self._files} if self._files else {})
