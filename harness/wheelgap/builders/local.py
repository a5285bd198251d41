"""The `local` route: a wheel of the user's, as it is."""

from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelgap import cache, introspect
from wheelgap.builders.model import Builder, BuiltWheel, Cost
from wheelgap.errors import BadInput
from wheelgap.matrix import Cell


class Local(Builder):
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


BUILDER = Local()
