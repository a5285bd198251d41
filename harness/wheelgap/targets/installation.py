"""`env:PYTHON`: an interpreter, and a package that is installed there."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from wheelgap import cache
from wheelgap.errors import BadInput
from wheelgap.introspect.model import Installed
from wheelgap.introspect.signatures import import_names
from wheelgap.system import process, progress

PREFIX = "env:"
_PROBE = Path(__file__).parents[1] / "workloads" / "installed_probe.py"
_HOW = "Name the package with --project NAME."


@dataclass(frozen=True)
class Installation:
    """A package as an interpreter imported it.

    `place` is its folder or its one module, `own` its compiled files, and `loaded` all the shared
    libraries of the process.
    """

    package: Installed
    place: Path
    own: tuple[Path, ...]
    loaded: tuple[Path, ...]


@dataclass(frozen=True)
class About:
    """An interpreter: its `version`, when and with what it was built, and where it imports from."""

    version: str
    build: str
    prefix: str
    path: list[str]


def interpreter(typed: str) -> Path:
    """The interpreter that `env:PYTHON` or `env:FOLDER` names. Raises `BadInput` if none."""
    from wheelgap.environments import creating

    named = os.path.expanduser(typed.removeprefix(PREFIX))
    # Not resolved: a virtual environment's interpreter is a link, and differs from where it leads.
    found = shutil.which(named) or (named and shutil.which(os.path.join(named, "bin/python")))
    if not found or not creating.is_interpreter(Path(found)):
        raise BadInput(f"'{typed}' names no Python. Write it as env:.venv/bin/python.")
    return Path(found).absolute()


def load(python: Path, project: str | None, matrix_file: Path | None) -> Installation:
    """Import a distribution with its extension modules, and see what that loads.

    With no `project`, it is the first that is installed of the matrix's and of those that
    the plug-ins know. Raises `BadInput` if there is none.
    """
    from wheelgap.targets import distributions

    names = [distributions.checked_name(project)] if project else _defaults(matrix_file)
    if found := _first_installed(python, names):
        return _imported(python, *found)
    if project:
        near = distributions.similar(project, about(python).path)
        hint = f"Did you mean --project {near}?" if near else "Install it there, or name another."
        raise BadInput(f"{python} has no package {project}. {hint}")
    guesses = (distributions.guessed_modules(name)[0] for name in names)
    if not (sought := " nor ".join(dict.fromkeys(guesses))):
        raise BadInput(f"{python} may hold many packages. {_HOW}")
    raise BadInput(f"{python} has neither {sought} installed. {_HOW}")


def has_default(python: Path, matrix_file: Path | None) -> bool:
    """Whether `load` finds a package there with no project named."""
    return bool(_first_installed(python, _defaults(matrix_file)))


def about(python: Path) -> About:
    """What an interpreter says of itself. Nothing that is installed there is imported."""
    seen = _probe(python, "find", [])
    version, _, build = seen["version"].partition(" ")
    return About(
        version + "t" * ("t" in seen["flags"]), build.strip(), seen["prefix"], seen["path"]
    )


def _first_installed(python: Path, names: list[str]) -> tuple[str, tuple[str, ...]] | None:
    """The first of these distributions that an interpreter has, with the modules to import."""
    from wheelgap.targets import distributions

    guesses = {name: distributions.guessed_modules(name) for name in names}
    seen = _probe(python, "find", [module for each in guesses.values() for module in each])
    for name in names:
        found = distributions.find(name, seen["path"])
        modules = found.modules if found else ()
        if modules := modules or tuple(m for m in guesses[name] if m in seen["places"])[:1]:
            return name, modules
    return None


def _defaults(matrix_file: Path | None) -> list[str]:
    from wheelgap import matrix

    has_matrix = matrix_file or matrix.DEFAULT_PATH.exists()
    named = [matrix.load(matrix_file).project] if has_matrix else []
    return list(dict.fromkeys([*named, *(each.name for each in import_names.known())]))


def _imported(python: Path, name: str, modules: tuple[str, ...]) -> Installation:
    from wheelgap.introspect import installations
    from wheelgap.introspect.loaded_libraries import Mapped
    from wheelgap.targets import distributions

    seen = _probe(python, "import", list(modules))
    places = {module: Path(place).resolve() for module, place in seen["places"].items()}
    if not places:
        raise BadInput(f"{python} lists {name}, but cannot find {modules[0]}. Install it again.")
    loaded = tuple(map(Path, seen["loaded"]))
    own = {
        file
        for file in loaded
        for module, place in places.items()
        if file.is_relative_to(place) or installations.belongs(file, module)
    }
    own |= set(filter(None, map(Mapped(loaded).find, seen["opened"])))
    # A broken installation can still be looked into, which is how one finds what it lacks.
    own |= set(map(Path, seen["extensions"].values()))
    for place in (places[module] for module in seen["errors"] if module in places):
        files = [place] if place.suffix == ".so" else place.glob("*.so*")
        own |= {file.resolve() for file in files}
    # An extension module that loads, but minds being imported out of turn, has shown its libraries.
    shown = {name for name, file in seen["extensions"].items() if file in seen["loaded"]}
    if errors := {name: error for name, error in seen["errors"].items() if name not in shown}:
        module, *others = errors
        more = f" (so do {len(others)} more of its modules)" if others else ""
        trouble = f"`import {module}` fails in {python}{more}: {errors[module]}"
        if not own:
            raise BadInput(trouble)
        progress.note(trouble)
    module, place = next(iter(places.items()))
    folder = place.parents[module.count(".")]
    package = distributions.describe(name, module, folder)
    return Installation(package, place, tuple(sorted(own)), loaded)


def _probe(python: Path, action: Literal["find", "import"], modules: list[str]) -> dict[str, Any]:
    """The answer of workloads/installed_probe.py, in which a crash counts as a failed import."""
    from wheelgap.environments import creating

    (environment,) = creating.for_wheels([python])
    assert isinstance(environment, creating.Environment)
    what = f"Importing from {python}"
    with cache.scratch() as folder, progress.step(what):
        answer = folder / "answer.json"
        done = process.run(
            environment.command(_PROBE, answer, action, *modules),
            what=what,
            env=environment.variables(),
            cwd=folder,
            timeout=creating.IMPORT_SECONDS,
            check=action == "find",
        )
        if not answer.exists():
            raise BadInput(f"{python} ended with status {done.returncode}. Check that it runs.")
        seen: dict[str, Any] = json.loads(answer.read_bytes())
    if crashed := seen["importing"]:
        ending = f"it ended Python with status {done.returncode}"
        seen["errors"] = {crashed: ending} | seen["errors"]
    return seen
