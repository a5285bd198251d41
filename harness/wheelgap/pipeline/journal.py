"""The measurements of an unfinished run, which the next run takes up instead of repeating."""

import contextlib
import time
from importlib import metadata
from pathlib import Path

from wheelgap import cache
from wheelgap.causes.model import Gap
from wheelgap.pipeline.executor import Host, this_host
from wheelgap.system import records

# After this long the machine may well have changed in ways that its description does not show.
_FRESH_SECONDS = 12 * 3600


class Journal:
    """Finished gaps under `out`, each filed by its inputs and by the host that measured it."""

    def __init__(self, out: Path) -> None:
        self._folder = out / ".unfinished"
        self._used: list[Path] = []
        self._version = metadata.version("wheelgap")

    def has(self, inputs: object, host: Host | None = None) -> bool:
        """Whether a recent result is kept for these inputs on that host."""
        return _is_fresh(self._path(inputs, host))

    def kept(self, inputs: object, host: Host | None = None) -> Gap | None:
        """What was kept for these inputs on that host, unless it is old or damaged."""
        self._used.append(path := self._path(inputs, host))
        with contextlib.suppress(OSError, ValueError):
            return records.load(path, Gap) if _is_fresh(path) else None
        return None

    def keep(self, result: Gap, inputs: object, host: Host | None = None) -> None:
        """Store a result, if the disk allows."""
        self._used.append(path := self._path(inputs, host))
        # The disk may be full, or another run may just have removed the empty folder. The
        # measurement is in hand all the same.
        with contextlib.suppress(OSError):
            records.save_masked(path, result)

    def close(self) -> None:
        """The run is stored, so the next one measures afresh."""
        for path in self._used:
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            # Killed runs leave entries that no run will ask for, and files half written.
            for path in self._folder.iterdir():
                if not _is_fresh(path):
                    path.unlink(missing_ok=True)
            self._folder.rmdir()

    def _path(self, inputs: object, host: Host | None) -> Path:
        host = host or this_host()
        described = records.plain([inputs, host.machine, host.name, self._version])
        return self._folder / f"{cache.key('gap', described)}.json"


def _is_fresh(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < _FRESH_SECONDS
    except OSError:
        return False
