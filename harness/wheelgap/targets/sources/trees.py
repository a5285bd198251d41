"""The two kinds of source tree. Each is identified without a copy, and copied to be built."""

import abc
import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wheelgap import cache
from wheelgap.builders.checkouts import archives, files, git
from wheelgap.builders.source.project_source import BUILD_FILES, NOT_BUILT
from wheelgap.errors import BadInput
from wheelgap.system.text import some
from wheelgap.targets.repository import Repository

# A project that is not at or above the current folder is looked for this far below it.
_DEEPEST = 2
_EARLIER_SECONDS = 60  # enough for any file system to tell two times apart


@dataclass(frozen=True)
class Source(abc.ABC):
    """A tree with a project in its `folder`. `title` names it in messages.

    `content` changes with any of its files, and `digests` has a hash of each file directly in
    `folder`.
    """

    title: str
    folder: PurePosixPath
    content: str
    digests: dict[str, str]

    @abc.abstractmethod
    def file(self, name: str) -> bytes:
        """The content of one of the files in `digests`."""

    @abc.abstractmethod
    def history(self) -> str:
        """All that a backend can make a version of: the commit, and the nearest tags."""

    @abc.abstractmethod
    def copy(self, destination: Path) -> None:
        """Write the tree into a new folder, where git answers as it would in the user's."""


@dataclass(frozen=True)
class Folder(Source):
    """A working tree as it stands, with nothing that git ignores."""

    tree: files.Tree

    @classmethod
    def read(cls, path: Path) -> "Folder":
        """The project in a folder. Raises `BadInput` if a file cannot be read."""
        try:
            tree = files.select(path, whole_repository=True, is_archive=False)
            content = f"{tree.sha256()} {tree.edited_since_generation()}"
        except PermissionError as error:
            raise BadInput(f"Cannot read {error.filename}: {error.strerror}.") from None
        folder = PurePosixPath(tree.root.relative_to(tree.top))
        own = (tree.top / name for name in (*tree.files, *tree.links) if name.parent == folder)
        digests = {each.name: cache.sha256(each) for each in own if each.is_file()}
        return cls(tree.root.name, folder, content, digests, tree)

    def file(self, name: str) -> bytes:
        return (self.tree.root / name).read_bytes()

    def history(self) -> str:
        top = self.tree.repositories.get(PurePosixPath())
        commit = top and Repository(top).find("HEAD")
        return _described(top, commit) if top and commit else ""

    def copy(self, destination: Path) -> None:
        # Generated files must not look older than their sources, unless they are.
        now, newer = time.time(), set(self.tree.edited_since_generation())
        for name, path in self.tree.files.items():
            (place := destination / name).parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                place.mkdir(exist_ok=True)
                continue
            shutil.copyfile(path, place).chmod(archives.mode(path))
            written = now - _EARLIER_SECONDS * (bool(newer) and name not in newer)
            os.utime(place, (written, written))
        for name, target in self.tree.links.items():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            (destination / name).symlink_to(target)
        for name, top in self.tree.repositories.items():
            git.copy_history(top, git.state(top), destination / name, borrow=True)


@dataclass(frozen=True)
class Revision(Source):
    """One commit of the repository in the current folder, with its submodules."""

    top: Path
    commit: str

    @classmethod
    def read(cls, name: str) -> "Revision":
        """Raises `BadInput` for an unknown revision, and for one with no project or several."""
        repository = Repository.here(name)
        top, commit = repository.top, repository.commit(name)
        repository.check_complete(commit)
        title = commit[:7] if name == commit else name
        blobs = {
            path: own for mode, own, path in _entries(top, commit) if mode != git.SUBMODULE_MODE
        }
        projects = {path.parent for path in blobs if path.name in BUILD_FILES}
        folder = _nearest(projects, PurePosixPath(Path.cwd().relative_to(top)), title)
        digests = {path.name: own for path, own in blobs.items() if path.parent == folder}
        lacking = [str(path) for path, _, store in _submodules(top, commit) if not store]
        content = f"{git.answer(top, 'rev-parse', f'{commit}^{{tree}}')} {lacking}"
        return cls(f"{top.name} at {title}", folder, content, digests, top, commit)

    def file(self, name: str) -> bytes:
        asked = f"{self.commit}:{self.folder / name}\n".encode()
        answer = git.run(self.top, "cat-file", "--batch", "--follow-symlinks", given=asked)
        return answer.partition(b"\n")[2][:-1]

    def history(self) -> str:
        return _described(self.top, self.commit)

    def copy(self, destination: Path) -> None:
        _check_out(self.top, self.commit, destination)


def _described(top: Path, commit: str) -> str:
    asked = "describe", "--always", "--long", "--abbrev=40"
    return " ".join(git.answer(top, *asked, *tags, commit) for tags in ([], ["--tags"]))


def _entries(top: Path, commit: str) -> Iterator[tuple[bytes, str, PurePosixPath]]:
    """The mode, the hash and the path of each file and submodule of a commit."""
    for line in git.run(top, "ls-tree", "-rz", "--full-tree", commit).split(b"\0")[:-1]:
        about, _, path = line.partition(b"\t")
        mode, _, own = about.split()
        yield mode, own.decode(), PurePosixPath(os.fsdecode(path))


def _nearest(projects: set[PurePosixPath], here: PurePosixPath, title: str) -> PurePosixPath:
    """The project at or above the current folder, or else the only one a little below it."""
    if above := next((each for each in (here, *here.parents) if each in projects), None):
        return above
    below = sorted(
        each
        for each in projects
        if here in each.parents[:_DEEPEST] and not NOT_BUILT.search(f"/{each.relative_to(here)}/")
    )
    if len(below) == 1:
        return below[0]
    if below:
        raise BadInput(
            f"{title} has several projects: {some(list(map(str, below)))}. "
            "Run wheelgap in the folder of one."
        )
    raise BadInput(
        f"{title} has no {' or '.join(BUILD_FILES)} near the current folder. "
        "Run wheelgap in the project's folder."
    )


def _submodules(top: Path, commit: str) -> Iterator[tuple[PurePosixPath, str, Path | None]]:
    """Each submodule's path and commit, and the repository that holds that commit, if any does."""
    pinned = {path: own for mode, own, path in _entries(top, commit) if mode == git.SUBMODULE_MODE}
    names: dict[str, str] = {}
    with contextlib.suppress(BadInput):  # it has no .gitmodules
        asked = "config", "-z", f"--blob={commit}:.gitmodules", "--get-regexp", r"\.path$"
        for line in os.fsdecode(git.run(top, *asked)).split("\0")[:-1] if pinned else ():
            key, _, place = line.partition("\n")
            names[place] = key.removeprefix("submodule.").removesuffix(".path")
    for path, own in pinned.items():
        # git keeps the history of one that has since been moved or removed.
        kept = git.answer(top, "rev-parse", "--git-path", f"modules/{names.get(str(path), path)}")
        if git.is_top(top / path) and Repository(top / path).find(own):
            yield path, own, top / path
        else:
            store = _lending(top / kept) if (top / kept / "objects").is_dir() else None
            yield path, own, store if store and Repository(store).find(own) else None


def _lending(kept: Path) -> Path:
    """A stand-in for a submodule's repository, which git refuses once its folder is gone."""

    def fill(folder: Path) -> None:
        git.run(folder, "init", "--template=")
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(kept / "objects"))
        (folder / ".git/modules").symlink_to(kept / "modules")

    return cache.entry("sources", cache.key("submodule", kept), fill)


def _check_out(top: Path, commit: str, destination: Path) -> None:
    git.copy_history(top, git.state(top, at=commit), destination, borrow=True)
    git.check_out(destination)
    for path, own, store in _submodules(top, commit):
        if store:
            _check_out(store, own, destination / path)
