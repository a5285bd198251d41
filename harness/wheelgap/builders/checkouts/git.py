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
SUBMODULE_MODE = b"160000"
# For commands in a copy, where none of the user's programs is to run.
_PLAIN = (
    *("-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.logAllRefUpdates=false", "-c", "core.fsmonitor="),
)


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
        run(empty, "init", "--template=")
        borrowing = f"--git-dir={empty / '.git'}", "--work-tree=."
        options = "--others", "--ignored", "--directory", "--exclude-per-directory=.gitignore"
        listed = run(folder, *borrowing, "ls-files", "-z", *options).split(b"\0")[:-1]
    return [os.fsdecode(name).rstrip("/") for name in listed]


def state(top: Path, at: str = "") -> State:
    """A checkout's state or, with `at`, that of a new one at this commit, with no files yet."""
    index, modified = ([] if at else _listed(top, kind) for kind in ("--stage", "--modified"))
    edited = set(modified)
    files = (line.partition(b"\t")[2] for line in index if not line.startswith(SUBMODULE_MODE))
    shallow = top / answer(top, "rev-parse", "--git-path", "shallow")
    commit = answer(top, "rev-parse", "--quiet", "--verify", at or "HEAD")
    # git shortens a hash by the number of objects, which is smaller in the copy.
    short = answer(top, "rev-parse", "--quiet", "--verify", "--short", at or "HEAD")
    origin = answer(top, "config", "remote.origin.url")
    settings = {
        "core.abbrev": str(len(short)) if short else "",
        "remote.origin.url": secrets.redact_evident(origin).replace(f"{secrets.MASK}@", ""),
        "submodule.active": ".",
    }
    kinds = "refs/heads", "refs/remotes", "refs/tags"
    return State(
        commit,
        "" if at else answer(top, "symbolic-ref", "--quiet", "HEAD"),
        run(top, "for-each-ref", "--format=create %(refname) %(objectname)", *kinds),
        tuple(index),
        tuple(name for name in files if name not in edited),
        shallow.read_bytes() if shallow.is_file() else b"",
        answer(top, "config", "extensions.objectFormat"),
        {name: value for name, value in settings.items() if value},
    )


def copy_history(top: Path, found: State, folder: Path, *, borrow: bool = False) -> Path:
    """Make a repository in `folder` that answers as the one at `top` does. Returns its .git.

    It has none of the original's hooks, stashes, logs or credentials. It stands alone, unless it
    is to `borrow` the original's objects, which takes no time.
    """

    def in_copy(*arguments: str, given: bytes = b"") -> None:
        run(folder, *_PLAIN, *arguments, given=given)

    folder.mkdir(parents=True, exist_ok=True)
    hashes = [f"--object-format={found.object_format}"] if found.object_format else []
    in_copy("init", "--template=", *hashes)
    copy = folder / ".git"
    if found.shallow:
        (copy / "shallow").write_bytes(found.shallow)
    if borrow:
        objects = top / answer(top, "rev-parse", "--git-path", "objects")
        (copy / "objects/info/alternates").write_bytes(os.fsencode(objects.resolve()))
    else:
        _pack(top, found, pack := copy / "objects/pack/history.pack")
        in_copy("index-pack", os.fspath(pack))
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


def check_out(copy: Path) -> None:
    """Write the files of HEAD in a repository that `copy_history` made. LFS files stay pointers."""
    no_lfs = "filter.lfs.smudge=", "filter.lfs.process=", "filter.lfs.required=false"
    settings = (word for each in (*no_lfs, "submodule.recurse=false") for word in ("-c", each))
    run(copy, *_PLAIN, *settings, "read-tree", "--reset", "-u", "HEAD")


def _pack(top: Path, found: State, destination: Path) -> None:
    tips = [line.split()[-1] for line in found.refs.splitlines()] + found.commit.encode().split()
    # Without a window, git copies what it has packed already, and searches for no new deltas.
    options = "--revs", "--indexed-objects", "--missing=allow-promisor", "--window=0"
    with destination.open("wb") as pack:
        run(top, "pack-objects", *options, "--stdout", given=b"\n".join(tips), into=pack.fileno())


def _listed(folder: Path, *options: str) -> list[bytes]:
    return run(folder, "ls-files", "-z", *options).split(b"\0")[:-1]


def answer(folder: Path, *arguments: str) -> str:
    """The line that git prints; empty if it says, by exit code 1, that there is no such thing."""
    return os.fsdecode(run(folder, *arguments, good=(0, 1))).rstrip("\n")


def run(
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
