"""Keeps a suite's imports on the side's packages, whatever the suite does to `sys.path`.

pytest puts the project's folder first on the path, and so do many a conftest.py and `pythonpath`.
So it is the finder of each of the user's folders that stands back, wherever the folder is placed.
"""

from __future__ import annotations

import os
import re
import sys
from importlib import machinery
from typing import Any

# What is the suite's own, even if the side has installed something of that name.
_TEST_CODE = re.compile(r"conftest|_?tests?|(asv_)?bench(mark)?s?|(test|bench)_\w*|\w*_test")
_STANDARD = (machinery.BuiltinImporter, machinery.FrozenImporter, machinery.PathFinder)


class Imports:
    """The process works in `copy`, which stands for the user's folder `original`.

    `guarded` are the project's own top-level names, which only the side may supply. `package` is
    the folder of the project's package, if the suite lies inside it.
    """

    def __init__(self, copy: str, original: str, guarded: list[str], package: str | None) -> None:
        self._copy, self._original, self._guarded = copy, original, set(guarded)
        self._package = package and os.path.join(copy, package)
        self._own = [way(p) for p in sys.path for way in (os.path.abspath, os.path.realpath)]
        stdlib = os.path.realpath(os.path.dirname(os.__file__))
        self._sites = [p for p in sys.path if os.path.realpath(p) != stdlib]
        self._finders = [each for each in sys.meta_path if each not in _STANDARD]

    def guard(self) -> None:
        """Take effect, for every folder that has not been searched yet."""
        sys.path_hooks.insert(0, self._finder)

    def side_has(self, name: str) -> bool:
        """Whether the side has installed a top-level module, editable installs included."""
        return bool(machinery.PathFinder.find_spec(name, self._sites)) or any(
            each.find_spec(name, None) for each in self._finders if hasattr(each, "find_spec")
        )

    def original(self, path: str) -> str:
        """The user's own path for one in the copy."""
        return self._original + path[len(self._copy) :] if _is_in(path, self._copy) else path

    def as_the_users(self, imported: dict[str, Any]) -> dict[str, Any]:
        """What a worker has imported, by the user's paths, less the user's test code."""
        modules = {
            name: self.original(file)
            for name, file in imported["modules"].items()
            if not any(map(_TEST_CODE.fullmatch, name.split("."))) or self._is_the_sides(file)
        }
        path = list(dict.fromkeys(map(self.original, imported["path"])))
        return {**imported, "modules": modules, "path": path}

    def _is_the_sides(self, path: str) -> bool:
        """By the innermost known folder that holds it: an environment may lie in the project."""
        around = [p for p in (*self._own, self._copy, self._original) if _is_in(path, p)]
        return max(around, key=len, default=None) in self._own

    def _finder(self, entry: str) -> Any:
        folder = os.path.abspath(entry)
        if not os.path.isdir(folder):
            raise ImportError("not a folder")
        if not self._is_the_sides(folder):
            return _UsersFinder(entry, self)
        if self._package:
            return _SidesFinder(entry, self)
        raise ImportError("left to Python's own finder")


class _UsersFinder(machinery.FileFinder):
    """Finds nothing that the side has, and leaves no bytecode."""

    def __init__(self, folder: str, imports: Imports) -> None:
        class Loader(machinery.SourceFileLoader):
            def get_code(self, fullname: str) -> Any:
                # Under the user's own path, tracebacks and profiles are alike on both sides.
                return self.source_to_code(self.get_data(self.path), imports.original(self.path))

        super().__init__(folder, *_loaders(Loader))
        self._imports = imports

    def find_spec(self, fullname: str, target: Any = None) -> Any:
        spec = super().find_spec(fullname, target)
        if not spec or "." in fullname or _TEST_CODE.fullmatch(fullname):
            return spec
        if self._imports.side_has(fullname):
            return None
        if fullname in self._imports._guarded and spec.loader:
            raise ImportError(
                f"This side has not installed {fullname}, and the sources in "
                f"{self._imports.original(os.path.abspath(self.path))} must not stand in for it. "
                "Install it there, or choose another side."
            )
        return spec


class _SidesFinder(machinery.FileFinder):
    """For a suite inside the package: the package is the side's, and its tests are the user's."""

    def __init__(self, folder: str, imports: Imports) -> None:
        super().__init__(folder, *_loaders(machinery.SourceFileLoader))
        self._imports = imports

    def find_spec(self, fullname: str, target: Any = None) -> Any:
        package = str(self._imports._package)
        top, *inner = fullname.split(".")
        spec = None
        if top == os.path.basename(package) and inner and _TEST_CODE.fullmatch(inner[-1]):
            finder = _UsersFinder(os.path.join(package, *inner[:-1]), self._imports)
            spec = finder.find_spec(fullname, target)
        return spec or super().find_spec(fullname, target)


def _loaders(for_source: Any) -> list[Any]:
    return [
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (for_source, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    ]


def _is_in(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)
