"""Files that travel between machines, named by their hash, into the receiver's cache."""

import shutil
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgap import cache
from wheelgap.errors import ToolFailed

# Dask warns of a task that carries more than 10 MB.
CHUNK_BYTES = 8 << 20
KIND = "received"
_STORED_FILE = 0o644 << 16


@dataclass(frozen=True)
class Parcel:
    """`file` is what the sender reads: the thing itself, or a bundle that holds it as `name`."""

    name: str
    sha256: str
    size: int
    file: Path
    bundle: bool

    @property
    def key(self) -> str:
        return cache.key(self.name, self.sha256, self.bundle)

    @property
    def offsets(self) -> range:
        return range(0, self.size or 1, CHUNK_BYTES)


def wrap(path: Path, beside: Sequence[Path] = ()) -> Parcel:
    """A file as it is. A folder, or a file with others beside it, as a bundle in the cache."""
    path = path.absolute()
    bundle = path.is_dir() or bool(beside)
    file = _bundled(path, beside) if bundle else path
    return Parcel(path.name, cache.sha256(file), file.stat().st_size, file, bundle)


def read(parcel: Parcel, offset: int) -> bytes:
    with parcel.file.open("rb") as stream:
        stream.seek(offset)
        return stream.read(CHUNK_BYTES)


def find(parcel: Parcel) -> Path | None:
    """The parcel's content, if this cache received it or made it."""
    own = not parcel.bundle and parcel.file.is_relative_to(cache.root()) and parcel.file.is_file()
    if own and cache.sha256(parcel.file) == parcel.sha256:
        return parcel.file
    folder = cache.find(KIND, parcel.key)
    return folder / parcel.name if folder else None


def receive(parcel: Parcel, chunk: Callable[[int], bytes]) -> Path:
    """The parcel's content, asked for a chunk at a time unless the cache holds it."""
    if found := find(parcel):
        return found
    with cache.scratch() as folder:
        for offset in parcel.offsets:
            write(folder, offset, chunk(offset))
        return unwrap(parcel, folder)


def write(folder: Path, offset: int, chunk: bytes) -> None:
    with (folder / "parcel").open("r+b" if offset else "wb") as stream:
        stream.seek(offset)
        stream.write(chunk)


def unwrap(parcel: Parcel, folder: Path) -> Path:
    """Take what was written in a folder into the cache."""
    arrived = folder / "parcel"
    if cache.sha256(arrived) != parcel.sha256:
        raise ToolFailed(f"{parcel.name} changed while it was being copied. Run again.")

    def fill(entry: Path) -> None:
        if parcel.bundle:
            with zipfile.ZipFile(arrived) as archive:
                archive.extractall(entry)
        else:
            shutil.move(arrived, entry / parcel.name)

    return cache.entry(KIND, parcel.key, fill) / parcel.name


def _bundled(path: Path, beside: Sequence[Path]) -> Path:
    inside = path.rglob("*") if path.is_dir() else [path]
    files = {
        str(file.relative_to(path.parent)): file
        for file in sorted({*inside, *(each.absolute() for each in beside)})
        if file.is_file()
    }

    def fill(entry: Path) -> None:
        # With no times or modes of their own, equal files give equal bundles on any machine.
        with zipfile.ZipFile(entry / "bundle.zip", "w") as archive:
            for name, file in files.items():
                member = zipfile.ZipInfo(name)
                member.external_attr = _STORED_FILE
                with file.open("rb") as source, archive.open(member, "w", force_zip64=True) as copy:
                    shutil.copyfileobj(source, copy)

    key = cache.key(path.name, {name: cache.sha256(file) for name, file in files.items()})
    return cache.entry("bundles", key, fill) / "bundle.zip"
