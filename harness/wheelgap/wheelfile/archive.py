"""Reading and unpacking wheels, within limits on paths, size and member count."""

import shutil
import stat
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from isal import igzip_lib, isal_zlib

from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.system.text import one_line

# The largest published wheels are about 5 GB, unpack to under 30 GB and hold 20,000 files.
MOST_BYTES = 64 << 30
MOST_MEMBERS = 500_000

_CHUNK = 1 << 20
_LONGEST_PATH, _LONGEST_NAME = 2048, 255
# The ZIP format's local file header, of which only the lengths of two variable fields are used.
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_LOCAL_MAGIC = b"PK\x03\x04"
_ENCRYPTED = 1
_INFLATE_ERROR = cast(type[Exception], isal_zlib.error)  # its stub declares an instance


class Archive:
    """A wheel whose members' paths and sizes have been checked. `members` leaves out folders."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as listing:
                entries = listing.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error):
            raise self._not_a_zip() from None
        except OSError as error:
            raise BadInput(f"Cannot read {path}: {error.strerror or error}.") from None
        self._check(entries)
        self.members = [entry for entry in entries if not entry.filename.endswith("/")]

    def chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """A member's content, which never outgrows its stated size and must match its CRC."""
        size = crc = 0
        try:
            for chunk in self._inflate(member):
                if (size := size + len(chunk)) > member.file_size:
                    raise zipfile.BadZipFile("it is larger than the archive says")
                crc = isal_zlib.crc32(chunk, crc)
                yield chunk
            if (size, crc) != (member.file_size, member.CRC):
                raise zipfile.BadZipFile("its checksum is wrong")
        except (zipfile.BadZipFile, _INFLATE_ERROR) as error:
            raise BadInput(
                f"{self.path} is damaged: cannot read {one_line(member.filename)} ({error}). "
                "Download or build it again."
            ) from None

    def _inflate(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        if member.compress_type == zipfile.ZIP_STORED:
            yield from self._raw(member)
        elif member.compress_type == zipfile.ZIP_DEFLATED:
            inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_DEFLATE)
            for raw in self._raw(member):
                while not inflater.eof and (chunk := inflater.decompress(raw, _CHUNK)):
                    yield chunk
                    raw = b""  # the inflater keeps what it has not used
        else:
            raise zipfile.BadZipFile("it is neither stored nor deflated, as installers expect")

    def _raw(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        with self.path.open("rb") as stream:
            stream.seek(min(max(member.header_offset, 0), self.path.stat().st_size))
            header = stream.read(_LOCAL_HEADER.size)
            if len(header) < _LOCAL_HEADER.size or not header.startswith(_LOCAL_MAGIC):
                raise zipfile.BadZipFile("its header is missing")
            stream.seek(sum(_LOCAL_HEADER.unpack(header)[1:]), 1)
            left = member.compress_size
            while left and (raw := stream.read(min(left, _CHUNK))):
                left -= len(raw)
                yield raw

    def _check(self, entries: list[zipfile.ZipInfo]) -> None:
        if len(entries) > MOST_MEMBERS:
            raise self._refused(f"it has {len(entries):,} members; the limit is {MOST_MEMBERS:,}")
        if (size := sum(entry.file_size for entry in entries)) > MOST_BYTES:
            raise self._refused(
                f"it unpacks to {size / (1 << 30):,.0f} GiB; the limit is {MOST_BYTES >> 30} GiB"
            )
        files = {parts(entry.filename) for entry in entries if not entry.filename.endswith("/")}
        for entry in entries:
            if problem := _problem(entry, files):
                raise self._refused(f"its member '{one_line(entry.filename[:200])}' {problem}")

    def _refused(self, reason: str) -> BadInput:
        return BadInput(f"{self.path} is refused: {reason}. Pack the wheel again without that.")

    def _not_a_zip(self) -> BadInput:
        with self.path.open("rb") as stream:
            if stream.read(2) == _LOCAL_MAGIC[:2]:
                return BadInput(f"{self.path} is truncated or damaged. Download or build it again.")
        return BadInput(f"{self.path} is not a zip file, so not a wheel. Check where it came from.")


def parts(name: str) -> tuple[str, ...]:
    """A member's path, without the empty and `.` steps that lead nowhere."""
    return tuple(part for part in name.split("/") if part not in ("", "."))


def _problem(entry: zipfile.ZipInfo, files: set[tuple[str, ...]]) -> str | None:
    steps = parts(entry.filename)
    if entry.filename.startswith("/") or ".." in steps:
        return "leaves the wheel's folder"
    if not steps and not entry.filename.endswith("/"):
        return "has no name"
    if len(entry.filename) > _LONGEST_PATH or any(len(s.encode()) > _LONGEST_NAME for s in steps):
        return "has too long a path"
    if entry.flag_bits & _ENCRYPTED:
        return "is encrypted"
    if any(steps[:depth] in files for depth in range(1, len(steps))):
        return "lies in a folder that is also a file"
    return None


def require_room(folder: Path, size: int) -> None:
    """Raise `EnvironmentLacks` unless the folder's disk has `size` bytes free."""
    if size > (free := shutil.disk_usage(folder).free):
        raise EnvironmentLacks(
            f"Unpacking needs {size / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free. "
            "Free some space, or set WHEELGAP_CACHE to a larger disk."
        )


def unpack(wheel: Path, folder: Path) -> None:
    """Unpack a wheel as it is laid out. As with pip, a symbolic link becomes a plain file."""
    archive = Archive(wheel)
    folder.mkdir(parents=True, exist_ok=True)
    require_room(folder, sum(member.file_size for member in archive.members))
    for member in archive.members:
        path = folder.joinpath(*parts(member.filename))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        with path.open("wb") as stream:
            stream.writelines(archive.chunks(member))
        if (member.external_attr >> 16) & stat.S_IXUSR:
            path.chmod(0o755)
