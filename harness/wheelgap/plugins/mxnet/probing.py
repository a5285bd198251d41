"""Runs every image path of a built wheel once, on images that show a mistake."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from wheelgap.builders import installed
from wheelgap.errors import BuildFailed, ToolFailed
from wheelgap.system import process

_PROBE = Path(__file__).parent / "workloads" / "relink_probe.py"
_PROBE_SECONDS = 300
_ON_THE_STUB = "CUDA driver version is insufficient"


def write_images(folder: Path) -> None:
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


def run(wheel: Path, folder: Path, log: Path, variables: Mapping[str, str], *names: str) -> None:
    """Run the probe on a wheel, which leaves its results in `folder`.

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
