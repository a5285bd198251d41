"""Requirements to a table of exact files: those that pip would install from the user's indexes.

pip itself cannot be asked, since it evaluates markers only for the Python that it runs on.
"""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import resolvelib
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from wheelgap import cache
from wheelgap.errors import ToolFailed, WheelgapError
from wheelgap.index import (
    download_cache,
    listed_metadata,
    listings,
    pipconfig,
    pythons,
    requirements,
    wheel_choice,
)
from wheelgap.index.listed_metadata import Metadata
from wheelgap.index.listings import File, Listing
from wheelgap.system import progress
from wheelgap.system.text import some
from wheelgap.wheelfile import dist_info

_MOST_ROUNDS = 20_000  # each tries one release, so only a search that would never end gets there
_PAGES_AT_ONCE = 8  # enough to hide a server's delay, and few enough for its rate limit


class Unsatisfiable(ToolFailed):
    """The index holds no set of versions that meets the requirements."""


@dataclass(frozen=True)
class Request:
    """What to resolve, for a Python such as "3.11".

    A project in `without` is left out, and so is whatever others ask of it. With `oldest`, the
    `requirements` get their lowest versions, and what they need in turn its highest. With `as_of`,
    each project gets its newest release of that day, or if none will do, the first after it.
    """

    python: str
    requirements: tuple[str, ...]
    constraints: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    wheels_only: bool = True
    oldest: bool = False
    as_of: date | None = None


@dataclass(frozen=True)
class Pin:
    """One dependency. `content` changes when it is rebuilt under the same name and version.

    `source` is its file, or the URL of a source tree that a requirement names. `is_late` says that
    it came out after the request's `as_of`.
    """

    name: str
    version: str
    content: str
    source: File | str = field(repr=False, compare=False)
    is_late: bool = field(default=False, repr=False, compare=False)


@dataclass(frozen=True)
class Table:
    """A Python and the exact dependencies to install on it."""

    python: str
    pins: tuple[Pin, ...] = ()

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}


# By cache and by pip's places, so that one command sees one state of the index.
_answers: dict[tuple[Path, str, Request], Table | ToolFailed] = {}
_listings: dict[tuple[Path, str], dict[str, Listing]] = {}


def resolve(request: Request) -> Table:
    """The table for a request. The index is asked once about a project, until `forget` is called.

    Raises `Unsatisfiable`; `ToolFailed` for a project that the index lacks; and `EnvironmentLacks`
    if the index cannot be asked and the cache has no earlier answer.
    """
    if not request.requirements:
        return Table(request.python)
    scope = cache.root(), " ".join(pipconfig.places())
    if not (answer := _answers.get((*scope, request))):
        with progress.step(f"Resolving dependencies for Python {request.python}"):
            try:
                answer = _Solver(request, _listings.setdefault(scope, {})).solve()
            except ToolFailed as error:
                answer = error
        _answers[*scope, request] = answer
    if isinstance(answer, ToolFailed):
        raise answer
    return answer


def forget() -> None:
    """Ask the index again from here on. Each call of the API starts with it."""
    _answers.clear()
    _listings.clear()
    listings.forget()


class _Key(NamedTuple):
    """A project, or one of its extras. An extra is solved as a package that needs the project."""

    name: str
    extra: str = ""


class _Need(NamedTuple):
    key: _Key
    requirement: Requirement


@dataclass(frozen=True)
class _Candidate:
    """A release. `source` is its file, or a source tree's URL whose state `origin` records."""

    name: str
    version: Version
    source: File | str = field(repr=False)
    extra: str = ""
    url: str | None = field(default=None, repr=False)  # if a requirement named one
    origin: str = field(default="", repr=False)


class _Solver(resolvelib.AbstractProvider[_Need, _Candidate, _Key]):
    """One search, with pip's order of trying and pip's choice of files.

    `listed` holds the index's answers by project, and gains those that the search asks for.
    """

    def __init__(self, request: Request, listed: dict[str, Listing]) -> None:
        self._request, self._listed = request, listed
        self._audiences = wheel_choice.audiences(request.python)
        self._constraints = list(map(Requirement, request.constraints))
        self._direct: set[str] = set()
        self._fitting: dict[str, list[File]] = {}
        self._metadata: dict[File | str, Metadata] = {}
        self._origins: dict[str, str] = {}

    def solve(self) -> Table:
        """A release of each project that is needed, by name. Raises as `resolve` does."""
        wanted = map(Requirement, self._request.requirements)
        needs = self._needs(requirements.applying(wanted, self._request.python))
        self._direct = {each.key.name for each in needs}
        try:
            found = resolvelib.Resolver(self, resolvelib.BaseReporter()).resolve(
                needs, _MOST_ROUNDS
            )
        except resolvelib.ResolutionImpossible as error:
            raise self._refusal(error.causes) from None
        except resolvelib.ResolutionTooDeep:
            raise ToolFailed("The search for dependencies does not end. Pin some.") from None
        chosen = (each for key, each in sorted(found.mapping.items()) if not key.extra)
        return Table(self._request.python, tuple(map(self._pin, chosen)))

    def _pin(self, chosen: _Candidate) -> Pin:
        if isinstance(chosen.source, File):
            content = cache.key(chosen.source.name, download_cache.digest(chosen.source))
        else:
            content = cache.key(chosen.name, chosen.origin)
        return Pin(chosen.name, str(chosen.version), content, chosen.source, self._is_late(chosen))

    def _is_late(self, candidate: _Candidate) -> bool:
        """Whether a release is known to have come out after `as_of`."""
        if not self._request.as_of or candidate.url or isinstance(candidate.source, str):
            return False
        day = listed_metadata.release_day(candidate.source, self._listing(candidate.name).files)
        return day is not None and day > self._request.as_of

    # The five methods that resolvelib calls.

    def identify(self, requirement_or_candidate: _Need | _Candidate) -> _Key:
        item = requirement_or_candidate
        return item.key if isinstance(item, _Need) else _Key(item.name, item.extra)

    def get_preference(
        self,
        identifier: _Key,
        resolutions: Mapping[_Key, _Candidate],
        candidates: Mapping[_Key, Iterator[_Candidate]],
        information: Mapping[_Key, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> Any:
        """Settle first what is in conflict, and then what has the fewest choices, as pip does."""
        needs = [each.requirement.requirement for each in information[identifier]]
        operators = {each.operator for need in needs for each in need.specifier}
        return (
            all(cause.requirement.key != identifier for cause in backtrack_causes),
            not any(each.url for each in needs),
            not any(wheel_choice.is_pin(each.specifier) for each in needs),
            operators.isdisjoint({"<", "<=", "~=", "=="}),
            identifier.name not in self._direct,
            not operators,
            identifier,
        )

    def find_matches(
        self,
        identifier: _Key,
        requirements: Mapping[_Key, Iterator[_Need]],
        incompatibilities: Mapping[_Key, Iterator[_Candidate]],
    ) -> Callable[[], Iterator[_Candidate]]:
        """The releases to try, best first. Each one's metadata is read only once it is reached."""
        name, keys = identifier.name, {identifier, _Key(identifier.name)}
        needs = [each.requirement for key in keys for each in requirements.get(key, ())]
        needs += self._constraints_on(name)
        specifier = SpecifierSet(",".join(str(each.specifier) for each in needs))
        refused = {each.source for key in keys for each in incompatibilities.get(key, ())}
        urls = {each.url for each in needs if each.url}

        def matches() -> Iterator[_Candidate]:
            if urls:
                named = [self._at(name, *urls)] if len(urls) == 1 else []
                found: Iterable[_Candidate] = [c for c in named if _allows(specifier, c.version)]
            else:
                found = self._on_index(name, specifier)
            for each in found:
                if each.source not in refused and self._is_usable(each):
                    yield replace(each, extra=identifier.extra)

        return matches

    def is_satisfied_by(self, requirement: _Need, candidate: _Candidate) -> bool:
        wanted = requirement.requirement
        return wanted.url in (None, candidate.url) and _allows(wanted.specifier, candidate.version)

    def get_dependencies(self, candidate: _Candidate) -> list[_Need]:
        declared = list(map(Requirement, self._read(candidate.source).requires_dist))
        wanted = requirements.applying(declared, self._request.python, [candidate.extra])
        if candidate.extra:
            exactly = f" @ {candidate.url}" if candidate.url else f"==={candidate.version}"
            wanted.append(Requirement(candidate.name + exactly))
        return self._needs(wanted)

    def _needs(self, wanted: Iterable[Requirement]) -> list[_Need]:
        needs = [
            _Need(_Key(name, canonicalize_name(extra)), each)
            for each in wanted
            if (name := canonicalize_name(each.name)) not in self._request.without
            for extra in ("", *sorted(each.extras))
        ]
        self._ask_ahead({each.key.name for each in needs if not each.requirement.url})
        return needs

    def _constraints_on(self, name: str) -> list[Requirement]:
        return [each for each in self._constraints if canonicalize_name(each.name) == name]

    def _on_index(self, name: str, specifier: SpecifierSet) -> Iterator[_Candidate]:
        if name not in self._fitting:
            listed = self._listing(name).files
            sdists = not self._request.wheels_only
            self._fitting[name] = wheel_choice.fitting(listed, self._audiences, sdists=sdists)
        files = wheel_choice.ranked(name, self._fitting[name], specifier, self._audiences)
        newest_first = [_Candidate(name, each.version, each) for each in files]
        if self._request.oldest and name in self._direct:
            yield from reversed(newest_first)
        else:
            yield from itertools.filterfalse(self._is_late, newest_first)
            yield from filter(self._is_late, reversed(newest_first))

    def _at(self, name: str, url: str) -> _Candidate:
        if file := listings.at(name, url):
            return _Candidate(name, file.version, file, url=url)
        if url not in self._origins:
            self._metadata[url], self._origins[url] = listed_metadata.of_source(url, name)
        version = Version(self._metadata[url].version)
        return _Candidate(name, version, url, url=url, origin=self._origins[url])

    def _is_usable(self, candidate: _Candidate) -> bool:
        """False for a release that pip passes over once it has read its metadata."""
        source = candidate.source
        if isinstance(source, File) and not self._audiences[0].can_use(source, sdists=True):
            return False
        said = self._read(source)
        if wrong := [line for line in said.requires_dist if not dist_info.parse_requirement(line)]:
            release = f"{candidate.name} {candidate.version}"
            progress.note_once(f"Passing over {release}, as pip does: '{wrong[0]}' is malformed.")
        return not wrong and pythons.is_admitted(self._request.python, said.requires_python)

    def _read(self, source: File | str) -> Metadata:
        if source not in self._metadata:
            assert isinstance(source, File)
            self._metadata[source] = listed_metadata.of(source)
        return self._metadata[source]

    def _listing(self, name: str) -> Listing:
        if name not in self._listed:
            self._listed[name] = listings.listing(name)
        return self._listed[name]

    def _ask_ahead(self, names: set[str]) -> None:
        """Fetch several projects' pages at once. An error comes again when its page is needed."""
        missing = iter(sorted(names - self._listed.keys()))

        def ask() -> None:
            for name in missing:
                with contextlib.suppress(WheelgapError):
                    self._listing(name)

        # Daemons, so that Ctrl-C does not wait for a slow server.
        count = min(len(names - self._listed.keys()), _PAGES_AT_ONCE)
        threads = [threading.Thread(target=ask, daemon=True) for _ in range(count)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _refusal(self, causes: Iterable[Any]) -> ToolFailed:
        """The error for requirements that cannot be met, from resolvelib's list of them."""
        asked: dict[str, dict[str, None]] = {}
        for need, parent in causes:
            by = f" (for {parent.name} {parent.version})" if parent else ""
            asked.setdefault(need.key.name, {})[f"{need.requirement}{by}"] = None
        for name in asked.keys() & self._listed.keys():
            if (listing := self._listed[name]).unheard:
                listing.require_complete(f"find the dependency {name}")
            if not listing.files:
                advice = "Check the name, and pip's index settings and credentials."
                return ToolFailed(f"{name} was not found in the package index. {advice}")
        kind = "wheel" if self._request.wheels_only else "release"
        sentences = (
            f"No {kind} of {name} for Python {self._request.python} meets "
            f"{some([*lines, *map(str, self._constraints_on(name))])}."
            for name, lines in asked.items()
        )
        return Unsatisfiable(" ".join(sentences))


def _allows(specifier: SpecifierSet, version: Version) -> bool:
    return specifier.contains(version, prereleases=True)
