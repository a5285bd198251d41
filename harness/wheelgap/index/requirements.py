"""What a wheel holds, and what it says that it needs in order to run."""

import copy
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from wheelgap.errors import BadInput, did_you_mean
from wheelgap.index import pythons, wheel_choice
from wheelgap.wheelfile import dist_info
from wheelgap.wheelfile.archive import Archive

_LIBRARY = re.compile(r"\.so(\.\d+)*$")


@dataclass(frozen=True)
class Needs:
    """What it takes to install and import one wheel."""

    project: str  # the distribution's name, normalised
    version: str
    file_name: str  # the name that installers accept, whatever the file is called now
    module: str | None  # the top-level module that the wheel exists for
    modules: dict[str, str]  # each module's file below site-packages, and its dotted name
    libraries: frozenset[str]  # the file names of its shared libraries
    tags: frozenset[tags.Tag]
    requires_python: str
    requirements: tuple[Requirement, ...]
    extras: tuple[str, ...] = ()  # those that it provides, normalised

    def fits(self, python: str) -> bool:
        """Whether the wheel installs on this machine, in a Python such as "3.8"."""
        is_admitted = pythons.is_admitted(python, self.requires_python)
        return is_admitted and wheel_choice.audiences(python)[0].accepts(self.tags)

    def on(self, python: str, extras: Iterable[str] = ()) -> list[Requirement]:
        """Its requirements on a Python, with some extras and with those that they ask for."""
        asked = set(extras)
        while True:
            found = applying(self.requirements, python, asked)
            own = [each for each in found if canonicalize_name(each.name) == self.project]
            if not (more := {extra for each in own for extra in each.extras} - asked):
                return found
            asked |= more

    def checked_extras(self, typed: Iterable[str]) -> tuple[str, ...]:
        """The extras, normalised. Raises `BadInput` for one that the wheel does not provide."""
        found = tuple(sorted({canonicalize_name(each) for each in typed}))
        for extra in found:
            if extra not in self.extras:
                hint = did_you_mean(extra, self.extras) if self.extras else "It has none."
                raise BadInput(f"{self.project} {self.version} has no extra '{extra}'. {hint}")
        return found


def applying(
    requirements: Iterable[Requirement], python: str, extras: Iterable[str] = ()
) -> list[Requirement]:
    """Those that hold on a Python such as "3.8" when `extras` are asked for, less their markers."""
    release = pythons.release(python)
    context = {"python_version": release, "python_full_version": f"{release}.99"}
    contexts = [context | {"extra": extra} for extra in ("", *extras)]
    found = [
        copy.copy(each)
        for each in requirements
        if not each.marker or any(map(each.marker.evaluate, contexts))
    ]
    for each in found:
        each.marker = None
    return found


def read(wheel: Path) -> Needs:
    """What a wheel holds and needs. Raises `BadInput` for a file that installers would refuse."""
    info = dist_info.DistInfo(Archive(wheel))
    try:
        return _needs(info)
    except ValueError as error:
        raise BadInput(f"{wheel} is not a usable wheel ({error}). Give a .whl file.") from None


def _needs(info: dist_info.DistInfo) -> Needs:
    if not info.has("METADATA"):
        raise ValueError("it has no METADATA")
    if not (info.tags and info.name and info.version):
        raise ValueError("it declares no name, version or tag")
    parsed = {line: dist_info.parse_requirement(line) for line in info.requires_dist}
    if wrong := [line for line in parsed if not parsed[line]]:
        raise ValueError(f"the requirement '{wrong[0][:200]}' cannot be parsed")
    project = re.sub(r"[^A-Za-z0-9]+", "_", info.name).lower()
    version = re.sub(r"[^\w.+!]", "_", info.version)
    compressed = "-".join(
        ".".join(sorted({getattr(tag, part) for tag in info.tags}))
        for part in ("interpreter", "abi", "platform")
    )
    files = list(map(dist_info.installed_path, info.members))
    modules = {file: name for file in files if (name := dist_info.module_name(file))}
    return Needs(
        project=canonicalize_name(project),
        version=info.version,
        file_name=f"{project}-{version}-{compressed}.whl",
        module=_main_module(project, set(modules.values()), files),
        modules=modules,
        libraries=frozenset(file.rpartition("/")[2] for file in files if _LIBRARY.search(file)),
        tags=info.tags,
        requires_python=info.requires_python,
        requirements=tuple(filter(None, parsed.values())),
        extras=tuple(map(canonicalize_name, info.extras)),
    )


def _main_module(project: str, modules: set[str], files: list[str]) -> str | None:
    """The top-level name that the project is called after, or else the one with most files."""
    sizes = Counter(file.partition("/")[0] for file in files)

    def rank(module: str) -> tuple[bool, int]:
        return project.startswith(module.lower()), sizes[module]

    return max(sorted(filter(str.isidentifier, modules)), key=rank, default=None)
