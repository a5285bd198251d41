"""Differences in the inputs of two builds. Each is swapped by building the cell between them."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wheelgap import builders, cache
from wheelgap.causes.difference import A, Difference, Edit, Sides, Swap, Value
from wheelgap.causes.model import Offer
from wheelgap.errors import BadInput, WheelgapError
from wheelgap.introspect.signatures import families, import_names
from wheelgap.matrix import Cell
from wheelgap.matrix.axes import shown


def find(sides: Sides) -> Iterator[Difference]:
    """A difference for each axis that differs, if wheelgap built both wheels by one route."""
    for key, cells, between in _neighbours(sides):
        axis = cells[A].definition.axis[key]
        a, b = (shown(cell.value(key)) if cell.value(key) else axis.unset for cell in cells)
        component = _component(cells[sides.slow], key)
        yield Difference(
            f"input:{key}",
            "input",
            component,
            f"the build's `{axis.name}`",
            (Value(a), Value(b)),
            (f"Build with `{axis.name}: {a}`", f"Build with `{axis.name}: {b}`"),
            functools.partial(_built, sides.slow, between),
        )


def offers(sides: Sides) -> tuple[Offer, ...]:
    """The builds that would tell the inputs apart, where there are several and they can be had."""
    try:
        found = [
            Offer(_component(cells[sides.slow], key), cell.id, cost.wall_seconds(), cost.megabytes)
            for key, cells, cell in _neighbours(sides)
            for cost in [builders.cost([cell])]
        ]
    except WheelgapError:  # the index lacks a source, or is out of reach
        return ()
    return tuple(found) if len(found) > 1 else ()


def _neighbours(sides: Sides) -> Iterator[tuple[str, tuple[Cell, Cell], Cell]]:
    """Each input that differs, both sides' cells, and the slower's cell with the other's input."""
    a, b = (_cell(side.wheel) for side in sides.settings)
    if not a or not b or (a.project, a.route) != (b.project, b.route):
        return
    slow, fast = (a, b) if sides.slow == A else (b, a)
    keys = [key for key in a.definition.axis if a.value(key) != b.value(key)]
    cells = [_named(slow.replaced(**{key: fast.value(key)})) for key in keys]
    try:
        for cell in cells:
            cell.check()
    except BadInput:
        return
    yield from ((key, (a, b), cell) for key, cell in zip(keys, cells, strict=True))


def _cell(wheel: Path) -> Cell | None:
    """The cell in a wheel's record, if that is all that it takes to build it, and is safe to."""
    # The record holds none of the user's paths, so a cell that had one no longer has its name.
    if not (cell := builders.cell_of(wheel)) or _named(cell).id != cell.id:
        return None
    axes = cell.definition.axis
    is_harmless = all(axes[key].is_harmless(value) for key, value in cell.values.items())
    return cell if is_harmless or wheel.is_relative_to(cache.location("wheels")) else None


def _named(cell: Cell) -> Cell:
    return cell.replaced(variant=cell.definition.variant(cell.values))


def _component(cell: Cell, key: str) -> str:
    axis, value = cell.definition.axis[key], cell.value(key)
    if axis.library and value:
        return axis.library(value).component
    is_known = key == "python" or any(key in family.members for family in families.known())
    return key if is_known else import_names.package(cell.project)


def _built(at: int, cell: Cell) -> list[Swap]:
    """The build itself fails unless its wheel shows that each input took effect."""
    builders.check_available([cell])
    wheel = builders.build(cell).path
    return [(Edit(at, lambda side: replace(side, wheel=wheel, python=cell.runs_on)),)]
