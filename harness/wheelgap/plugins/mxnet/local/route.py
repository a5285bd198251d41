"""A build of the user's as a wheel: a portable one for a cell, or a quick one for timing."""

import zipfile
from collections.abc import Callable
from pathlib import Path

from wheelgap import cache, introspect
from wheelgap.builders import stored
from wheelgap.builders.model import Builder, BuiltWheel, Cost
from wheelgap.errors import BadInput, BuildFailed
from wheelgap.index import requirements
from wheelgap.introspect import runtimes
from wheelgap.matrix.model import Cell
from wheelgap.plugins.mxnet.local import parts
from wheelgap.system import progress

_SHAPING = (
    "plugins/mxnet/local/*.py",
    "plugins/mxnet/frontend.py",
    "plugins/mxnet/numpy_bound.py",
)
_OLDEST_BOUND = "1.20"

_Maker = Callable[[Path], object]


class Local(Builder):
    def build(self, cell: Cell) -> BuiltWheel:
        path = cell.files["path"]
        if not (job := _portable(cell)):
            return BuiltWheel(cell.id, path, cache.sha256(path), cached=True)
        return stored.wheel(cell.id, *job)

    def pending(self, cell: Cell) -> dict[str, Cost]:
        job = _portable(cell)
        is_new = job and not stored.holds(job[0])
        return {cell.id: Cost(seconds=80, megabytes=600)} if is_new else {}

    def shipment(self, cell: Cell) -> dict[str, Path]:
        return {"path": self.build(cell).path}

    def runnable(self, path: Path) -> Path | None:
        if _is_wheel(path) and not _hides_library(path):
            return None
        cell = Cell("local", project="mxnet", path=str(path))
        return stored.wheel(cell.id, *_job(cell, portable=False)).path


BUILDER = Local()


def _portable(cell: Cell) -> tuple[str, _Maker] | None:
    """`None` for a wheel that is portable as it is."""
    path = cell.files["path"]
    try:
        if not path.exists():
            place = "`path`, which counts from the matrix's folder" if cell.origins else "the path"
            raise BadInput(f"There is no {path}. Check {place}.")
        if _is_wheel(path) and not _needs_repair(path, cell.mxnet):
            return None
        return _job(cell, portable=True)
    except BadInput as error:
        if where := cell.origins.get("path"):
            raise BadInput(f"{where}: {error}") from None
        raise


def _job(cell: Cell, *, portable: bool) -> tuple[str, _Maker]:
    from wheelgap.plugins.mxnet.local import wrapping

    path = cell.files["path"]
    contents = wrapping.survey(_unpacked(path) if _is_wheel(path) else path, cell.mxnet)

    def make(folder: Path) -> None:
        log = cache.new_log(folder.name)
        count = len(contents.libraries)
        with cache.scratch() as scratch:
            with progress.step(f"Packing {contents.own.library} and {count} of its libraries"):
                wheel = wrapping.wrap(contents, cell, scratch, scratch if portable else folder, log)
            if portable:
                _finish(wheel, folder)

    return cache.key(cell.id, contents.identity, portable, stored.maker(_SHAPING)), make


def _finish(wheel: Path, folder: Path) -> None:
    """Prove that it imports away from its tree, and declare the NumPy that it does so with."""
    from wheelgap.builders import installed
    from wheelgap.plugins.mxnet import frontend, numpy_bound

    try:
        below = numpy_bound.find(wheel)
    except BuildFailed:
        # The oldest releases need an older Python than the trial's; else this says what is wrong.
        installed.for_wheel(wheel)
        below = _OLDEST_BOUND
    frontend.with_numpy_bound(wheel, below, folder)


def _is_wheel(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".whl" or zipfile.is_zipfile(path))


def _hides_library(wheel: Path) -> bool:
    """Whether a wheel keeps libmxnet.so outside its package.

    MXNet's own setup.py installs the library as data, where the package does not look.
    """
    if parts.NAME not in requirements.read(wheel).libraries:
        return False
    with zipfile.ZipFile(wheel) as archive:
        copies = [name for name in archive.namelist() if name.endswith(f"/{parts.NAME}")]
    return bool(copies) and all(".data/data/" in name for name in copies)


def _needs_repair(wheel: Path, asked: str) -> bool:
    inside = introspect.fingerprint(wheel, quick=True)
    assert inside.wheel
    if asked and (version := inside.wheel.version.partition("+")[0]) != asked:
        raise BadInput(f"{wheel} is version {version}, not {asked}. Correct `mxnet`, or remove it.")
    # A wheel with a manylinux tag says that it is finished, and the gate judges that claim.
    if inside.platform.policy or not inside.features:
        return _hides_library(wheel)
    return _hides_library(wheel) or any(
        need.resolution == "external" and not runtimes.is_left_out(need.name)
        for binary in inside.binaries
        for need in binary.needed
    )


def _unpacked(wheel: Path) -> Path:
    name = cache.key(wheel.name, cache.sha256(wheel))
    return cache.entry("sources", name, lambda folder: introspect.unpack(wheel, folder))
