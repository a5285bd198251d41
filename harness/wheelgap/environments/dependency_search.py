"""Finds a Python and dependencies with which wheels import, the same ones wherever that can be."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelgap.environments import pins
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import ToolFailed
from wheelgap.index.pythons import suiting
from wheelgap.index.requirements import Needs, applying
from wheelgap.index.resolution import Request, Table, resolve

# What any script may import beside the wheel, with its usual spelling.
FOR_SCRIPTS = {"numpy": "NumPy"}
MOST_PYTHONS = 3  # on which a wheel's import is tried
MOST_SUSPECTS = 2  # dependencies that are tried in older releases, on each Python

# No other Python or dependency cures these.
_HOPELESS = re.compile(
    r"cannot open shared object|invalid ELF|file too short|undefined symbol: (?!_?Py)|GLIBC_\S+ not"
    r"|did not finish"
)


@dataclass(frozen=True)
class Failure:
    """Why a wheel does not install or import. `output` is all that the import printed."""

    reason: str
    output: str = ""


@dataclass(frozen=True)
class Found:
    """A table with which a wheel imports. `request` has all that the wheel is known to need."""

    request: Request
    table: Table
    notes: tuple[str, ...] = ()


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
        self.needs, self.pins, self.python = needs, pins.of(needs.module), python
        self._wanted, self._as_of = wanted or Dependencies(), as_of
        self.attempt = functools.cache(attempt)
        self._outcomes: dict[tuple[str, bool], Found | Failure] = {}
        self._wheels_only = True

    def fits(self, python: str) -> bool:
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
            if isinstance(outcome, Found) or _HOPELESS.search(outcome.reason):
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
            return Failure(f"Its dependencies cannot be installed on Python {python}. {error}")
        if not (failure := self.attempt(table)):
            return Found(request, table)
        for name in () if _HOPELESS.search(failure.reason) else suspects(table, failure.output):
            for older in _older(request, name, table.versions[name]):
                if not self.attempt(resolve(older)):
                    note = (
                        f"{self.needs.project} {self.needs.version} does not import with "
                        f"{spelled(name)} {table.versions[name]}, so an older release was used."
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
        """The newest table on a Python, with the project's pins and NumPy if the index has them."""
        declared = self.needs.on(python, self._wanted.extras)
        further = applying(map(Requirement, self._wanted.requirements), python)
        # A project's pins are only a preference, so the user's own limits take their place.
        pinned = [
            each
            for each in applying(map(Requirement, self.pins.requirements), python)
            if _name(each) not in map(_name, further)
        ]
        replaced = set(map(_name, pinned))
        own = {self.needs.project, *FOR_SCRIPTS.keys() & self.needs.modules.values()}
        extra = list(map(Requirement, FOR_SCRIPTS))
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


def spelled(name: str) -> str:
    return FOR_SCRIPTS.get(name, name)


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


def suspects(table: Table, output: str) -> list[str]:
    """The dependencies that a failed import names, the last named first."""
    words = [canonicalize_name(word) for word in re.findall(r"\w+", output)]
    named = [word for word in dict.fromkeys(reversed(words)) if word in table.versions]
    return list(named[:MOST_SUSPECTS])


def before_last_break(name: str, version: str) -> str:
    """A requirement for the series before a version's: "numpy<2" for 2.1, "x<0.4" for 0.4.2."""
    major, minor = Version(version).major, Version(version).minor
    return f"{name}<{major}" if major else f"{name}<0.{minor}"


def _older(request: Request, name: str, version: str) -> Iterator[Request]:
    """The request with one dependency before its last breaking release, and then at its oldest."""
    with contextlib.suppress(ToolFailed):
        resolve(earlier := _limited(request, before_last_break(name, version)))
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
