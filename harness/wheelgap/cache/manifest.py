"""The list of a finished cache entry's files, by which damage to them is noticed."""

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from wheelgap.cache import digests
from wheelgap.system import records

NAME = ".contents"
COMPLETE = ".complete"
_OWN = (NAME, COMPLETE, f".{NAME}.")  # the last is a list that is being replaced


def write(folder: Path) -> None:
    """List the folder's files as they are now."""
    listed = {}
    for file in files(folder):
        name = file.path[len(os.fspath(folder)) + 1 :]
        # Python writes bytecode again as it sees fit.
        if not name.startswith(_OWN) and "__pycache__" not in name:
            status = file.stat(follow_symlinks=False)
            listed[name] = digests.stamp(status), _content(file.path, status)
    _save(folder, listed)


def damaged(folder: Path) -> list[str]:
    """The files that are missing, or no longer what they were. Added ones do not count."""
    try:
        stored = json.loads((folder / NAME).read_bytes())
        listed = {name: (stamp, content) for name, (stamp, content) in stored.items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return [NAME]
    now = {name: _as_it_is(f"{folder}/{name}", *was) for name, was in listed.items()}
    changed = [name for name in listed if now[name][1] != listed[name][1]]
    if not changed and now != listed:
        # Copied or linked, but the same: new stamps spare the next run the reading.
        with contextlib.suppress(OSError):
            _save(folder, now)
    return changed


def files(folder: str | Path) -> Iterator[os.DirEntry[str]]:
    """Everything under a folder but folders. Links are not followed."""
    try:
        found = list(os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return
    for each in found:
        yield from files(each.path) if each.is_dir(follow_symlinks=False) else [each]


def _as_it_is(path: str, stamp: str | None, content: str) -> tuple[str | None, str]:
    try:
        status = os.lstat(path)
        now = digests.stamp(status)
        # Wheels get shipped, so not even a disk that decays in silence may change one.
        untouched = now and now == stamp and not path.endswith(".whl")
        return now, content if untouched else _content(path, status)
    except (OSError, ValueError):
        return None, "unreadable"


def _content(path: str, status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return f"link to {os.readlink(path)}"
    if not stat.S_ISREG(status.st_mode):
        return "special"
    return digests.of_file(Path(path)) + " executable" * bool(status.st_mode & stat.S_IXUSR)


def _save(folder: Path, listed: dict[str, tuple[str | None, str]]) -> None:
    records.write_atomically(folder / NAME, json.dumps(listed))
