"""Chooses a Python and dependencies for a wheel.

`Search` and `together` find those with which wheels import, the same ones wherever that can be.
`declared_end` finds the oldest or the newest that a wheel declares, for the gate to try.
"""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelgap import registry
from wheelgap.environments.wanted_dependencies import Dependencies, Pins
from wheelgap.errors import ToolFailed
from wheelgap.index.pythons import OWN_PYTHON, suiting
from wheelgap.index.requirements import Needs, applying
from wheelgap.index.resolution import Request, Table, Unsatisfiable, resolve
from wheelgap.system.process import TimedOut

# Each try makes an environment, so the search is kept short.
MOST_PYTHONS = 3  # on which a wheel's import is tried
MOST_SUSPECTS = 2  # dependencies that are tried in older releases, on each Python

_FLOORS = (">=", ">", "~=", "==")
# What the dynamic loader says of a fault in the wheel's own libraries.
_LOADER_REFUSES = re.compile(
    r"cannot open shared object|invalid ELF|file too short|undefined symbol: (?!_?Py)|GLIBC_\S+ not"
)


@dataclass(frozen=True)
class Failure:
    """Why a wheel does not install or import. `output` is all that the import printed.

    With `is_hopeless`, no other Python or dependency would cure it.
    """

    reason: str
    output: str = ""
    is_hopeless: bool = False

    @classmethod
    def of(cls, error: ToolFailed, output: str = "") -> "Failure":
        """The failure of an installer or of an import."""
        is_hopeless = isinstance(error, TimedOut) or bool(_LOADER_REFUSES.search(str(error)))
        return cls(str(error), output, is_hopeless)


@dataclass(frozen=True)
class Found:
    """A table with which a wheel imports. `request` has all that the wheel is known to need."""

    request: Request
    table: Table
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Resolution:
    """A table at one end of what a wheel declares. `direct` has the versions that make it so."""

    table: Table
    direct: dict[str, Version]

    @property
    def python(self) -> str:
        return self.table.python


class Search:
    """One wheel's trials. `attempt` installs it with a table, imports it, and gives any failure.

    With `python`, no other is tried. With `as_of`, dependencies are those of that day.
    """

    def __init__(
        self,
        needs: Needs,
        attempt: Callable[[Table], Failure | None],
        python: str | None = None,
        wanted: Dependencies | None = None,
        as_of: date | None = None,
    ) -> None:
        self.needs, self.pins, self.python = needs, _pins(needs.module), python
        self._wanted, self._as_of = wanted or Dependencies(), as_of
        self.attempt = functools.cache(attempt)
        self._outcomes: dict[tuple[str, bool], Found | Failure] = {}
        self._wheels_only = True

    def fits(self, python: str) -> bool:
        """Whether the wheel may be tried on a Python."""
        return self.python in (None, python) and self.needs.fits(python)

    def first(self, pythons: Sequence[str]) -> Found | Failure:
        """The first Python that works. A dependency is compiled only if none has wheels of all."""
        if not (fitting := list(filter(self.fits, pythons))):
            tags = ", ".join(sorted(map(str, self.needs.tags)))
            which = self.python or "from 3.7 on"
            return Failure(f"No Python {which} can install a wheel tagged {tags} here.")
        self._wheels_only = any(self._resolves(python) for python in fitting)
        usable: Iterable[str] = filter(self._resolves, fitting) if self._wheels_only else fitting
        if self._as_of and self._wheels_only:
            # A Python that came out later has no wheels of that day's releases.
            usable = sorted(usable, key=self._late_releases)
        failures: list[Failure] = []
        for python in usable:
            outcome = self.on(python)
            if isinstance(outcome, Found) or outcome.is_hopeless:
                return outcome
            failures.append(outcome)
            if len(failures) == MOST_PYTHONS:
                break
        return failures[0]

    def on(self, python: str) -> Found | Failure:
        """The newest dependencies on one Python, or older ones if the import fails on those."""
        if (key := (python, self._wheels_only)) not in self._outcomes:
            self._outcomes[key] = self._settle(python)
        return self._outcomes[key]

    def _settle(self, python: str) -> Found | Failure:
        try:
            request, table = self._newest(python)
        except ToolFailed as error:
            reason = f"Its dependencies cannot be installed on Python {python}. {error}"
            return replace(Failure.of(error), reason=reason)
        if not (failure := self.attempt(table)):
            return Found(request, table)
        for bound in () if failure.is_hopeless else _suspects(table, failure.output):
            for older in _older(request, bound):
                if not self.attempt(resolve(older)):
                    note = (
                        f"{self.needs.project} {self.needs.version} does not import with "
                        f"{spelled(bound.name)} {table.versions[bound.name]}, "
                        "so an older release was used."
                    )
                    return Found(older, resolve(older), (note,))
        return failure

    def _resolves(self, python: str) -> bool:
        with contextlib.suppress(ToolFailed):
            return bool(self._newest(python))
        return False

    def _late_releases(self, python: str) -> int:
        return sum(pin.is_late for pin in self._newest(python)[1].pins)

    def _newest(self, python: str) -> tuple[Request, Table]:
        """The newest table on a Python, with its pins and `for_scripts` if the index has them."""
        declared = self.needs.on(python, self._wanted.extras)
        further = applying(map(Requirement, self._wanted.requirements), python)
        # A project's pins are only a preference, so the user's own limits take their place.
        pinned = [
            each
            for each in applying(map(Requirement, self.pins.requirements), python)
            if _name(each) not in map(_name, further)
        ]
        replaced = set(map(_name, pinned))
        own = {self.needs.project, *for_scripts().keys() & self.needs.modules.values()}
        extra = list(map(Requirement, for_scripts()))
        choices = (
            [*(each for each in declared if _name(each) not in replaced), *pinned, *extra],
            [*declared, *extra],
            declared,
        )
        *preferred, last = (
            Request(
                python,
                tuple(
                    sorted({str(each) for each in (*choice, *further) if _name(each) not in own})
                ),
                without=tuple(sorted(own)),
                wheels_only=self._wheels_only,
                as_of=self._as_of,
            )
            for choice in choices
        )
        for request in preferred:
            with contextlib.suppress(ToolFailed):
                return request, resolve(request)
        return last, resolve(last)


def together(searches: Sequence[Search], pythons: Sequence[str]) -> list[Found | Failure]:
    """An outcome for each wheel. A wheel that fails costs only itself.

    The others get one Python if any suits them all, and one version of each dependency that
    they share, if any suits them all.
    """
    pinned = [python for each in searches for python in each.pins.pythons if python in pythons]
    suitable = {python for each in searches for python in suiting(each.fits, pythons)}
    others = [python for python in pythons if python in suitable]
    order = sorted(
        dict.fromkeys([*(each.python for each in searches if each.python), *pinned, *others]),
        key=lambda python: sum(not each.fits(python) for each in searches),
    )
    outcomes = {each: each.first(order) for each in searches}
    working = {each: found for each, found in outcomes.items() if isinstance(found, Found)}
    shared = [python for python in order if all(each.fits(python) for each in working)]
    # One that a wheel has already worked on is likelier to suit all.
    shared.sort(key=lambda python: all(found.table.python != python for found in working.values()))
    if dated := [found for found in working.values() if found.request.as_of]:
        oldest = min(dated, key=lambda found: found.request.as_of or date.max)
        shared.sort(key=lambda python: python != oldest.table.python)
    for python in shared[:MOST_PYTHONS]:
        alike = {each: found for each in working if isinstance(found := each.on(python), Found)}
        if len(alike) == len(working):
            working = alike
            break
    outcomes |= _aligned(working)
    return [outcomes[each] for each in searches]


def declared_end(needs: Needs, pythons: Sequence[str], *, oldest: bool) -> Resolution:
    """The oldest or the newest dependencies that a wheel declares. Raises as `resolve` does.

    `pythons` are oldest first. One other than wheelgap's own is used only if it reaches further.
    """
    usual = OWN_PYTHON if OWN_PYTHON in pythons else pythons[-1]
    furthest = _end_with_wheels(needs, pythons if oldest else pythons[::-1], oldest)
    if not furthest:
        return _end_on(needs, usual, oldest, wheels_only=False)
    near = furthest if furthest.python == usual else _end_with_wheels(needs, [usual], oldest)
    if not near:
        return furthest
    low, high = (furthest.direct, near.direct) if oldest else (near.direct, furthest.direct)
    return furthest if any(low[name] < high[name] for name in low.keys() & high.keys()) else near


def earlier_series(
    needs: Needs, pythons: Sequence[str], failed: Resolution, output: str
) -> Iterator[tuple[Requirement, Resolution]]:
    """For each dependency that a failure's output names, the newest end with its earlier series.

    Each comes with the bound that was added, such as "numpy<2". Those that the wheel's own
    requirements exclude are left out.
    """
    usual_first = sorted(pythons, key=lambda python: python == OWN_PYTHON)[::-1]
    for bound in _suspects(failed.table, output):
        bounded = replace(needs, requirements=(*needs.requirements, bound))
        if found := _end_with_wheels(bounded, usual_first, oldest=False):
            yield bound, found


def for_scripts() -> dict[str, str]:
    """The packages that any script may import beside a wheel: each one's spelling, by name."""
    return {canonicalize_name(each): each for each in registry.collect("for_scripts", str)}


def spelled(name: str) -> str:
    """A dependency's name as its project writes it, where that is known."""
    return for_scripts().get(name, name)


def _pins(module: str | None) -> Pins:
    offered = registry.collect("pins", Pins)
    return next((each for each in offered if each.module == module), Pins(module or ""))


def _end_with_wheels(needs: Needs, pythons: Sequence[str], oldest: bool) -> Resolution | None:
    """The end on the first Python that has wheels of all the dependencies."""
    for python in pythons:
        with contextlib.suppress(Unsatisfiable):
            return _end_on(needs, python, oldest, wheels_only=True)
    return None


def _end_on(needs: Needs, python: str, oldest: bool, *, wheels_only: bool) -> Resolution:
    wanted = applying(needs.requirements, python)
    # A dependency that needs this very project must not bring in a published release of it.
    request = Request(python, tuple(map(str, wanted)), (), (needs.project,), wheels_only)
    if not oldest:
        return Resolution(table := resolve(request), _versions(table, wanted))
    floors = [each for each in wanted if any(s.operator in _FLOORS for s in each.specifier)]
    table = resolve(replace(request, requirements=tuple(map(str, floors)), oldest=True))
    # A requirement with no lower bound declares no oldest version, so it stays new if it can.
    if len(floors) < len(wanted):
        held = (f"{name}=={version}" for name, version in _versions(table, floors).items())
        try:
            table = resolve(_limited(request, *held))
        except Unsatisfiable:
            table = resolve(replace(request, oldest=True))
    return Resolution(table, _versions(table, floors))


def _versions(table: Table, wanted: list[Requirement]) -> dict[str, Version]:
    names = set(map(_name, wanted))
    return {name: Version(version) for name, version in table.versions.items() if name in names}


def _aligned(alone: dict[Search, Found]) -> dict[Search, Found]:
    """The sides on one joint resolution, or else with each dependency made equal that can be."""
    if not _disputed(alone):
        return alone
    requests = [found.request for found in alone.values()]
    joint = Request(
        requests[0].python,
        tuple(sorted({line for each in requests for line in each.requirements})),
        tuple(sorted({line for each in requests for line in each.constraints})),
        tuple(sorted(set.intersection(*(set(each.without) for each in requests)))),
        all(each.wheels_only for each in requests),
        # A later release states the least that it needs; an earlier one could not state the most.
        as_of=min(filter(None, (each.as_of for each in requests)), default=None),
    )
    with contextlib.suppress(ToolFailed):
        if held := _held(alone, resolve(joint).versions):
            return held
    tried: set[str] = set()
    while disputed := {n: versions for n, versions in _disputed(alone).items() if n not in tried}:
        tried.add(name := min(disputed))
        options = (_held(alone, {name: version}) for version in disputed[name])
        alone = next(filter(None, options), alone)
    return alone


def _disputed(sides: dict[Search, Found]) -> dict[str, list[str]]:
    """The dependencies that the sides have in several versions, with those, the newest first."""
    seen: dict[str, set[str]] = {}
    for found in sides.values():
        for name, version in found.table.versions.items():
            seen.setdefault(name, set()).add(version)
    return {name: sorted(all_, key=Version)[::-1] for name, all_ in seen.items() if len(all_) > 1}


def _held(sides: dict[Search, Found], versions: dict[str, str]) -> dict[Search, Found] | None:
    """The sides held to these versions, if each then resolves and imports."""
    held = {}
    for search, found in sides.items():
        request = _limited(found.request, *(f"{name}=={v}" for name, v in versions.items()))
        try:
            held[search] = replace(found, request=request, table=resolve(request))
        except ToolFailed:
            return None
    return None if any(search.attempt(found.table) for search, found in held.items()) else held


def _suspects(table: Table, output: str) -> Iterator[Requirement]:
    """For each dependency that a failed import names, the last first, its series before this one.

    That is "x<2" for x 2.1, and "x<0.4" for x 0.4.2.
    """
    words = [canonicalize_name(word) for word in re.findall(r"\w+", output)]
    named = [word for word in dict.fromkeys(reversed(words)) if word in table.versions]
    for name in named[:MOST_SUSPECTS]:
        version = Version(table.versions[name])
        yield Requirement(f"{name}<{version.major or f'0.{version.minor}'}")


def _older(request: Request, bound: Requirement) -> Iterator[Request]:
    """The request with one dependency below a bound, and then with it at its oldest."""
    name = bound.name
    with contextlib.suppress(ToolFailed):
        resolve(earlier := _limited(request, str(bound)))
        yield earlier
    bounds = [line for line in request.requirements if _name(Requirement(line)) == name]
    with contextlib.suppress(ToolFailed):
        lowest = resolve(Request(request.python, (name, *bounds), oldest=True)).versions[name]
        resolve(oldest := _limited(request, f"{name}=={lowest}"))
        yield oldest


def _limited(request: Request, *constraints: str) -> Request:
    return replace(request, constraints=(*request.constraints, *constraints))


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
