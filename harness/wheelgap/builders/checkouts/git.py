"""Reads a git repository of the user's without writing to it, and copies its history."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from wheelgap import cache
from wheelgap.errors import BadInput, EnvironmentLacks
from wheelgap.system import process, secrets

# Inside a git hook these are set, and would turn every command to the hook's repository.
_LOCATING = re.compile(
    r"GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|NAMESPACE)"
)
_SUBMODULE_MODE = b"160000"


@dataclass(frozen=True)
class State:
    """All that decides git's answers in a checkout, apart from the working files.

    `commit` is empty before the first one, and `branch` if HEAD is detached. `refs` holds a command
    of `git update-ref` for each branch and tag, and `index` the lines of `git ls-files --stage`.
    `unchanged` are the tracked files that git takes to be as the index has them.
    """

    commit: str
    branch: str
    refs: bytes
    index: tuple[bytes, ...]
    unchanged: tuple[bytes, ...]
    shallow: bytes
    object_format: str
    settings: dict[str, str]


def program() -> str:
    """The path of the user's git. Raises `EnvironmentLacks` if there is none."""
    if found := shutil.which("git"):
        return found
    raise EnvironmentLacks("Building a git checkout needs git, which is not on PATH. Install it.")


def is_top(folder: Path) -> bool:
    """Whether a folder is the top of a clone, a submodule or a linked work tree."""
    mark = folder / ".git"
    return mark.is_file() or (mark / "objects").is_dir()


def top_of(folder: Path) -> Path | None:
    """The top of the innermost checkout that holds a folder, if any does."""
    return next(filter(is_top, (folder, *folder.parents)), None)


def tracked(folder: Path) -> list[str]:
    """The paths under a folder that git tracks. A submodule is one path."""
    return list(map(os.fsdecode, _listed(folder, "--cached")))


def untracked(folder: Path) -> list[str]:
    """The paths under a folder that git neither tracks nor ignores. An inner clone is one path."""
    listed = _listed(folder, "--others", "--exclude-standard")
    return [os.fsdecode(name).rstrip("/") for name in listed]


def ignored_without_repository(folder: Path) -> list[str]:
    """The files and folders that the .gitignore files of a folder outside git name."""
    with cache.scratch() as empty:
        _git(empty, "init", "--template=")
        borrowing = f"--git-dir={empty / '.git'}", "--work-tree=."
        options = "--others", "--ignored", "--directory", "--exclude-per-directory=.gitignore"
        listed = _git(folder, *borrowing, "ls-files", "-z", *options).split(b"\0")[:-1]
    return [os.fsdecode(name).rstrip("/") for name in listed]


def state(top: Path) -> State:
    index, modified = _listed(top, "--stage"), set(_listed(top, "--modified"))
    files = (line.partition(b"\t")[2] for line in index if not line.startswith(_SUBMODULE_MODE))
    shallow = top / _answer(top, "rev-parse", "--git-path", "shallow")
    commit = _answer(top, "rev-parse", "--quiet", "--verify", "HEAD")
    # git shortens a hash by the number of objects, which is smaller in the copy.
    short = _answer(top, "rev-parse", "--quiet", "--verify", "--short", "HEAD")
    origin = _answer(top, "config", "remote.origin.url")
    settings = {
        "core.abbrev": str(len(short)) if short else "",
        "remote.origin.url": secrets.redact_evident(origin).replace(f"{secrets.MASK}@", ""),
        "submodule.active": ".",
    }
    kinds = "refs/heads", "refs/remotes", "refs/tags"
    return State(
        commit,
        _answer(top, "symbolic-ref", "--quiet", "HEAD"),
        _git(top, "for-each-ref", "--format=create %(refname) %(objectname)", *kinds),
        tuple(index),
        tuple(name for name in files if name not in modified),
        shallow.read_bytes() if shallow.is_file() else b"",
        _answer(top, "config", "extensions.objectFormat"),
        {name: value for name, value in settings.items() if value},
    )


def copy_history(top: Path, found: State, folder: Path) -> Path:
    """Make a repository in `folder` that answers as the one at `top` does. Returns its .git.

    It stands alone, and has none of the original's hooks, stashes, logs or credentials.
    """

    def in_copy(*arguments: str, given: bytes = b"") -> None:
        plain = "-c", f"core.hooksPath={os.devnull}", "-c", "core.logAllRefUpdates=false"
        _git(folder, *plain, "-c", "core.fsmonitor=", *arguments, given=given)

    folder.mkdir(parents=True)
    hashes = [f"--object-format={found.object_format}"] if found.object_format else []
    in_copy("init", "--template=", *hashes)
    copy = folder / ".git"
    tips = [line.split()[-1] for line in found.refs.splitlines()] + found.commit.encode().split()
    with (copy / "objects/pack/history.pack").open("wb") as pack:
        # Without a window, git copies what it has packed already, and searches for no new deltas.
        options = "--revs", "--indexed-objects", "--missing=allow-promisor", "--window=0"
        _git(top, "pack-objects", *options, "--stdout", given=b"\n".join(tips), into=pack.fileno())
    if found.shallow:
        (copy / "shallow").write_bytes(found.shallow)
    in_copy("index-pack", pack.name)
    in_copy("update-ref", "--stdin", given=found.refs)
    if found.branch:
        in_copy("symbolic-ref", "HEAD", found.branch)
    else:
        in_copy("update-ref", "--no-deref", "HEAD", found.commit)
    for name, value in found.settings.items():
        in_copy("config", name, value)
    in_copy("update-index", "-z", "--index-info", given=b"\0".join([*found.index, b""]))
    # The copy has new times, and lacks filters such as LFS, so git would take these for edited.
    unchanged = b"\0".join([*found.unchanged, b""])
    in_copy("update-index", "--assume-unchanged", "-z", "--stdin", given=unchanged)
    return copy


def _listed(folder: Path, *options: str) -> list[bytes]:
    return _git(folder, "ls-files", "-z", *options).split(b"\0")[:-1]


def _answer(folder: Path, *arguments: str) -> str:
    """The line that git prints; empty if it says, by exit code 1, that there is no such thing."""
    return os.fsdecode(_git(folder, *arguments, good=(0, 1))).rstrip("\n")


def _git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    into: int = subprocess.PIPE,
    good: tuple[int, ...] = (0,),
) -> bytes:
    """git's output for the input `given`. Raises `BadInput` with its complaint if it fails."""
    env = {name: value for name, value in os.environ.items() if not _LOCATING.fullmatch(name)}
    streams = {"stdin": subprocess.PIPE, "stdout": into, "stderr": subprocess.PIPE}
    with process.spawn([program(), "-C", folder, *arguments], env=env, **streams) as child:
        out, said = child.communicate(given)
    if child.returncode not in good:
        complaint = process.telling_lines(said.decode(errors="replace"))
        raise BadInput(f"git cannot read the checkout in {folder}:\n{complaint}")
    return out
