"""A full or read-only disk, told apart from the many failures that it causes."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wheelgap.errors import EnvironmentLacks, ToolFailed

_SIGNS = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT)
_NEXT_TO_NOTHING = 1 << 20


class DiskFull(EnvironmentLacks):
    """There was no room to write."""


def free_bytes(path: Path) -> int:
    """The room on the disk that holds a path, or would hold it."""
    return shutil.disk_usage(next(p for p in (path, *path.absolute().parents) if p.exists())).free


def says_full(error: Exception) -> bool:
    """Whether an error, or the tool's output in it, tells of a full disk or quota."""
    return any(sign in str(error) for sign in _SIGNS)


def full(error: Exception, cache_root: Path, *, in_cache: bool = False) -> DiskFull:
    """The message for a failed write: to the file that it names, or else to the fuller place."""
    named = getattr(error, "filename", None)
    if isinstance(named, str | Path):
        place = cache_root if Path(named).is_relative_to(cache_root) else Path(named)
    else:
        place = min(cache_root, Path(tempfile.gettempdir()), key=free_bytes)
        if not in_cache and free_bytes(place) >= _NEXT_TO_NOTHING:
            return DiskFull(
                f"A disk or a quota is full, though {cache_root} has room. Make room where the "
                "output goes, or send it elsewhere. What was finished is kept."
            )
    fix = (
        "Make room with `wheelgap cache prune` (see its --help), or set WHEELGAP_CACHE to a folder "
        "on a larger disk."
        if place == cache_root
        else "Make room there, or choose another folder."
    )
    return DiskFull(f"The disk that holds {place} is full. {fix} What was finished is kept.")


def unwritable(error: OSError, cache_root: Path) -> EnvironmentLacks:
    """The message for a cache that refuses a write."""
    return EnvironmentLacks(
        f"Cannot write to the cache {cache_root}: {error.strerror}. "
        "Set WHEELGAP_CACHE to a folder that you can write to."
    )


def is_refusal(error: OSError, cache_root: Path) -> bool:
    """Whether the error is the cache's refusal of a write."""
    inside = isinstance(error.filename, str | Path) and Path(error.filename).is_relative_to(
        cache_root
    )
    return inside and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)


@contextlib.contextmanager
def watching(cache_root: Path) -> Iterator[None]:
    """Raise `DiskFull` for work in the cache that fails for want of room.

    A tool whose log is on that disk cannot even say so, hence the look at the room itself.
    """
    try:
        yield
    except DiskFull:
        raise
    except Exception as error:
        could_be = isinstance(error, ToolFailed | EnvironmentLacks)
        if says_full(error) or (could_be and free_bytes(cache_root) < _NEXT_TO_NOTHING):
            raise full(error, cache_root, in_cache=True) from None
        raise
