"""MXNet's source: the release's archive, known by its checksum, or the user's own."""

import os
import re
import shutil
from pathlib import Path

from wheelgap.plugin import BadInput, Cell, EnvironmentLacks, cache, download
from wheelgap.plugins.mxnet import frontend
from wheelgap.plugins.mxnet.projects import SOURCE_RELEASE

NAME = f"apache-mxnet-src-{SOURCE_RELEASE}-incubating.tar.gz"
URL = f"https://archive.apache.org/dist/incubator/mxnet/{SOURCE_RELEASE}/{NAME}"
SHA256 = "11ea61328174d8c29b96f341977e03deb0bf4b0c37ace658f93e38d9eb8c9322"
# The path of a copy of the archive, or its address on a mirror.
VARIABLE = "WHEELGAP_MXNET_ARCHIVE"

_ADVICE = (
    f"Get {NAME} another way, and set {VARIABLE} to its path or to its address on a mirror. "
    "To build other source, name it under `mxnet_source` in the matrix."
)


def archive(cell: Cell) -> Path:
    """The cell's source. Raises `BadInput` for a wrong copy, `EnvironmentLacks` without any."""
    own = cell.files.get("mxnet_source")
    if own and not _is_release(own):
        return frontend.LAYOUT.snapshot(cell)
    if own:
        return _checked(own)
    return cache.entry("sources", _key(), _fetch) / NAME


def digest(cell: Cell) -> str:
    """The archive's SHA-256, without a download."""
    return cache.sha256(archive(cell)) if cell.mxnet_source else SHA256


def check(cell: Cell) -> None:
    """Refuse a copy of the user's that will not do. Nothing is downloaded."""
    if cell.mxnet_source or not _is_address(_place()):
        archive(cell)


def _is_release(path: Path) -> bool:
    """Whether a file has the release's name or its checksum, and so is held to the checksum."""
    return path.is_file() and (path.name == NAME or cache.sha256(path) == SHA256)


def _key() -> str:
    return cache.key(f"mxnet-{SOURCE_RELEASE}", SHA256)


def _place() -> str:
    return os.environ.get(VARIABLE, "").strip() or URL


def _is_address(place: str) -> bool:
    return bool(re.match(r"https?://", place, re.I))


def _fetch(folder: Path) -> None:
    if not _is_address(place := _place()):
        copy = Path(place.removeprefix("file://")).expanduser()
        copy = copy / NAME if copy.is_dir() else copy
        if not copy.is_file() or not os.access(copy, os.R_OK):
            raise BadInput(f"{VARIABLE} names {copy}, which cannot be read. {_ADVICE}")
        shutil.copyfile(_checked(copy), folder / NAME)
        return
    try:
        download(place, folder / NAME, SHA256)
    except EnvironmentLacks as failure:
        raise EnvironmentLacks(f"{failure}\n  {_ADVICE}") from None


def _checked(copy: Path) -> Path:
    if (found := cache.sha256(copy)) != SHA256:
        raise BadInput(f"{copy} is not the release: it has {_mismatch(found)}.\n  {_ADVICE}")
    return copy


def _mismatch(found: str) -> str:
    return f"the wrong checksum (SHA-256 {found}, where the release has {SHA256})"
