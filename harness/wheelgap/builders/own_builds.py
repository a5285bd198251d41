"""A path that the user typed in place of a cell's id: whose it is, and how it becomes a wheel."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from wheelgap import builders
from wheelgap.builders.source import project_source
from wheelgap.errors import BadInput
from wheelgap.matrix import Cell, projects
from wheelgap.matrix.definitions import Distribution, Route
from wheelgap.wheelfile.archive import Archive
from wheelgap.wheelfile.dist_info import DistInfo


def cell(path: Path) -> Cell:
    """The cell that builds an absolute path. Raises `BadInput` if it is none of these:

    - a built tree or a library that a plug-in recognises, which that plug-in packs;
    - a wheel, which is taken as it is;
    - a folder with a project's sources, which the `source` route compiles.
    """
    if not path.exists():
        raise BadInput(f"There is no {path}. Check the path.")
    for project, route in _recognising(path):
        return _cell(project, route, "path", path)
    if _is_wheel(path):
        project = _project(DistInfo(Archive(path)).name, path)
        return _cell(project, next(each for each in project.routes if each.in_place), "path", path)
    if not project_source.is_project(path):
        raise BadInput(
            f"{path} cannot be built. Give a folder with a pyproject.toml or a setup.py, a wheel, "
            "or the id of a cell."
        )
    name, version = project_source.identify(path)
    project = _project(name, path)
    for route in project.routes:
        key = project.source_key
        if key and key in route.keys and set(route.required) <= {project.version_key}:
            return _cell(project, route, key, path).replaced(**{project.version_key: version})
    raise BadInput(f"A build of {name} needs more than its source. Describe it in a matrix.")


def runnable(path: Path) -> Path:
    """A wheel that runs a file or folder. Raises `BadInput` if no plug-in can make it one."""
    for _, route in _recognising(path):
        return builders.named(route.builder).runnable(path)
    if _is_wheel(path):
        Archive(path)  # refuses a damaged one
        return path
    raise BadInput(
        f"{path} cannot be run: it is not a usable wheel, or a build that a plug-in can pack. "
        "Give a wheel, env:PYTHON, or a folder with a pyproject.toml or a setup.py."
    )


def holds_sources(path: Path) -> bool:
    """Whether a folder has a project's sources, and is no build that a plug-in recognises."""
    return project_source.is_project(path) and not any(_recognising(path))


def _recognising(path: Path) -> Iterator[tuple[Distribution, Route]]:
    for project in projects.known():
        for route in project.routes:
            if route.in_place and builders.named(route.builder).recognises(path):
                yield project, route


def _is_wheel(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".whl" or zipfile.is_zipfile(path))


def _project(name: str, path: Path) -> Distribution:
    try:
        return projects.project(name)
    except ValueError:
        raise BadInput(
            f"{path} does not state its project's name. Write a matrix with `wheelgap init "
            "--project NAME`, and name this path in it."
        ) from None


def _cell(project: Distribution, route: Route, key: str, path: Path) -> Cell:
    variant = project.variant({key: path.name})
    return Cell(route.name, project=project.name, variant=variant, **{key: str(path)})
