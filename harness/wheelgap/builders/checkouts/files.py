"""Which files of a checkout a build gets.

In git, those are the files that git tracks, and the new ones that it does not ignore. Of the files
that git does not track, what looks like a build's output or a tool's own is left out as well.
"""

import hashlib
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from wheelgap import cache
from wheelgap.builders.checkouts import archives, git
from wheelgap.errors import BadInput
from wheelgap.system import progress
from wheelgap.system.text import some

_COMPILED = (".o", ".a", ".so", ".pyc", ".whl")
_NEVER_SOURCE = (
    *(".git", ".hg", ".svn", ".tox", ".nox", ".eggs", ".idea", ".vscode"),
    *("__pycache__", "wheelgap-out"),
)
# Where people keep their secrets.
_SECRETS = re.compile(
    r"\.(env(\..+)?|envrc|netrc|pypirc|npmrc|git-credentials|aws|ssh|gnupg|docker)"
)
# A folder with one of these is a build folder, an environment or a cache.
_OUTPUT_MARKS = ("CMakeCache.txt", "meson-private", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# At a project's top: builds' outputs, and wheelgap's own files where the matrix lies there.
_NOT_AT_TOP = ("build", "dist", "matrix.yaml", "matrix.schema.json")
_MOST_FILES = 500_000
_CYTHON = (".pyx", ".pxd", ".pxi")
# git writes the files of one checkout within this time, in no meaningful order.
_SAME_TIME_SECONDS = 2
_TOP = PurePosixPath()


@dataclass
class Tree:
    """What to copy from the folder `top`, in which the project's own folder is `root`.

    Each mapping's keys are paths from `top`. `links` gives each link's target, and `repositories`
    the folder of each git checkout. `files` also holds empty folders.
    """

    top: Path
    root: Path
    files: dict[PurePosixPath, Path] = field(default_factory=dict)
    links: dict[PurePosixPath, str] = field(default_factory=dict)
    repositories: dict[PurePosixPath, Path] = field(default_factory=dict)

    def sha256(self) -> str:
        """One hash for the names, contents and modes of all that it holds."""
        listed = {str(name): f"link {target}" for name, target in self.links.items()} | {
            str(name): "folder" if path.is_dir() else f"{archives.mode(path)} {cache.sha256(path)}"
            for name, path in self.files.items()
        }
        return hashlib.sha256(ascii(sorted(listed.items())).encode()).hexdigest()

    def edited_since_generation(self) -> list[PurePosixPath]:
        """The Cython sources that are newer than a C file which Cython made and the tree holds.

        The copy must keep them newer, or its build would compile the stale C.
        """
        sources = [name for name in self.files if name.suffix in _CYTHON]
        made = (name.with_suffix(suffix) for name in sources for suffix in (".c", ".cpp"))
        times = [self.files[name].stat().st_mtime for name in made if name in self.files]
        since = min(times, default=math.inf) + _SAME_TIME_SECONDS
        return sorted(name for name in sources if self.files[name].stat().st_mtime > since)


def select(root: Path, *, whole_repository: bool, is_archive: bool) -> Tree:
    """The files for a build of the project in `root`.

    With `whole_repository`, a project in a subfolder of a checkout comes with all of the checkout,
    since its build may reach for ../src. `is_archive` says that `root` was unpacked from one.
    """
    root = root.resolve()
    repository, is_sdist = git.top_of(root), (root / "PKG-INFO").is_file()
    if repository and is_archive and not repository.is_relative_to(cache.root().resolve()):
        repository = None  # it holds the cache, in which the archive was unpacked
    is_tracked = repository is not None and (repository == root or bool(git.tracked(root)))
    tree = Tree(repository if repository and is_tracked and whole_repository else root, root)
    walk = _Walk(tree, keeps_all=is_archive and is_sdist and not is_tracked)
    # A folder that git ignores, or an unpacked sdist, merely lies inside someone's checkout.
    if is_tracked or (repository and not is_sdist and git.untracked(root)):
        walk.add_checkout(tree.top, _TOP)
    else:
        # An archive or an sdist holds what its maker chose, whatever its .gitignore says.
        if not is_archive and not is_sdist and (root / ".gitignore").is_file():
            walk.ignored = {root / each for each in git.ignored_without_repository(root)}
            _note_left_out(walk.ignored, root, "which its .gitignore names")
        walk.add_folder(tree.top, _TOP)
    return tree


def _note_left_out(paths: Iterable[Path], folder: Path, why: str) -> None:
    if names := sorted(os.path.relpath(each, folder) for each in paths):
        progress.note_once(f"The build of {folder} does not get {some(names)}, {why}.")


def _has_sources(folder: Path) -> bool:
    """Whether a folder inside a checkout holds anything that git does not ignore."""
    return bool(git.tracked(folder) or git.untracked(folder))


@dataclass
class _Walk:
    """Fills a tree. Each method takes a path on this machine, and its name in the tree."""

    tree: Tree
    keeps_all: bool
    ignored: set[Path] = field(default_factory=set)
    _entered: list[Path] = field(default_factory=list)
    _verdicts: dict[Path, bool] = field(default_factory=dict)

    def add_checkout(self, folder: Path, name: PurePosixPath) -> None:
        if git.is_top(folder):
            self.tree.repositories[name] = folder
        untracked = git.untracked(folder)
        new = [each for each in untracked if not self._lies_in_output(folder, each)]
        libraries = (each for each in {*untracked} - {*new} if each.endswith((".so", ".a")))
        in_sources = (
            folder / each
            for each in libraries
            if not self._lies_in_output(folder, os.path.dirname(each))
        )
        _note_left_out(
            in_sources, folder, "which git does not track. If it needs that, `git add` it"
        )
        for each in (*git.tracked(folder), *new):
            self._add(folder / each, name / each)

    def add_folder(self, folder: Path, name: PurePosixPath) -> None:
        if not (inside := sorted(folder.iterdir())):
            self.tree.files[name] = folder
        for path in inside:
            if self.keeps_all or not (path in self.ignored or self._is_output(path)):
                self._add(path, name / path.name)

    def _add(self, path: Path, name: PurePosixPath) -> None:
        """A link to a place in the tree stays a link. One that leads out of it is followed."""
        if path.is_symlink() and (target := self._inner_target(path, name)):
            self.tree.links[name] = target
        elif path.is_file():
            self.tree.files[name] = path
        elif path.is_dir():
            self._enter(path.resolve(), name, is_link=path.is_symlink())
        if len(self.tree.files) > _MOST_FILES:
            raise BadInput(
                f"{self.tree.top} has over {_MOST_FILES:,} files. Name a clean checkout."
            )

    def _enter(self, folder: Path, name: PurePosixPath, *, is_link: bool) -> None:
        if any(each.is_relative_to(folder) for each in (self.tree.top, *self._entered)):
            return  # a link to a folder above it, which would never end
        self._entered.append(folder)
        if git.is_top(folder) or (is_link and git.top_of(folder) and _has_sources(folder)):
            self.add_checkout(folder, name)
        else:
            self.add_folder(folder, name)
        self._entered.pop()

    def _inner_target(self, link: Path, name: PurePosixPath) -> str | None:
        """What a link must say in the copy, if it leads to a place in the tree."""
        top, written = self.tree.top, link.readlink()
        is_in_place = link == top / name  # and not in a folder that was reached by a link
        stays_inside = os.path.normpath(name.parent / written).split(os.sep)[0] not in ("..", "")
        if is_in_place and stays_inside:
            return os.readlink(link)
        real = Path(os.path.realpath(link))
        return os.path.relpath(real, top / name.parent) if real.is_relative_to(top) else None

    def _lies_in_output(self, folder: Path, name: str) -> bool:
        path = PurePosixPath(name)
        return any(self._is_output(folder / each) for each in (path, *path.parents)[:-1])

    def _is_output(self, path: Path) -> bool:
        if path not in self._verdicts:
            is_at_top = path.parent in (self.tree.top, self.tree.root)
            is_never = path.name in _NEVER_SOURCE or _SECRETS.fullmatch(path.name)
            if is_never or (is_at_top and path.name in _NOT_AT_TOP):
                self._verdicts[path] = True
            elif path.is_dir():
                is_marked = any((path / mark).exists() for mark in _OUTPUT_MARKS)
                self._verdicts[path] = is_marked or path.resolve() == cache.root().resolve()
            else:
                self._verdicts[path] = path.suffix in _COMPILED
        return self._verdicts[path]
