"""The base classes of a route's builder, and the place of built wheels in the cache."""

import abc
import functools
import importlib
from collections.abc import Callable, Hashable, Sequence
from importlib import metadata
from pathlib import Path
from typing import ClassVar

from wheelgap import cache
from wheelgap.builders import condabuild, pins
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.condabuild import CondaPackage
from wheelgap.builders.draft import TOOLS, WheelDraft
from wheelgap.builders.model import BuiltWheel, Cost
from wheelgap.introspect import runtimes
from wheelgap.matrix import Cell
from wheelgap.system.devices import Accelerator

_KIND = "wheels"
# The parts of the core that read, change, write or verify a wheel's bytes.
_CORE = (
    "wheelgap.builders",
    "wheelgap.environments.conda",  # chooses the licences and the pins that a wheel holds
    "wheelgap.introspect",
    "wheelgap.wheelfile",
)


class Builder(abc.ABC):
    """What a route does with its cells. `matrix.projects.Route` names one of these."""

    @abc.abstractmethod
    def build(self, cell: Cell) -> BuiltWheel:
        """The cell's wheel, from the cache if it is there."""

    @abc.abstractmethod
    def pending(self, cell: Cell) -> dict[str, Cost]:
        """The work that the cache lacks, under names that are equal where cells share it."""

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        """Refuse a cell that is not cached, and would fail for want of a release or a tool.

        `here` says that it will be built on this machine. The core checks the axes that name a
        conda-forge package.
        """
        return

    def open_requirement(self, cell: Cell) -> str | None:
        """For a published wheel whose Python the cell leaves open, its requirement."""
        return None

    def packages(self, cell: Cell) -> list[CondaPackage]:
        """The conda packages that are compiled for the cell, in that order."""
        return []

    def shared(self, cell: Cell) -> list[CondaPackage]:
        """Those of its packages that other cells may be built against too, in that order."""
        return []

    def build_shared(self, cell: Cell) -> None:
        """Put the shared packages into the cache."""
        return

    def affinity(self, cell: Cell) -> Hashable:
        """Equal for cells whose shared packages are quicker to build on one worker."""
        return None

    def shipment(self, cell: Cell) -> dict[str, Path]:
        """For each of the cell's paths, one file that can take its place on another machine."""
        return cell.files

    def prefers_accelerator_worker(self, cell: Cell) -> bool:
        """Whether the build needs tools that are likeliest to be where the accelerators are."""
        return False

    def check_accelerators(self, cell: Cell, found: Sequence[Accelerator]) -> None:
        """Raise `EnvironmentLacks` if the wheel is known, before any download, not to fit them."""
        return

    def recognises(self, path: Path) -> bool:
        """For a route that builds in place: whether a folder or file is a build of its project."""
        return False

    def runnable(self, path: Path) -> Path:
        """A wheel that runs a build which `recognises` accepts, packed as quickly as can be."""
        return path


class CachedBuilder(Builder):
    """A builder that makes its wheels, and keeps them in the cache.

    A wheel is made again when its `inputs` change, or the version of a tool, or the code of the
    builder's own plug-in or of the core that handles wheels. Comments and docstrings do not count.
    """

    # The distributions that shape the wheel's bytes, besides those that every build uses.
    tools: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def inputs(self, cell: Cell) -> Sequence[object]:
        """JSON data that changes with anything that the cell's wheel is made from."""

    @abc.abstractmethod
    def make(self, cell: Cell, draft: WheelDraft) -> None:
        """Fill the empty draft, pack it and verify it. If this raises, nothing is kept."""

    @abc.abstractmethod
    def work(self, cell: Cell) -> dict[str, Cost]:
        """As `pending`, for a cell whose wheel is not in the cache."""

    def has_inputs(self, cell: Cell) -> bool:
        """Whether `inputs` can answer without a download."""
        return True

    def build(self, cell: Cell) -> BuiltWheel:
        def make(folder: Path) -> None:
            log = cache.new_log(folder.name)
            with cache.scratch() as scratch:
                self.make(cell, WheelDraft(cell, scratch, folder, log, self.tools))

        return cached_wheel(cell.id, self._key(cell), make)

    def pending(self, cell: Cell) -> dict[str, Cost]:
        is_cached = self.has_inputs(cell) and cache.find(_KIND, self._key(cell))
        return {} if is_cached else self.work(cell)

    def _key(self, cell: Cell) -> str:
        modules = tuple(each.__module__ for each in type(self).__mro__ if issubclass(each, Builder))
        made_by = maker(modules, self.tools)
        return cache.key(cell.id, cell.project, *self.inputs(cell), made_by, *pins.key())


def cached_wheel(cell_id: str, key: str, make: Callable[[Path], object]) -> BuiltWheel:
    """The wheel under a key. On a miss, `make` writes it into the folder that it is given."""
    cached = cache.find(_KIND, key) is not None
    (path,) = cache.entry(_KIND, key, make).glob("*.whl")
    return BuiltWheel(cell_id, path, cache.sha256(path), cached)


@functools.cache
def maker(modules: tuple[str, ...] = (), tools: tuple[str, ...] = ()) -> list[object]:
    """A cache key's part for what makes a wheel: the core, these modules' plug-ins, and tools."""
    return [
        cache.code_digest(code_of(modules)),
        condabuild.recipe_sha256("licences"),
        runtimes.left_out(),
        *map(metadata.version, (*tools, *TOOLS)),
    ]


def code_of(modules: Sequence[str]) -> set[Path]:
    """The Python files of the core that handles wheels, and of each module's whole plug-in."""
    files = set()
    for name in {*_CORE, *map(_plugin_of, modules)}:
        file = Path(str(importlib.import_module(name).__file__))
        files |= set(file.parent.rglob("*.py")) if file.stem == "__init__" else {file}
    return files


def _plugin_of(module: str) -> str:
    """The package that holds a module: a stranger's, a built-in plug-in, or one of the core's."""
    parts = module.split(".")
    depth = 1 if parts[0] != "wheelgap" else 3 if parts[1] == "plugins" else 2
    # A namespace has no file, and is shared with other distributions.
    while not importlib.import_module(".".join(parts[:depth])).__file__:
        depth += 1
    return ".".join(parts[:depth])
