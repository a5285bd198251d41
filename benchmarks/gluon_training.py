"""Runs examples/gluon/train.py on real photographs, on two wheels that plain pip installs.

One is the published 1.9.1, and the other the patched wheel. Exits 1 if the patched wheel's losses
are not those that it gives with its patches off.
"""

import re
import shutil
import statistics
import sys
from pathlib import Path

import photographs

from wheelgap import builders, cache, matrix
from wheelgap.builders import installed
from wheelgap.introspect.model import PATCHES_SWITCH
from wheelgap.system import machine, process

CELL = "relink-1.9.1-cv4.10.0-turbo3.1.2-patched"
SCRIPT = Path(__file__).parents[1] / "examples/gluon/train.py"
CLASSES, COPIES = 4, 3
# The published wheel declares a NumPy with which it cannot be imported.
FOR_PUBLISHED = "numpy<1.24"


def with_pip(folder: Path, wheel: Path, *more: str) -> Path:
    """The interpreter of a new virtual environment, on a Python that the wheel runs on."""
    process.run(installed.for_wheel(wheel).command("-m", "venv", folder), what="venv")
    process.run([folder / "bin/pip", "install", "-q", wheel, *more], what="pip")
    return folder / "bin/python"


def train(title: str, python: Path, images: Path, workers: int, **variables: str) -> list[str]:
    """Print the median speed of the epochs after the first, and return the losses."""
    env = {"OMP_NUM_THREADS": "1", **variables}
    said = process.run([python, SCRIPT, images, str(workers)], what=title, env=env).stdout
    losses, rates = zip(*re.findall(r"loss (\S+) +(\d+)", said), strict=True)
    rate = statistics.median(map(int, rates[1:]))
    print(f"  {title:<22}{workers:>8}{rate:>10,.0f}   {losses[0]} → {losses[-1]}", flush=True)
    return list(losses)


def main() -> int:
    (cell,) = matrix.select(matrix.load(), [CELL])
    wheels = [builders.build(each).path for each in (matrix.Cell("pip", "1.9.1"), cell)]
    with cache.scratch() as folder:
        images = folder / "images"
        for number, file in enumerate(photographs.files(photographs.views()) * COPIES):
            (images / str(number % CLASSES)).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, images / str(number % CLASSES) / f"{number}.jpg")
        published = with_pip(folder / "published", wheels[0], FOR_PUBLISHED)
        patched = with_pip(folder / "patched", wheels[1])
        print(f"{machine.describe().cpu}\n{'':<24}{'workers':>8}{'images/s':>10}   loss")
        train("pip 1.9.1", published, images, 0)
        on = train("patched", patched, images, 0)
        off = train("patches off", patched, images, 0, **{PATCHES_SWITCH: "all"})
        train("pip 1.9.1", published, images, machine.core_count())
        train("patched", patched, images, machine.core_count())
    print(f"The patches {'change no' if on == off else 'CHANGE a'} loss.")
    return on != off


if __name__ == "__main__":
    sys.exit(main())
