"""Dependencies resolved as the loader would, on a machine that has only what the tag promises."""

import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from wheelgap.introspect.model import Dependency, ElfFile
from wheelgap.introspect.policy import Policy

_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


@dataclass(frozen=True)
class Layout:
    """Where a target's files lie once installed, as absolute paths.

    `places` has each binary's path; `links` maps the paths of symbolic links to binaries;
    `folders` are those that hold any of the target's files.
    """

    root: str
    places: Mapping[str, str]
    links: Mapping[str, str]
    folders: frozenset[str]


def origin_folders(entries: Sequence[str], place: str) -> list[str]:
    """Where search paths lead from a file. Those without $ORIGIN depend on the machine."""
    here = posixpath.dirname(place)
    relative = (entry for entry in entries if _ORIGIN.match(entry))
    return [posixpath.normpath(_ORIGIN.sub(lambda _: here, entry)) for entry in relative]


def resolve(binaries: Sequence[ElfFile], layout: Layout, policy: Policy) -> list[ElfFile]:
    """The binaries with `needed` and `loaded_by` filled in."""
    loader = _Loader(binaries, layout, policy)
    loads = {binary.file: list(loader.load(binary)) for binary in binaries}
    reached = {
        need.file
        for root in loads
        for _, need in loads[root]
        if need.file != root and need.resolution == "bundled"
    }
    # A library is judged as its users load it. Only one that nothing loads is judged by itself.
    first = dict.fromkeys(b.file for b in binaries if b.role != "library" or b.file not in reached)
    best: dict[str, dict[str, Dependency]] = defaultdict(dict)
    users = defaultdict(set)
    entries = {binary.file for binary in binaries if binary.role != "library"}
    stranded = []
    for root in first | loads:
        if root in first or root not in best:
            for file, need in loads[root]:
                if need.name not in best[file] or need.resolution == "bundled":
                    best[file][need.name] = need
                if need.resolution == "bundled" and need.file != file:
                    users[need.file].add(file)
                elif need.resolution == "unreachable" and root in entries:
                    stranded.append((file, need))
    # Any module or program may be the first to load, so one that finds no way decides.
    for file, need in stranded:
        best[file][need.name] = need
    return [
        replace(b, needed=tuple(best[b.file].values()), loaded_by=tuple(sorted(users[b.file])))
        for b in binaries
    ]


class _Loader:
    def __init__(self, binaries: Sequence[ElfFile], layout: Layout, policy: Policy) -> None:
        self.layout, self.policy = layout, policy
        by_file = {binary.file: binary for binary in binaries}
        paths = {**layout.links, **{layout.places[file]: file for file in by_file}}
        self.at = {path: by_file[file] for path, file in paths.items() if file in by_file}
        self.called = {binary.soname: binary for binary in binaries}
        self.called |= {posixpath.basename(path): binary for path, binary in self.at.items()}

    def load(self, root: ElfFile) -> Iterator[tuple[str, Dependency]]:
        """Each NEEDED entry met while loading one file into a new process, breadth first."""
        loaded = {root.soname: Dependency(root.soname or "", "bundled", root.file)}
        seen = {root.file}
        queue: deque[tuple[ElfFile, list[str]]] = deque([(root, [])])
        while queue:
            binary, inherited = queue.popleft()
            search, passed_on = self._search(binary, inherited)
            for name in binary.needed_names:
                if name not in loaded and (found := self._find(name, binary, search)):
                    loaded[name] = Dependency(name, "bundled", found.file)
                    loaded.setdefault(found.soname, loaded[name])
                    if found.file not in seen:
                        seen.add(found.file)
                        queue.append((found, passed_on))
                need = loaded.get(name) or self._absent(name, search)
                yield binary.file, replace(need, name=name)

    def _search(self, binary: ElfFile, inherited: list[str]) -> tuple[list[str], list[str]]:
        """The folders searched for a file's own needs, and those that its libraries inherit."""
        own = origin_folders(binary.runpath or binary.rpath, self.layout.places[binary.file])
        # glibc applies RUNPATH to the file's own needs alone; musl treats it as RPATH.
        if binary.runpath and self.policy.family != "musllinux":
            return own, inherited
        chain = list(dict.fromkeys(own + inherited))
        return chain, chain

    def _find(self, name: str, user: ElfFile, folders: list[str]) -> ElfFile | None:
        paths = [f"{folder}/{name}" for folder in folders]
        if "/" in name:
            paths = origin_folders([name], self.layout.places[user.file])
        found = (self.at[path] for path in paths if path in self.at)
        return next((one for one in found if one.architecture == user.architecture), None)

    def _absent(self, name: str, folders: list[str]) -> Dependency:
        if self.policy.promises(name):
            return Dependency(name, "system")
        outside = (folder for folder in folders if folder not in self.layout.folders)
        searched = tuple(posixpath.relpath(folder, self.layout.root) for folder in outside)
        if held := self.called.get(posixpath.basename(name)):
            return Dependency(name, "unreachable", held.file, searched)
        return Dependency(name, "external", None, searched)
