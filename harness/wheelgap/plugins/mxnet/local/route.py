"""A build of the user's as a wheel: a portable one for a cell, or a quick one for timing."""

import contextlib
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelgap.plugin import (
    BadInput,
    BuildFailed,
    BuiltWheel,
    CachedBuilder,
    Cell,
    Cost,
    WheelDraft,
    cache,
    fingerprint,
    installed,
    missing_libraries,
    progress,
    unpack,
)
from wheelgap.plugins.mxnet import frontend, numpy_bound
from wheelgap.plugins.mxnet.local import survey

# For a release that is too old for the Python on which NumPy releases are tried.
_OLDEST_BOUND = "1.20"
_NOTICE = """\
This wheel is a local build of MXNet {version}, packed by wheelgap.
It is not an Apache MXNet release.

Its libraries are those that it loaded on the machine where it was packed, under new names:
{libraries}

Its Python package comes from {origin}.
../wheelgap.json lists the inputs and their hashes.
"""


class Local(CachedBuilder):
    """Wraps a build with the libraries that it loads. A wheel that needs nothing is left as it is.

    A `portable` wheel is compressed, and is proved to import away from its tree.
    """

    def __init__(self, *, portable: bool) -> None:
        self._portable = portable

    def build(self, cell: Cell) -> BuiltWheel:
        if _is_finished(cell):
            return BuiltWheel(cell.id, cell.files["path"], cache.sha256(cell.files["path"]), True)
        return super().build(cell)

    def pending(self, cell: Cell) -> dict[str, Cost]:
        return {} if _is_finished(cell) else super().pending(cell)

    def inputs(self, cell: Cell) -> Sequence[object]:
        return _contents(cell).identity, self._portable

    def work(self, cell: Cell) -> dict[str, Cost]:
        return {cell.id: Cost(seconds=80, megabytes=600)}

    def make(self, cell: Cell, draft: WheelDraft) -> None:
        contents = _contents(cell)
        count = len(contents.libraries)
        with progress.step(f"Packing {contents.own.library} and {count} of its libraries"):
            _wrap(contents, draft)
        if self._portable:
            below = _numpy_bound(draft.pack_for_trial())
            draft.edit_metadata(lambda fields: numpy_bound.declare(fields, below))
        draft.pack(compress=self._portable)

    def shipment(self, cell: Cell) -> dict[str, Path]:
        return {"path": self.build(cell).path}

    def recognises(self, path: Path) -> bool:
        return bool(_libraries_in(path)) if _is_wheel(path) else survey.is_build(path)

    def runnable(self, path: Path) -> Path:
        if _is_wheel(path) and not _hides_library(path):
            return path
        return Local(portable=False).build(Cell("local", project="mxnet", path=str(path))).path


BUILDER = Local(portable=True)


@contextlib.contextmanager
def _naming_its_line(cell: Cell) -> Iterator[None]:
    """Start a refusal of the cell's path with the line of the matrix, if there is one."""
    try:
        yield
    except BadInput as error:
        if where := cell.origins.get("path"):
            raise BadInput(f"{where}: {error}") from None
        raise


def _is_finished(cell: Cell) -> bool:
    """Whether the cell's path is a wheel that is portable as it is."""
    path = cell.files["path"]
    with _naming_its_line(cell):
        if not path.exists():
            place = "`path`, which counts from the matrix's folder" if cell.origins else "the path"
            raise BadInput(f"There is no {path}. Check {place}.")
        return _is_wheel(path) and not _needs_repair(path, cell.mxnet)


def _contents(cell: Cell) -> survey.Contents:
    path = cell.files["path"]
    with _naming_its_line(cell):
        return survey.contents(_unpacked(path) if _is_wheel(path) else path, cell.mxnet)


def _wrap(contents: survey.Contents, draft: WheelDraft) -> None:
    own, stand_in = contents.own, contents.published
    if stand_in:
        unpack(stand_in, draft.scratch / "published")
    package = own.package or survey.find(draft.scratch / "published").package
    assert package
    frontend.lay_out(draft, "mxnet", contents.version, own.library, package, own.root)
    lines = []
    for name, folder in sorted(draft.bundle_loaded(contents.libraries).items()):
        terms = f"see {folder}/" if folder else "no licence was found; add it before you publish"
        lines.append(f"- {Path(name).name}: {terms}.")
    origin, listed = stand_in.name if stand_in else "the same build", "\n".join(lines) or "- none"
    draft.write_notice(_NOTICE.format(version=contents.version, libraries=listed, origin=origin))
    draft.record_inputs([own.library, *filter(None, [stand_in]), *contents.libraries.values()])


def _numpy_bound(wheel: Path) -> str:
    """The first NumPy series to keep out. Raises `ToolFailed` if the wheel does not import."""
    try:
        return numpy_bound.find(wheel)
    except BuildFailed:
        installed.for_wheel(wheel)
        return _OLDEST_BOUND


def _is_wheel(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".whl" or zipfile.is_zipfile(path))


def _libraries_in(wheel: Path) -> list[str]:
    """Where a wheel has libmxnet.so. A damaged one has none, and is refused by what reads it."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            return [name for name in archive.namelist() if name.endswith(f"/{survey.NAME}")]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return []


def _hides_library(wheel: Path) -> bool:
    """Whether a wheel keeps libmxnet.so outside its package.

    MXNet's own setup.py installs the library as data, where the package does not look.
    """
    copies = _libraries_in(wheel)
    return bool(copies) and all(".data/data/" in name for name in copies)


def _needs_repair(wheel: Path, asked: str) -> bool:
    inside = fingerprint(wheel, quick=True)
    assert inside.wheel
    if asked and (version := inside.wheel.version.partition("+")[0]) != asked:
        raise BadInput(f"{wheel} is version {version}, not {asked}. Correct `mxnet`, or remove it.")
    # A wheel with a manylinux tag says that it is finished, and the gate judges that claim.
    is_judged_here = inside.features and not inside.platform.policy
    return _hides_library(wheel) or bool(is_judged_here and any(missing_libraries(inside)))


def _unpacked(wheel: Path) -> Path:
    name = cache.key(wheel.name, cache.sha256(wheel))
    return cache.entry("sources", name, lambda folder: unpack(wheel, folder))
