"""What a file on an index says of itself. Of a large wheel, only the parts needed are fetched."""

import contextlib
import email.parser
import io
import json
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import IO

from packaging.version import Version

from wheelgap import cache
from wheelgap.errors import ToolFailed
from wheelgap.index import download_cache, downloads, listings
from wheelgap.index.listings import File
from wheelgap.system import process, progress
from wheelgap.wheelfile import dist_info

# A smaller wheel arrives whole in the time that the requests for its parts would take.
_SMALL_BYTES = 2 << 20
_BUILD_SECONDS = 3600
_METADATA = re.compile(r"([^/]+\.dist-info)/METADATA")
# Reproducible builds stamp every member with a fixed day: ZIP's first, Poetry's and Flit's, or
# Hatch's.
_FIXED_DAYS = {(1980, 1, 1), (2016, 1, 1), (2020, 2, 2)}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)


@dataclass(frozen=True)
class Metadata:
    """What a file declares. `packed` is the day of a wheel's newest member, if that is known."""

    version: str
    requires_python: str = ""
    requires_dist: tuple[str, ...] = ()
    packed: date | None = None
    built_by_wheelgap: bool = False


def of(file: File) -> Metadata:
    """A listed file's metadata, which is read once and then kept under the file's digest.

    Raises `ToolFailed` if it has none, and `EnvironmentLacks` if the file cannot be fetched.
    """
    name = cache.key(f"metadata-{file.name}", download_cache.digest(file))
    if not (found := cache.recall("listings", name, Metadata)):
        if file.tags:
            found = _from_parts(file) or of_wheel(file.path or download_cache.fetch(file))
        else:
            found = of_source(str(download_cache.fetch(file)), file.name)[0]
        cache.remember("listings", name, found)
    return found


def of_wheel(wheel: Path) -> Metadata:
    """The metadata of a wheel on this machine. Raises `ToolFailed` if it has none."""
    try:
        with wheel.open("rb") as stream:
            return _read(stream)
    except _DAMAGE as error:
        raise ToolFailed(f"{wheel.name} is not a usable wheel ({error}).") from None


def of_source(source: str, label: str) -> tuple[Metadata, str]:
    """What the build backend says of a source archive or URL, and pip's record of its origin."""
    what = f"Reading the requirements of {label}"
    with cache.scratch() as folder, progress.step(what):
        command = [sys.executable, "-Pm", "pip", "install", "--dry-run", "--no-deps", source]
        command += ["--ignore-installed", "--ignore-requires-python", f"--report={folder}/report"]
        # Settings that describe the user's own environment could refuse it.
        unset = {"PIP_CONSTRAINT": os.devnull, "PIP_REQUIRE_VIRTUALENV": "0"}
        log = cache.new_log(f"metadata-{label}")
        process.run(command, what=what, env=os.environ | unset, log=log, timeout=_BUILD_SECONDS)
        (item,) = json.loads((folder / "report").read_bytes())["install"]
    said = item["metadata"]
    lines = tuple(said.get("requires_dist", ()))
    origin = json.dumps(item["download_info"], sort_keys=True)
    return Metadata(said["version"], said.get("requires_python", ""), lines), origin


def release_day(file: File, listed: Iterable[File]) -> date | None:
    """The day of a file's release; None if nothing tells. `listed` are all its project's files.

    The index's upload times say it, or else the dates inside the wheel.
    """
    return _uploaded(file.version, listed) or (of(file).packed if file.tags else None)


def release_day_of_wheel(wheel: Path, project: str, version: str) -> date | None:
    """As `release_day`, for the release that a wheel on this machine is a build of."""
    return _uploaded(Version(version), listings.listing(project).files) or of_wheel(wheel).packed


def _uploaded(version: Version, listed: Iterable[File]) -> date | None:
    """The release's first upload. Wheels for later Pythons are often added long after it."""
    public = Version(version.public)
    times = (each.uploaded for each in listed if each.version in (version, public))
    first = min(filter(None, times), default=None)
    return datetime.fromtimestamp(first, UTC).date() if first else None


def _from_parts(file: File) -> Metadata | None:
    """None if the whole file is at hand or small, or if its server does not give parts of it."""
    is_small = file.size is not None and file.size < _SMALL_BYTES
    if file.url and not (file.path or is_small or download_cache.cached(file)):
        with contextlib.suppress(downloads.Failed, *_DAMAGE):
            return _read(io.BufferedReader(downloads.RemoteFile(file.url, file.size)))
    return None


def _read(stream: IO[bytes]) -> Metadata:
    with zipfile.ZipFile(stream) as archive:
        names = archive.namelist()
        if not (found := next(filter(None, map(_METADATA.fullmatch, sorted(names))), None)):
            raise ValueError("it has no METADATA")
        with archive.open(found[0]) as member:
            text = member.read(dist_info.MOST_HEADER_BYTES).decode("utf-8-sig", errors="replace")
        days = {each.date_time[:3] for each in archive.infolist()} - _FIXED_DAYS
    headers = email.parser.HeaderParser().parsestr(text)
    packed = None
    with contextlib.suppress(ValueError):  # no day is left, or it is none of the calendar's
        packed = date(*max(days))
    return Metadata(
        headers.get("Version", "").strip(),
        headers.get("Requires-Python", "").strip(),
        tuple(" ".join(line.split()) for line in headers.get_all("Requires-Dist", [])),
        packed,
        f"{found[1]}/{dist_info.RECORD_OF_INPUTS}" in names,
    )
