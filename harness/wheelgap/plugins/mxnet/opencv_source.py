"""OpenCV's source, which the sdists of opencv-python-headless hold."""

import re

from wheelgap.builders import pins
from wheelgap.builders.availability import unavailable
from wheelgap.errors import EnvironmentLacks
from wheelgap.index import sdists
from wheelgap.index.listings import File
from wheelgap.matrix import Cell

_PROJECT = "opencv-python-headless"
_SDIST = re.compile(r"opencv.python.headless-([\d.]+)\.tar\.gz")


def sdist(cell: Cell) -> File:
    """The index's newest sdist of the cell's OpenCV, or the one that a rebuilt wheel recorded.

    Nothing is downloaded. Raises `BadInput` for a release that the index lacks.
    """
    if not (offered := sdists.versions(_PROJECT)):
        raise cell.refused(
            "opencv",
            f"The package index has no sdist of {_PROJECT}, which holds OpenCV's source. Check "
            "pip's index settings (`pip config list`), or name a checkout under `opencv_source`.",
        )
    for recorded in filter(None, map(_SDIST.fullmatch, pins.of("files"))):
        if recorded[1] not in offered:
            raise EnvironmentLacks(f"The package index no longer has {recorded[0]}.")
        return sdists.check(_PROJECT, recorded[1])
    # The package 4.10.0.84 holds OpenCV 4.10.0.
    newest = {version.rpartition(".")[0]: version for version in reversed(offered)}
    if cell.opencv not in newest:
        raise unavailable(cell, "opencv", "OpenCV", cell.opencv, sorted(newest))
    return sdists.check(_PROJECT, newest[cell.opencv])
