"""Compares two trees of calls: which calls take longer, and which one holds the extra time."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from wheelgap.causes.model import WORKLOAD, Call, CallPath, Profile, Spot

Paths = Mapping[CallPath, float]  # the seconds at the very end of each

# A call holds the extra time if this much of it lies under the call.
_MOST = 0.6
# A call that hands this much of its time on to one other does nothing worth naming.
_PASSED_ON = 0.85
# What the faster side runs in a call's place is worth naming from this part of the call's time.
_LEAST_REPLACED = 0.02
# A difference between two profiles counts from this many standard errors of their sampling.
STANDARD_ERRORS = 3
# With fewer samples on a side, a call that is not in its tree may still take much of its time.
_FEWEST_SAMPLES = 30


@dataclass(frozen=True)
class Extra:
    """How much longer one side takes in a call's `own` code, and in all that lies `under` it."""

    own: float
    under: float


@dataclass(frozen=True)
class Holder:
    """The call that holds the extra time of the slower side.

    - `path` leads to it: the calls that hold that time too, the outermost first, and then itself.
    - `seconds` is the extra time under it.
    - With `is_new`, no sample of the other side was in it. `instead_of` is what ran there instead.
    - `outside` is the kind of call, such as "page faults", that holds the time, if it is not code.
    """

    path: CallPath
    seconds: float
    is_new: bool = False
    instead_of: Call | None = None
    outside: Call | None = None

    @property
    def call(self) -> Call:
        return self.path[-1]


def title(call: Call) -> str:
    """A call's name for a reader, as in "mode() in _stats_py.py"."""
    if call.kind == "system call":
        return f"system call {call.name}" if call.name else "a system call"
    if call.kind != "python" or not call.file:
        return call.name
    *folders, file = call.file.split("/")
    file = f"{folders[-1]}/{file}" if folders and file.startswith("__") else file
    return f"the body of {file}" if call.name == "<module>" else f"{call.name}() in {file}"


def paired(profiles: tuple[Profile, Profile]) -> tuple[Paths, Paths] | None:
    """A's and B's paths, or None unless both have a tree.

    A function that only moved to another file is given as B's `Call` on both sides.
    """
    one, other = (each.tree for each in profiles)
    if not one or not other:
        return None
    a, b = _by_name({*one.calls} - {*other.calls}), _by_name({*other.calls} - {*one.calls})
    moved = {a[name][0]: b[name][0] for name in a.keys() & b if len(a[name]) == len(b[name]) == 1}
    renamed = ((tuple(moved.get(c, c) for c in path), each) for path, each in one.paths().items())
    return _added(renamed), other.paths()


def under(paths: Paths) -> dict[Call, float]:
    """The seconds under each call, wherever it is made. A recursive call counts once."""
    found: dict[Call, float] = defaultdict(float)
    for path, seconds in paths.items():
        for call in dict.fromkeys(path):
            found[call] += seconds
    return found


def extras(profiles: tuple[Profile, Profile], worse: int) -> dict[Call, Extra]:
    """Each sampled call's extra time on the side `worse`, with the most under it first.

    A function's own time includes its system calls, page faults and waiting.
    """
    if not (both := paired(profiles)):
        return {}
    slow, fast = under(both[worse]), under(both[1 - worse])
    own: dict[Call, float] = defaultdict(float)
    for side, paths in enumerate(both):
        for path, seconds in paths.items():
            if last := next((each for each in reversed(path) if each.is_code), None):
                own[last] += seconds if side == worse else -seconds
    found = {call: Extra(own[call], slow[call] - fast[call]) for call in [*slow, *fast]}
    return dict(sorted(found.items(), key=lambda each: -each[1].under))


def holder(
    profiles: tuple[Profile, Profile], worse: int, owns: Callable[[Spot], bool] | None = None
) -> Holder | None:
    """The outermost call that holds the extra time of the side `worse`, and differs between them.

    That is the first call that only this side makes, or else the one below which the extra time
    spreads out. It is never the workload's own, nor one that merely passes the work on. `owns`
    tells the code that differs: only time under that counts, and the search ends at the first call
    out of it. Returns None if no call stands out from the noise of sampling.
    """
    both = paired(profiles)
    if not both or any(each.tree and each.tree.samples < _FEWEST_SAMPLES for each in profiles):
        return None
    slow, fast = both[worse], both[1 - worse]
    seen = under(fast)
    own = {call for call in [*under(slow), *seen] if owns and call.is_code and owns(call.spot)}
    if owns:
        slow, fast = ({p: s for p, s in side.items() if own & {*p}} for side in (slow, fast))
    noise = _Noise(profiles[worse], profiles[1 - worse])
    steps = list(_descent(slow, fast, _MOST * (_total(slow) - _total(fast)), noise))
    named = [each for each in steps if each.call.is_code and each.call.component != WORKLOAD]
    named = [each for each in named if each.call in own or not _is_dispatcher(each)]
    last_own = max((at for at, each in enumerate(named) if each.call in own), default=len(named))
    if not (named := named[: last_own + 2]):
        return None
    step = _chosen(named)
    return Holder(
        tuple(each.call for each in steps[: steps.index(step) + 1]),
        step.extra,
        is_new=step.call not in seen,
        instead_of=step.instead_of,
        outside=_outside(step),
    )


@dataclass(frozen=True, eq=False)
class _Step:
    """A call on the way down, with what lies under it on the slower and on the faster side.

    Where the faster side does not make the call, `fast` has what that side runs in its place.
    """

    call: Call
    slow: Paths
    fast: Paths
    is_shared: bool

    @property
    def extra(self) -> float:
        return _total(self.slow) - _total(self.fast)

    @property
    def instead_of(self) -> Call | None:
        """The call of the faster side's own that takes most of the time in this one's place."""
        if self.is_shared or _total(self.fast) < _LEAST_REPLACED * _total(self.slow):
            return None
        shared, held = under(self.slow), under(self.fast)
        most = [call for call in held if held[call] >= _MOST * _total(self.fast) and call.is_code]
        most.sort(key=_depths(self.fast).__getitem__)
        if not most or most[0] in shared:
            return None
        alike = (c for c in most if c.component == most[0].component and c not in shared)
        return [call for call in alike if held[call] >= _PASSED_ON * held[most[0]]][-1]


@dataclass(frozen=True)
class _Noise:
    slow: Profile
    fast: Profile

    def is_exceeded(self, step: _Step) -> bool:
        errors = error(self.slow, _total(step.slow)), error(self.fast, _total(step.fast))
        return step.extra > STANDARD_ERRORS * math.hypot(*errors)


def error(profile: Profile, seconds: float) -> float:
    """The standard error that sampling gives to some of the seconds in a profile's tree."""
    samples = profile.tree.samples if profile.tree else 0
    return math.sqrt(max(seconds * (profile.seconds - seconds), 0) / max(samples, 1))


def _descent(slow: Paths, fast: Paths, least: float, noise: _Noise) -> Iterator[_Step]:
    """The calls that hold `least` extra seconds, each the outermost under the one before it."""
    while least > 0:
        more, less, depths = under(slow), under(fast), _depths(slow)
        large = sorted((c for c in depths if more[c] - less[c] >= least), key=depths.__getitem__)
        steps = (_into(call, slow, fast) for call in large)
        step = next((e for e in steps if e.extra >= least and noise.is_exceeded(e)), None)
        if not step:
            return
        yield step
        slow, fast = step.slow, step.fast


def _into(call: Call, slow: Paths, fast: Paths) -> _Step:
    if shared := _below(call, fast):
        return _Step(call, _below(call, slow), shared, True)
    elsewhere = {each for path in slow if call not in path for each in path}
    displaced = {path: each for path, each in fast.items() if path and path[0] not in elsewhere}
    return _Step(call, _below(call, slow), displaced, False)


def _chosen(named: list[_Step]) -> _Step:
    for at, step in enumerate(named):
        if _differs(step, named[at + 1 :]):
            return step
    last = named[-1]
    if not (outside := _outside(last)) or outside.kind != "page faults":
        return last
    # Whichever inner loop first touches fresh memory takes the faults, so its entry says more.
    same = itertools.takewhile(lambda each: each.call.file == last.call.file, reversed(named))
    return list(same)[-1] if last.call.kind == "native" else last


def _differs(step: _Step, later: list[_Step]) -> bool:
    """Whether only one side makes a call, and it is more than a new way to the same work."""
    if step.is_shared:
        return False
    inner = [each for each in later[:1] if each.call.component == step.call.component]
    if inner and step.instead_of and _total(inner[0].slow) >= _PASSED_ON * _total(step.slow):
        return False
    return not any(e.is_shared and _total(e.fast) >= _MOST * _total(step.fast) for e in later)


def _is_dispatcher(step: _Step) -> bool:
    """Whether it is compiled code that mostly just calls Python functions."""
    handed = {path: each for path, each in step.slow.items() if path and path[0].kind == "python"}
    return step.call.kind == "native" and _total(handed) >= _MOST * _total(step.slow)


def _outside(step: _Step) -> Call | None:
    more, less = under(step.slow), under(step.fast)
    by_kind: dict[str, float] = defaultdict(float)
    extra = {call: more[call] - less[call] for call in [*more, *less] if not call.is_code}
    for call, seconds in extra.items():
        by_kind[call.kind] += seconds
    held = [call for call in extra if by_kind[call.kind] >= step.extra / 2]
    return max(held, key=extra.__getitem__, default=None)


def _below(call: Call, paths: Paths) -> Paths:
    return _added((path[path.index(call) + 1 :], s) for path, s in paths.items() if call in path)


def _depths(paths: Paths) -> dict[Call, float]:
    """How far down each call is first made, on average."""
    sums: dict[Call, float] = defaultdict(float)
    for path, seconds in paths.items():
        for call, depth in {call: at for at, call in reversed(list(enumerate(path)))}.items():
            sums[call] += depth * seconds
    return {call: sums[call] / seconds for call, seconds in under(paths).items()}


def _added(paths: Iterable[tuple[CallPath, float]]) -> Paths:
    found: dict[CallPath, float] = defaultdict(float)
    for path, seconds in paths:
        found[path] += seconds
    return dict(found)


def _total(paths: Paths) -> float:
    return sum(paths.values())


def _by_name(calls: Iterable[Call]) -> dict[tuple[str, ...], list[Call]]:
    """A compiled function keeps its name in another library. Python's names are less telling."""
    found: dict[tuple[str, ...], list[Call]] = defaultdict(list)
    for call in calls:
        scope = call.component if call.kind == "python" else ""
        found[call.kind, call.name, scope].append(call)
    return dict(found)
