"""The routes that take a wheel as it is: `pip` a published one, and `local` the user's."""

from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelgap import cache, introspect
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.base import Builder
from wheelgap.builders.model import BuiltWheel, Cost
from wheelgap.errors import BadInput
from wheelgap.index import published
from wheelgap.matrix import Cell
from wheelgap.matrix.projects import LATEST


class PipBuilder(Builder):
    """Downloads a cell's published wheel."""

    def distribution(self, cell: Cell) -> str:
        """The name on the index. A project that publishes under several overrides this."""
        return cell.project

    def requirement(self, cell: Cell) -> str:
        return self.distribution(cell) + f"=={cell.version}" * (cell.version != LATEST)

    def open_requirement(self, cell: Cell) -> str | None:
        return self.requirement(cell) if "python" in cell.way.keys and not cell.runs_on else None

    def download_cost(self, cell: Cell) -> Cost:
        """A guess for the forecast, made before the index is asked."""
        return Cost(seconds=5, megabytes=60)

    def cached(self, cell: Cell) -> Path | None:
        """The wheel, if it has been downloaded."""
        return published.cached_wheel(self.requirement(cell), python=cell.runs_on)

    def build(self, cell: Cell) -> BuiltWheel:
        cached = self.cached(cell) is not None
        path = published.wheel(self.requirement(cell), python=cell.runs_on)
        return BuiltWheel(cell.id, path, cache.sha256(path), cached)

    def pending(self, cell: Cell) -> dict[str, Cost]:
        name = f"{self.requirement(cell)} {cell.runs_on}"
        return {} if self.cached(cell) else {name: self.download_cost(cell)}

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        try:
            published.offered(self.requirement(cell), python=cell.runs_on)
        except BadInput as error:
            catalogue.expect_release(cell, self.distribution(cell))
            key = "python" if cell.runs_on else cell.definition.version_key
            raise cell.refused(key, str(error)) from None


class LocalBuilder(Builder):
    """Checks that the wheel under `path` is of the cell's project and version."""

    def build(self, cell: Cell) -> BuiltWheel:
        path = _checked(cell)
        return BuiltWheel(cell.id, path, cache.sha256(path), cached=True)

    def pending(self, cell: Cell) -> dict[str, Cost]:
        _checked(cell)
        return {}


def _checked(cell: Cell) -> Path:
    """The cell's file. Raises `BadInput` unless it is a wheel of that project and version."""
    path, project = cell.files["path"], cell.definition
    if not path.exists():
        problem = f"There is no {path}. Check `path`, which counts from the matrix's folder."
        raise cell.refused("path", problem)
    try:
        wheel = introspect.fingerprint(path, quick=True).wheel if path.is_file() else None
    except BadInput as error:
        raise cell.refused("path", str(error)) from None
    if not wheel:
        checkout = project.source_key and project.axis[project.source_key].name
        instead = (
            f" To build a checkout, use `route: source` with `{checkout}`." if checkout else ""
        )
        raise cell.refused("path", f"{path} is not a wheel. Name the .whl file.{instead}")
    if canonicalize_name(wheel.name) != project.name:
        raise cell.refused(
            "path", f"{path} is a wheel of {wheel.name}, not of {project.name}. Correct `path`."
        )
    if cell.version and not _is_release(wheel.version, cell.version):
        raise cell.refused(
            "path",
            f"{path} is version {wheel.version}, not {cell.version}. "
            f"Correct `{project.axes[0].name}`, or remove it.",
        )
    return path


def _is_release(found: str, asked: str) -> bool:
    try:
        return Version(found.partition("+")[0]) == Version(asked)
    except InvalidVersion:
        return False


PIP, LOCAL = PipBuilder(), LocalBuilder()
