"""The conda packages behind a relinked wheel. They do not depend on MXNet, so cells share them."""

from pathlib import Path

from wheelgap.builders import condabuild
from wheelgap.builders.condabuild import Package
from wheelgap.builders.model import Cost
from wheelgap.matrix.model import Cell
from wheelgap.plugins.mxnet import opencv as shared

opencv, runtime = shared.package, shared.runtime


def adapter(cell: Cell) -> Package:
    return Package("adapter", "the adapter", shared.variables(cell), needs=(opencv(cell),))


def patches(cell: Cell) -> Package:
    variables = shared.variables(cell)
    libjpeg = {name: variables[name] for name in ("libjpeg_name", "libjpeg_version")}
    return Package("patches", "the patches", libjpeg)


def own(cell: Cell) -> list[Package]:
    """The packages of the cell's wheel besides OpenCV."""
    return [adapter(cell), *([patches(cell)] if cell.patches else [])]


def unpack(cell: Cell, folder: Path) -> Path:
    """Build them, with OpenCV first. Returns the folder that then holds their libraries."""
    shared.build(cell)
    for package in own(cell):
        condabuild.unpack(condabuild.build(package), folder)
    return folder / "lib/wheelgap"


def pending(cell: Cell) -> dict[str, Cost]:
    wanted = {each.key: Cost(seconds=45, megabytes=20) for each in own(cell) if not each.built}
    return wanted | shared.pending(cell, opencv(cell))
