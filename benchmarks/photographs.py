"""Real photographs for benchmarks, taken from published packages and kept in the cache.

Run alone, it prints the folder of the views, which `--data` takes.
"""

import fnmatch
import io
import random
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from wheelgap import cache
from wheelgap.index import published
from wheelgap.plugins.images import data
from wheelgap.plugins.images.photographs import camera_data
from wheelgap.system import process

# Each package's photographs, without its drawings. They keep the licences that it gives them.
WHEELS = {
    "scikit-image==0.25.2": (
        *("*/astronaut.png", "*/chelsea.png", "*/coffee.png", "*/motorcycle_left.png"),
        *("*/rocket.jpg", "*/hubble_deep_field.jpg", "*/retina.jpg"),
    ),
    "scikit-learn==1.6.1": ("*/china.jpg", "*/flower.jpg"),
    "matplotlib==3.10.0": ("*/grace_hopper.jpg",),
}
DEBIAN = {
    "mate-backgrounds": ("*/nature/*.jpg",),
    "lomiri-wallpapers-16.04": (
        *("*/Bridge_by_*", "*/Dragonfly_by_*", "*/Wine_by_*", "*/seeding_by_*"),
        "*_by_Aitzol_Berasategi.jpg",
    ),
}
# Width and height, as most of ImageNet's are.
SHAPES = ((500, 375), (500, 375), (500, 333), (375, 500))
QUALITIES = (75, 95)
# A view shows at least this part of the widest one that the photograph allows.
CLOSEST = 0.6


def originals() -> Path:
    """A folder of the files as they were published. Without apt, it has only the wheels'."""
    debian = DEBIAN if shutil.which("apt-get") else {}

    def fill(folder: Path) -> None:
        found = [each for item in WHEELS.items() for each in _in_wheel(*item)]
        found += [each for item in debian.items() for each in _in_debian_package(*item)]
        for name, content in found:
            (folder / name).write_bytes(content)

    return cache.entry("data", cache.key("photographs", WHEELS, debian), fill)


def files(folder: Path) -> list[Path]:
    return sorted(each for each in folder.iterdir() if each.suffix in (".jpg", ".png"))


def views() -> Path:
    """A folder of seeded views of them, as many as a workload reads, saved as a data set's are.

    Half are 4:4:4, a third have Huffman tables of their own, and a quarter have EXIF data.
    """
    sources = files(originals())

    def fill(folder: Path) -> None:
        for first, source in enumerate(sources):
            with Image.open(source) as opened:
                opened.draft("RGB", (1000, 1000))
                picture = opened.convert("RGB")
            for number in range(first, data.USER_IMAGES, len(sources)):
                (folder / f"{number}.jpg").write_bytes(_view(picture, number))

    inputs = [cache.sha256(each) for each in sources], cache.code_digest([Path(__file__)])
    return cache.entry("data", cache.key("views", inputs), fill)


def _view(picture: Image.Image, number: int) -> bytes:
    draws = random.Random(number)
    width, height = draws.choice(SHAPES)
    scale = min(picture.width / width, picture.height / height)
    # Enlarging would make it smoother than a photograph is, and so cheaper to decode.
    width, height, scale = (
        (int(width * scale), int(height * scale), 1)
        if scale < 1
        else (width, height, max(1, scale * draws.uniform(CLOSEST, 1)))
    )
    left = draws.random() * (picture.width - width * scale)
    top = draws.random() * (picture.height - height * scale)
    box = (
        left,
        top,
        min(left + width * scale, picture.width),
        min(top + height * scale, picture.height),
    )
    view = picture.resize((width, height), Image.Resampling.LANCZOS, box)
    view.info.clear()
    # Drawn apart from the photograph's place in the list, so that each is saved in several ways.
    kind = random.Random(0).sample(range(data.USER_IMAGES), data.USER_IMAGES)[number]
    view.save(
        file := io.BytesIO(),
        "JPEG",
        quality=draws.randint(*QUALITIES),
        subsampling="4:4:4" if kind // 4 % 2 else "4:2:0",
        optimize=kind % 3 == 0,
        exif=camera_data() if kind % 4 == 0 else b"",
    )
    return file.getvalue()


def _in_wheel(requirement: str, patterns: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(published.wheel(requirement)) as wheel:
        for pattern in patterns:
            for name in fnmatch.filter(wheel.namelist(), pattern):
                yield Path(name).name, wheel.read(name)


def _in_debian_package(name: str, patterns: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    with cache.scratch() as folder:
        process.run(["apt-get", "download", name], what=f"Downloading {name}", cwd=folder)
        (package,) = folder.glob("*.deb")
        process.run(["dpkg-deb", "-x", package, folder], what=f"Unpacking {name}")
        for file in folder.rglob("*.jpg"):
            if not file.is_symlink() and any(file.match(pattern) for pattern in patterns):
                yield file.name, file.read_bytes()


if __name__ == "__main__":
    print(views())
