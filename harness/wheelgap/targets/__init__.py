"""What the user typed, resolved to a file."""

import contextlib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from wheelgap.errors import BadInput
from wheelgap.targets import installation

if TYPE_CHECKING:
    from wheelgap.introspect import Fingerprint
    from wheelgap.introspect.model import Analysis
    from wheelgap.matrix import Cell
    from wheelgap.targets.sources import Source

REVISION = "git:"
_BARE_WORD = re.compile(r"[\w./~^+-]+")
_FILE_NAME = re.compile(r".*\.(whl|txt|log|zip|tar\.gz|so(\.\d+)*)", re.I)
_WHEEL_WITH_EXTRAS = re.compile(r"(.+\.whl)\[([\w.,\s-]+)\]")


@dataclass(frozen=True)
class Target:
    """A file to look at, under the name that the user gave it.

    For `env:PYTHON` the path is the package's folder, and `installed` says what it loads.
    """

    label: str
    path: Path
    interpreter: Path | None = None
    installed: installation.Installation | None = None
    # The Python that a cell names.
    python: str | None = None
    # Those of `demo[fast]==1.0` or `dist/demo.whl[fast]`, which an environment for it must hold.
    extras: tuple[str, ...] = ()


def resolve(typed: str, matrix_file: Path | None = None, project: str | None = None) -> Target:
    """The target that the user typed. Raises `BadInput` if it names nothing.

    Sources and a cell's id are built if need be, any other path is taken as it is, `env:PYTHON` is
    imported from, and a requirement is downloaded. `project` is the distribution to look at in
    `env:PYTHON`.
    """
    if tree := source(typed):
        return built(typed, tree)
    if os.path.exists(typed):
        return Target(typed, Path(typed))
    if found_extras := _WHEEL_WITH_EXTRAS.fullmatch(typed):
        wheel = resolve(found_extras[1], matrix_file)
        return _with_extras(typed, wheel.path, found_extras[2].replace(",", " ").split())
    if typed.startswith(installation.PREFIX):
        python = installation.interpreter(typed)
        found = installation.load(python, project, matrix_file)
        return Target(typed, found.place, python, found)
    if named := cell(typed, matrix_file):
        from wheelgap import builders

        builders.check_available([named])
        return Target(named.id, builders.build(named).path, python=named.runs_on)
    if os.sep in typed or _FILE_NAME.fullmatch(typed):
        raise BadInput(f"There is no file '{typed}'. Check the path.")
    if not is_requirement(typed, matrix_file):
        raise BadInput(f"'{typed}' is not a file, a cell id or a requirement such as NAME==1.0.")
    return download(typed, typed)


def is_source(typed: str) -> bool:
    """Whether a target is a revision, or a folder with a project's sources.

    A bare word that is a branch or a tag here is a revision, and so is never sought on an index.
    """
    if os.path.isdir(typed):
        from wheelgap.builders import own_builds

        return own_builds.holds_sources(Path(typed).absolute())
    if os.path.exists(typed) or _FILE_NAME.fullmatch(typed) or not _BARE_WORD.fullmatch(typed):
        return typed.startswith(REVISION) and not os.path.exists(typed)
    from wheelgap.targets import repository

    return repository.is_revision(typed)


def source(typed: str) -> "Source | None":
    """The tree that a target names; `None` for a target of another kind. Nothing is built."""
    if not is_source(typed):
        return None
    from wheelgap.system import progress
    from wheelgap.targets import sources

    if os.path.isdir(typed):
        return sources.Folder.read(Path(typed))
    if not typed.startswith(REVISION):
        progress.note_once(f"Taking {typed} for {REVISION}{typed}. A package needs its ==VERSION.")
    return sources.Revision.read(typed.removeprefix(REVISION))


def built(label: str, tree: "Source", python: str | None = None) -> Target:
    """A tree's wheel, for one Python or for its first choice. Raises as `sources.build` does."""
    from wheelgap.targets import sources

    return Target(label, sources.build(tree, python))


def download(label: str, requirement: str, python: str | None = None) -> Target:
    """A requirement's wheel, for one Python or for any. Raises as `published.wheel` does."""
    from packaging.requirements import Requirement

    from wheelgap.index import published

    wheel = published.wheel(requirement, python=python)
    return _with_extras(label, wheel, Requirement(requirement).extras)


def _with_extras(label: str, wheel: Path, extras: Collection[str]) -> Target:
    from wheelgap.index import requirements

    checked = requirements.read(wheel).checked_extras(extras) if extras else ()
    return Target(label, wheel, extras=checked)


def is_requirement(typed: str, matrix_file: Path | None = None) -> bool:
    """Whether a target is one to download, as `demo==1.0` is."""
    from packaging.requirements import InvalidRequirement, Requirement

    try:
        Requirement(typed)
    except InvalidRequirement:
        return False
    is_file = _FILE_NAME.fullmatch(typed) or _WHEEL_WITH_EXTRAS.fullmatch(typed)
    is_path = os.path.exists(typed) or os.sep in typed or is_file
    return not (is_path or _is_cell_id(typed.lower(), matrix_file) or is_source(typed))


def project_of(sides: Sequence[Target | str], matrix_file: Path | None) -> str | None:
    """The distribution that the first wheel, cell or requirement among some targets is of.

    It is `None` if there is no such target, or no installation to use it for. Nothing is fetched,
    but sources are built, since only their backend knows.
    """
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import InvalidWheelFilename, parse_wheel_filename

    names = [side if isinstance(side, str) else str(side.path) for side in sides]
    others = [typed for typed in names if not typed.startswith(installation.PREFIX)]
    for typed in others if others != names else ():
        with contextlib.suppress(InvalidWheelFilename, InvalidRequirement, BadInput):
            if tree := source(typed):
                return parse_wheel_filename(built(typed, tree).path.name)[0]
            if os.path.exists(typed) or _FILE_NAME.fullmatch(typed):
                return parse_wheel_filename(os.path.basename(typed))[0]
            named = cell(typed, matrix_file)
            return named.project if named else Requirement(typed).name
    return None


def cell(typed: str, matrix_file: Path | None = None) -> "Cell | None":
    """The one cell that a target names; `None` for a target of another kind. Nothing is built."""
    if os.path.exists(typed) or not _is_cell_id(typed.lower(), matrix_file):
        return None
    from wheelgap import matrix

    named, *others = matrix.select(matrix.load(matrix_file), [typed])
    if others:
        raise BadInput(f"'{typed}' matches several cells. Name one, such as {named.id}.")
    return named


def resolve_runnable(typed: str, matrix_file: Path | None = None) -> Target:
    """Like `resolve`, but the path is a wheel or, for `env:PYTHON`, the interpreter."""
    if typed.startswith(installation.PREFIX):
        return Target(typed, installation.interpreter(typed))
    target = resolve(typed, matrix_file)
    return replace(target, path=runnable(target))


def runnable(target: Target) -> Path:
    """The wheel or interpreter that runs a target. A built tree or a library is packed first."""
    from wheelgap.builders import own_builds
    from wheelgap.environments import creating

    if creating.is_interpreter(target.path):
        return target.path
    return target.interpreter or own_builds.runnable(target.path).absolute()


def fingerprint(target: Target, *, quick: bool = False, follow: bool = True) -> "Fingerprint":
    """What is inside. With `follow`, a build of the user's also shows the libraries it loads."""
    from wheelgap import introspect

    if here := target.installed:
        from wheelgap.introspect import installations

        return installations.fingerprint(here.package, here.own, here.loaded, quick=quick)
    found = introspect.fingerprint(target.path, quick=quick)
    if not (follow and found.kind in ("tree", "library") and found.features):
        return found
    from wheelgap.introspect import loaded_libraries

    return loaded_libraries.with_listed(found, introspect.fingerprint(target.path))


def analysis(target: Target) -> "Analysis":
    """What the code, segments and symbols of its files show."""
    from wheelgap import introspect

    if not target.installed:
        return introspect.analyse(target.path)
    from wheelgap.introspect import installations

    return installations.analyse(fingerprint(target, quick=True))


def _is_cell_id(typed: str, matrix_file: Path | None) -> bool:
    """Whether a target has the form of a cell's id, or of a pattern for one.

    An id starts with a route and a version, but for a build of the user's, which needs none.
    """
    from wheelgap.matrix import DEFAULT_PATH, projects

    start, _, rest = typed.partition("-")
    routes = [route for route in projects.all_routes() if route.name == start] if rest else []
    if routes and rest[0].isdigit():
        return not typed.endswith(".whl")
    # This may also be the name of a project on the index, so it is an id only beside a matrix.
    is_named = any(route.in_place for route in routes) and re.fullmatch(r"[\w.*-]+", rest)
    is_latest = routes and rest.startswith(projects.LATEST)
    has_matrix = matrix_file or DEFAULT_PATH.exists()
    return bool((is_named or is_latest) and has_matrix and not _FILE_NAME.fullmatch(typed))
