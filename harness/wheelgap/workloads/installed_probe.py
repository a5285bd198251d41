"""Says where an interpreter finds some modules, and which libraries they load.

Usage: installed_probe.py FILE find|import MODULE...

`import` also imports each extension module below them, since a package may load none by itself.
The answer goes into FILE as JSON, since libraries print to stdout. It is written again before each
import, so that a crash leaves what was known until then, and the name of the module that crashed.
"""

import ctypes
import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any

_NOT_IMPORTED = ("test", "tests")


def mapped() -> "set[str]":
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line.rstrip("\n").split(None, 5)[-1] for line in maps}
    return {path for path in paths if path.startswith("/") and ".so" in os.path.basename(path)}


def place(module: str) -> "str | None":
    """A package's folder, or a module's file. A folder without `__init__` is neither."""
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return None
    if not spec or not spec.origin or not os.path.isfile(spec.origin):
        return None
    return os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin


def extensions(package: str, root: str) -> "dict[str, str]":
    """The file of each extension module below a package, by the module's name."""
    found = {}
    for folder, children, files in os.walk(root):
        children[:] = sorted(c for c in children if c.isidentifier() and c not in _NOT_IMPORTED)
        for file in sorted(files):
            name, dot, rest = file.partition(".")
            is_library = name.startswith("lib") and rest == "so"
            if dot + rest in importlib.machinery.EXTENSION_SUFFIXES and not is_library:
                below = os.path.join(folder, name)[len(root) :].replace(os.sep, ".")
                found[package + below] = os.path.realpath(os.path.join(folder, file))
    return found


def watch_ctypes(modules: "list[str]", opened: "list[str]") -> None:
    """Keep the name of each library that code in these modules opens through ctypes."""
    original = ctypes.CDLL.__init__

    def watched(self: ctypes.CDLL, name: Any, *arguments: Any, **options: Any) -> None:
        frame, before = sys._getframe(1), mapped()
        while frame.f_back and frame.f_globals.get("__name__") == "ctypes":
            frame = frame.f_back
        original(self, name, *arguments, **options)
        caller = str(frame.f_globals.get("__name__")) + "."
        if caller.startswith(tuple(module + "." for module in modules)) and mapped() - before:
            opened.append(os.fsdecode(name))

    ctypes.CDLL.__init__ = watched  # type: ignore[method-assign]


def main(answer: str, action: str, *modules: str) -> None:
    # This script's folder is no part of the installation.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    opened: list[str] = []
    errors: dict[str, str] = {}
    watch_ctypes(list(modules), opened)
    places = {name: found for name, found in zip(modules, map(place, modules)) if found}
    compiled: dict[str, str] = {}
    for name, found in places.items():
        compiled.update(extensions(name, found))
    report: dict[str, Any] = {"path": sys.path, "places": places, "extensions": compiled}
    report.update(prefix=sys.prefix, version=sys.version, flags=sys.abiflags)

    def save(importing: "str | None") -> None:
        state = {"opened": opened, "errors": errors, "importing": importing}
        with open(answer, "w") as file:
            json.dump({**report, **state, "loaded": sorted(mapped())}, file)

    for name in [*places, *compiled] if action == "import" else []:
        is_within_broken = any(name.startswith(broken + ".") for broken in errors)
        if not is_within_broken and compiled.get(name) not in mapped():
            save(name)
            try:
                importlib.import_module(name)
            except (Exception, SystemExit) as failure:
                errors[name] = f"{type(failure).__name__}: {failure}"
    save(None)
    # A package's threads and exit handlers could otherwise keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
