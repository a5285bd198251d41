"""Where a side runs: a cached environment for a wheel, or the user's interpreter as it is."""

import bisect
import contextlib
import functools
import itertools
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelgap import cache
from wheelgap.environments import conda, virtualenvs
from wheelgap.environments.dependency_search import Failure, Found, Search, together
from wheelgap.environments.wanted_dependencies import Dependencies
from wheelgap.errors import BadInput, BuildFailed, ToolFailed
from wheelgap.index import listed_metadata, requirements
from wheelgap.index.pythons import PYTHONS
from wheelgap.index.requirements import Needs
from wheelgap.index.resolution import Request, Table, resolve
from wheelgap.system import process, variables
from wheelgap.system.text import some

IMPORT_SECONDS = 120  # the largest packages import in well under this, even from a cold disk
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
        """The command line that gives its Python these arguments."""
        return [self.python, *(["-s"] if self.prefix else []), *arguments]

    def variables(self) -> dict[str, str]:
        """All of a process's variables, with none of the user's that could change what runs."""
        chosen = variables.inherited() | {
            "PATH": f"{self.python.parent}{os.pathsep}{os.defpath}",
            "LC_ALL": "C.UTF-8",
            # glibc 2.41 and later otherwise refuse a library with an executable stack.
            "GLIBC_TUNABLES": "glibc.rtld.execstack=2",
        }
        if self.library_path:
            chosen["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, self.library_path))
        return chosen | dict(self.kept) | dict(self.imposed)

    def worker_variables(self) -> dict[str, str]:
        """As `variables`, with the user's locale, programs and other harmless variables."""
        ours = {name: value for name, value in self.variables().items() if name != "LC_ALL"}
        ours["PATH"] = f"{self.python.parent}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        # Unlike the option -s, this reaches the worker's children.
        return variables.passed_on() | ours | ({"PYTHONNOUSERSITE": "1"} if self.prefix else {})


@dataclass(frozen=True)
class Unusable:
    """Why a wheel has no environment. With `machine_lacks`, the wheel is not at fault."""

    reason: str
    machine_lacks: bool = False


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
    dependencies: Sequence[Dependencies] = (),
) -> list[Environment | Unusable]:
    """One environment a wheel, with the same Python and dependencies wherever that can be.

    A path to an interpreter stands for its own environment, as it is. `supply` gives each wheel's
    libraries beforehand. One that an import still misses is looked for in `library_folders`, and
    then on the user's LD_LIBRARY_PATH. `pythons` may name, for each wheel, the one to run it on,
    and `dependencies` what else its environment is to hold.
    """
    folders = (*library_folders, *variables.split_path(os.environ.get("LD_LIBRARY_PATH", "")))
    sides = [
        (path, version, wanted or Dependencies())
        for path, version, wanted in itertools.zip_longest(wheels, pythons, dependencies)
    ]
    found: dict[tuple[Path, str | None, Dependencies], Environment | Unusable] = {}
    trials = {}
    bases = functools.cache(conda.python)  # each look-up checks all of a Python's files
    for side in dict.fromkeys(sides):
        path, _, wanted = side
        if is_interpreter(path):
            found[side] = _as_it_is(path, wanted)
        elif isinstance(libraries := supply(path) if supply else Libraries(), Unusable):
            found[side] = libraries
        else:
            trials[side] = _Trials(path, wanted, libraries, folders, bases)
    searches = [each.search(version) for (_, version, _), each in trials.items()]
    for side, outcome in zip(trials, together(searches, PYTHONS), strict=True):
        found[side] = trials[side].result(outcome)
    return [found[side] for side in sides]


def newest_working(
    wheel: Path,
    statement: str,
    dependency: str,
    releases: Sequence[str],
    *,
    python: str,
    beside: Sequence[str] = (),
    library_path: Sequence[Path] = (),
) -> str:
    """The last of a dependency's `releases` with which a statement runs beside a wheel.

    `releases` are oldest first, and once one fails, so must all later ones. What the wheel declares
    is ignored: only the requirements in `beside` are installed too. Raises `BuildFailed` if no
    release works, or if the statement crashes.
    """
    log = cache.new_log(f"{dependency}-with-{wheel.name}")
    what = f"Preparing to try {wheel.name}"
    with cache.scratch() as prefix:
        table = resolve(Request(python, tuple(beside)))
        needs, base = requirements.read(wheel), conda.python(python)
        virtualenvs.create(prefix, wheel, needs, base, table, what=what, log=log)
        trial = Environment(prefix / "bin/python", prefix, library_path=tuple(library_path))

        def fails(release: str) -> bool:
            pins = resolve(Request(python, (f"{dependency}=={release}",))).pins
            virtualenvs.add(prefix, pins, what=what, log=log)
            done = process.run(
                trial.command("-Bc", statement),  # bytecode could outlast its release
                what=f"{dependency} {release}",
                env=trial.variables(),
                cwd=prefix,
                timeout=IMPORT_SECONDS,
                log=log,
                check=False,
            )
            # Only a Python error speaks against a release; a kill says nothing about it.
            if done.returncode not in (0, 1):
                crash = f"{wheel.name} crashed with {dependency} {release}."
                raise BuildFailed(f"{crash}\n  Log: {log}")
            return done.returncode == 1

        if not (working := bisect.bisect_left(releases, True, key=fails)):
            none = f"{wheel.name} imports with no {dependency} from {releases[0]} on."
            raise BuildFailed(f"{none}\n  Log: {log}")
    return releases[working - 1]


def is_interpreter(path: Path) -> bool:
    """Whether a path is a Python, such as venv/bin/python3, and not a wheel."""
    named = re.fullmatch(r"(python|pypy)[\d.]*[a-z]?", path.name)
    return bool(named) and path.is_file() and os.access(path, os.X_OK)


def _as_it_is(interpreter: Path, wanted: Dependencies) -> Environment:
    folders = variables.split_path(os.environ.get("LD_LIBRARY_PATH", ""))
    kept = variables.locating()
    names = ["LD_LIBRARY_PATH"] * bool(folders) + list(kept)
    notes = (f"{interpreter} runs as it is, with your {', '.join(names)}.",) * bool(names)
    if wanted.requirements:
        notes += (f"Nothing is installed into {interpreter}: not {some(wanted.requirements)}.",)
    return Environment(
        interpreter.absolute(), library_path=folders, notes=notes, kept=tuple(kept.items())
    )


class _Trials:
    """One wheel, installed and imported with each table that the search proposes."""

    def __init__(
        self,
        wheel: Path,
        wanted: Dependencies,
        libraries: Libraries,
        folders: Sequence[Path],
        bases: Callable[[str], Path],
    ) -> None:
        self.wheel, self.needs = wheel, requirements.read(wheel)
        self._libraries, self._folders, self._bases = libraries, folders, bases
        self._working: dict[Table, Environment] = {}
        self._wanted = replace(wanted, extras=self.needs.checked_extras(wanted.extras))
        for text in wanted.requirements:
            if canonicalize_name(Requirement(text).name) == self.needs.project:
                raise BadInput(f"'{text}' names the package under test. Give it as a target.")
        self._day = None
        if wanted.of_its_time:
            release = self.needs.project, self.needs.version
            self._day = listed_metadata.release_day_of_wheel(wheel, *release)

    def search(self, python: str | None) -> Search:
        return Search(self.needs, self.attempt, python, self._wanted, self._day)

    def attempt(self, table: Table) -> Failure | None:
        base = self._bases(table.python)
        try:
            prefix = virtualenvs.install(self.wheel, self.needs, base, table)
        except ToolFailed as error:
            return Failure.of(error)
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
        notes = (*self._libraries.notes, *self._time_note(), *outcome.notes, *found.notes)
        return replace(found, notes=notes)

    def _time_note(self) -> tuple[str, ...]:
        release = f"{self.needs.project} {self.needs.version}"
        if self._day:
            return (f"{release} came out on {self._day}, and has dependencies of its time.",)
        unknown = f"Neither the index nor its wheel tells when {release} came out."
        return (unknown,) * self._wanted.of_its_time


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
        return Failure.of(error, log.read_text(errors="replace"))
    if not environment.notes:
        proof.touch()
    return environment


def _with_users_library(
    environment: Environment, folders: Sequence[Path], failure: str
) -> Environment | None:
    """Take a folder of the user's LD_LIBRARY_PATH only for a library that is missing."""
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
