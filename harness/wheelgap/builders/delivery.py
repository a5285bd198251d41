"""Copies built wheels from the cache into a folder of the user's, replacing none of theirs."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap import builders, cache
from wheelgap.builders.model import BuiltWheel
from wheelgap.errors import BadInput


def deliver(wheels: Sequence[BuiltWheel], out: Path, inputs: Iterable[Path]) -> list[BuiltWheel]:
    """The wheels at their places in `out`.

    Different wheels with one file name each go into a folder named after their cell. A file that
    is there already is replaced only if it is an earlier build of the same cell, and no input.
    Otherwise `BadInput` is raised before anything is copied.
    """
    contents = defaultdict(set)
    for wheel in wheels:
        contents[wheel.path.name].add(wheel.sha256)
    places = []
    for wheel in wheels:
        place = out / wheel.path.name
        if len(contents[wheel.path.name]) > 1 and not _holds(place, wheel):
            place = out / wheel.cell / wheel.path.name
        places.append(place)
    placed, read = list(zip(wheels, places, strict=True)), list(filter(os.path.exists, inputs))
    for wheel, place in placed:
        if os.path.lexists(place) and not _holds(place, wheel):
            _check_replaceable(place, wheel, read)
    for wheel, place in placed:
        if not _holds(place, wheel):
            _copy(wheel.path, place)
    return [replace(wheel, path=place.absolute()) for wheel, place in placed]


def _holds(place: Path, wheel: BuiltWheel) -> bool:
    return place.is_file() and cache.sha256(place) == wheel.sha256


def _check_replaceable(place: Path, wheel: BuiltWheel, inputs: Sequence[Path]) -> None:
    is_plain_file = place.is_file() and not place.is_symlink()
    earlier = builders.cell_of(place) if is_plain_file else None
    if not earlier or earlier.id != wheel.cell or any(map(place.samefile, inputs)):
        raise BadInput(
            f"The wheel of {wheel.cell} would replace {place}. Move that away, or give another "
            "--out. The wheels stay in the cache."
        )


def _copy(wheel: Path, place: Path) -> None:
    """Copy a wheel to its place atomically, so that no half of one can be shipped."""
    place.parent.mkdir(parents=True, exist_ok=True)
    partial = place.with_name(f".{os.urandom(4).hex()}.partial")
    try:
        shutil.copy(wheel, partial)
        partial.replace(place)
    finally:
        partial.unlink(missing_ok=True)
