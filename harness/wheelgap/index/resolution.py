"""Requirements to a table of exact files: those that pip would install from the user's indexes."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement

from wheelgap import cache
from wheelgap.errors import ToolFailed
from wheelgap.index import download_cache, listings, pipconfig, solver
from wheelgap.index.listings import File, Listing
from wheelgap.index.solver import Unsatisfiable as Unsatisfiable
from wheelgap.system import progress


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
                answer = _solve(request, _listings.setdefault(scope, {}))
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


def _solve(request: Request, listed: dict[str, Listing]) -> Table:
    search = solver.Solver(
        request.python,
        listed,
        constraints=list(map(Requirement, request.constraints)),
        without=request.without,
        wheels_only=request.wheels_only,
        oldest=request.oldest,
        as_of=request.as_of,
    )
    pins = [
        Pin(each.name, str(each.version), _content(each), each.source, search.is_late(each))
        for each in search.solve(list(map(Requirement, request.requirements)))
    ]
    return Table(request.python, tuple(pins))


def _content(chosen: solver.Candidate) -> str:
    if isinstance(chosen.source, File):
        return cache.key(chosen.source.name, download_cache.digest(chosen.source))
    return cache.key(chosen.name, chosen.origin)
