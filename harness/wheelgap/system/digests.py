"""Files' hashes, each worked out once in a process unless the file changes."""

import hashlib
import os
import time
from pathlib import Path

_SECOND = 10**9
# A file written this recently could be written again within one tick of its file system's clock.
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND

_known: dict[tuple[int, int, str], str] = {}


def stamp(status: os.stat_result) -> str | None:
    """What any write to a file would change; nothing, for a file so new that one might not."""
    tick = _FINE_TICK if status.st_ctime_ns % _SECOND else _COARSE_TICK
    if time.time_ns() - status.st_ctime_ns < tick:
        return None
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        settled = stamp(status)
        identity = status.st_dev, status.st_ino, settled or ""
        digest = _known.get(identity) or hashlib.file_digest(stream, "sha256").hexdigest()
    if settled:
        _known[identity] = digest
    return digest
