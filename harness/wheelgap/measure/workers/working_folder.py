"""Private copies of the user's current folder, in which their own workloads run.

A worker reads the user's files by their relative paths, and what it writes stays in its copy.
What is too large to copy is linked, so a write to that, or to an absolute path, is not kept apart.
"""

import collections
import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelgap import cache

# A copy of this size takes about as long as one start of a worker.
MOST_ENTRIES, MOST_BYTES = 2000, 64 << 20
# So many of the folders above are filled with links, for paths such as ../data.
_PARENTS = 3
_BYTECODE = "__pycache__"
# These are linked: a library must be one file for both sides, to be known as one.
_LIBRARY = re.compile(r".*\.so(\.\d+)*")


@dataclass(frozen=True)
class _Copy:
    root: Path
    folder: Path  # the user's folder, under `root`
    state: dict[str, int]


class WorkingFolders:
    """Lends copies of a folder, the current one by default. An unchanged one is lent again.

    `needed` is a folder inside it that is copied before any other, and always as it is.
    """

    def __init__(self, original: Path | None = None, needed: Path | None = None) -> None:
        self.original = original or Path.cwd()
        self._needed = needed or self.original
        self._entries = _entries(self.original, MOST_ENTRIES)
        self._idle: dict[frozenset[str], list[_Copy]] = collections.defaultdict(list)
        self._scratch = contextlib.ExitStack()

    @property
    def note(self) -> str | None:
        """Why the workers get no copies, if they get none."""
        if self._entries is not None:
            return None
        return (
            f"Both sides ran in {self.original} itself, which cannot be listed or has over "
            f"{MOST_ENTRIES} entries, so they share any file that they write there."
        )

    def close(self) -> None:
        """Remove every copy."""
        self._scratch.close()
        self._idle.clear()

    @contextlib.contextmanager
    def lent(self, python: Path) -> Iterator[Path]:
        """A folder for one worker. Nothing in it imports in place of what its Python has."""
        if self._entries is None:
            yield self.original
            return
        hidden = _installed(python) & {_module_name(each.name) for each in self._entries}
        hidden -= {*self._needed.relative_to(self.original).parts[:1]}
        idle = self._idle[hidden]
        copy = idle.pop() if idle else self._copy(hidden)
        try:
            yield copy.folder
        finally:
            if _state(copy.root) == copy.state:
                idle.append(copy)
            else:
                cache.remove(copy.root)

    def _copy(self, hidden: frozenset[str]) -> _Copy:
        root = self._scratch.enter_context(cache.scratch())
        (folder := root / self.original.relative_to("/")).mkdir(parents=True, exist_ok=True)
        for source, target in zip(self.original.parents[:_PARENTS], folder.parents, strict=False):
            for entry in _entries(source, MOST_ENTRIES) or ():
                with contextlib.suppress(FileExistsError):
                    (target / entry.name).symlink_to(entry.path)
        _fill(folder, self.original, self._entries or [], hidden, self._needed)
        return _Copy(root, folder, _state(root))


def _fill(
    folder: Path,
    original: Path,
    entries: list[os.DirEntry[str]],
    hidden: Collection[str],
    needed: Path,
) -> None:
    """Copy the entries, the shallowest and then the smallest first, and link what does not fit."""
    room, space = MOST_ENTRIES - len(entries), MOST_BYTES
    queue, device = collections.deque([(folder, entries)]), original.stat().st_dev

    def is_needed(entry: os.DirEntry[str]) -> bool:
        path = Path(entry.path)
        return needed != original and (needed.is_relative_to(path) or path.is_relative_to(needed))

    while queue:
        target, entries = queue.popleft()
        for entry in sorted(entries, key=lambda each: (not is_needed(each), _size(each))):
            place = target / entry.name
            shadows = target == folder and _module_name(entry.name) in hidden
            if entry.name == _BYTECODE or (shadows and not entry.is_dir()):
                continue
            if shadows:
                # Without its __init__, a package yields to the installed one, and keeps its data.
                inside = _entries(Path(entry.path), MOST_ENTRIES) or []
                place.mkdir()
                queue.append((place, [e for e in inside if _module_name(e.name) != "__init__"]))
            elif entry.is_symlink():
                real = Path(os.path.realpath(entry.path))
                is_inner = real.is_relative_to(original)
                place.symlink_to(folder / real.relative_to(original) if is_inner else entry.path)
            elif (own := _inside(entry, room, device)) is not None:
                room -= len(own)
                place.mkdir()
                (queue.appendleft if is_needed(entry) else queue.append)((place, own))
            elif _is_copied(entry, space):
                space -= _size(entry)
                shutil.copy2(entry.path, place)
            else:
                place.symlink_to(entry.path)


def _inside(entry: os.DirEntry[str], room: int, device: int) -> list[os.DirEntry[str]] | None:
    """The entries of a folder that is to be copied; None for anything else."""
    if not entry.is_dir(follow_symlinks=False) or entry.name.startswith("."):
        return None
    if entry.stat().st_dev != device:  # such as /proc, or a mounted data set
        return None
    found = _entries(Path(entry.path), room)
    is_environment = any(each.name in ("pyvenv.cfg", "conda-meta") for each in found or ())
    return None if is_environment or Path(entry.path) == cache.root().resolve() else found


def _is_copied(entry: os.DirEntry[str], space: int) -> bool:
    is_plain = entry.is_file(follow_symlinks=False) and not _LIBRARY.fullmatch(entry.name)
    return is_plain and _size(entry) <= space and os.access(entry.path, os.R_OK)


def _entries(folder: Path, most: int) -> list[os.DirEntry[str]] | None:
    """None if the folder cannot be read, or has more."""
    with contextlib.suppress(OSError), os.scandir(folder) as listing:
        found = list(itertools.islice(listing, most + 1))
        return found if len(found) <= most else None
    return None


def _size(entry: os.DirEntry[str]) -> int:
    with contextlib.suppress(OSError):
        return entry.stat(follow_symlinks=False).st_size
    return 0


def _installed(python: Path) -> frozenset[str]:
    """The top-level modules and packages of an interpreter's environment."""
    found = python.parent.parent.glob("lib/*/site-packages/*")
    return frozenset(filter(None, (_module_name(each.name) for each in found)))


def _module_name(file: str) -> str:
    """The name under which Python would import a file or folder; empty if under none."""
    found = re.fullmatch(r"(\w+)(\.pyc?|(\.[\w-]+)?\.so)?", file)
    return found[1] if found else ""


def _state(root: Path) -> dict[str, int]:
    """When each file and folder under a root was last changed."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (os.path.join(folder, name) for name in (*folders, *files)):
            with contextlib.suppress(OSError):
                found[path] = os.lstat(path).st_ctime_ns
    return found
