"""What living runs are using in the cache, so that nothing is removed under them.

A run lists paths in a file that it keeps locked. However the run ends, the kernel drops the lock,
and the list then counts for nothing.
"""

import atexit
import contextlib
import fcntl
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

FOLDER = "claims"
_LIST = re.compile(r"wheelgap-[0-9a-f]{16}")


class Claims:
    """One list, of paths relative to the cache's root."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._held: set[str] = set()
        (root / FOLDER).mkdir(parents=True, exist_ok=True)
        while True:
            self.path = root / FOLDER / f"wheelgap-{os.urandom(8).hex()}"
            self._file = self.path.open("xb", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX)
            # Until it was locked, another run could take it for a dead one's and remove it.
            if self.path.exists():
                break
            self._file.close()

    def add(self, name: str) -> None:
        if name not in self._held:
            with _gate(self._root, fcntl.LOCK_SH):
                self._file.write(os.fsencode(f"{name}\n"))
            self._held.add(name)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()
        self._file.close()


_lock = threading.Lock()
_own: dict[Path, Claims] = {}


def claim(root: Path, name: str) -> None:
    """Keep a path until this process ends. A cache that cannot be written to is still read."""
    with _lock, contextlib.suppress(OSError):
        if root in _own and not _own[root].path.exists():
            _own.pop(root).close()
        if root not in _own:
            _own[root] = Claims(root)
        _own[root].add(name)


@atexit.register
def release() -> None:
    """Give up what `claim` has kept, as a process that lives on between runs should."""
    with _lock:
        while _own:
            _own.popitem()[1].close()


def claimed(root: Path) -> set[str]:
    """What other processes have claimed, and this one's scratch folders."""
    names: set[str] = set()
    own = _own[root].path if root in _own else None
    for path in (root / FOLDER).glob("wheelgap-*"):
        if path == own or not _LIST.fullmatch(path.name):
            continue
        with contextlib.suppress(FileNotFoundError), path.open("rb") as listed:
            try:
                fcntl.flock(listed, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                names.update(os.fsdecode(listed.read()).splitlines())
            else:
                with contextlib.suppress(OSError):
                    path.unlink()
    return names


@contextlib.contextmanager
def frozen(root: Path) -> Iterator[set[str]]:
    """What is in use. No run can add to it until the block ends."""
    (root / FOLDER).mkdir(exist_ok=True)
    with _gate(root, fcntl.LOCK_EX):
        yield claimed(root)


@contextlib.contextmanager
def _gate(root: Path, mode: int) -> Iterator[None]:
    with (root / FOLDER / "gate").open("a+b") as gate:
        fcntl.flock(gate, mode)
        yield


# A forked child must not remove its parent's list when it exits.
os.register_at_fork(after_in_child=_own.clear)
