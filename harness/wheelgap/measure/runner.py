"""Starts the processes of a round, and records how each variant really ran."""

import contextlib
import itertools
import random
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import cache
from wheelgap.measure import catalog, data
from wheelgap.measure.model import Job, Observed, Side
from wheelgap.measure.outputs.samples import Sample
from wheelgap.measure.rounds import Process, Round
from wheelgap.measure.suites import context
from wheelgap.measure.usage import readings
from wheelgap.measure.variants import VariantSet
from wheelgap.measure.workers import dependencies, imports, proc_threads, timing_inputs
from wheelgap.measure.workers.imports import Imported
from wheelgap.measure.workers.overlay import Overlay
from wheelgap.measure.workers.worker import (
    Profiled,
    Unsupported,
    Worker,
    WorkerFailed,
    dismiss,
    launch,
    profile,
)
from wheelgap.system import machine, process
from wheelgap.system.devices import Clocks
from wheelgap.system.text import counted

PATIENCE_SECONDS = 60.0
# A turn during which a device's clocks are read. A driver averages over as much as a second.
LOAD_SECONDS = 2.0


class Runner(VariantSet):
    """Starts processes for the variants of one job, and keeps what was seen of each.

    `patience` is how many seconds one request to a worker may take. The data is enough for the
    sides' threads, or for `threads` if that is more. Raises `BadInput` for a job that cannot run.
    """

    def __init__(
        self, sides: Sequence[Side], job: Job, patience: float = PATIENCE_SECONDS, threads: int = 1
    ) -> None:
        super().__init__(job)
        catalog.check(job)
        self.patience = self.hybrid_patience = patience
        self.observed: dict[int, Observed] = {}
        self.imported: dict[int, Imported] = {}
        self.methods: dict[int, str | None] = {}  # how each side times a statement
        self.samples: dict[int, list[Sample | str]] = {}
        self.start_seconds = 0.0  # what the latest round took to start its processes
        self._cores: list[int] = []  # the quietest first, as last seen
        self._lingering: set[int] = set()  # variants whose process did not end when it was told to
        most = max([threads, *(side.threads for side in sides)])
        self.data = catalog.data_kind(job).prepare(job.data, most) if self.workload.data else None
        if sides:
            self.join(sides)

    @contextlib.contextmanager
    def started(self, variants: Collection[int]) -> Iterator[Round]:
        """A round of fresh processes for these variants. They set themselves up side by side."""
        self.lay_out(variants)
        groups, began = self.by_process(variants), time.monotonic()
        allowed = machine.allowed_cores()
        spare = itertools.cycle(self._cores or machine.quietest_cores(len(allowed)))
        with contextlib.ExitStack() as stack:
            starting, ready = [], list[Process]()
            for own in random.sample(groups, len(groups)):
                # A library may grant threads by the cores that it sees while it sets up.
                is_single = self.sides[own[0]].threads == 1 and not self.device.is_accelerator
                starting.append(self._launch(stack, own, [next(spare)] if is_single else allowed))
                if self.device.starts_one_at_a_time:
                    ready += filter(self._await, [starting.pop()])
            ready += filter(self._await, starting)
            self._cores = machine.quietest_cores(len(allowed))
            self.start_seconds = time.monotonic() - began
            yield Round(self, ready, self._cores)
            if not self.workload.is_built_in:
                self._dismiss(ready)

    def observe(self, running: Round) -> None:
        """After a round's turns, add to `observed` and `imported`.

        A variant fails here if it did not run its wheel's code, or did not use the device.
        """
        for each in dict.fromkeys(running.processes.values()):
            with running.guarding(each):
                self._observe(running, each)

    def take_samples(self, running: Round, variants: Collection[int]) -> None:
        """Add these variants' outputs to `samples`. No more turns may be timed afterwards."""
        for variant, sample in running.outputs(variants):
            self.samples.setdefault(variant, []).append(sample)

    def round(self, seconds: float = 0.8, *, sample: bool = False) -> list[float | None]:
        """Seconds per item for every variant, from one round; None for one that did not run."""
        variants = range(len(self.sides))
        with self.started(variants) as running:
            running.take_turns(variants, seconds)
            self.observe(running)
            self.take_samples(running, variants if sample else ())
        times = running.row.per_item(running.row.turns)
        return [times.get(at) for at in variants]

    @contextlib.contextmanager
    def warmed(self, at: int) -> Iterator[Worker]:
        """One side's worker, set up and warm. Raises `WorkerFailed` if it fails."""
        with self.started([at]) as running:
            if at in self.failures:
                raise WorkerFailed(self.failures[at].reason)
            worker = running.processes[at].worker
            imports.check(self.sides[at], self.environments[at], imports.ask(worker))
            yield worker

    def profiled(
        self,
        at: int,
        prefix: process.Command,
        seconds: float = 2.0,
        variables: Mapping[str, str] | None = None,
    ) -> Profiled:
        """Run one side to its end under a profiler's command. Raises `WorkerFailed`.

        On an accelerator, its script marks `seconds` of warm turns for the profiler to capture.
        """
        if at in self.failures:
            raise WorkerFailed(self.failures[at].reason)
        return profile(
            self.environments[at],
            self.variables(at) | dict(variables or {}),
            prefix,
            lambda scratch: self._opening([at], machine.allowed_cores(), scratch),
            seconds,
            self.patience + self.device.start_seconds,
            self.folders,
        )

    def _dismiss(self, processes: Sequence[Process]) -> None:
        """Let the user's code clean up after itself. No variant is waited for in vain twice."""
        variants = {each.worker: each.variants[0] for each in processes}
        late = dismiss([worker for worker, at in variants.items() if at not in self._lingering])
        self._lingering.update(variants[worker] for worker in late)

    def _launch(
        self, stack: contextlib.ExitStack, variants: list[int], cores: list[int]
    ) -> Process:
        laid = self.laid_out(variants[0])
        patience = self.hybrid_patience if self.overlays.keys() & variants else self.patience
        variables = self.variables(variants[0])
        worker = stack.enter_context(launch(laid.environment, variables, patience, self.folders))
        worker.send("start", **self._opening(variants, cores, worker.scratch), overlay=laid.request)
        return Process(worker, variants)

    def _await(self, one: Process) -> bool:
        """Wait until a process is warm. False if it failed."""
        at, cores = one.variants[0], len(machine.allowed_cores())
        try:
            one.reply = one.worker.receive(self.device.start_seconds)
            one.granted, one.cap = self._granted(at, one.worker)
        except WorkerFailed as error:
            one.worker.discard()
            self.record_failure(one.variants, error)
            return False
        # The threads that drive an accelerator spin, and would starve the rest of a shared core.
        one.cores = cores if self.device.is_accelerator else min(self.sides[at].threads, cores)
        return True

    def _opening(
        self, variants: Sequence[int], cores: list[int], scratch: Path
    ) -> dict[str, object]:
        built_in = catalog.built_in().values()
        return {
            "script": self.workload.script,
            "context": self._context(variants[0]) | {"scratch": scratch},
            "variants": [
                {"stage": self.stages.get(n), "changes": self.overlays.get(n, Overlay()).in_memory}
                for n in variants
            ],
            "cores": cores,
            "device": {
                "script": self.device.script,
                "warm_seconds": self.device.warm_seconds,
                "waits": {w.package: w.device_wait for w in built_in if w.device_wait},
            },
            "folder": self.folders and self.folders.original,
            "allowance": readings.allowance(),
        }

    def _context(self, at: int) -> dict[str, object]:
        given = self.workload.statement
        return {
            "workload": self.workload.family,
            "device": self.job.device,
            "threads": self.sides[at].threads,
            "keeps_cap": self.job.keeps_cap,
            "arguments": self.arguments(at),
            "rungs": self.workload.rungs(self.job.device),
            "checks_stages": not self.workload.is_built_in,
            "statement": {"code": given.text, "setup": given.setup} if given else None,
            "command": self.workload.command,
            "suite": self._suite_context(at),
            "data": data.for_scripts(self.data),
        }

    def _suite_context(self, at: int) -> dict[str, object] | None:
        suite, environments = self.workload.suite, self.environments.values()
        return context.for_worker(suite, environments, self.kept_folder(at)) if suite else None

    def _granted(self, at: int, worker: Worker) -> tuple[int | None, int | None]:
        """The threads that the library agreed to, and its own cap if that is lower than asked."""
        pattern, side = self.workload.granted_threads, self.sides[at]
        if not (found := re.findall(pattern, worker.output()) if pattern else None):
            return None, None
        own, granted = int(found[0]), int(found[-1])
        asked = int(self.arguments(at).get(self.workload.threads_argument or "", side.threads))
        cores = len(machine.allowed_cores())
        is_as_shipped = self.job.keeps_cap and asked == side.threads
        if min(granted, cores) < asked and not is_as_shipped:
            limit = "and that cannot be lifted"
            if asked > cores:
                limit = f"and that is lifted only as far as the {counted(cores, 'core')}"
            elif asked != side.threads:
                limit = f"so ask with threads={asked}, which lifts that"
            raise Unsupported(f"It caps itself at {own} of the {asked} threads asked for, {limit}.")
        return granted, own if own < asked else None

    def _observe(self, running: Round, one: Process) -> None:
        libraries = proc_threads.libraries(one.worker.pid)
        if reason := self.device.why_unused(libraries):
            raise WorkerFailed(reason)
        at = one.variants[0]
        if at not in self.overlays and at not in self.stages:
            self._observe_side(running, one)
        # Whoever made a hybrid knows what it should have loaded.
        if new := [n for n in one.variants if n in self.overlays and n not in self.imported]:
            imported, original = imports.ask(one.worker), self.laid_out(at).original
            modules = {name: original(file) for name, file in imported.modules.items()}
            self.imported |= dict.fromkeys(new, replace(imported, modules=modules))

    def _clocks(self, worker: Worker) -> tuple[Clocks, ...]:
        """Read during a turn that is not timed, since an idle device's clocks say nothing."""
        if not self.device.script:
            return ()
        # On a shared machine, an accelerator that is busy may be someone else's.
        worker.send("accelerators")
        if not (ids := worker.receive()["ids"]):
            return ()
        worker.send("turn", variant=0, seconds=LOAD_SECONDS)
        time.sleep(LOAD_SECONDS / 2)
        found = self.device.clocks(ids)
        worker.receive(LOAD_SECONDS)
        return found

    def _observe_side(self, running: Round, one: Process) -> None:
        at, pid = one.variants[0], one.worker.pid
        side, environment, after = self.sides[at], self.environments[at], proc_threads.clocks(pid)
        if self.workload.main_thread_waits:
            after.pop(str(pid), None)
        turns = [turn for variant in one.variants for turn in running.row.turns.get(variant, ())]
        threads = proc_threads.threads(
            one.clocks, after, turns, cores=one.cores, granted=one.granted, cap=one.cap
        )
        have_ended = proc_threads.faults_of_children(pid) > one.faults_of_children
        has_children = have_ended or len(proc_threads.family(pid)) > 1
        self.imported[at] = imported = replace(imports.ask(one.worker), has_children=has_children)
        notes, libraries = imports.check(side, environment, imported), imported.libraries
        self.methods[at] = one.reply["method"]
        if known := self.observed.get(at):
            self.observed[at] = replace(known, libraries=libraries, threads=threads, notes=notes)
            return
        self.observed[at] = Observed(
            side=side,
            sha256=cache.sha256(side.wheel) if environment.prefix else None,
            python=one.reply["python"],
            numpy=one.reply["numpy"],
            libraries=libraries,
            threads=threads,
            notes=notes,
            work=one.reply["work"],
            gpus=self._clocks(one.worker),
            project=environment.wheel.project if environment.wheel else None,
            packages=dependencies.packages(environment, imported),
            inputs=timing_inputs.of(
                side, environment, imported, built_in=self.workload.is_built_in
            ),
        )
