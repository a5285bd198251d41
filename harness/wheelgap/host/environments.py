"""Where a side runs: a cached environment for a wheel, or the user's interpreter as it is."""

import contextlib
import functools
import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelgap.errors import ToolFailed
from wheelgap.host import cache, process, requirements, variables, virtualenvs
from wheelgap.host.conda import python as python
from wheelgap.host.dependency_search import Failure, Found, Search, together
from wheelgap.host.pythons import OWN_PYTHON as OWN_PYTHON
from wheelgap.host.pythons import PYTHONS
from wheelgap.host.requirements import Needs
from wheelgap.host.resolution import Table
from wheelgap.host.variables import split_path as split_path

IMPORT_SECONDS = 120
# Libraries that wheels often expect of the system, and that a bare one lacks.
SUPPLIED = ("libgomp.so.1", "libquadmath.so.0")

_MISSING_LIBRARY = re.compile(r"([\w.+-]+): cannot open shared object file")


@dataclass(frozen=True)
class Environment:
    """Where one wheel is installed. Run `command(...)` with exactly `variables()`."""

    python: Path
    prefix: Path | None = None  # None for the user's own interpreter, taken as it is
    table: Table | None = None  # the version of Python, and of each dependency
    wheel: Needs | None = field(default=None, repr=False, compare=False)
    library_path: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    kept: tuple[tuple[str, str], ...] = ()  # the user's variables that their own interpreter needs
    imposed: tuple[tuple[str, str], ...] = ()  # variables that every side of a comparison gets

    @property
    def module(self) -> str | None:
        """The top-level module that the wheel exists for."""
        return self.wheel.module if self.wheel else None

    def command(self, *arguments: str | Path) -> list[str | Path]:
        return [self.python, *(["-s"] if self.prefix else []), *arguments]

    def variables(self) -> dict[str, str]:
        """A whole environment, with nothing of the user's that could change what runs."""
        chosen = variables.inherited() | {
            "PATH": f"{self.python.parent}{os.pathsep}{os.defpath}",
            "LC_ALL": "C.UTF-8",
            # glibc 2.41 and later otherwise refuse a library with an executable stack.
            "GLIBC_TUNABLES": "glibc.rtld.execstack=2",
        }
        if self.library_path:
            chosen["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, self.library_path))
        return chosen | dict(self.kept) | dict(self.imposed)


@dataclass(frozen=True)
class Unusable:
    """Why a wheel has no environment."""

    reason: str


@dataclass(frozen=True)
class Libraries:
    """Folders that a wheel needs on its library path, and sentences on where they came from."""

    folders: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()


Supply = Callable[[Path], Libraries | Unusable]


def for_wheel(wheel: Path) -> Environment:
    """An environment in which the wheel imports. Raises `ToolFailed` if there is none."""
    (found,) = for_wheels([wheel])
    if isinstance(found, Unusable):
        raise ToolFailed(found.reason)
    return found


def for_wheels(
    wheels: Sequence[Path],
    library_folders: Sequence[Path] = (),
    supply: Supply | None = None,
    pythons: Sequence[str | None] = (),
) -> list[Environment | Unusable]:
    """One environment a wheel, with the same Python and dependencies wherever that can be.

    A path to an interpreter stands for its own environment, as it is. `supply` gives each wheel's
    libraries beforehand. One that an import still misses is looked for in `library_folders`, and
    then on the user's LD_LIBRARY_PATH. `pythons` may name, for each wheel, the one to run it on.
    """
    folders = (*library_folders, *split_path(os.environ.get("LD_LIBRARY_PATH", "")))
    sides = list(itertools.zip_longest(wheels, pythons))
    found: dict[tuple[Path, str | None], Environment | Unusable] = {}
    trials = {}
    bases = functools.cache(python)  # each look-up checks all of a Python's files
    for path, version in dict.fromkeys(sides):
        if is_interpreter(path):
            found[path, version] = _as_it_is(path)
        elif isinstance(libraries := supply(path) if supply else Libraries(), Unusable):
            found[path, version] = libraries
        else:
            trials[path, version] = _Trials(path, libraries, folders, bases)
    searches = [Search(each.needs, each.attempt, version) for (_, version), each in trials.items()]
    for side, outcome in zip(trials, together(searches, PYTHONS), strict=True):
        found[side] = trials[side].result(outcome)
    return [found[side] for side in sides]


def is_interpreter(path: Path) -> bool:
    named = re.fullmatch(r"(python|pypy)[\d.]*[a-z]?", path.name)
    return bool(named) and path.is_file() and os.access(path, os.X_OK)


def _as_it_is(interpreter: Path) -> Environment:
    folders = split_path(os.environ.get("LD_LIBRARY_PATH", ""))
    kept = variables.locating()
    names = ["LD_LIBRARY_PATH"] * bool(folders) + list(kept)
    notes = (f"{interpreter} runs as it is, with your {', '.join(names)}.",) * bool(names)
    return Environment(
        interpreter.absolute(), library_path=folders, notes=notes, kept=tuple(kept.items())
    )


class _Trials:
    """One wheel, installed and imported with each table that the search proposes."""

    def __init__(
        self,
        wheel: Path,
        libraries: Libraries,
        folders: Sequence[Path],
        bases: Callable[[str], Path],
    ) -> None:
        self.wheel, self.needs = wheel, requirements.read(wheel)
        self._libraries, self._folders, self._bases = libraries, folders, bases
        self._working: dict[Table, Environment] = {}

    def attempt(self, table: Table) -> Failure | None:
        base = self._bases(table.python)
        try:
            prefix = virtualenvs.install(self.wheel, self.needs, base, table)
        except ToolFailed as error:
            return Failure(str(error))
        path = (_supplied(prefix, base), *self._libraries.folders)
        bare = Environment(prefix / "bin/python", prefix, table, self.needs, path)
        outcome = _imported(bare, self._folders)
        if isinstance(outcome, Failure):
            return outcome
        self._working[table] = outcome
        return None

    def result(self, outcome: Found | Failure) -> Environment | Unusable:
        if isinstance(outcome, Failure):
            return Unusable("\n  ".join([outcome.reason, *self._libraries.notes]))
        found = self._working[outcome.table]
        return replace(found, notes=(*self._libraries.notes, *outcome.notes, *found.notes))


def _supplied(prefix: Path, base: Path) -> Path:
    """A folder of links to the base Python's `SUPPLIED` libraries, but for those installed."""
    if not (done := prefix / "supplied/.done").exists():
        done.parent.mkdir(exist_ok=True)
        for library in SUPPLIED:
            source = base.parent.parent / "lib" / library
            if source.exists() and not any((prefix / "lib").rglob(library)):
                with contextlib.suppress(FileExistsError):
                    (done.parent / library).symlink_to(source)
        done.touch()
    return done.parent


def _imported(environment: Environment, folders: Sequence[Path]) -> Environment | Failure:
    """The environment, once the wheel has imported in it. That also byte-compiles what it uses."""
    assert environment.prefix and environment.table
    proof = environment.prefix / cache.key(".imports", environment.library_path)
    if proof.exists() or not environment.module:
        return environment
    log = cache.new_log(f"import-{environment.prefix.name}")
    try:
        process.run(
            environment.command("-I", "-X", "faulthandler", "-c", f"import {environment.module}"),
            what=f"Importing {environment.module} on Python {environment.table.python}",
            env=environment.variables(),
            cwd=environment.prefix,
            timeout=IMPORT_SECONDS,
            log=log,
        )
    except ToolFailed as error:
        if wider := _with_users_library(environment, folders, str(error)):
            return _imported(wider, folders)
        return Failure(str(error), log.read_text(errors="replace"))
    if not environment.notes:
        proof.touch()
    return environment


def _with_users_library(
    environment: Environment, folders: Sequence[Path], failure: str
) -> Environment | None:
    """Take a folder of the user's LD_LIBRARY_PATH only for a library that is missing, as CUDA's."""
    if missing := _MISSING_LIBRARY.search(failure):
        for folder in folders:
            if folder not in environment.library_path and (folder / missing[1]).exists():
                note = f"{folder}, from your LD_LIBRARY_PATH, supplies {missing[1]}."
                return replace(
                    environment,
                    library_path=(*environment.library_path, folder),
                    notes=(*environment.notes, note),
                )
    return None
