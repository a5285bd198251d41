"""Whether a built wheel's bytes hold what its cell asked for."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from wheelgap.errors import BuildFailed
from wheelgap.introspect.model import Fingerprint
from wheelgap.matrix.model import Cell


def loading_faults(
    inside: Fingerprint, is_supplied: Callable[[str], bool] = lambda name: False
) -> Iterator[str]:
    """Why its libraries would not load. `is_supplied` tells those that are left out on purpose."""
    for binary in inside.binaries:
        if binary.exec_stack:
            yield f"{binary.file} asks for an executable stack"
    yield from missing_libraries(inside, is_supplied)


def missing_libraries(inside: Fingerprint, is_supplied: Callable[[str], bool]) -> Iterator[str]:
    """Those of the `loading_faults` that a repair should have prevented."""
    for binary in inside.binaries:
        for needed in binary.needed:
            if needed.resolution not in ("bundled", "system") and not is_supplied(needed.name):
                yield f"{binary.file} needs {needed.name}, which it will not find"


def refuse(cell: Cell, found: Sequence[str], log: Path) -> None:
    """Fail the build if any fault was found."""
    if found:
        listed = "".join(f"\n    {fault}" for fault in found)
        raise BuildFailed(
            f"The wheel for {cell.id} is not what it asked for:{listed}\n  Log: {log}"
        )
