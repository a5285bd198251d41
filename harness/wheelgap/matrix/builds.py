"""The `builds` section: lists multiply into cells, less the excluded ones."""

import itertools
import math
import os
import re
from pathlib import Path
from typing import Any

from wheelgap.errors import did_you_mean
from wheelgap.matrix import axes, limits
from wheelgap.matrix.cell import Cell
from wheelgap.matrix.definitions import LONGEST_VARIANT, Distribution
from wheelgap.matrix.nodes import Node

OTHER_KEYS = ("name", "default", "exclude")
# An entry's `name`, which ends the ids of its cells.
VARIANT = r"[A-Za-z0-9]+([._-][A-Za-z0-9]+)*"

# For each axis, its values and the line of each.
_Grid = dict[str, dict[axes.Value, str]]


def example(project: Distribution) -> str:
    route, version = project.routes[0], project.axes[0]
    return (
        f"The smallest is `builds: [{{route: {route.name}, {version.name}: {version.example}}}]`."
    )


def read(
    section: Node, project: Distribution, folder: Path, named_at: str | None
) -> tuple[Cell, ...]:
    """The cells, in order. `named_at` is the line of the `project` key, if the matrix has one."""
    if not section.items():
        raise section.error(f"`builds` is empty. {example(project)}")
    hint = "" if named_at else f"For a project other than {project.name}, add `project: NAME`."
    cells: dict[str, Cell] = {}
    most_cells, most_characters = limits.cells(), limits.characters_of_cells()
    most_excluded = limits.excluded()
    for entry in section.items():
        _check_version_key(entry, project)
        fields = entry.fields("a build", (*project.axis, *OTHER_KEYS), ("route",), hint)
        grid = {key: a.values(fields[key]) for key, a in project.axis.items() if key in fields}
        count = math.prod(map(len, grid.values()))
        most_cells.add(count, entry)
        most_characters.add(
            sum(_characters(each) * count // len(each) for each in grid.values()), entry
        )
        excluded: set[tuple[axes.Value, ...]] = set()
        for exclude in fields["exclude"].items() if "exclude" in fields else ():
            matched = _narrowed(project, grid, exclude).values()
            most_excluded.add(math.prod(map(len, matched)), exclude)
            excluded.update(itertools.product(*matched))
        for cell in _expand(project, grid, excluded, fields, folder, named_at):
            first = cells.setdefault(cell.id, cell)
            if first is not cell and first != cell:
                raise entry.error(
                    f"Two different builds would have the id {cell.id} (see also "
                    f"{first.origins['route']}). Give each an entry with a `name` of its own."
                )
            # A cell listed twice runs by default if either entry says so.
            if (cell.default, cell.default_on_gpu) > (first.default, first.default_on_gpu):
                cells[cell.id] = cell
    return tuple(cells.values())


def _check_version_key(entry: Node, project: Distribution) -> None:
    """Refuse a version under the project's name, where that name cannot be a key."""
    if (key := project.axes[0].name) != project.name:
        for name, value in entry.entries("a build"):
            if name.value == project.name and all(_is_version(each) for each in value.items()):
                raise name.error(
                    f"'{project.name}' cannot be a key, so write its version under `{key}`."
                )


def _is_version(node: Node) -> bool:
    return isinstance(node.value, str) and bool(re.fullmatch(r"\d[\d.]*", node.value))


def _characters(values: dict[axes.Value, str]) -> int:
    return sum(len(axes.shown(value)) for value in values)


def _expand(
    project: Distribution,
    grid: _Grid,
    excluded: set[tuple[axes.Value, ...]],
    fields: dict[str, Node],
    folder: Path,
    named_at: str | None,
) -> list[Cell]:
    default, on_device = fields["default"].default() if "default" in fields else (True, False)
    name = _variant(fields["name"]) if "name" in fields else None
    cells = []
    for combination in itertools.product(*grid.values()):
        if combination not in excluded:
            chosen: dict[str, Any] = dict(zip(grid, combination, strict=True))
            origins = {axis: grid[axis][value] for axis, value in chosen.items()}
            origins |= {"project": named_at} if named_at else {}
            variant = project.variant(chosen)
            # A name only stands for paths and options, so that one wheel never has two ids.
            chosen["variant"] = variant and (name or variant)
            for key in filter(chosen.get, project.path_keys):
                chosen[key] = os.path.abspath(folder / os.path.expanduser(chosen[key]))
            chosen |= {"default": default, "default_on_gpu": on_device, "origins": origins}
            cells.append(Cell(project=project.name, **chosen))
            cells[-1].check()
    if not cells:
        raise fields["exclude"].error("The excludes leave this entry no cell. Remove one.")
    if name and not any(cell.variant for cell in cells):
        raise fields["name"].error(
            "`name` stands in the id for paths and options, and this entry has none. Remove it."
        )
    return cells


def _narrowed(project: Distribution, grid: _Grid, exclude: Node) -> _Grid:
    """The part of the grid that an exclude matches."""
    fields = exclude.fields("an exclude", list(project.axis))
    if not fields:
        raise exclude.error("An exclude names values of its entry's axes, as `{AXIS: VALUE}`.")
    narrowed = dict(grid)
    for axis, node in fields.items():
        if axis not in grid:
            raise node.error(f"This exclude matches nothing: its entry has no `{axis}`.")
        narrowed[axis] = project.axis[axis].values(node)
        for value in narrowed[axis]:
            if value not in grid[axis]:
                typed, *listed = map(axes.shown, (value, *grid[axis]))
                raise node.error(
                    f"This exclude matches nothing: its entry has no {axis} {typed}. "
                    + did_you_mean(typed, listed)
                )
    return narrowed


def _variant(node: Node) -> str:
    text = node.text("name")
    if not re.fullmatch(VARIANT, text) or len(text) > LONGEST_VARIANT:
        raise node.error(
            f"'{text}' cannot end a cell's id. Use up to {LONGEST_VARIANT} letters and digits, "
            "with single hyphens between them, such as `name: my-build`."
        )
    return text.lower()
