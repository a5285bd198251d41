"""Published files in the cache, each under its name and the digest of its content.

A file that is rebuilt under the same name therefore gets an entry of its own.
"""

import shutil
import zipfile
from pathlib import Path

from wheelgap import cache
from wheelgap.errors import EnvironmentLacks
from wheelgap.index import downloads, network, pipconfig
from wheelgap.index.listings import File
from wheelgap.system import progress

_KIND = "downloads"


def cached(file: File) -> Path | None:
    """The cache's copy of what the index now offers under this name. Nothing is downloaded."""
    try:
        digest = _known_digest(file)
    except downloads.Failed:
        return None
    folder = cache.find(_KIND, _key(file, digest)) if digest else None
    return folder / file.name if folder else None


def fetch(file: File) -> Path:
    """As `cached`, but downloaded if need be. Raises `EnvironmentLacks` if that fails."""
    if file.yanked:
        progress.note_once(f"{file.name} is yanked: its publisher has withdrawn it.", cache.root())
    if found := cached(file):
        return found
    try:
        if digest := _stated_digest(file):
            folder = cache.entry(_KIND, _key(file, digest), lambda into: _save(file, into))
            return folder / file.name
        # Its entry has no name until it is here, so runs take turns under the name of its place.
        with cache.locked(cache.folder(_KIND) / _key(file, file.place)):
            return cached(file) or _fetch_unhashed(file)
    except downloads.Failed as failure:
        raise EnvironmentLacks(
            f"Cannot download {file.name}, which the cache lacks: {failure}.\n  {pipconfig.ADVICE}"
        ) from None


def digest(file: File) -> str:
    """A digest such as "sha256:1f0c…". The file is fetched only if the index states none."""
    return _stated_digest(file) or f"sha256:{cache.sha256(fetch(file))}"


def _stated_digest(file: File) -> str | None:
    if not (path := file.path):
        return file.digest
    try:
        return f"sha256:{cache.sha256(path)}"
    except OSError as error:
        raise downloads.Failed(f"{path} cannot be read ({error.strerror})") from None


def _known_digest(file: File) -> str | None:
    """The stated digest, or else that of the last download while the server's copy is unchanged."""
    if stated := _stated_digest(file):
        return stated
    last = _last_download(file)
    if not (kept := last.kept()):
        return None
    revision, digest = kept
    if not file.url:
        return digest
    try:
        return digest if downloads.revision(file.url) == revision and revision else None
    except downloads.Failed as failure:
        if failure.status == 404:
            raise
        return digest if last.instead(failure) else None


def _last_download(file: File) -> network.LastAnswer[tuple[str | None, str]]:
    """The server's mark of the file's revision when it was last fetched, and its digest then."""
    return network.LastAnswer(file.name, tuple[str | None, str], file.place)


def _fetch_unhashed(file: File) -> Path:
    revision = downloads.revision(file.url) if file.url else None
    with cache.scratch() as scratch:
        path = _save(file, scratch)
        digest = f"sha256:{cache.sha256(path)}"
        folder = cache.entry(_KIND, _key(file, digest), lambda into: shutil.move(path, into))
    _last_download(file).keep((revision, digest))
    return folder / file.name


def _save(file: File, folder: Path) -> Path:
    path = folder / file.name
    if not file.url:
        raise downloads.Failed(file.trouble)
    if source := file.path:
        shutil.copyfile(source, path)
        if file.digest:
            downloads.check(path, file.digest)
    else:
        downloads.save(file.url, path, file.digest)
    if file.tags and not file.digest and not zipfile.is_zipfile(path):
        raise downloads.Failed("it arrived damaged, and is not a zip archive")
    return path


def _key(file: File, content: str) -> str:
    label = "-".join(file.name.split("-")[:2]) if file.tags else file.name
    return cache.key(label, file.name, content)
