"""Cells to wheels. Each function hands a cell to the builder of its route."""

import contextlib
import functools
import pkgutil
from collections.abc import Iterable
from pathlib import Path

from wheelgap.builders import condabuild
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.base import Builder
from wheelgap.builders.condabuild import CondaPackage
from wheelgap.builders.model import BuiltWheel, Cost, Failure, record_of_inputs
from wheelgap.cache import failure_reasons
from wheelgap.errors import BadInput
from wheelgap.matrix import Cell
from wheelgap.system import progress, records

_UNREADABLE = (OSError, ValueError, LookupError, TypeError, BadInput)


def builder(cell: Cell) -> Builder:
    """The builder of a cell's route."""
    return named(cell.way.builder)


@functools.cache
def named(name: str) -> Builder:
    """The builder that a route names as "module:NAME". It is imported on first use."""
    found = pkgutil.resolve_name(name)
    assert isinstance(found, Builder)
    return found


def check_available(cells: Iterable[Cell], *, here: bool = True) -> None:
    """Refuse versions that are not published, and files that will not do, before any build starts.

    `here` says that the builds run on this machine, which must then have their tools.
    """
    condabuild.jobs()  # refuses a mistyped setting
    catalogue = Catalogue()
    with progress.step("Checking that the versions are published"):
        # Asking whether a cell is cached also checks the user's files.
        for cell in [cell for cell in cells if not is_cached(cell)]:
            builder(cell).check(cell, catalogue, here=here)
            catalogue.expect_conda_packages(cell)


def build(cell: Cell) -> BuiltWheel:
    """The cell's wheel, from the cache if it is there. Raises a `WheelgapError` with the fix."""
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
    """Whether `build` would take no work."""
    return not builder(cell).pending(cell)


def packages(cell: Cell) -> list[CondaPackage]:
    """The conda packages that are compiled for a cell, in that order."""
    return builder(cell).packages(cell)


def shared(cell: Cell) -> tuple[str, ...]:
    """The cache's keys of the packages that other cells may be built against too."""
    return tuple(package.key for package in builder(cell).shared(cell))


def build_shared(cell: Cell) -> None:
    """Put the packages that `shared` names into the cache."""
    builder(cell).build_shared(cell)


def shipment(cell: Cell) -> dict[str, Path]:
    """For each of the cell's paths, one file that can take its place on another machine."""
    return builder(cell).shipment(cell)


def cell_of(wheel: Path) -> Cell | None:
    """The cell that a wheel was built for, from the record inside it."""
    with contextlib.suppress(*_UNREADABLE):
        return records.convert(record_of_inputs(wheel)["values"], Cell)
    return None


def relinked_from(wheel: Path) -> str | None:
    """The hash of the published wheel that a built one was made from, if it was."""
    with contextlib.suppress(*_UNREADABLE):
        if (cell := cell_of(wheel)) and cell.way.alters_published:
            return str(record_of_inputs(wheel)["inputs"][0]["sha256"])
    return None


def cost(cells: Iterable[Cell]) -> Cost:
    """About what the cells will take to build, given what the cache holds."""
    work = {name: c for cell in cells for name, c in builder(cell).pending(cell).items()}
    return Cost(
        sum(piece.core_seconds for piece in work.values()),
        sum(piece.seconds for piece in work.values()),
        sum(piece.megabytes for piece in work.values()),
    )
