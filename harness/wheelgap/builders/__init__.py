"""Cells to wheels. Each function hands a cell to the builder of its route."""

import contextlib
import functools
import json
import pkgutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wheelgap.builders import build_jobs
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.model import (
    LARGEST_RECORD_BYTES,
    RECORD_OF_INPUTS,
    Builder,
    BuiltWheel,
    Cost,
    Failure,
)
from wheelgap.cache import failure_reasons
from wheelgap.errors import BadInput
from wheelgap.matrix import Cell, projects
from wheelgap.system import progress, records
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import DistInfo

if TYPE_CHECKING:
    from wheelgap.builders.condabuild import Package

_UNREADABLE = (OSError, ValueError, LookupError, TypeError, BadInput)


def builder(cell: Cell) -> Builder:
    return _resolved(cell.way.builder)


@functools.cache
def _resolved(name: str) -> Builder:
    found = pkgutil.resolve_name(name)
    assert isinstance(found, Builder)
    return found


def check_available(cells: Iterable[Cell], *, here: bool = True) -> None:
    """Refuse versions that are not published, and files that will not do, before any build starts.

    `here` says that the builds run on this machine, which must then have their tools.
    """
    build_jobs.count()  # refuses a mistyped setting
    catalogue = Catalogue()
    with progress.step("Checking that the versions are published"):
        # Asking whether a cell is cached also checks the user's files.
        for cell in [cell for cell in cells if not is_cached(cell)]:
            builder(cell).check(cell, catalogue, here=here)
            catalogue.expect_conda_packages(cell)


def build(cell: Cell) -> BuiltWheel:
    return builder(cell).build(cell)


def attempt(cell: Cell) -> BuiltWheel | Failure:
    """Build a cell among many, so that its failure costs only its own wheel."""
    try:
        return build(cell)
    except Exception as error:
        reason = failure_reasons.reason(error, cell.id)
        progress.note(f"{cell.id} failed: {reason}")
        return Failure(cell.id, reason)


def is_cached(cell: Cell) -> bool:
    return not builder(cell).pending(cell)


def packages(cell: Cell) -> list["Package"]:
    """The conda packages that are compiled for a cell, in that order."""
    return builder(cell).packages(cell)


def shared(cell: Cell) -> tuple[str, ...]:
    """The cache's keys of the packages that other cells may be built against too."""
    return tuple(package.key for package in builder(cell).shared(cell))


def build_shared(cell: Cell) -> None:
    builder(cell).build_shared(cell)


def shipment(cell: Cell) -> dict[str, Path]:
    """For each of the cell's paths, one file that can take its place on another machine."""
    return builder(cell).shipment(cell)


def runnable(path: Path) -> Path:
    """A wheel that runs a build of the user's. A project may pack a built tree or a library."""
    names = dict.fromkeys(route.builder for route in projects.all_routes() if route.in_place)
    return next(filter(None, (_resolved(name).runnable(path) for name in names)), path)


def own_build(path: Path) -> Cell:
    """The cell for a path that was typed in place of an id."""
    project = projects.project()
    route = next(route for route in project.routes if route.in_place)
    variant = project.variant({"path": path.name})
    return Cell(route.name, path=str(path), variant=variant)


def cell_of(wheel: Path) -> Cell | None:
    """The cell that a wheel was built for, from the record inside it."""
    with contextlib.suppress(*_UNREADABLE):
        return records.convert(_record(wheel)["values"], Cell)
    return None


def relinked_from(wheel: Path) -> str | None:
    """The hash of the published wheel that a built one was made from, if it was."""
    with contextlib.suppress(*_UNREADABLE):
        if (cell := cell_of(wheel)) and cell.way.alters_published:
            return str(_record(wheel)["inputs"][0]["sha256"])
    return None


def _record(wheel: Path) -> Any:
    return json.loads(DistInfo(Archive(wheel)).text(RECORD_OF_INPUTS, LARGEST_RECORD_BYTES))


def cost(cells: Iterable[Cell]) -> Cost:
    """About what the cells will take to build, given what the cache holds."""
    work = {name: c for cell in cells for name, c in builder(cell).pending(cell).items()}
    return Cost(
        sum(piece.core_seconds for piece in work.values()),
        sum(piece.seconds for piece in work.values()),
        sum(piece.megabytes for piece in work.values()),
    )
