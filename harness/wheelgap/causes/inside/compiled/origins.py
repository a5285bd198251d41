"""The sources that a side's compiled files were made from, where that can be shown."""

import contextlib
import glob
import hashlib
import os
import re
import shutil
import tarfile
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from isal import igzip, isal_zlib
from packaging.tags import parse_tag

from wheelgap import cache
from wheelgap.builders import checkouts
from wheelgap.builders.checkouts import archives
from wheelgap.builders.model import record_of_inputs
from wheelgap.causes.inside.compiled.definitions import language
from wheelgap.causes.profiling.distributions import Package
from wheelgap.errors import BadInput, WheelgapError
from wheelgap.index import download_cache, listings
from wheelgap.index.listings import File
from wheelgap.targets import sources
from wheelgap.wheelfile import dist_info
from wheelgap.wheelfile.archive import Archive

# A larger download or archive takes too long for a step that nobody asked for.
_MOST_DOWNLOAD_BYTES = 150 << 20
_MOST_SOURCE_BYTES = 500 << 20
# Only generated code is longer.
_MOST_FILE_BYTES = 16 << 20
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, isal_zlib.error, EOFError, OSError)


class NoSources(WheelgapError):
    """The message says why, in words that may follow a colon."""


@dataclass(frozen=True)
class Origin:
    """A folder or an archive with a project's sources."""

    path: Path

    def read(self) -> dict[str, bytes]:
        """The files in a compiled language, by their paths from the top. Raises `NoSources`."""
        found, left = {}, _MOST_SOURCE_BYTES
        try:
            for name, size, stream in self._members():
                if (left := left - size) < 0:
                    raise NoSources(f"{self.path.name} holds over 500 MB of source code")
                if size <= _MOST_FILE_BYTES:
                    found[name] = (
                        stream.read().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
                    )
        except _DAMAGED as error:  # type: ignore[misc]
            raise NoSources(f"{self.path.name} cannot be read ({error})") from None
        return found

    def copy(self, folder: Path) -> tuple[Path, Path]:
        """Write all of it below a folder. Returns its top, and the project's folder in that."""
        if self.path.is_dir():
            top = Path(shutil.copytree(self.path, folder / self.path.name, symlinks=True))
            return top, top
        top = max(archives.unpack(self.path, folder).iterdir(), key=Path.is_dir)
        described = archives.description(self.path)
        return top, top / described.folder if described else top

    def _members(self) -> Iterator[tuple[str, int, IO[bytes]]]:
        if self.path.is_dir():
            paths = (Path(at, name) for at, _, names in os.walk(self.path) for name in names)
            for path in (p for p in paths if language(p.name) and p.is_file()):
                with path.open("rb") as stream:
                    yield str(path.relative_to(self.path)), path.stat().st_size, stream
        elif self.path.suffix == ".zip":
            with zipfile.ZipFile(self.path) as zipped:
                for entry in zipped.infolist():
                    if name := _below_top(entry.filename):
                        yield name, entry.file_size, zipped.open(entry)
        else:
            is_gzip = self.path.name.endswith((".gz", ".tgz"))
            with (
                igzip.open(self.path) if is_gzip else self.path.open("rb") as raw,  # type: ignore[no-untyped-call]
                tarfile.open(fileobj=raw, mode="r:" if is_gzip else "r") as opened,
            ):
                for member in filter(tarfile.TarInfo.isfile, opened):
                    if (name := _below_top(member.name)) and (own := opened.extractfile(member)):
                        yield name, member.size, own


def find(wheel: Path, package: Package, files: Collection[Path]) -> Origin:
    """The sources of some compiled `files` of a package, on the side that was given as `wheel`.

    A name and a version prove nothing, since a private wheel may share them with a stranger's
    project. So an sdist counts only if the place that lists it also lists a wheel with these very
    files. Raises `NoSources`, and `EnvironmentLacks` if a download fails.
    """
    title = f"{package.distribution or package.name} {package.version or ''}".strip()
    if not package.distribution or not package.version:
        raise NoSources(f"{title} was not installed from a wheel")
    built = wheel.suffix == ".whl" and (sources.folder_of(wheel) or _recorded_source(wheel))
    if built and _holds(wheel, package, files):
        return Origin(built)
    listing = listings.listing(package.distribution)
    release = [each for each in listing.files if str(each.version) == package.version]
    if not (proof := _published_wheel(release, wheel, package, files)):
        listing.require_complete(f"find the sdist of {title}")
        raise NoSources(f"this build of {title} is not on the package index")
    if not (offered := [each for each in release if not each.tags and each.place == proof.place]):
        raise NoSources(f"{title} has no sdist")
    sdist = min(offered, key=lambda each: (each.yanked, not each.name.endswith(".tar.gz")))
    return Origin(_fetched(sdist))


def _below_top(member: str) -> str | None:
    """A source file's path without the archive's own folder. None for any other member."""
    parts = PurePosixPath(member).parts
    is_inside = len(parts) > 1 and ".." not in parts and not member.startswith("/")
    return "/".join(parts[1:]) if is_inside and language(member) else None


def _holds(wheel: Path, package: Package, files: Collection[Path]) -> bool:
    """Whether a wheel has the bytes of these installed files."""
    archive = Archive(wheel)
    members = {dist_info.installed_path(each.filename): each for each in archive.members}
    for file in files:
        if not (member := members.get(os.path.relpath(file, package.root))):
            return False
        digest = hashlib.sha256()
        for chunk in archive.chunks(member):
            digest.update(chunk)
        if digest.hexdigest() != cache.sha256(file):
            return False
    return True


def _recorded_source(wheel: Path) -> Path | None:
    """The archive that a cell's wheel was compiled from, if the cache still has it."""
    with contextlib.suppress(ValueError, LookupError, TypeError, BadInput):
        first = record_of_inputs(wheel)["inputs"][0]
        pattern = f"*/{glob.escape(os.path.basename(first['name']))}"
        for kind in ("downloads", "sources") if not pattern.endswith(".whl") else ():
            for each in cache.location(kind).glob(pattern):
                if each.is_file() and checkouts.recorded_sha256(each) == first["sha256"]:
                    return each
    return None


def _published_wheel(
    release: list[File], wheel: Path, package: Package, files: Collection[Path]
) -> File | None:
    """The release's wheel that holds these files. Only one with their tags is downloaded."""
    stated = ""
    with contextlib.suppress(OSError):
        stated = (package.root / str(package.metadata) / "WHEEL").read_text(errors="replace")
    tags = {
        tag for each in re.findall(r"^Tag: (\S+-\S+-\S+)", stated, re.M) for tag in parse_tag(each)
    }
    for each in (each for each in release if each.tags & tags or each.name == wheel.name):
        is_at_hand = each.name == wheel.name and each.digest == f"sha256:{cache.sha256(wheel)}"
        if _holds(wheel if is_at_hand else _fetched(each), package, files):
            return each
    return None


def _fetched(file: File) -> Path:
    if (file.size or 0) > _MOST_DOWNLOAD_BYTES and not download_cache.cached(file):
        raise NoSources(f"{file.name} is over 150 MB, and is not downloaded")
    return download_cache.fetch(file)
