"""The images that workloads read: our own, or a seeded sample of the user's.

A turn is a whole epoch, and short turns cancel the machine's drift, so data sets are small.
"""

import functools
import hashlib
import io
import os
import random
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgap.plugin import BadInput, DataKind, DataSet, cache, counted, progress, records, some
from wheelgap.plugins.images import KIND, recordio

# Every thread gets this many images in an epoch.
IMAGES_PER_THREAD = 32
# Generating a photograph is slow, so larger data sets repeat them.
DISTINCT_PHOTOGRAPHS = 64
# A sample of the user's images has this many, or fewer if they are large, but at least the last.
USER_IMAGES, USER_BYTES_PER_THREAD, FEWEST_USER_IMAGES = 128, 16 << 20, 8
_LEFT_OUT = "Left out of the data"
_EXTENSIONS = {".jpg", ".jpeg", ".jpe", ".jfif", ".png"}
_PORTABLE = "wheelgap-sample.json"
# The images as one file, and as many records with nothing to decode, to time reading alone.
_RECORDS, _BLANK_RECORDS = "images.rec", "blank.rec"

# An image's name, and a function that reads it.
_Source = tuple[str, Callable[[], bytes]]
# How many images there are, the source of each, and notes on what is left out.
_Listing = tuple[int, Callable[[int], _Source], tuple[str, ...]]


@dataclass(frozen=True)
class _Origin:
    """What a sample was drawn from, and what was left out."""

    summary: str
    notes: tuple[str, ...]


def prepare(path: Path | None, threads: int = 1) -> DataSet:
    """A cached sample of the images at `path`, or generated ones. Raises `BadInput`."""
    return _users(path, threads) if path else _generated(IMAGES_PER_THREAD * threads)


def portable(path: Path, threads: int = 1) -> Path:
    """A small folder that `prepare` reads, on any machine, just as it reads the data at `path`."""
    chosen, origin = _sample(path, threads)

    def fill(folder: Path) -> None:
        for file, image in zip(_files(folder, len(chosen)), chosen, strict=True):
            file.write_bytes(image)
        records.save(folder / _PORTABLE, origin)

    return cache.entry("data", cache.key("portable images", _digests(chosen), origin), fill)


def _generated(count: int) -> DataSet:
    def images() -> list[bytes]:
        from wheelgap.plugins.images import photographs

        with progress.step("Making test images"):
            made = list(map(photographs.photograph, range(min(count, DISTINCT_PHOTOGRAPHS))))
        return _repeated(made, count)

    recipe = cache.code_digest([Path(__file__).with_name("photographs.py")])
    name = cache.key("generated", count, recipe)
    return _stored(name, count, images, f"{count} generated JPEGs of")


def _users(path: Path, threads: int) -> DataSet:
    chosen, origin = _sample(path, threads)
    # Every thread needs work, and every image must weigh the same.
    copies = -(-IMAGES_PER_THREAD * threads // len(chosen)) if threads > 1 else 1
    count = len(chosen) * copies
    name = cache.key("sample", count, _digests(chosen))
    stored = _stored(name, count, lambda: _repeated(chosen, count), f"{origin.summary},")
    return replace(stored, notes=origin.notes)


def _sample(path: Path, threads: int) -> tuple[list[bytes], _Origin]:
    if (path / _PORTABLE).is_file():
        files = _files(path, len(list(path.glob("*.image"))))
        return [file.read_bytes() for file in files], records.load(path / _PORTABLE, _Origin)
    if not (path.is_dir() or path.is_file()):
        raise BadInput(f"There is no data at '{path}'. Give {IMAGES.accepts}.")
    try:
        total, sources, notes = _in_folder(path) if path.is_dir() else _in_record_file(path)
        chosen, broken = _choose(total, sources, threads)
    except OSError as error:
        raise BadInput(f"Cannot read the data in {path}: {error.strerror}.") from None
    notes += _left_out(broken, "could not be decoded")
    if not chosen:
        raise BadInput(" ".join([f"{path} holds no JPEG or PNG image that can be used.", *notes]))
    return chosen, _Origin(f"{len(chosen)} of the {total} images in {path}", notes)


def _digests(images: list[bytes]) -> list[str]:
    return [hashlib.sha256(image).hexdigest() for image in images]


def _in_folder(folder: Path) -> _Listing:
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


def _in_record_file(path: Path) -> _Listing:
    status = path.stat()
    starts, lost = _checked(path.absolute(), status.st_size, status.st_mtime_ns)

    def source(at: int) -> _Source:
        return f"the record at offset {starts[at]}", lambda: recordio.image_at(path, starts[at])

    # A file that was cut between two records is sound in itself.
    note = (
        f"{_LEFT_OUT}: {counted(lost, 'record')} that its index lists, since {path} is "
        f"truncated at offset {status.st_size}."
    )
    return len(starts), source, (note,) if lost else ()


@functools.lru_cache(maxsize=1)
def _checked(path: Path, _size: int, _changed: int) -> tuple[list[int], int]:
    with progress.step(f"Checking {path.name}"):
        return recordio.offsets(path), recordio.listed_beyond(path)


def _file_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def _choose(
    total: int, source: Callable[[int], _Source], threads: int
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
    return (f"{_LEFT_OUT} ({why}): {some(names)}.",) if names else ()


def _repeated(images: list[bytes], count: int) -> list[bytes]:
    return [images[number % len(images)] for number in range(count)]


def _files(folder: Path, count: int) -> list[Path]:
    return [folder / f"{number}.image" for number in range(count)]


def _stored(name: str, count: int, images: Callable[[], list[bytes]], summary: str) -> DataSet:
    """The images in the cache, made if they are not there. `summary` starts their description."""

    def fill(folder: Path) -> None:
        from wheelgap.plugins.images import photographs

        made, blank = images(), photographs.blank()
        recordio.write(folder / _RECORDS, made)
        recordio.write(folder / _BLANK_RECORDS, (blank.ljust(len(image), b"\0") for image in made))
        for path, image in zip(_files(folder, count), made, strict=True):
            path.write_bytes(image)

    folder = cache.entry("data", name, fill)
    files = _files(folder, count)
    kilobytes = sum(path.stat().st_size for path in files) / count / 1000
    return DataSet(
        folder,
        f"{summary} {kilobytes:.0f} kB on average",
        {"images": files, "records": folder / _RECORDS, "blank_records": folder / _BLANK_RECORDS},
    )


IMAGES = DataKind(
    KIND,
    accepts="a .rec file or a folder of images",
    attributes=("images", "records", "blank_records"),
    prepare=prepare,
    portable=portable,
    item="image",
    thread="decode thread",
)
