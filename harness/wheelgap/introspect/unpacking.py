"""Unpacks a wheel's binaries and hashes all its members, while the caller reads what is ready.

Most of a large wheel is a few libraries. Other threads inflate those from the first moment, so the
caller's imports and its reading of the small files cost no time of their own.
"""

import contextlib
import functools
import gc
import hashlib
import itertools
import mmap
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from zipfile import ZipInfo

from wheelgap.errors import BadInput
from wheelgap.introspect.contents import Contents, is_binary
from wheelgap.introspect.loader import Layout
from wheelgap.introspect.model import Wheel
from wheelgap.wheelfile import archive

if TYPE_CHECKING:
    from wheelgap.introspect.metadata import Metadata

# Where an installer puts a wheel's files, below the environment's prefix.
_SITE = "lib/python3/site-packages"
_SCHEMES = {"purelib": _SITE, "platlib": _SITE, "scripts": "bin", "headers": "include", "data": ""}
_SUFFIX = re.compile(r"\.[^/]*$")
# A smaller member is inflated sooner than it is handed to another thread.
_LARGE_BYTES = 256 << 10
# More threads would only wait for the disk.
_MOST_THREADS = 4
# A written file is hashed in mapped windows, which keeps a huge one out of the memory in use.
_WINDOW = 32 << 20
_POLL_SECONDS = 0.005
# An inflating thread needs the interpreter between chunks. By default it would wait 5 ms for it.
_SWITCH_SECONDS = 0.0001


@dataclass
class _Copy:
    """One member on its way out. A binary that is hashed later counts its bytes at `place`."""

    member: ZipInfo
    place: str
    digest: "hashlib._Hash"
    is_binary: bool = False
    written: int = 0
    hashed: int = 0
    _hashing: threading.Lock = field(default_factory=threading.Lock)

    def hash_more(self) -> bool:
        """Hash one window of what has been written since. False if nothing was left."""
        with self._hashing:
            start = self.hashed - self.hashed % mmap.ALLOCATIONGRANULARITY
            size = min(self.written - start, _WINDOW)
            if start + size <= self.hashed:
                return False
            with (
                open(self.place, "rb") as stream,
                mmap.mmap(stream.fileno(), size, prot=mmap.PROT_READ, offset=start) as window,
                memoryview(window)[self.hashed - start :] as new,
            ):
                self.digest.update(new)
            self.hashed = start + size
            return True

    def hash_rest(self) -> None:
        while self.hash_more():
            pass


class Unpacker:
    """A context manager that starts to install a wheel's binaries under `prefix` on entering.

    Go through `binaries`, and then ask for `contents`. Both raise `BadInput` for a damaged member,
    and `EnvironmentLacks` for a full disk. Leaving the block stops all work.
    """

    def __init__(self, source: archive.Archive, prefix: Path) -> None:
        self._source, self._prefix = source, prefix
        self._copies = [
            _Copy(each, os.path.join(prefix, *_installed(each.filename)), hashlib.sha256())
            for each in source.members
        ]
        threads = min(max(len(os.sched_getaffinity(0)) - 1, 1), _MOST_THREADS)
        self._pool = ThreadPoolExecutor(threads)
        self._stopped = threading.Event()
        self._large: dict[ZipInfo, Future[None]] = {}
        self._hashing: list[Future[None]] = []
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> "Unpacker":
        _hurry(self._undo)
        uses = Counter(copy.place for copy in self._copies)
        # Of two members for one place the later wins, so they stay in order in one thread.
        for copy in sorted(self._copies, key=lambda each: -each.member.file_size):
            is_plain = uses[copy.place] == 1 and not copy.place.endswith("-darwin.so")
            if copy.member.file_size >= _LARGE_BYTES and is_plain:
                self._large[copy.member] = self._pool.submit(self._inflate, copy, hash_later=True)
        self._hashing += [self._pool.submit(copy.hash_rest) for copy in self._large_copies]
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        with self._undo:
            self._pool.shutdown(cancel_futures=True)

    def binaries(self, wheel: Wheel) -> Iterator[tuple[str, Path]]:
        """Each binary's name and path, as soon as it is whole: the small ones first."""
        stand_ins = _macos_only(self._source, wheel)
        small = [copy for copy in self._copies if copy.member not in self._large]
        for copy in small:
            copy.is_binary = copy.member.filename in stand_ins
            self._inflate(copy)
        yield from {c.member.filename: Path(c.place) for c in small if c.is_binary}.items()
        for copy in self._large_copies:
            if (inflating := self._large[copy.member]).cancel():
                self._inflate(copy)
            else:
                while not inflating.done():
                    if not copy.hash_more():
                        wait([inflating], _POLL_SECONDS)
                inflating.result()
                self._hashing.append(self._pool.submit(copy.hash_rest))
            if copy.is_binary:
                yield copy.member.filename, Path(copy.place)

    def contents(self, metadata: "Metadata") -> Contents:
        """Where the binaries lie, and the wheel with each way in which it differs from RECORD."""
        for hashing in self._hashing:
            hashing.result()
        digests = {
            copy.member.filename: self._digest(copy, algorithm)
            for copy in self._copies
            if (algorithm := metadata.algorithm(copy.member.filename))
        }
        places = {copy.member.filename: copy.place for copy in self._copies if copy.is_binary}
        folders = frozenset(os.path.dirname(copy.place) for copy in self._copies)
        layout = Layout(str(self._prefix / _SITE), dict(sorted(places.items())), {}, folders)
        wheel = replace(metadata.wheel, record_problems=metadata.problems(digests))
        return Contents(layout, sum(copy.member.file_size for copy in self._copies), wheel)

    @property
    def _large_copies(self) -> list[_Copy]:
        large = (copy for copy in self._copies if copy.member in self._large)
        return sorted(large, key=lambda copy: copy.member.file_size)

    def _inflate(self, copy: _Copy, *, hash_later: bool = False) -> None:
        """Hash a member, and write it if it is a binary. `hash_later` leaves a binary unhashed."""
        chunks = self._source.chunks(copy.member)
        head = next(chunks, b"")
        copy.is_binary = copy.is_binary or is_binary(copy.member.filename, head)
        with contextlib.ExitStack() as stack:
            if copy.is_binary:
                size = copy.member.file_size
                stream = stack.enter_context(_create(Path(copy.place), size, self._source.path))
            for chunk in itertools.chain([head], chunks):
                if self._stopped.is_set():
                    return
                if copy.is_binary:
                    stream.write(chunk)
                if copy.is_binary and hash_later:
                    stream.flush()
                    copy.written += len(chunk)
                else:
                    copy.digest.update(chunk)

    def _digest(self, copy: _Copy, algorithm: str) -> bytes:
        """Nearly every RECORD uses SHA-256. For another hash, the member is inflated again."""
        if algorithm == copy.digest.name:
            return copy.digest.digest()
        other = hashlib.new(algorithm)
        for chunk in self._source.chunks(copy.member):
            other.update(chunk)
        return other.digest()


def _hurry(undo: contextlib.ExitStack) -> None:
    """Switch threads sooner, and collect no garbage among the imports, until `undo` is closed.

    Where several wheels are unpacked at once, only the first call changes and restores anything.
    """
    # Once glibc has freed a block this large, it reuses the chunks' memory and maps none anew.
    bytes(_WINDOW // 2)
    if (usual := sys.getswitchinterval()) > 2 * _SWITCH_SECONDS:
        undo.callback(sys.setswitchinterval, usual)
        sys.setswitchinterval(_SWITCH_SECONDS)
    if gc.isenabled():
        undo.callback(gc.enable)
        gc.disable()


def _installed(member: str) -> tuple[str, ...]:
    steps = archive.parts(member)
    if len(steps) > 2 and steps[0].endswith(".data") and steps[1] in _SCHEMES:
        return (_SCHEMES[steps[1]], *steps[2:])
    return (_SITE, *steps)


def _macos_only(source: archive.Archive, wheel: Wheel) -> set[str]:
    """In a Linux wheel, the modules that stand where a Linux one should."""
    if not any("linux" in tag for tag in wheel.tags):
        return set()
    names = [member.filename for member in source.members if member.filename.endswith(".so")]
    darwin = {name for name in names if name.endswith("-darwin.so")}
    served = {_SUFFIX.sub("", name) for name in names if name not in darwin}
    return {name for name in darwin if _SUFFIX.sub("", name) not in served}


def _create(place: Path, size: int, wheel: Path) -> BinaryIO:
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        archive.require_room(place.parent, size)
        # In one step: ext4 writes a file to disk on closing it if it existed before.
        return open(place, "wb", opener=functools.partial(os.open, mode=0o755))
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise BadInput(
            f"{wheel} is refused: it installs {place.name} where a file and a folder collide."
        ) from None
