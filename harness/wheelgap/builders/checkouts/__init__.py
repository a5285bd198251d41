"""The user's copy of a project's source, frozen into one archive that a build can use anywhere."""

import abc
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

from wheelgap import cache
from wheelgap.builders.checkouts import archives, files, git
from wheelgap.errors import BadInput
from wheelgap.matrix.cell import Cell
from wheelgap.system import progress

# Raise it when the same checkout would give another archive.
_FORMAT = 2


@dataclass(frozen=True)
class Source(abc.ABC):
    """A kind of source tree. `key` is the axis of its version, and `path_key` that of its path.

    `top` is the folder of the archive in which its recipe expects the files. With `needs_git`, the
    build gets the whole repository that holds the tree, and its history.
    """

    title: str
    key: str
    top: str
    path_key: str
    needs_git: ClassVar[bool] = False

    @abc.abstractmethod
    def is_root(self, folder: Path) -> bool:
        """Whether a folder is the top of such a tree."""

    @property
    @abc.abstractmethod
    def marks(self) -> str:
        """The files that `is_root` looks for, for a message."""

    @abc.abstractmethod
    def submodules_of(self, root: Path) -> Sequence[str]:
        """The folders that must not be empty."""

    @abc.abstractmethod
    def version(self, root: Path) -> str | None:
        """The release that a tree says that it is; None if only its build can tell."""

    def snapshot(self, cell: Cell) -> Path:
        """The folder or archive that the cell names, as an archive in the cache.

        Raises `BadInput` if it cannot be read, is no such tree, or is not the cell's version.
        """
        field = self.path_key
        path, where = cell.files[field], cell.origins.get(field, cell.id)
        try:
            archive = _frozen(path, self)
        except BadInput as error:
            raise BadInput(f"{where}: {error}") from None
        except (FileNotFoundError, PermissionError) as error:
            if not error.filename or not Path(error.filename).is_relative_to(path):
                raise
            raise BadInput(
                f"{where}: Cannot read {error.filename}: {error.strerror}. Check `{field}`, "
                "which counts from the matrix's folder."
            ) from None
        described = archives.description(archive)
        assert described
        found, asked = described.version, getattr(cell, self.key)
        if found and found != asked:
            raise BadInput(
                f"{where}: {path} holds {self.title} {found}, not {asked}. "
                f"Check out {asked}, or write `{self.key}: {found}`."
            )
        return archive


@dataclass(frozen=True)
class CMakeSource(Source):
    """A CMake project. Each of `version_patterns` finds one part of the version in the file."""

    version_file: str
    version_patterns: tuple[str, ...]
    submodules: tuple[str, ...] = ()

    def is_root(self, folder: Path) -> bool:
        return all((folder / name).is_file() for name in ("CMakeLists.txt", self.version_file))

    @property
    def marks(self) -> str:
        return f"CMakeLists.txt and {self.version_file}"

    def submodules_of(self, root: Path) -> Sequence[str]:
        return self.submodules

    def version(self, root: Path) -> str:
        text = (root / self.version_file).read_text(errors="replace")
        parts = [re.search(pattern, text) for pattern in self.version_patterns]
        return ".".join(part[1] for part in parts if part) if all(parts) else "of unknown version"


def recorded_sha256(file: Path) -> str:
    """A file's hash for a wheel's record of inputs. It is the same for all clones of a commit."""
    described = archives.description(file)
    return (described and described.files_sha256) or cache.sha256(file)


def _frozen(path: Path, project: Source) -> Path:
    """The archive in the cache. It is made anew when a file, or what git knows, has changed."""
    name, step = f"{project.key}-source.tar", f"Copying {path.name}"
    checkout = _Checkout.read(path, path, project) if path.is_dir() else None

    def fill(folder: Path) -> None:
        with progress.step(step), cache.scratch() as scratch:
            if checkout:
                checkout.write(folder / name)
            elif (sent := archives.description(path)) and sent.title == project.title:
                shutil.copyfile(path, folder / name)
            else:
                _Checkout.read(archives.unpack(path, scratch), path, project).write(folder / name)

    identity = checkout.identity() if checkout else cache.sha256(path)
    key = cache.key(f"{project.title}-source", _FORMAT, identity)
    return cache.entry("sources", key, fill) / name


@dataclass(frozen=True)
class _Checkout:
    """A tree as it stands now. `states` has an entry for each repository whose history is kept."""

    project: Source
    tree: files.Tree
    states: dict[Path, git.State]

    @classmethod
    def read(cls, folder: Path, typed: Path, project: Source) -> "_Checkout":
        root = _root(folder, typed, project)
        tree = files.select(root, whole_repository=project.needs_git, is_archive=folder != typed)
        tops = tree.repositories.values() if project.needs_git else ()
        return cls(project, tree, {top: git.state(top) for top in tops})

    @property
    def subfolder(self) -> str:
        return self.tree.root.relative_to(self.tree.top).as_posix()

    def identity(self) -> object:
        states = list(map(asdict, self.states.values()))
        return self.tree.sha256(), self.tree.edited_since_generation(), self.subfolder, states

    def write(self, destination: Path) -> None:
        described = archives.Description(
            self.project.title,
            self.project.version(self.tree.root) or "",
            self.subfolder,
            self.tree.sha256() if self.states else None,
        )
        members = dict(self.tree.files)
        with cache.scratch() as scratch:
            for number, (name, top) in enumerate(self.tree.repositories.items()):
                if top in self.states:
                    copy = git.copy_history(top, self.states[top], scratch / str(number))
                    members |= {name / p.relative_to(copy.parent): p for p in copy.rglob("*")}
            links, newer = self.tree.links, set(self.tree.edited_since_generation())
            archives.write(destination, self.project.top, members, links, newer, described)


def _root(folder: Path, typed: Path, project: Source) -> Path:
    """The top of the source tree in a folder. Raises `BadInput` if it has none, or lacks a part.

    An archive puts its files one or two folders down.
    """
    depths = () if typed.is_dir() else ("*", "*/*")
    folders = [folder, *(each for depth in depths for each in sorted(folder.glob(depth)))]
    if not (root := next(filter(project.is_root, folders), None)):
        raise BadInput(
            f"{typed} is not {project.title}'s source, which has {project.marks}. "
            "Name the top folder of a checkout, or an archive of it."
        )
    for name in project.submodules_of(root):
        if (root / name).is_dir() and not any((root / name).iterdir()):
            raise BadInput(
                f"{name} is empty in {typed}. In a checkout, run `git submodule update --init "
                "--recursive`; an archive of the repository alone lacks the submodules."
            )
    return root
