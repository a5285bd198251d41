"""What every route offers and returns."""

import abc
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from wheelgap.matrix.model import Cell
from wheelgap.system import machine
from wheelgap.wheelfile.dist_info import RECORD_OF_INPUTS as RECORD_OF_INPUTS

if TYPE_CHECKING:
    from wheelgap.builders.availability import Catalogue
    from wheelgap.builders.condabuild import Package
    from wheelgap.system.devices import Accelerator

LARGEST_RECORD_BYTES = 1 << 20


@dataclass(frozen=True)
class BuiltWheel:
    cell: str
    path: Path
    sha256: str
    cached: bool


@dataclass(frozen=True)
class Failure:
    """A cell that gave no wheel. The reason ends with the path of the log, if there is one."""

    cell: str
    reason: str


@dataclass(frozen=True)
class Cost:
    """A rough price of one piece of work: time that more cores divide, time that they do not."""

    core_seconds: float = 0
    seconds: float = 0
    megabytes: float = 0

    def wall_seconds(self) -> float:
        return self.seconds + self.core_seconds / machine.core_count()


class Builder(abc.ABC):
    """What a route does with its cells. `matrix.projects.Route` names one of these."""

    @abc.abstractmethod
    def build(self, cell: Cell) -> BuiltWheel:
        """The cell's wheel, from the cache if it is there."""

    @abc.abstractmethod
    def pending(self, cell: Cell) -> dict[str, Cost]:
        """The work that the cache lacks, under names that are equal where cells share it."""

    def check(self, cell: Cell, catalogue: "Catalogue", *, here: bool) -> None:
        """Refuse a cell that is not cached, and would fail for want of a release or a tool.

        `here` says that it will be built on this machine. The core checks the axes that name a
        conda-forge package.
        """
        return

    def open_requirement(self, cell: Cell) -> str | None:
        """For a published wheel whose Python the cell leaves open, its requirement."""
        return None

    def packages(self, cell: Cell) -> list["Package"]:
        """The conda packages that are compiled for the cell, in that order."""
        return []

    def shared(self, cell: Cell) -> list["Package"]:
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

    def prefers_gpu_worker(self, cell: Cell) -> bool:
        """Whether the build needs tools that are likeliest to be where the GPUs are."""
        return False

    def check_gpus(self, cell: Cell, gpus: Sequence["Accelerator"]) -> None:
        """Raise `EnvironmentLacks` if the wheel is known, before any download, not to fit them."""
        return

    def runnable(self, path: Path) -> Path | None:
        """For a route that builds in place: a wheel that runs this tree, library or wheel.

        None if the file needs no packing by this route.
        """
        return None
