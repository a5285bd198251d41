"""Whether the bytes of a built MXNet hold the OpenCV and libjpeg that its cell asked for."""

from collections.abc import Iterator

from wheelgap.builders.content_check import loading_faults, refuse
from wheelgap.introspect import runtimes
from wheelgap.introspect.model import Fingerprint
from wheelgap.matrix import Cell
from wheelgap.plugins.jpeg import COMPONENTS

__all__ = ["faults", "refuse"]


def faults(cell: Cell, inside: Fingerprint) -> Iterator[str]:
    """What is wrong with its OpenCV, its libjpeg and the way that its libraries load."""
    wanted = {("opencv", cell.opencv), (COMPONENTS[cell.libjpeg.flavour], cell.libjpeg.version)}
    # A checkout between two releases calls itself 4.10.0-dev.
    held = {
        (copy.name, copy.version and copy.version.partition("-")[0])
        for copy in inside.active("opencv", *COMPONENTS.values())
    }
    yield from (f"it lacks {name} {version}" for name, version in sorted(wanted - held))
    yield from (f"it runs {name} {version}" for name, version in sorted(held - wanted, key=str))
    yield from loading_faults(inside, lambda name: bool(cell.cuda) and runtimes.is_left_out(name))
