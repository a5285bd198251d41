"""What `lost-feature` finds by comparing the files of two wheels: Python code and data."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from wheelgap.gate.rule import listed
from wheelgap.introspect.python_code import PythonCode
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import installed_path, module_name

_NOT_FOR_USERS = re.compile(
    r"/(tests?|testdata|fixtures|docs?|examples?|benchmarks?|\.[^/]+|[^/]+\.dist-info)/"
)
_SUBPACKAGE = re.compile(r"([^/]+)/([^/_][^/]*)/__init__\.py")
# Code, which other rules follow; and sources and prose, which are often dropped on purpose.
_NOT_DATA = re.compile(
    r"\.(py[cxi]?|px[di]|so[\d.]*|a|[ch](c|h|pp|xx)?|rs|f(90)?|in|tp|md|rst)$"
    r"|(^|/)(\.|licen[sc]e|copying|notice|readme|authors|change|cmakelists|meson\.)[^/]*$",
    re.I,
)


class Files:
    """The files of an earlier and a later wheel, by where they are installed."""

    def __init__(self, old: Path, new: Path) -> None:
        self._new = Archive(new)
        self._before, self._after = (
            {installed_path(member.filename) for member in archive.members}
            for archive in (Archive(old), self._new)
        )

    def lost_all_python(self, package: str) -> bool:
        """Whether a package had an `__init__.py`, and now holds no Python file at all."""
        inside = [file for file in self._after if file.startswith(f"{package}/")]
        kept = any(file.endswith((".py", ".pyc")) or "/__init__." in file for file in inside)
        return bool(inside) and f"{package}/__init__.py" in self._before and not kept

    def lost_modules(self) -> Iterator[str]:
        """The Python modules that are gone, other than tests and whole public packages."""
        lost = [
            name
            for name in filter(None, (module_name(f) for f in self._before if f.endswith(".py")))
            if name not in self._modules and not {"test", "tests"} & set(name.split("."))
            if name.partition(".")[0] in self._packages or name.startswith("_")
        ]
        if lost:
            yield f"the module{'s' * (len(lost) > 1)} {listed(sorted(lost))}"

    def lost_subpackages(self) -> Iterator[str]:
        """The public packages, directly inside a remaining one, that are wholly gone."""
        found = (_SUBPACKAGE.fullmatch(file) for file in self._before)
        names = (f"{each[1]}.{each[2]}" for each in found if each and each[1] in self._packages)
        left = {".".join(name.split(".")[:2]) for name in self._modules}
        lost = [
            n for n in names if n not in left and not _NOT_FOR_USERS.search(f"/{n.split('.')[1]}/")
        ]
        if lost:
            yield f"the package{'s' * (len(lost) > 1)} {listed(sorted(lost))}"

    def lost_data_in_use(self) -> Iterator[str]:
        """The data files that are gone, though the later wheel's Python code still names them."""
        yield from _data_files(self._still_named)

    def lost_kinds_of_data(self) -> Iterator[str]:
        """The other data files that are gone with all of their suffix in their folder.

        One among several that remain, or one that another replaces, is ordinary change.
        """
        kept = set(map(_kind, self._after))
        others = [file for file in self._lost_data if file not in self._still_named]
        yield from _data_files([file for file in others if _kind(file) not in kept])

    @cached_property
    def _modules(self) -> set[str]:
        return set(filter(None, map(module_name, self._after)))

    @cached_property
    def _packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self._modules}

    @cached_property
    def _lost_data(self) -> list[str]:
        """The data files that a remaining package lost. One that only moved is not lost."""
        moved = set(map(posixpath.basename, self._after - self._before))
        return sorted(
            file
            for file in self._before - self._after
            if file.partition("/")[0] in self._packages and not file.endswith("/")
            if not _NOT_DATA.search(file) and not _NOT_FOR_USERS.search(file)
            if posixpath.basename(file) not in moved
        )

    @cached_property
    def _still_named(self) -> list[str]:
        # A name with no suffix, or one that another file has too, may stand for something else.
        others = set(map(posixpath.basename, self._after))
        names = {posixpath.basename(file) for file in self._lost_data} - others
        quoted = list(PythonCode(self._new).quoted_among({name for name in names if "." in name}))
        # Code elsewhere in the package may well download a file of that name.
        return [
            file
            for file in self._lost_data
            if any(
                name == posixpath.basename(file) and _lies_above(by, file) for name, by in quoted
            )
        ]


def _lies_above(code: str, data: str) -> bool:
    """Whether the code is in the data's folder, or in one that holds that."""
    return data.startswith(posixpath.join(posixpath.dirname(installed_path(code)), ""))


def _kind(file: str) -> tuple[str, str]:
    return posixpath.dirname(file), posixpath.splitext(file)[1]


def _data_files(files: list[str]) -> Iterator[str]:
    if files:
        yield f"the data file{'s' * (len(files) > 1)} {listed(files)}"
