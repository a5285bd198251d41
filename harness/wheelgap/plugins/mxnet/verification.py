"""What the routes that build against OpenCV check in their wheels, by reading and by running."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from wheelgap.plugin import (
    BuildFailed,
    Cell,
    Fingerprint,
    ToolFailed,
    installed,
    missing_libraries,
    process,
)
from wheelgap.plugins.jpeg import COMPONENTS

_PROBE = Path(__file__).parent / "workloads" / "relink_probe.py"
_PROBE_SECONDS = 300
_ON_THE_STUB = "CUDA driver version is insufficient"


def content_faults(cell: Cell, inside: Fingerprint) -> Iterator[str]:
    """What is wrong with its OpenCV, its libjpeg and the way that its libraries load."""
    wanted = {("opencv", cell.opencv), (COMPONENTS[cell.libjpeg.flavour], cell.libjpeg.version)}
    # A checkout between two releases calls itself 4.10.0-dev.
    held = {
        (copy.name, copy.version and copy.version.partition("-")[0])
        for copy in inside.active("opencv", *COMPONENTS.values())
    }
    yield from (f"it lacks {name} {version}" for name, version in sorted(wanted - held))
    yield from (f"it runs {name} {version}" for name, version in sorted(held - wanted, key=str))
    for binary in inside.binaries:
        if binary.exec_stack:
            yield f"{binary.file} asks for an executable stack"
    yield from missing_libraries(inside, uses_devices=bool(cell.cuda))


def write_images(folder: Path) -> None:
    """The images that `run_probe` reads, in each format."""
    import numpy as np
    from PIL import Image

    # No symmetry in space or colour, so that a flip or a swapped channel shows.
    y, x = np.mgrid[:96, :128]
    image = np.dstack([2 * x, 40 + 2 * y, 128 + 100 * np.sin(x / 9 + y / 17)]).astype(np.uint8)
    picture = Image.fromarray(image[..., ::-1])
    picture.save(folder / "image.jpg", quality=95)
    picture.save(folder / "progressive.jpg", quality=95, progressive=True)
    picture.convert("L").save(folder / "grey.jpg", quality=95)
    picture.save(folder / "image.png")
    picture.save(folder / "image.tiff", compression="tiff_lzw")


def run_probe(
    wheel: Path, folder: Path, log: Path, variables: Mapping[str, str], *names: str
) -> None:
    """Run every image path of a wheel once. The images and the results are in `folder`.

    `names` are the probe's: what to call its results, and the entries whose calls to count.
    """
    environment = installed.for_wheel(wheel)
    try:
        process.run(
            environment.command(_PROBE, folder, *names),
            what=f"The image pipeline of {wheel.name}",
            env={**environment.variables(), **variables},
            timeout=_PROBE_SECONDS,
            log=log,
        )
    except ToolFailed as error:
        if _ON_THE_STUB not in str(error):
            raise
        raise BuildFailed(
            f"{wheel.name} cannot be verified here: its ImageRecordIter needs a GPU driver. "
            f"Build it on a machine with a GPU, or choose MXNet 1.4.0 or later.\n  Log: {log}"
        ) from None
