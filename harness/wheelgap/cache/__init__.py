"""The cache: one folder per entry, named by its inputs, and trusted only while it is whole."""

import contextlib
import errno
import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import platformdirs

from wheelgap.cache import digests, in_use, manifest, register
from wheelgap.errors import EnvironmentLacks
from wheelgap.system import disk, progress, records

Record = TypeVar("Record")

# Folders that a tool lays out for itself. They make new entries quicker; no entry needs them.
STORES = ("uv", "conda-packages", "conda-index", "conda-build", "revisions")
SCRATCH = "scratch"
SCRATCH_NAME = re.compile(r"wheelgap-scratch-[0-9a-f]{12}")
KEYED_NAME = re.compile(r".+-[0-9a-f]{12}")
# A smaller file is hashed in a few milliseconds, which is not worth a record on disk.
_WORTH_KEEPING_BYTES = 4 << 20


def root() -> Path:
    """The cache's folder: $WHEELGAP_CACHE, or else the user's usual one. It need not exist."""
    chosen = os.environ.get("WHEELGAP_CACHE")
    path = Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("wheelgap")
    return path.absolute()


def location(kind: str) -> Path:
    """Where the cache keeps one kind of thing. The folder need not exist."""
    # In ~/.cache or a home folder, `uv` and `conda-build` are the user's own.
    return root() / (f"wheelgap-{kind}" if kind in STORES else kind)


def folder(kind: str) -> Path:
    """The cache's folder for one kind of thing, created if need be, and ready to be written to."""
    path = location(kind)
    if kind in STORES:
        in_use.claim(root(), kind)
    try:
        with disk.watching(root()):
            if kind in STORES and (not path.exists() or register.has(root(), path)):
                register.add(root(), path)
            path.mkdir(parents=True, exist_ok=True)
            if not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, "It is read-only")
    except OSError as error:
        raise disk.unwritable(error, root()) from None
    return path


def outside(kind: str) -> Path:
    """Where a store goes if its tool cannot work in the cache's path. It is not created."""
    return Path(tempfile.gettempdir(), key("wheelgap", root() / kind, os.getuid()))


def key(label: str, *inputs: object) -> str:
    """An entry's name: a readable label, and a digest of everything that shapes its content."""
    digest = hashlib.sha256(json.dumps([label, inputs], sort_keys=True, default=str).encode())
    return f"{re.sub(r'[^A-Za-z0-9._-]+', '_', label)[:80]}-{digest.hexdigest()[:12]}"


def sha256(path: Path) -> str:
    """A file's SHA-256 in hex. Raises `OSError` if it cannot be read.

    Asking again costs nothing while the file stays as it is: for a large file, in later runs too.
    """
    status = path.stat()
    is_settled = time.time_ns() - status.st_ctime_ns > digests.COARSE_TICK
    if status.st_size < _WORTH_KEEPING_BYTES or not is_settled:
        return digests.of_file(path)
    name = key("file", path.resolve(), status.st_dev, status.st_ino, digests.stamp(status))
    return _kept_digest(name, lambda: digests.of_file(path))


def code_digest(paths: Iterable[Path]) -> str:
    """One SHA-256 for some source files and folders, for the key of whatever that code makes.

    In a `.py` file, comments, docstrings and layout do not count; any other file counts byte for
    byte. Neither the order of `paths` nor the place of the installation counts. The files are
    parsed once, and later runs only read them. Raises `OSError` if one is missing.
    """
    files = list(paths)
    exact = key("code", digests.of_code(files))
    return _kept_digest(exact, lambda: digests.of_code(files, by_syntax=True))


def find(kind: str, name: str) -> Path | None:
    """The entry's folder, if it is complete and undamaged. It then stays for the whole run."""
    path = root() / kind / name
    in_use.claim(root(), f"{kind}/{name}")
    if not (path / manifest.COMPLETE).exists() or manifest.damaged(path):
        return None
    _mark_used(path / manifest.COMPLETE)
    with contextlib.suppress(OSError):
        register.add(root(), path)  # an entry may have been copied in from another cache
    return path


def entry(kind: str, name: str, fill: Callable[[Path], object]) -> Path:
    """The entry's folder. On a miss, `fill` gets it empty, under a lock that other runs respect.

    Entries are filled in place, because environments cannot be moved. Files may be added later,
    but a change to one that `fill` wrote counts as damage, and the entry is then made again.
    """
    if found := find(kind, name):
        return found
    path = folder(kind) / name
    with locked(path):
        if not find(kind, name):
            _clear(path)
            try:
                with disk.watching(root()):
                    register.add(root(), path)
                    path.mkdir()
                    fill(path)
                    manifest.write(path)
                    (path / manifest.COMPLETE).touch()
            except BaseException:
                remove(path)
                register.drop(root(), path)
                raise
    return path


def discard(kind: str, name: str) -> None:
    """Forget an entry, so that the next use makes it again."""
    (root() / kind / name / manifest.COMPLETE).unlink(missing_ok=True)


def remember(kind: str, name: str, record: object) -> None:
    """Keep a small record, with a checksum: one changed digit would still be valid JSON."""
    data = records.plain(record)
    text = json.dumps({"sha256": _checksum(data), "record": data})
    path = folder(kind) / f"{name}.json"
    with disk.watching(root()):
        register.add(root(), path)
        records.write_atomically(path, text)


def recall(kind: str, name: str, wanted: type[Record]) -> Record | None:
    """The record that was kept under a name, unless it is gone or damaged."""
    path = root() / kind / f"{name}.json"
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        kept = json.loads(path.read_bytes())
        if kept["sha256"] == _checksum(kept["record"]):
            _mark_used(path)
            return records.convert(kept["record"], wanted)
    return None


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock that guards a path in the cache."""
    import filelock

    lock = filelock.FileLock(path.with_name(f"{path.name}.lock"))
    try:
        lock.acquire(timeout=2)
    except filelock.Timeout:
        with progress.step(f"Waiting for other work on {path.parent.name}/{path.name}"):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder on the cache's disk: unpacked wheels outgrow a /tmp held in memory."""
    path, cache_root = folder(SCRATCH) / scratch_name(), root()
    _sweep(path.parent)
    with disk.watching(cache_root), contextlib.closing(in_use.Claims(cache_root)) as held:
        held.add(f"{SCRATCH}/{path.name}")
        path.mkdir(mode=0o700)
        try:
            with disk.watching(cache_root):  # before the room is given back
                yield path
        finally:
            remove(path)


def scratch_name() -> str:
    """A new name for a folder in `SCRATCH`, which goes once no run claims it."""
    return f"wheelgap-scratch-{os.urandom(6).hex()}"


def new_log(name: str) -> Path:
    """An empty log file that outlives the entry it describes."""
    path = folder("logs") / f"{name if KEYED_NAME.fullmatch(name) else key(name)}.log"
    in_use.claim(root(), f"logs/{path.name}")
    register.add(root(), path)
    path.write_bytes(b"")
    return path


def remove(path: Path) -> None:
    """Delete a file or a tree as far as that can be done. No link is followed."""
    with contextlib.suppress(OSError):
        if path.is_symlink() or not path.is_dir():
            path.unlink()
            return
        shutil.rmtree(path, ignore_errors=True)
        # Archives and build tools leave folders that their owner may not write to.
        for parent, _, _ in os.walk(path):
            os.chmod(parent, 0o700)
        shutil.rmtree(path, ignore_errors=True)


def _sweep(parent: Path) -> None:
    """Remove the scratch of killed runs. A folder is claimed before it is made, so list first."""
    with contextlib.suppress(OSError):
        found = list(filter(SCRATCH_NAME.fullmatch, os.listdir(parent)))
        used = in_use.claimed(parent.parent)
        for name in found:
            if f"{SCRATCH}/{name}" not in used:
                remove(parent / name)


def _clear(path: Path) -> None:
    """Make way for an entry, which may be half made or damaged."""
    # A name that ends in the digest of this very entry's inputs is no one else's.
    is_ours = register.has(root(), path) or KEYED_NAME.fullmatch(path.name)
    if os.path.lexists(path) and not is_ours:
        raise EnvironmentLacks(
            f"{path} is in the way, and wheelgap did not make it. Move it, or set WHEELGAP_CACHE "
            "to a folder of its own."
        )
    if (path / manifest.COMPLETE).exists() and (damaged := manifest.damaged(path)):
        progress.note(
            f"The cache's {path.parent.name}/{path.name} is damaged ({damaged[0]}); "
            "making it again."
        )
        (path / manifest.COMPLETE).unlink()
    remove(path)


def _kept_digest(name: str, work_out: Callable[[], str]) -> str:
    """The digest kept under a name, or else a new one, which is kept if the cache can take it."""
    if not (digest := recall("digests", name, str)):
        digest = work_out()
        with contextlib.suppress(OSError, EnvironmentLacks):
            remember("digests", name, digest)
    return digest


def _mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def _checksum(data: object) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()
