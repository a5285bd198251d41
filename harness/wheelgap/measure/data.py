"""The images that workloads read: our own, or a seeded sample of the user's.

A turn is a whole epoch, and short turns cancel the machine's drift, so data sets are small.
"""

import hashlib
import io
import os
import random
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgap import cache, registry
from wheelgap.errors import BadInput
from wheelgap.measure.workload import ImageArchive, Listing, Source
from wheelgap.system import progress, records
from wheelgap.system.text import some

IMAGES_PER_THREAD = 32
DISTINCT_PHOTOGRAPHS = 64
USER_IMAGES = 128
USER_BYTES_PER_THREAD = 16 << 20
FEWEST_USER_IMAGES = 8
LEFT_OUT = "Left out of the data"
_EXTENSIONS = {".jpg", ".jpeg", ".jpe", ".jfif", ".png"}
_PORTABLE = "wheelgap-sample.json"


@dataclass(frozen=True)
class DataSet:
    folder: Path
    count: int
    description: str
    notes: tuple[str, ...] = ()

    @property
    def archives(self) -> dict[str, Path]:
        """The images in each archive format, by the name under which a script finds them.

        A `blank_` one has entries of the same sizes with nothing to decode, to time reading alone.
        """
        return {
            prefix + archive.attribute: self.folder / f"{stem}{archive.suffix}"
            for archive in archive_formats()
            for prefix, stem in (("", "images"), ("blank_", "blank"))
        }

    @property
    def images(self) -> list[Path]:
        return [self.folder / f"{number}.image" for number in range(self.count)]


@dataclass(frozen=True)
class _Origin:
    """What a sample was drawn from, and what was left out."""

    summary: str
    notes: tuple[str, ...]


def archive_formats() -> tuple[ImageArchive, ...]:
    return registry.collect("image_archives", ImageArchive)


def for_scripts(prepared: DataSet | None) -> dict[str, object]:
    """The data under the names that a script's context has for it; each None with no data."""
    layout = prepared or DataSet(Path(), 0, "")
    named = {"images": layout.images, **layout.archives}
    return {name: value if prepared else None for name, value in named.items()}


def prepare(path: Path | None, threads: int = 1) -> DataSet:
    """A cached sample of the images at `path`, or generated ones. Raises `BadInput`."""
    return _users(path, threads) if path else _own(IMAGES_PER_THREAD * threads)


def portable(path: Path, threads: int = 1) -> Path:
    """A small folder that `prepare` reads, on any machine, just as it reads the data at `path`."""
    chosen, origin = _sample(path, threads)

    def fill(folder: Path) -> None:
        for file, image in zip(DataSet(folder, len(chosen), "").images, chosen, strict=True):
            file.write_bytes(image)
        records.save(folder / _PORTABLE, origin)

    return cache.entry("data", cache.key("portable images", _digests(chosen), origin), fill)


def _own(count: int) -> DataSet:
    def images() -> list[bytes]:
        from wheelgap.plugins.images import photographs

        with progress.step("Making test images"):
            made = list(map(photographs.photograph, range(min(count, DISTINCT_PHOTOGRAPHS))))
        return _repeated(made, count)

    recipe = cache.code_digest([Path(__file__).with_name("photographs.py")])
    folder = _stored(cache.key("generated", count, recipe), count, images)
    return DataSet(folder, count, f"{count} generated JPEGs of {_mean_size(folder, count)}")


def _users(path: Path, threads: int) -> DataSet:
    chosen, origin = _sample(path, threads)
    # Every thread needs work, and every image must weigh the same.
    copies = -(-IMAGES_PER_THREAD * threads // len(chosen)) if threads > 1 else 1
    count = len(chosen) * copies
    name = cache.key("sample", count, _digests(chosen))
    folder = _stored(name, count, lambda: _repeated(chosen, count))
    return DataSet(folder, count, f"{origin.summary}, {_mean_size(folder, count)}", origin.notes)


def _sample(path: Path, threads: int) -> tuple[list[bytes], _Origin]:
    if (path / _PORTABLE).is_file():
        files = DataSet(path, len(list(path.glob("*.image"))), "").images
        return [file.read_bytes() for file in files], records.load(path / _PORTABLE, _Origin)
    if not (path.is_dir() or path.is_file()):
        kinds = " or ".join(archive.suffix for archive in archive_formats())
        raise BadInput(f"There is no data at '{path}'. Give a {kinds} file or a folder of images.")
    try:
        total, sources, notes = _in_folder(path) if path.is_dir() else _in_archive(path)
        chosen, broken = _choose(total, sources, threads)
    except OSError as error:
        raise BadInput(f"Cannot read the data in {path}: {error.strerror}.") from None
    notes += _left_out(broken, "could not be decoded")
    if not chosen:
        raise BadInput(" ".join([f"{path} holds no JPEG or PNG image that can be used.", *notes]))
    return chosen, _Origin(f"{len(chosen)} of the {total} images in {path}", notes)


def _digests(images: list[bytes]) -> list[str]:
    return [hashlib.sha256(image).hexdigest() for image in images]


def _in_folder(folder: Path) -> Listing:
    files: list[str] = []
    strays: list[str] = []
    refusals: list[OSError] = []
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refusals.append, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        prefix = os.path.relpath(parent, folder)
        for name in sorted(names):
            # macOS leaves a hidden twin of each file, with the same extension.
            is_image = os.path.splitext(name)[1].lower() in _EXTENSIONS and name[0] != "."
            (files if is_image else strays).append(os.path.normpath(os.path.join(prefix, name)))
    closed = [os.path.relpath(each.filename, folder) + os.sep for each in refusals]
    notes = _left_out(strays, "not JPEG or PNG files") + _left_out(closed, "could not be opened")
    return len(files), lambda at: (files[at], lambda: _file_bytes(folder / files[at])), notes


def _in_archive(path: Path) -> Listing:
    """By the format with that suffix, or else by the first, which refuses what it cannot read."""
    formats = archive_formats()
    return next((each for each in formats if each.suffix == path.suffix), formats[0]).read(path)


def _file_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def _choose(
    total: int, source: Callable[[int], Source], threads: int
) -> tuple[list[bytes], list[str]]:
    """A seeded sample of the images that decode, and the names of those met that did not."""
    wanted = max(USER_IMAGES, IMAGES_PER_THREAD * threads)
    chosen: list[bytes] = []
    broken = []
    for at in random.Random(0).sample(range(total), min(total, 10 * wanted)):
        name, read = source(at)
        if _decodes(image := read()):
            chosen.append(image)
        else:
            broken.append(name)
        heavy = sum(map(len, chosen)) >= USER_BYTES_PER_THREAD * threads
        if len(chosen) == wanted or (heavy and len(chosen) >= FEWEST_USER_IMAGES):
            break
    return chosen, sorted(broken)


def _decodes(image: bytes) -> bool:
    from PIL import Image

    # Other formats would pass here, and then stop a wheel that was built without their codecs.
    formats = "JPEG", "PNG"
    try:
        with warnings.catch_warnings(action="ignore"):
            Image.open(io.BytesIO(image), formats=formats).verify()  # a PNG's checksums
            opened = Image.open(io.BytesIO(image), formats=formats)
            opened.draft(None, (1, 1))  # a JPEG at an eighth of its size
            opened.load()
    except (OSError, SyntaxError, ValueError, IndexError, Image.DecompressionBombError):
        return False
    return True


def _left_out(names: Sequence[str], why: str) -> tuple[str, ...]:
    return (f"{LEFT_OUT} ({why}): {some(names)}.",) if names else ()


def _repeated(images: list[bytes], count: int) -> list[bytes]:
    return [images[number % len(images)] for number in range(count)]


def _stored(name: str, count: int, images: Callable[[], list[bytes]]) -> Path:
    def fill(folder: Path) -> None:
        from wheelgap.plugins.images import photographs

        made, blank, layout = images(), photographs.blank(), DataSet(folder, count, "")
        blanks = [blank.ljust(len(image), b"\0") for image in made]
        for archive in archive_formats():
            archive.write(layout.archives[archive.attribute], made)
            archive.write(layout.archives[f"blank_{archive.attribute}"], blanks)
        for path, image in zip(layout.images, made, strict=True):
            path.write_bytes(image)

    return cache.entry("data", name, fill)


def _mean_size(folder: Path, count: int) -> str:
    size = sum(path.stat().st_size for path in DataSet(folder, count, "").images)
    return f"{size / count / 1000:.0f} kB on average"
