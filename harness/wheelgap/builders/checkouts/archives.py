"""Unpacks a source archive of the user's, and writes the tar that a recipe gets."""

import contextlib
import json
import os
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wheelgap.errors import BadInput
from wheelgap.system import records

_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, KeyError)
_COMMENT = "wheelgap "
_LATER = 60  # seconds, enough for any file system to tell the two times apart


@dataclass(frozen=True)
class Description:
    """What a tar that `write` made says of itself, so that another machine can use it as it is.

    `version` is the one that the source states, or empty. `folder` is the project's, inside its
    repository. `files_sha256` stands for the working files alone, where the tar also holds git's
    history: that differs between two clones of one commit.
    """

    title: str
    version: str
    folder: str
    files_sha256: str | None


def description(archive: Path) -> Description | None:
    """None for any archive that `write` did not make."""
    with contextlib.suppress(*_DAMAGED, ValueError), tarfile.open(archive, "r:") as opened:
        if (comment := opened.pax_headers.get("comment", "")).startswith(_COMMENT):
            return records.convert(json.loads(comment.removeprefix(_COMMENT)), Description)
    return None


def write(
    destination: Path,
    top: str,
    files: Mapping[PurePosixPath, Path],
    links: Mapping[PurePosixPath, str],
    newer: Collection[PurePosixPath],
    described: Description,
) -> None:
    """Write files, folders and links under `top`. Equal ones give equal bytes on any machine.

    All get the same time, but for the files named in `newer`.
    """
    header = {"comment": _COMMENT + json.dumps(records.plain(described))}
    with tarfile.open(destination, "w", format=tarfile.PAX_FORMAT, pax_headers=header) as archive:
        for name in sorted([*files, *links]):
            member = tarfile.TarInfo(str(top / name))
            member.mtime = _LATER if name in newer else 0
            if name in links:
                member.type, member.linkname = tarfile.SYMTYPE, links[name]
                archive.addfile(member)
            elif (path := files[name]).is_dir():
                member.type, member.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(member)
            else:
                member.size, member.mode = path.stat().st_size, mode(path)
                with path.open("rb") as stream:
                    archive.addfile(member, stream)


def mode(file: Path) -> int:
    """A file's permissions as git keeps them: it is a program, or it is not."""
    return 0o755 if file.stat().st_mode & stat.S_IXUSR else 0o644


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack a tar or zip into a folder, and return that. Raises `BadInput` if it is damaged."""
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as opened:
                opened.extraction_filter = lambda member, _: member
                opened.extractall(folder, _harmless(opened, archive), numeric_owner=True)
        else:
            with zipfile.ZipFile(archive) as zipped:
                zipped.extractall(folder)
    except _DAMAGED as error:
        raise BadInput(
            f"{archive} is not a whole tar or zip archive ({error}). Download it again."
        ) from None
    return folder


def _harmless(archive: tarfile.TarFile, path: Path) -> Iterator[tarfile.TarInfo]:
    """Members that stay in the folder. Python has a filter for this only from 3.11.4 on."""
    links: set[Path] = set()
    for member in archive:
        names = [Path(member.name), *[Path(member.linkname)] * member.islnk()]
        for name in names:
            if name.is_absolute() or ".." in name.parts or links & {name, *name.parents}:
                raise BadInput(f"{path} is refused: '{member.name}' leaves the archive's folder.")
        if member.issym():
            links.add(names[0])
            target = os.path.normpath(names[0].parent / member.linkname)
            if os.path.isabs(target) or target.split(os.sep)[0] == "..":
                continue
        if not member.isdev():
            member.uid, member.gid = os.geteuid(), os.getegid()  # root would keep the packer's
            yield member
