"""Where each side's time per item goes: to which library and function, or to waiting."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from wheelgap.causes.calls import STANDARD_ERRORS
from wheelgap.causes.difference import A, B, Sides
from wheelgap.causes.model import COMPUTING, KERNEL, WAITING, Profile, Spot
from wheelgap.causes.profiling import trees
from wheelgap.causes.profiling.attribution import Native, Place
from wheelgap.causes.profiling.pairing import common_names
from wheelgap.causes.profiling.profiler import Sampled
from wheelgap.causes.profiling.snapshots import State

Profiles = tuple[Profile, Profile]
Key = TypeVar("Key")

PAGE_FAULTS, SYSTEM_CALLS = "page faults", "system calls"
_EITHER = f"{SYSTEM_CALLS} or {PAGE_FAULTS}"


def assemble(sides: Sides, a: Sequence[Sampled], b: Sequence[Sampled]) -> Profiles:
    """Both sides' profiles, each from the samples of one or more of its processes.

    The samples give only proportions. The total is the comparison's time, which is free of drift.
    """
    name_of = common_names(*({f for each in side for f in each.natives} for side in (a, b)))
    return _profile(sides, A, a, name_of), _profile(sides, B, b, name_of)


def _profile(
    sides: Sides, side: int, sampled: Sequence[Sampled], name_of: Callable[[Native], str | None]
) -> Profile:
    seconds, watches = sides.seconds[side], [each.watch for each in sampled]
    watched = sum(each.waiting for each in watches) / len(watches)
    idle = max(watched, _unused_cores(sides, side))
    busy = seconds * (1 - idle)
    user = busy * (1 - sum(each.kernel for each in watches) / len(watches))
    places = [(p.named(name_of), count) for each in sampled for p, count in each.places.items()]
    samples = sum(count for _, count in places)
    seen = [one for each in sampled for one in each.seen]
    if idle > 2 * watched:  # it is mostly short of threads, so the cores wait for what it computes
        seen = [each for each in seen if each.state != "waiting"]
        seen += [each._replace(state="waiting") for each in seen if each.state == "computing"]
    faults, calls = (
        sum(each.weight for each in seen if each.state == state)
        for state in ("page faults", "system call")
    )
    # The kernel's time is shared out as the snapshots found the threads in it.
    faulting = (busy - user) * faults / (faults + calls or 1)
    states: dict[State, float] = {
        "computing": user,
        "page faults": faulting,
        "system call": max(busy - user - faulting, 0) if calls else 0,
        "waiting": seconds - busy,
    }
    spots = [
        Spot(WAITING, None, watches[0].reason, states["waiting"]),
        Spot(KERNEL, None, PAGE_FAULTS, faulting),
        Spot(KERNEL, None, SYSTEM_CALLS, states["system call"]),
        Spot(KERNEL, None, _EITHER, 0 if faults or calls else busy - user),
        *(_spots(places, user / samples) if samples else [Spot(COMPUTING, None, "any code", user)]),
    ]
    return Profile(
        seconds,
        tuple(sorted((spot for spot in spots if spot.seconds), key=lambda spot: -spot.seconds)),
        round(samples),
        sum(each.polls for each in watches),
        trees.tree(seen, name_of, states, watches[0].reason),
        sum(each.faults for each in watches) / sum(each.items for each in sampled),
    )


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
        kinds[place._replace(vector=None, callers=())][place.vector] += count
    for place, counts in kinds.items():
        known = counts[True] + counts[False]
        fields = {name: each for name, each in place._asdict().items() if name != "callers"}
        spot = Spot(seconds=sum(counts.values()) * seconds_each, **fields)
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
        return abs(self.difference) > STANDARD_ERRORS * math.hypot(self._error(A), self._error(B))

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
