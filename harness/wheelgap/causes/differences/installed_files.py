"""The files in which two installations of one release differ, whether or not they were loaded."""

import filecmp
import os
from pathlib import Path

from wheelgap.causes.difference import Sides
from wheelgap.causes.profiling.distributions import Package

# Installers write their prefix into scripts and settings, which are no larger than this.
_MOST_TEXT_BYTES = 1 << 20


def changed(sides: Sides, pair: tuple[Package, Package]) -> list[str]:
    """Their paths from the packages' roots. Loaded ELF files are differences of their own.

    A package that no worker imported is judged by its RECORD, since there may be hundreds.
    """
    one, other = pair
    names = one.files() | other.files()
    if not one.modules and not other.modules:
        names = {name for name in names if one.listed.get(name) != other.listed.get(name)}
    for side in sides.footprints:
        names -= {str(side.places[file][1]) for file in side.binaries & side.places.keys()}
    loaded, ordered = sides.footprints[0].binaries | sides.footprints[1].binaries, sorted(names)
    files = zip(ordered, *(Package.paths(each.root, ordered) for each in pair), strict=True)
    return [
        name
        for name, a, b in files
        if not _are_alike(sides, a, b) and loaded.isdisjoint([a.resolve(), b.resolve()])
    ]


def _are_alike(sides: Sides, a: Path, b: Path) -> bool:
    if not a.is_file() or not b.is_file():
        return a.is_file() == b.is_file()
    if a.samefile(b) or filecmp.cmp(a, b, shallow=False):
        return True
    if max(a.stat().st_size, b.stat().st_size) > _MOST_TEXT_BYTES:
        return False
    one, other = (
        file.read_bytes().replace(os.fsencode(side.imported.prefix), b"")
        for file, side in zip((a, b), sides.footprints, strict=True)
    )
    return one == other
