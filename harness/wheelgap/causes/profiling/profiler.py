"""Watches the sides' processes at work: under perf, by their threads' states, and in snapshots."""

import contextlib
import functools
import os
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelgap.causes.model import Call
from wheelgap.causes.profiling import perf, python_frames, tracing, trees
from wheelgap.causes.profiling.attribution import Attribution, Native, Place, Places
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.causes.profiling.snapshots import Snapshot, Snapshots
from wheelgap.causes.profiling.stacks import Stack
from wheelgap.causes.profiling.trees import Seen
from wheelgap.causes.profiling.waiting import Watch
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.measure.rounds import Round
from wheelgap.measure.session import Session
from wheelgap.measure.workers import proc_threads
from wheelgap.measure.workers.worker import Worker

# Each side works this long under perf, which gives about a thousand samples of each busy core.
SECONDS = 1.0
# Between two looks at the workers, the harness pauses for this long on average, and at least as
# long as a look takes. It may share their cores.
_PAUSE_SECONDS = 0.001
# Each snapshot keeps a copy of a stack. After this long, the pauses grow with the turn.
_DENSE_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Sampled:
    """One process, watched during `items` of work. `places` counts perf's samples, if it ran."""

    watch: Watch
    items: float
    places: Mapping[Place, float]
    seen: Sequence[Seen]

    @functools.cached_property
    def natives(self) -> set[Native]:
        found = {frame for each in self.seen for frame in each.frames if isinstance(frame, Native)}
        return found.union(*(place.callers for place in self.places))


@dataclass
class _Watched:
    worker: Worker
    watch: Watch
    snapshots: Snapshots | None
    pids: list[int]
    items: float = 0.0
    stacks: list[Stack] = field(default_factory=list)


class Profiler:
    """Profiles a session's sides in the processes that were just timed.

    `sampled` has each side's profiles so far, by its variant. `no_perf` says why they have no
    spots of code, and `no_frames` why their trees have no Python frames.
    """

    def __init__(self, session: Session) -> None:
        self.sampled: defaultdict[int, list[Sampled]] = defaultdict(list)
        self.no_perf: str | None = None
        self.no_frames: str | None = None
        self._session, self._attribution = session, Attribution()

    @property
    def notes(self) -> list[str]:
        """What the profiles lack, and why."""
        lacks = {"No profile of the code": self.no_perf, "No Python frames": self.no_frames}
        return [f"{what}: {why}" for what, why in lacks.items() if why]

    def sample(self, running: Round, footprints: Mapping[int, Footprint]) -> None:
        """Add a profile of each of these variants. Raises `ToolFailed` if a worker fails."""
        watched = {at: self._watched(running, at, each) for at, each in footprints.items()}
        try:
            self._take_turns(running, watched)
            for at, each in watched.items():
                self.sampled[at].append(_sampled(each, self._attribution.of(footprints[at])))
        finally:
            self._attribution.release()

    def _watched(self, running: Round, at: int, footprint: Footprint) -> _Watched:
        worker, observed = running.processes[at].worker, self._session.runner.observed[at]
        threads = observed.threads
        # A core for which it has no thread is not one that it waits on.
        used = max(1, threads.ran, round(threads.busy_cores))
        cores = min(threads.granted or observed.side.threads, threads.cores, used)
        if self._session.runner.has_spare_cores:
            cores = max(1, round(observed.threads.busy_cores))
        watch, snapshots, layout = Watch(worker.pid, cores), None, None
        try:
            tracing.expect_permission(worker.pid)
            try:
                layout = python_frames.layout(footprint.python.resolve())
            except ToolFailed as error:
                self.no_frames = str(error)
            snapshots = Snapshots(worker.pid, layout, watch.before)
        except EnvironmentLacks as error:
            self.no_frames = str(error)
        return _Watched(worker, watch, snapshots, proc_threads.family(worker.pid))

    def _take_turns(self, running: Round, watched: Mapping[int, _Watched]) -> None:
        """Let each side take one turn, which a failure of perf does not spoil."""
        pids = [pid for each in watched.values() for pid in each.pids]
        found: Mapping[int, list[Stack]] = {}
        with self._noting_failure(), contextlib.ExitStack() as stack:
            with self._noting_failure():
                if pids and not self.no_perf and (program := self._perf):
                    found = stack.enter_context(perf.sampling(program, pids))
            for batch in running.apart(list(watched)):
                _watch([watched[at] for at in batch])
        for each in watched.values():
            each.stacks = [one for pid in each.pids for one in found.get(pid, ())]

    @contextlib.contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except perf.Failed as error:
            self.no_perf = str(error)

    @functools.cached_property
    def _perf(self) -> Path | None:
        try:
            with self._session.uncounted():
                return perf.program()
        except (EnvironmentLacks, ToolFailed) as error:
            self.no_perf = str(error)
            return None


def _watch(sides: Sequence[_Watched]) -> None:
    """Let the workers take a turn at once, and look at them until they have ended it."""
    with tracing.waking_at_once(), contextlib.ExitStack() as stack:
        for each in sides:
            stack.enter_context(each.watch.counting())
            if each.snapshots:
                stack.callback(each.snapshots.close)
            each.worker.send("turn", variant=0, seconds=SECONDS)
        began, cost = time.monotonic(), 0.0
        while sides := [each for each in sides if _is_at_work(each)]:
            slowing = max(1, (time.monotonic() - began) / _DENSE_SECONDS)
            # Random pauses cannot fall in step with a periodic workload.
            time.sleep(random.uniform(0, 2 * slowing * max(_PAUSE_SECONDS, cost)))
            before = time.thread_time()
            for each in sides:
                if (poll := each.watch.poll()) and each.snapshots:
                    each.snapshots.take(poll)
            cost = time.thread_time() - before


def _is_at_work(side: _Watched) -> bool:
    """Whether it still is. If not, its reply is taken."""
    if side.worker.is_at_work(SECONDS):
        return True
    side.items = side.worker.receive(SECONDS)["items"]
    return False


def _sampled(side: _Watched, places: Places) -> Sampled:
    counts: Counter[Place] = Counter()
    from_perf = []
    for stack, count in Counter(side.stacks).items():
        counts[places.of(stack)] += count
        # Where there are no Python frames to miss, perf's samples are more and cost less.
        if not side.snapshots or _is_native_thread(places.frames(stack)):
            from_perf += [trees.see(Snapshot(stack, (), "computing", 1), places)] * count
    taken = list(side.snapshots.unwound()) if side.snapshots else []
    if side.stacks:
        taken = _for_the_rest(taken, len(side.stacks) - len(from_perf), places)
    seen = [trees.see(each, places) for each in taken]
    return Sampled(side.watch, side.items, _with_python_functions(counts, seen), seen + from_perf)


def _is_native_thread(frames: Sequence[Native]) -> bool:
    """Whether a stack reaches back to the C library without passing through the interpreter."""
    is_whole = frames[-1].function and not frames[-1].component
    return bool(is_whole) and not any(each.is_interpreter for each in frames)


def _for_the_rest(taken: Sequence[Snapshot], samples: int, places: Places) -> list[Snapshot]:
    """The snapshots, with those of Python's threads that compute weighing as much as `samples`."""
    computing = [each for each in taken if each.state == "computing"]
    own = [each for each in computing if not _is_native_thread(places.frames(each.native))]
    scale = samples / (sum(each.weight for each in own) or 1)
    scaled = [each._replace(weight=each.weight * scale) for each in own if samples]
    return scaled + [each for each in taken if each.state != "computing"]


def _with_python_functions(counts: Counter[Place], seen: Sequence[Seen]) -> Mapping[Place, float]:
    """perf's samples in the interpreter, shared out among the Python functions that it ran."""
    inside = Counter({place: count for place, count in counts.items() if place.interpreted})
    functions: dict[Call, float] = defaultdict(float)
    for each in seen:
        if each.state == "computing" and (call := each.interpreted):
            functions[call] += each.weight
    if not inside or not functions:
        return counts
    shared: dict[Place, float] = defaultdict(float, counts - inside)
    interpreter, scale = inside.most_common(1)[0][0].file, inside.total() / sum(functions.values())
    for call, weight in functions.items():
        title = f"{call.name} in {os.path.basename(call.file)}" if call.file else call.name
        shared[Place(call.component, None, title, None, interpreter, True)] += weight * scale
    return shared
