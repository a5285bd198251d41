"""The files that pip's indexes and find-links offer for a project.

Each server's last answer is kept, without its URLs, and stands in when the server gives none.
"""

import functools
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from wheelgap import cache
from wheelgap.errors import EnvironmentLacks
from wheelgap.index import downloads, network, pages, pipconfig
from wheelgap.index.pages import Entry, Link
from wheelgap.system import progress

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_SDIST = re.compile(r"(.+)\.(?:tar\.gz|tgz|tar\.bz2|tar\.xz|zip)")
_FILE_NAME = re.compile(r"\w[\w.+!-]*", re.A)
_LONGEST_FRESH_SECONDS = 60  # whatever a server allows, so that a new release is soon seen


@dataclass(frozen=True)
class File:
    """A wheel, or with no `tags` a source distribution.

    `place` is the page or folder that lists it, without credentials. `url` is None if the file is
    known only from an earlier answer, and `trouble` then says why.
    """

    name: str
    version: Version
    tags: frozenset[Tag]
    build: tuple[()] | tuple[int, str] = ()
    digest: str | None = None
    requires_python: str | None = None
    yanked: bool = False
    size: int | None = None
    uploaded: float | None = None  # seconds since 1970
    place: str = ""
    url: str | None = field(default=None, repr=False)
    trouble: str = ""
    on_page: bool = False  # False for a file that find-links names, or that lies in its folder

    @property
    def path(self) -> Path | None:
        """Where it lies, if that is on this machine."""
        return _path(self.url) if self.url and self.url.startswith("file:") else None


@dataclass(frozen=True)
class Listing:
    """`files` are in pip's order: of two that suit equally well, it takes the later.

    `failures` are the places that gave no answer just now, and `unheard` those of them for which
    no earlier answer stands in.
    """

    project: str
    files: tuple[File, ...]
    failures: tuple[str, ...] = ()
    unheard: tuple[str, ...] = ()

    def require_complete(self, action: str) -> None:
        """Raise `EnvironmentLacks` if a place that gave no answer might have had more."""
        if self.failures:
            lines = "".join(f"\n    {each}" for each in self.failures)
            raise EnvironmentLacks(f"Cannot {action}:{lines}\n  {pipconfig.ADVICE}")


# By project, URL and settings: until when a server lets its answer be used without asking again.
_fresh: dict[object, tuple[float, tuple[File, ...]]] = {}


def listing(project: str) -> Listing:
    """What all of pip's places offer for a project now. Yanked files and local builds are in it."""
    name, chosen = canonicalize_name(project), pipconfig.settings()
    places = [(each, True) for each in chosen.find_links]
    for index in chosen.indexes:
        parts = urlsplit(index)
        places.append((parts._replace(path=f"{parts.path.rstrip('/')}/{name}/").geturl(), False))
    files: list[File] = []
    failures, unheard = [], []
    for url, is_find_links in dict.fromkeys(places):
        place = network.without_login(url)
        try:
            files += (
                _local(name, url, is_find_links) if url.startswith("file:") else _remote(name, url)
            )
        except downloads.Failed as failure:
            failures.append(f"{place}: {failure}")
            if (entries := _last_answer(name, place).instead(failure)) is not None:
                kept = filter(None, (_file(name, place, entry) for entry in entries))
                files += (replace(each, trouble=str(failure), on_page=True) for each in kept)
            elif failure.status != 403:  # how some indexes say that they lack a project
                unheard.append(failures[-1])
    for each in unheard if files else ():
        progress.note_once(f"Passing over {each}.", cache.root())
    if cutoff := chosen.uploaded_prior_to:
        files = [each for each in files if each.path or (each.uploaded or 0) < cutoff]
    # pip puts loose files first, in the reverse order of their URLs.
    loose = sorted((f for f in files if not f.on_page), key=lambda f: f.url or "", reverse=True)
    ordered = (*loose, *(each for each in files if each.on_page))
    return Listing(name, ordered, tuple(failures), tuple(unheard))


def forget() -> None:
    """Ask every server again, even one that lets its last answer be used for a while."""
    _fresh.clear()


def at(project: str, url: str) -> File | None:
    """The file at a URL; None unless its name is that of a wheel or an sdist of the project."""
    link = pages.link(url)
    return _file(canonicalize_name(project), network.without_login(link.url), link.entry, link.url)


def _local(project: str, url: str, is_find_links: bool) -> Iterator[File]:
    """The files in a folder or on a page on disk. pip passes over one that is missing."""
    path = _path(url)
    try:
        if not path.is_dir():
            found = [path]
        else:
            found = sorted(path.iterdir()) if is_find_links else [path / "index.html"]
        for each in filter(Path.is_file, found):
            if each.suffix in (".html", ".htm"):
                yield from _on_page(project, url, each.as_uri(), each.read_bytes(), "text/html")
            else:
                yield from _files(project, url, [pages.link(each.as_uri())])
    except OSError as error:
        raise downloads.Failed(error.strerror or "it cannot be read") from None


def _remote(project: str, url: str) -> tuple[File, ...]:
    place, chosen = network.without_login(url), pipconfig.settings()
    link = pages.link(url)
    if link.entry.name.endswith(".whl") or _SDIST.fullmatch(link.entry.name):
        return _files(project, place, [link])
    asked = project, url, chosen, network.proxy_for(url, chosen.proxy), cache.root()
    until, files = _fresh.get(asked, (0.0, ()))
    if time.monotonic() < until:
        return files
    try:
        page = downloads.page(url, _ACCEPT)
    except downloads.Failed as failure:
        if failure.status != 404:
            raise
        files = ()
    else:
        kind = page.headers.get("Content-Type", "")
        files = _on_page(project, place, str(page.url), page.content, kind)
        if age := re.search(r"max-age=(\d{1,9})", page.headers.get("Cache-Control", "")):
            _fresh[asked] = time.monotonic() + min(int(age[1]), _LONGEST_FRESH_SECONDS), files
    entries = [Entry(*(getattr(each, name) for name in Entry._fields)) for each in files]
    _last_answer(project, place).keep(entries)
    return files


def _last_answer(project: str, place: str) -> network.LastAnswer[list[Entry]]:
    return network.LastAnswer("the index", list[Entry], project, place, Entry._fields)


@functools.lru_cache(maxsize=32)
def _on_page(project: str, place: str, url: str, content: bytes, kind: str) -> tuple[File, ...]:
    try:
        links = pages.links(url, content, kind)
    except ValueError:
        raise downloads.Failed("its answer is not an index page") from None
    # A server must not be able to name a file on this machine.
    schemes = ("http", "https", urlsplit(url).scheme)
    safe = (each for each in links if each.url.partition(":")[0].lower() in schemes)
    return _files(project, place, safe, on_page=True)


def _files(
    project: str, place: str, links: Iterable[Link], on_page: bool = False
) -> tuple[File, ...]:
    return tuple(filter(None, (_file(project, place, e, url, on_page) for url, e in links)))


def _file(
    project: str, place: str, entry: Entry, url: str | None = None, on_page: bool = False
) -> File | None:
    """The file that an entry stands for; None unless it is a wheel or an sdist of the project."""
    if not _FILE_NAME.fullmatch(entry.name):
        return None
    build: tuple[()] | tuple[int, str]
    try:
        if sdist := _SDIST.fullmatch(entry.name):
            owner, _, number = sdist[1].rpartition("-")
            version, build, tags = Version(number), (), frozenset[Tag]()
        else:
            owner, version, build, tags = parse_wheel_filename(entry.name)
    except ValueError:
        return None
    if canonicalize_name(owner) != project:
        return None
    return File(entry.name, version, tags, build, *entry[1:], place, url, on_page=on_page)


def _path(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))
