"""Where each side's time per item goes: to which library and function, or to waiting."""

import contextlib
import functools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from wheelgap.causes.difference import A, B, Sides
from wheelgap.causes.model import COMPUTING, KERNEL, WAITING, Profile, Spot
from wheelgap.causes.profiling import perf, waiting
from wheelgap.causes.profiling.attribution import Attribution, Place, Places
from wheelgap.causes.profiling.footprint import Footprint
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.measure.model import Observed
from wheelgap.measure.rounds import Round
from wheelgap.measure.session import Session
from wheelgap.measure.workers import proc_threads

Profiles = tuple[Profile, Profile]
Key = TypeVar("Key")

# Each side works this long under perf, which gives about a thousand samples of each busy core.
SECONDS = 1.0
# A difference between two profiles counts from this many standard errors of their sampling.
_STANDARD_ERRORS = 3
# With this much of a side's time in the interpreter, its Python functions are sampled too.
_INTERPRETED = 0.15


@dataclass(frozen=True)
class Sampled:
    """One process, watched at work. `places` counts perf's samples, and is empty without it."""

    watch: waiting.Watch
    places: Mapping[Place, float]


class Profiler:
    """Profiles a session's sides in the processes that were just timed.

    `sampled` has each side's profiles so far, by its variant. `no_perf` says why they show only
    computing against waiting, if perf cannot be used.
    """

    def __init__(self, session: Session) -> None:
        self.sampled: defaultdict[int, list[Sampled]] = defaultdict(list)
        self.no_perf: str | None = None
        self._session, self._attribution = session, Attribution()

    def sample(self, running: Round, footprints: Mapping[int, Footprint]) -> None:
        """Add a profile of each of these variants. Raises `ToolFailed` if a worker fails."""
        try:
            self._sample(running, footprints, None if self.no_perf else self._perf)
        except perf.Failed as error:
            self.no_perf = str(error)
            self._sample(running, footprints, None)

    def _sample(
        self, running: Round, footprints: Mapping[int, Footprint], program: Path | None
    ) -> None:
        places = {at: self._attribution.of(each) for at, each in footprints.items()}
        try:
            for at, each in _watch(running, self._session.runner.observed, places, program).items():
                self.sampled[at].append(each)
        finally:
            self._attribution.release()

    @functools.cached_property
    def _perf(self) -> Path | None:
        try:
            with self._session.uncounted():
                return perf.program()
        except (EnvironmentLacks, ToolFailed) as error:
            self.no_perf = str(error)
            return None


def _watch(
    running: Round, seen: Mapping[int, Observed], places: Mapping[int, Places], program: Path | None
) -> dict[int, Sampled]:
    """Let the sides in `places` take a turn each, under perf's `program` if there is one."""
    workers = {at: running.processes[at].worker for at in places}
    pids = {at: proc_threads.family(worker.pid) for at, worker in workers.items()}
    watches = {
        at: waiting.Watch(min(threads.granted or seen[at].side.threads, threads.cores))
        for at in places
        for threads in [seen[at].threads]
    }
    everyone = [pid for family in pids.values() for pid in family]
    with contextlib.ExitStack() as stack:
        stacks = stack.enter_context(perf.sampling(program, everyone)) if program and pids else {}
        for batch in running.apart(list(places)):
            with contextlib.ExitStack() as watching:
                for at in batch:
                    watching.enter_context(watches[at].over(pids[at]))
                    workers[at].send("turn", variant=0, seconds=SECONDS)
                for at in batch:
                    workers[at].receive(SECONDS)
    counts = {
        at: Counter(places[at].of(stack) for pid in pids[at] for stack in stacks.get(pid, ()))
        for at in workers
    }
    found: dict[int, Mapping[Place, float]] = dict(counts)
    in_python = [
        at for at, own in counts.items() if _inside(own).total() > _INTERPRETED * own.total()
    ]
    for batch in running.apart(in_python):
        for at in batch:
            workers[at].send("python_functions", seconds=SECONDS)
        for at in batch:
            functions = workers[at].receive(SECONDS)["functions"]
            found[at] = _with_python_functions(counts[at], functions, places[at])
    return {at: Sampled(watches[at], found[at]) for at in workers}


def _inside(counts: Counter[Place]) -> Counter[Place]:
    """The samples in the interpreter."""
    return Counter({place: count for place, count in counts.items() if place.interpreted})


def _with_python_functions(
    counts: Counter[Place], functions: Sequence[tuple[str, str, int]], places: Places
) -> Mapping[Place, float]:
    """The samples in the interpreter, shared out among the Python functions that it ran."""
    inside = _inside(counts)
    total, interpreter = sum(count for *_, count in functions), inside.most_common(1)[0][0].file
    shared: dict[Place, float] = defaultdict(float, counts - inside if total else counts)
    for file, name, count in functions:
        owner, title = places.of_python(Path(file)), f"{name} in {os.path.basename(file)}"
        shared[Place(owner, None, title, None, interpreter, True)] += inside.total() * count / total
    return shared


def assemble(sides: Sides, side: int, sampled: Sequence[Sampled]) -> Profile:
    """One side's profile, from the samples of one or more of its processes.

    The samples give only proportions. The total is the comparison's time, which is free of drift.
    """
    seconds, watches = sides.seconds[side], [each.watch for each in sampled]
    idle = max(sum(each.waiting for each in watches) / len(watches), _unused_cores(sides, side))
    busy = seconds * (1 - idle)
    user = busy * (1 - sum(each.kernel for each in watches) / len(watches))
    places = [item for each in sampled for item in each.places.items()]
    samples = sum(count for _, count in places)
    spots = [
        Spot(WAITING, None, watches[0].reason, seconds - busy),
        Spot(KERNEL, None, "system calls and page faults", busy - user),
        *(_spots(places, user / samples) if samples else [Spot(COMPUTING, None, "any code", user)]),
    ]
    kept = sorted((spot for spot in spots if spot.seconds), key=lambda spot: -spot.seconds)
    return Profile(seconds, tuple(kept), round(samples), sum(each.polls for each in watches))


def _unused_cores(sides: Sides, side: int) -> float:
    """The part of the other side's busy cores that this one left idle in the comparison.

    Threads that fight over a lock often look ready to run, so their states understate the wait.
    """
    threads = [each.threads for each in sides.observed]
    if threads[A].cores != threads[B].cores or threads[A].cores == 1:
        return 0.0
    most = max(each.busy_cores for each in threads)
    return 1 - threads[side].busy_cores / most if most > 1 else 0.0


def _spots(places: Iterable[tuple[Place, float]], seconds_each: float) -> Iterable[Spot]:
    kinds: dict[Place, dict[bool | None, float]] = defaultdict(lambda: defaultdict(float))
    for place, count in places:
        kinds[place._replace(vector=None)][place.vector] += count
    for place, counts in kinds.items():
        known = counts[True] + counts[False]
        spot = Spot(seconds=sum(counts.values()) * seconds_each, **place._asdict())
        yield replace(spot, vector=counts[True] / known if known else None)


@dataclass(frozen=True)
class Slice:
    """The same kind of spots on both sides."""

    profiles: Profiles
    spots: tuple[tuple[Spot, ...], tuple[Spot, ...]]

    @classmethod
    def of(cls, profiles: Profiles, wanted: Callable[[Spot], bool] | None = None) -> "Slice":
        """The wanted spots of both profiles, or all of them."""
        a, b = (tuple(filter(wanted, profile.spots)) for profile in profiles)
        return cls(profiles, (a, b))

    def by(self, key: Callable[[Spot], Key]) -> dict[Key, "Slice"]:
        """Its parts, each under what its spots have in common."""
        parts: dict[Key, tuple[list[Spot], list[Spot]]] = defaultdict(lambda: ([], []))
        for side in (A, B):
            for spot in self.spots[side]:
                parts[key(spot)][side].append(spot)
        return {name: Slice(self.profiles, (tuple(a), tuple(b))) for name, (a, b) in parts.items()}

    def split(self, wanted: Callable[[Spot], bool]) -> tuple["Slice", "Slice"]:
        """The wanted spots, and the rest."""
        parts, none = self.by(wanted), Slice(self.profiles, ((), ()))
        return parts.get(True, none), parts.get(False, none)

    def seconds(self, side: int) -> float:
        return sum(spot.seconds for spot in self.spots[side])

    def extra(self, side: int) -> float:
        """How much longer one side takes here than the other."""
        return self.seconds(side) - self.seconds(1 - side)

    @property
    def difference(self) -> float:
        return self.extra(B)

    @property
    def share(self) -> float:
        """Its part of the whole gap."""
        return self.difference / (self.profiles[B].seconds - self.profiles[A].seconds)

    @property
    def stands_out(self) -> bool:
        """Whether the difference is larger than sampling alone would give."""
        return abs(self.difference) > _STANDARD_ERRORS * math.hypot(self._error(A), self._error(B))

    def vector(self, side: int) -> float | None:
        """The part of one side's time here that goes in vector code, where that is known."""
        known = [spot for spot in self.spots[side] if spot.vector is not None]
        seconds = sum(spot.seconds for spot in known)
        return sum(spot.seconds * (spot.vector or 0) for spot in known) / seconds if known else None

    def _error(self, side: int) -> float:
        profile = self.profiles[side]
        polled = any(spot.component in (WAITING, KERNEL, COMPUTING) for spot in self.spots[side])
        count = profile.polls if polled else profile.samples
        part = min(self.seconds(side) / profile.seconds, 1)
        # A device's kernels are counted, not sampled.
        return profile.seconds * math.sqrt(part * (1 - part) / count) if count else 0.0
