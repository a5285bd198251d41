"""Builds a source tree as `pip wheel` would here, but quickly and the same way each time.

It is the `source` route's front end and compiler wrappers, without conda-build. Every tree is
copied afresh to one path, so no stale object is linked, and ccache knows what did not change.
"""

import functools
import os
import re
import runpy
import shlex
import shutil
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement
from packaging.utils import canonicalize_name

from wheelgap import cache
from wheelgap.builders import base, build_log, condabuild
from wheelgap.builders.source import builder, project_source, request
from wheelgap.environments import conda, installer, virtualenvs
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.index import pythons
from wheelgap.index.resolution import Request, Table, resolve
from wheelgap.system import process, progress, variables
from wheelgap.system.text import some
from wheelgap.targets.sources import repairing
from wheelgap.targets.sources.trees import Source

# The user's variables that shape a wheel. A build gets them, and they are part of its key.
_SHAPING = re.compile(
    r"(C|CXX|CPP|F|LD|RUST)FLAGS|CPATH|(LD_)?LIBRARY_PATH|\w+_INCLUDE_PATH|PKG_CONFIG_PATH|FC"
    r"|CMAKE_\w+|SKBUILD_\w+|RUSTUP_TOOLCHAIN|SETUPTOOLS_SCM_\w+"
)
# Those by which its tools find their own files, the cores and the network. No other reaches it.
_LOCATING = re.compile(r"(CARGO|RUSTUP)_HOME|MAKEFLAGS|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)")
_MORE_VARIABLES = "WHEELGAP_BUILD_VARIABLES"
_COMPILERS = {"CC": "cc", "CXX": "c++"}
_LAUNCHER = re.compile(r"(.*/)?s?ccache(/bin)?")
_COMPILED = re.compile(r".*\.(c|cc|cpp|cxx|pyx|rs|f|f90)", re.I)
# The files from which a backend may work out its further requirements.
_SETTINGS = re.compile(r".*\.(toml|cfg|py|txt)")
_SOURCES = "source"  # beside the wheel, and the copy that is built
_ROOT = "root"  # beside the wheel: a link to the project's folder among the sources


def pythons_for(source: Source) -> list[str]:
    """The Pythons that a project admits, in order of preference."""
    required = str(_pyproject(source).get("project", {}).get("requires-python", ""))
    found = [each for each in pythons.PYTHONS if pythons.is_admitted(each, required)]
    return found or [pythons.OWN_PYTHON]


def build(source: Source, python: str | None = None) -> Path:
    """A tree's wheel for a Python such as "3.11", from the cache if its content was built before.

    Raises `BuildFailed` with the first error, and `ToolFailed` if its build requirements cannot be
    had.
    """
    pyproject = _pyproject(source)
    project, system = pyproject.get("project", {}), _recipe("frontend")["build_system"](pyproject)
    table = _resolved(source, python or pythons_for(source)[0], system["requires"])
    name, compilers = canonicalize_name(str(project.get("name", "project"))), _own_compilers()
    key = cache.key(
        name,
        (source.content, source.folder, "" if "version" in project else source.history()),
        (
            table,
            _shaping(),
            compilers,
            [cache.sha256(Path(each[0])) for each in compilers.values()],
        ),
        (
            base.maker(),
            cache.code_digest([Path(__file__).parent]),
            condabuild.recipe_sha256("wheel"),
        ),
    )

    def make(entry: Path) -> None:
        place = condabuild.build_folder("revisions") / cache.key(name, table.python)
        log = cache.new_log(key)
        with cache.locked(place), progress.step(f"Building {source.title}"):
            _Build(source, system, table, place, log).into(entry)

    return base.cached_wheel(name, key, make).path


def folder_of(wheel: Path) -> Path | None:
    """The project's sources, not to be changed, if the wheel is one that `build` returned."""
    root = wheel.with_name(_ROOT)
    return (
        root.resolve() if root.is_dir() and wheel.parents[1] == cache.location("wheels") else None
    )


@dataclass
class _Build:
    """One build in `place`. `table` has the requirements that the project states."""

    source: Source
    system: dict[str, Any]
    table: Table
    place: Path
    log: Path

    def __post_init__(self) -> None:
        self._own, self._copy = self.place / "wheelgap", self.place / _SOURCES
        self._python = conda.python(self.table.python)

    def into(self, entry: Path) -> None:
        """Put the wheel and its sources into an empty folder."""
        try:
            self._lay_out(entry)
            call = self._front_end(entry)
            self._install(self.table)
            self._install_further(call)
            raw = self._own / call("build_wheel", str(self._own))
            for doubt in builder.left_out(self.log):
                progress.note(f"{self.source.title}: {doubt}")
            repairing.repair(raw, entry, self.place, self.table.python, self.log)
        finally:
            cache.remove(self._copy)
            cache.remove(self._own)

    def _lay_out(self, entry: Path) -> None:
        for folder in self._copy, self._own:
            cache.remove(folder)  # of a build that was killed
        self._own.mkdir(parents=True)
        self.source.copy(self._copy)
        shutil.copytree(self._copy, entry / _SOURCES, True, shutil.ignore_patterns(".git"))
        (entry / _ROOT).symlink_to(_SOURCES / self.source.folder)
        if lacking := self._lacking():
            progress.note_once(lacking)

    def _lacking(self) -> str:
        """A sentence on the submodules that the copy lacks, if it lacks any."""
        folders = {name: self._copy / name for name in project_source.submodules(self._copy)}
        empty = [name for name, each in folders.items() if each.is_dir() and not os.listdir(each)]
        advice = "Run `git submodule update --init --recursive`, and `git fetch` in it."
        return f"This clone lacks the files of the submodule {some(empty)}. {advice}" * bool(empty)

    def _front_end(self, entry: Path) -> Callable[..., Any]:
        """A function that calls one of the backend's hooks, given its name and its arguments."""
        compiles = any(_COMPILED.fullmatch(each.name) for each in (entry / _SOURCES).rglob("*"))
        compilers = _compilers() if compiles else {}
        root = self._copy / self.source.folder
        given = {name: value for name, value in os.environ.items() if _LOCATING.fullmatch(name)}
        given |= variables.inherited() | _shaping()
        given |= {
            "PATH": os.environ.get("PATH", os.defpath),
            "PWD": str(root),
            "LC_ALL": "C.UTF-8",
            "CPU_COUNT": str(condabuild.jobs()),
            "CCACHE_DIR": str(self.place.parent / "ccache"),
            "CARGO_TARGET_DIR": str(self.place / "cargo"),
        }
        env = _recipe("toolchain")["on_machine"](
            given, compilers, self._own, self._python.parents[1]
        )
        if compilers:
            (self._own / "bin/ccache").symlink_to(
                conda.environment("ccache", ["ccache"]) / "bin/ccache"
            )

        def run(command: process.Command, what: str) -> None:
            done = process.run(command, what=what, env=env, cwd=root, log=self.log, check=False)
            if ending := process.outcome(done.returncode):
                lines = build_log.first_error(done.stdout), self._lacking(), f"Log: {self.log}"
                said = "\n  ".join(filter(None, lines))
                raise BuildFailed(f"Building {self.source.title} {ending}:\n{said}")

        return functools.partial(_recipe("frontend")["call"], self.system, {}, self._own, run)

    def _install(self, table: Table) -> None:
        """Make the build's environment one that holds these requirements."""

        def fill(prefix: Path) -> None:
            what, log = f"Installing the build requirements of {self.source.title}", self.log
            installer.uv(
                "venv", "--allow-existing", "--python", self._python, prefix, what=what, log=log
            )
            virtualenvs.add(prefix, table.pins, what=what, log=log)

        prefix = cache.entry(
            "environments", cache.key("build-requirements", table, self._python), fill
        )
        (self._own / "venv").unlink(missing_ok=True)
        (self._own / "venv").symlink_to(prefix)

    def _install_further(self, call: Callable[..., Any]) -> None:
        """Add what the backend asks for. It is asked again only when its settings have changed."""
        settings = {
            name: own for name, own in self.source.digests.items() if _SETTINGS.fullmatch(name)
        }
        key = cache.key(
            "build-requirements", settings, self.table, _shaping(), os.environ.get("PATH")
        )
        if (further := cache.recall("listings", key, list[str])) is None:
            cache.remember("listings", key, further := call("get_requires_for_build_wheel"))
        if further:
            self._install(
                _resolved(self.source, self.table.python, [*self.system["requires"], *further])
            )


def _pyproject(source: Source) -> dict[str, Any]:
    if "pyproject.toml" not in source.digests:
        return {}
    try:
        return tomllib.loads(source.file("pyproject.toml").decode("utf-8-sig"))
    except ValueError as error:
        raise BuildFailed(
            f"The pyproject.toml of {source.title} cannot be read: {error}."
        ) from None


def _resolved(source: Source, python: str, requirements: Sequence[str]) -> Table:
    try:
        return resolve(Request(python, tuple(requirements), wheels_only=False))
    except InvalidRequirement as error:
        raise BuildFailed(
            f"{source.title} has a build requirement that is not valid:\n{error}"
        ) from None


def _shaping() -> dict[str, str]:
    more = os.environ.get(_MORE_VARIABLES, "").replace(",", " ").split()
    return {
        name: value
        for name, value in os.environ.items()
        if _SHAPING.fullmatch(name) or name in more
    }


def _own_compilers() -> dict[str, list[str]]:
    """The command of each compiler that this machine has, without any cache of the user's."""
    path = os.pathsep.join(each for each in os.get_exec_path() if not _LAUNCHER.fullmatch(each))
    found = {}
    for variable, usual in _COMPILERS.items():
        words = [w for w in shlex.split(os.environ.get(variable, "")) if not _LAUNCHER.fullmatch(w)]
        if program := shutil.which(words[0] if words else usual, path=path):
            found[variable] = [os.path.abspath(program), *words[1:]]
        elif words:
            raise BadInput(f"{variable} names {words[0]}, which is not there. Correct or unset it.")
    return found


def _compilers() -> dict[str, list[str]]:
    """This machine's compilers or, if it has none for C, conda-forge's."""
    if "CC" in (own := _own_compilers()):
        return own
    version = request.DEFAULT_VERSIONS["gcc"]
    prefix = conda.for_bundling("compilers", [f"gcc {version}.*", f"gxx {version}.*"])
    return {"CC": [str(prefix / "bin/gcc")], "CXX": [str(prefix / "bin/g++")]}


@functools.cache
def _recipe(script: str) -> dict[str, Any]:
    return runpy.run_path(str(condabuild.recipes() / "wheel" / f"{script}.py"))
