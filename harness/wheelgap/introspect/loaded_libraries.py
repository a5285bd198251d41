"""The shared libraries that a build uses on this machine, read from their own bytes."""

import contextlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgap.introspect import elf_files, runtimes
from wheelgap.introspect.binaries import elf
from wheelgap.introspect.contents import Contents, on_disk
from wheelgap.introspect.loader import Layout, origin_folders
from wheelgap.introspect.model import Component, Fingerprint
from wheelgap.introspect.signatures import components, families


class Mapped:
    """The shared libraries of one process, looked up as the loader named them.

    `needs` has each file's NEEDED entries, by its real path. Unreadable files are left out.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        self.needs: dict[Path, tuple[str, ...]] = {}
        self._named: dict[str, Path] = {}
        for path in paths:
            with contextlib.suppress(OSError, elf.DamagedElf), elf.open_elf(path) as opened:
                self.needs[path.resolve()] = tuple(opened.dynamic_strings(elf.DT_NEEDED))
                for name in (path.name, *opened.dynamic_strings(elf.DT_SONAME)):
                    self._named.setdefault(name, path.resolve())
        self._folders = list(dict.fromkeys(path.parent for path in self.needs))

    def find(self, needed: str) -> Path | None:
        """The file that a NEEDED entry or a path led to, be it through a link of another name."""
        name = Path(needed).name
        links = (folder / name for folder in self._folders)
        files = (link.resolve() for link in links if link.is_symlink())
        return self._named.get(name) or next((file for file in files if file in self.needs), None)

    def opened_directly(self) -> list[Path]:
        """The files that no other needs: they were preloaded, or opened at run time."""
        names = {name for needs in self.needs.values() for name in needs}
        needed = set(map(self.find, names))
        return [path for path in self.needs if path not in needed]

    def contents(self, paths: Sequence[Path], root: Path) -> Contents:
        """Some libraries and all that they reach through $ORIGIN. Their names count from `root`.

        A library is left out where this process took another file in its place. One that is reached
        through several links is there once.
        """
        places = {posixpath.relpath(path, root): str(path) for path in paths}
        files = {os.path.realpath(place): file for file, place in places.items()}
        links = {}
        queue: list[tuple[str, list[str]]] = [(place, []) for place in places.values()]
        for place, inherited in queue:
            with contextlib.suppress(elf.DamagedElf), elf.open_elf(Path(place)) as opened:
                entries = opened.search_path(elf.DT_RUNPATH) or opened.search_path(elf.DT_RPATH)
                folders = origin_folders(entries, place) + inherited
                for name in opened.dynamic_strings(elf.DT_NEEDED):
                    found = next(filter(os.path.isfile, (f"{f}/{name}" for f in folders)), None)
                    real = os.path.realpath(found or "")
                    if not found or self.find(name) not in (None, Path(real)):
                        continue
                    if real not in files:
                        # A process names a library as its maps do, and not by a link beside it.
                        is_link = self.needs and posixpath.dirname(real) == posixpath.dirname(found)
                        files[real] = posixpath.relpath(real if is_link else found, root)
                        places[files[real]] = posixpath.normpath(root / files[real])
                        queue.append((found, folders))
                    links[found] = files[real]
        held = frozenset(map(posixpath.dirname, places.values()))
        return on_disk(Layout(str(root), places, links, held))


def with_loaded(found: Fingerprint, mapped: Mapped, also: Iterable[Path] = ()) -> Fingerprint:
    """Fill in the external components, of which a soname alone tells little.

    `mapped` are the files of a process or of ldd's listing. Only those count that the target needs,
    itself or through others, and those in `also`.
    """
    new = [
        one
        for path, name in _reached(found, mapped, also).items()
        # The libraries of a device's run time are very large, and their sonames say enough.
        if not runtimes.is_left_out(name)
        for one in _components(name, path)
    ]
    kept = [one for one in found.components if not any(_is_superseded(one, by) for by in new)]
    return replace(found, components=components.ordered([*kept, *new]))


def with_listed(found: Fingerprint, whole: Fingerprint) -> Fingerprint:
    """As `with_loaded`, for the files outside the target that ldd named in `whole`."""
    paths = (one.path for listing in whole.ldd or () for one in listing.libraries)
    return with_loaded(found, Mapped(Path(p) for p in paths if p and posixpath.isabs(p)))


def _is_superseded(guess: Component, read: Component) -> bool:
    """Whether a copy that was read says what a needed soname stands for.

    It does if it is that file, another file of the same release, or the family's member behind a
    soname that several of them share.
    """
    if guess.linkage != "external" or read.linkage != "external":
        return False
    is_same = guess.name == read.name and f"{read.version}.".startswith(f"{guess.version}.")
    decides = families.UNDECIDED in guess.traits and read.name in families.of(guess.name).members
    return guess.file == read.file or is_same or decides


def _reached(found: Fingerprint, mapped: Mapped, also: Iterable[Path]) -> dict[Path, str]:
    """Each file outside the target, with the first name under which it is needed."""
    needs = [need for binary in found.binaries for need in binary.needed]
    inside = {mapped.find(need.name) for need in needs if need.resolution == "bundled"}
    reached: dict[Path, str] = {}
    queue = [*(need.name for need in needs), *(path.name for path in also)]
    for name in queue:
        if (path := mapped.find(name)) and path not in inside and path not in reached:
            reached[path] = name
            queue += mapped.needs[path]
    return reached


def _components(name: str, path: Path) -> Iterator[Component]:
    for one in elf_files.cached(path, name).components:
        linkage = "external" if one.linkage == "bundled" else one.linkage
        # What another's library exports is no fault of the target's.
        evidence = (f"read from {path}", *one.evidence)
        yield replace(one, linkage=linkage, evidence=evidence, exported=())
