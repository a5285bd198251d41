"""A wheel installed as a user would have it, and what happens on importing it there."""

import ast
import contextlib
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgap import cache
from wheelgap.builders import installed
from wheelgap.environments import conda, creating, virtualenvs
from wheelgap.environments.creating import Environment
from wheelgap.environments.dependency_search import Resolution
from wheelgap.errors import ToolFailed
from wheelgap.gate import scope
from wheelgap.gate.rule import Subject
from wheelgap.gate.this_machine import supplied_by_machine
from wheelgap.index.pythons import OWN_PYTHON
from wheelgap.index.requirements import Needs
from wheelgap.system import process, progress
from wheelgap.wheelfile import dist_info

_DONE = "wheelgap: done"
_IMPORT = f"""
import os, sys
__import__(sys.argv[1])
fields = {{n: object.__getattribute__(m, "__dict__") for n, m in list(sys.modules.items())
          if isinstance(m, type(sys))}}
files = {{n: f["__file__"] for n, f in fields.items()
         if f.get("__name__") == n and isinstance(f.get("__file__"), str)}}
open(sys.argv[2], "w").write(ascii(files))
os.write(2, b"{_DONE}")
"""
_CHANGED = "wheelgap: floating-point mode changed by"
# The mode shows in subnormal results and operands, and in the direction of rounding. It is looked
# at whenever a module starts or finishes loading, and a change goes to the one that was running. A
# change that a later module undoes is forgotten.
_WATCH = f"""
import importlib._bootstrap as machinery, os, signal, struct, sys
def mode(least=sys.float_info.min, subnormal=5e-324, step=sys.float_info.epsilon):
    return struct.pack("4d", least / 2, subnormal * 1e300, 1 + step / 4, 1 - step / 8)
def look():
    changed[:] = (changed or loading[-1:]) if mode() != usual else []
def load(spec, plainly=machinery._load_unlocked):
    look()
    loading.append(spec.name)
    try:
        return plainly(spec)
    finally:
        look()
        loading.pop()
def watch(module):
    __import__(module)
    lines = ["", "{_DONE} " + module, *("{_CHANGED} " + name for name in changed), ""]
    os.write(2, os.fsencode(os.linesep.join(lines)))
usual, changed, loading, machinery._load_unlocked = mode(), [], [], load
"""
_WATCH_ONE = f"{_WATCH}watch(sys.argv[1])"
_WATCH_EACH = f"""{_WATCH}
for module in sys.argv[1:]:
    __import__(module.rpartition(".")[0].partition(".")[0] or "sys")
    if not os.fork():
        try:
            signal.alarm(20)
            watch(module)
        finally:
            os._exit(0)
    os.wait()
"""
NOT_PACKAGES = ("tests", "test", "docs", "examples", "scripts", "benchmarks")


@dataclass(frozen=True)
class Imported:
    """Why each extension module that fails does, and the modules that change the arithmetic."""

    failures: dict[str, str]
    changing_mode: tuple[str, ...]


def install(subject: Subject, needs: Needs, resolution: Resolution) -> Environment:
    """The wheel with exactly these dependencies. Raises `ToolFailed`."""
    own = resolution.python == OWN_PYTHON
    base = Path(sys.executable).resolve() if own else conda.python(resolution.python)
    prefix = virtualenvs.install(subject.target.path, needs, base, resolution.table)
    supplied = installed.libraries(subject.target.path)
    folders = (*supplied.folders, *_runtime_folders(subject))
    return Environment(
        prefix / "bin/python", prefix, resolution.table, needs, folders, supplied.notes
    )


def _runtime_folders(subject: Subject) -> tuple[Path, ...]:
    """The folders on the user's LD_LIBRARY_PATH that hold a runtime left to users, as MPI."""
    names = {
        needed.name
        for binary in subject.fingerprint.binaries
        for needed in binary.needed
        if needed.resolution == "external" and supplied_by_machine(needed.name)
    }
    folders = map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)))
    return tuple(each.absolute() for each in folders if any((each / n).exists() for n in names))


def failure(environment: Environment, module: str) -> str | None:
    """Why the wheel's own copy of a module does not import, if it does not."""
    assert environment.prefix and environment.wheel
    what = f"`import {module}`"
    with progress.step(f"Importing {module}"), cache.scratch() as folder:
        try:
            done = _python(environment, _IMPORT, [module, str(folder / "files")], what=what)
        except ToolFailed as error:
            return str(error).replace(f"{environment.prefix}/", "")
        if _DONE not in done.stderr:
            return f"{what} ends the interpreter."
        imported = ast.literal_eval((folder / "files").read_text())
    origins = virtualenvs.module_origins(environment.wheel, environment.prefix, imported)
    for name, path in origins.items():
        if path:
            shown = str(path).removeprefix(f"{environment.prefix.resolve()}/")
            return f"{what} loads {shown} in place of the wheel's own {name}."
    return None


def extension_modules(subject: Subject) -> list[str]:
    native = {binary.file for binary in scope.native(subject.fingerprint)}
    files = filter(native.__contains__, scope.modules(subject))
    return list(dict.fromkeys(filter(None, map(dist_info.module_name, files))))


def import_each(
    environment: Environment, working: Sequence[str], others: Sequence[str]
) -> Imported:
    """Import the `others`, which a lazy package would hide, and watch the floating-point mode.

    Each is imported in a forked child. Only those that fail there get a process of their own.
    Raises `ToolFailed` if a module imports only while it is not watched.
    """
    said, failures = "", {}
    modules = list(dict.fromkeys([*working, *others]))
    with contextlib.suppress(ToolFailed):
        said = _python(environment, _WATCH_EACH, modules, what="Importing").stderr
    for module in [each for each in modules if f"{_DONE} {each}\n" not in said]:
        if module not in working and (reason := failure(environment, module)):
            failures[module] = reason
        else:
            said += _python(environment, _WATCH_ONE, [module], what=f"`import {module}`").stderr
    return Imported(failures, tuple(dict.fromkeys(re.findall(rf"{_CHANGED} (\S+)", said))))


def within(needs: Needs, top: str) -> list[str]:
    """What to import for a top-level name. A namespace always imports, so its content stands in."""
    inside = [file for file in needs.modules if file.startswith(f"{top}/")]
    sources = [file.removesuffix(".py") for file in inside if file.endswith(".py")]
    if top in NOT_PACKAGES:
        return [top]
    packages = {name.removesuffix("__init__") for name in sources if name.endswith("/__init__")}
    outermost = [p for p in packages if not any(p != q and p.startswith(q) for q in packages)]
    chosen = outermost or [name for name in sources if not name.endswith("__main__")]
    return sorted(name.strip("/").replace("/", ".") for name in chosen) or [top]


def _python(
    environment: Environment, script: str, arguments: Sequence[str], what: str
) -> process.Finished:
    variables = environment.variables()
    del variables["GLIBC_TUNABLES"]  # a user's loader makes no exception for an executable stack
    return process.run(
        environment.command("-I", "-X", "faulthandler", "-c", script, *arguments),
        what=what,
        env=variables,
        cwd=environment.prefix,
        timeout=creating.IMPORT_SECONDS,
    )
