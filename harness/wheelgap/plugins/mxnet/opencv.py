"""A cell's OpenCV and libjpeg. They do not depend on MXNet, so cells share them."""

from collections.abc import Hashable
from pathlib import Path

from wheelgap.plugin import (
    CachedBuilder,
    Catalogue,
    Cell,
    CMakeSource,
    CondaPackage,
    Cost,
    Sdist,
    cache,
    conda_libraries,
    did_you_mean,
)
from wheelgap.plugins import jpeg

LAYOUT = CMakeSource(
    "OpenCV",
    "opencv",
    "source/opencv",
    "opencv_source",
    "modules/core/include/opencv2/core/version.hpp",
    tuple(rf"#define +CV_VERSION_{part} +(\d+)" for part in ("MAJOR", "MINOR", "REVISION")),
)
# Its sdists hold OpenCV's whole source.
_PUBLISHER = "opencv-python-headless"


class WithOpencv(CachedBuilder):
    """What the routes that compile an OpenCV have in common."""

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        if not cell.opencv_source:
            _sdist(cell)

    def build_shared(self, cell: Cell) -> None:
        opencv, *others = self.shared(cell)
        build(cell, opencv)
        for each in others:
            each.build()

    def affinity(self, cell: Cell) -> Hashable:
        # The same release against another libjpeg comes out of that worker's ccache.
        return "opencv", cell.opencv, cell.opencv_source

    def shipment(self, cell: Cell) -> dict[str, Path]:
        return {"opencv_source": archive(cell)} if cell.opencv_source else {}


def variables(cell: Cell) -> dict[str, str]:
    """The variables for OpenCV's recipe, and for those of the packages that link it."""
    assert cell.opencv and cell.libjpeg
    return {
        "opencv_version": cell.opencv,
        "libjpeg_name": jpeg.PACKAGES[cell.libjpeg.flavour],
        "libjpeg_version": cell.libjpeg.version,
    }


def package(cell: Cell) -> CondaPackage:
    """The cell's OpenCV with the recipe's own compilers. Its key follows its source's content."""
    return CondaPackage(
        "opencv",
        f"OpenCV {cell.opencv} against {cell.libjpeg}",
        # The adapter calls ten functions. What a source of MXNet calls is not known beforehand.
        variables(cell) | {"opencv_parts": "reached" if cell.way.alters_published else "all"},
        options=cell.opencv_cmake,
        source=cache.sha256(archive(cell)) if cell.opencv_source else _sdist(cell).digest(),
    )


def archive(cell: Cell) -> Path:
    """The user's source, or else the release's."""
    assert cell.opencv
    if cell.opencv_source:
        return LAYOUT.snapshot(cell)
    return _sdist(cell).fetch()


def build(cell: Cell, wanted: CondaPackage | None = None) -> Path:
    """The file of the cell's `package`, or of `wanted`, which is that with other variables."""
    return (wanted or package(cell)).build(lambda: archive(cell))


def runtime(cell: Cell, *more: str) -> Path:
    """The environment whose libraries are bundled into the wheel."""
    libjpeg = "{libjpeg_name}=={libjpeg_version}".format(**variables(cell))
    return conda_libraries(f"runtime-{cell.libjpeg}", [libjpeg, "libgcc", "libgomp", *more])


def pending(cell: Cell, wanted: CondaPackage) -> dict[str, Cost]:
    """The work of building `wanted`, the cell's OpenCV, unless the cache holds it."""
    if not (work := wanted.pending(Cost(core_seconds=40, seconds=50, megabytes=20))):
        return {}
    compiling = Cost(core_seconds=360 if cell.way.alters_published else 720, megabytes=120)
    # Only the first build of a release compiles it all; ccache serves the others.
    if wanted.options or cell.opencv_source or "c_compiler_version" in wanted.variables:
        work[f"compiling-{wanted.key}"] = compiling
    elif not _sdist(cell).is_cached():
        work[f"opencv-{cell.opencv}"] = compiling
    return work


def _sdist(cell: Cell) -> Sdist:
    """The newest sdist that holds the cell's OpenCV. Raises `BadInput` if the index has none."""
    if not (offered := Sdist.offered(_PUBLISHER)):
        raise cell.refused(
            "opencv",
            f"The package index has no sdist of {_PUBLISHER}, which holds OpenCV's source. Check "
            "pip's index settings (`pip config list`), or name a checkout under `opencv_source`.",
        )
    # The package 4.10.0.84 holds OpenCV 4.10.0.
    newest = {each.version.rpartition(".")[0]: each for each in reversed(offered)}
    if cell.opencv not in newest:
        hint = did_you_mean(cell.opencv, sorted(newest))
        raise cell.refused("opencv", f"OpenCV {cell.opencv} is not available. {hint}")
    return newest[cell.opencv]
