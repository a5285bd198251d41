"""A cell's OpenCV and libjpeg. They do not depend on MXNet, so cells share them."""

from collections.abc import Hashable
from pathlib import Path

from wheelgap import cache
from wheelgap.builders import checkouts, condabuild, pins
from wheelgap.builders.availability import Catalogue
from wheelgap.builders.condabuild import Package
from wheelgap.builders.model import Builder, Cost
from wheelgap.environments import conda
from wheelgap.index import download_cache
from wheelgap.matrix.model import Cell
from wheelgap.plugins import jpeg
from wheelgap.plugins.mxnet import layouts, opencv_source


class WithOpencv(Builder):
    """What the routes that compile an OpenCV have in common."""

    def check(self, cell: Cell, catalogue: Catalogue, *, here: bool) -> None:
        if not cell.opencv_source:
            opencv_source.sdist(cell)

    def build_shared(self, cell: Cell) -> None:
        opencv, *others = self.shared(cell)
        build(cell, opencv)
        for each in others:
            condabuild.build(each)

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


def package(cell: Cell) -> Package:
    """The cell's OpenCV with the recipe's own compilers. Its key follows its source's content."""
    return Package(
        "opencv",
        f"OpenCV {cell.opencv} against {cell.libjpeg}",
        # The adapter calls ten functions. What a source of MXNet calls is not known beforehand.
        variables(cell) | {"opencv_parts": "reached" if cell.way.alters_published else "all"},
        options=cell.opencv_cmake,
        source=cache.sha256(archive(cell))
        if cell.opencv_source
        else download_cache.digest(opencv_source.sdist(cell)),
    )


def archive(cell: Cell) -> Path:
    """The user's source, or else the release's."""
    assert cell.opencv
    if cell.opencv_source:
        return checkouts.snapshot(cell, layouts.OPENCV)
    return download_cache.fetch(opencv_source.sdist(cell))


def build(cell: Cell, wanted: Package | None = None) -> Path:
    """The file of the cell's `package`, or of `wanted`, which is that with other variables."""
    return condabuild.build(wanted or package(cell), lambda: archive(cell))


def runtime(cell: Cell, *more: str) -> Path:
    """The environment whose libraries are grafted into the wheel."""
    libjpeg = "{libjpeg_name}=={libjpeg_version}".format(**variables(cell))
    specs = [libjpeg, "libgcc", "libgomp", *more, *pins.specs("grafted")]
    return conda.for_bundling(f"runtime-{cell.libjpeg}", specs)


def pending(cell: Cell, wanted: Package) -> dict[str, Cost]:
    """The work of building `wanted`, the cell's OpenCV, unless the cache holds it."""
    if wanted.built:
        return {}
    work = {wanted.key: Cost(core_seconds=40, seconds=50, megabytes=20)}
    compiling = Cost(core_seconds=360 if cell.way.alters_published else 720, megabytes=120)
    # Only the first build of a release compiles it all; ccache serves the others.
    if wanted.options or cell.opencv_source or "c_compiler_version" in wanted.variables:
        work[f"compiling-{wanted.key}"] = compiling
    elif not download_cache.cached(opencv_source.sdist(cell)):
        work[f"opencv-{cell.opencv}"] = compiling
    return work | condabuild.pending()
