"""What the cache holds. Whatever is not in its register is foreign, and is never pruned."""

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from wheelgap import cache, registry
from wheelgap.cache import in_use, manifest, register

_OWN_KINDS = {
    "downloads": "published wheels",
    "sources": "source archives",
    "profiles": "counts from training runs",
    "packages": "compiled conda packages, such as OpenCV",
    "wheels": "built wheels",
    "environments": "Pythons, tools and installed wheels",
    "fingerprints": "what is inside wheels",
    "digests": "hashes of large files and of code",
    "listings": "published versions, for use offline",
    "received": "files from other machines",
    "bundles": "files packed for other machines",
    "logs": "the output of tools",
    cache.SCRATCH: "temporary files",
    "uv": "Python packages, to make environments from",
    "conda-packages": "conda-forge packages, to make environments from",
    "conda-index": "conda-forge's index",
    "conda-build": "compilers, and the compiler cache",
    "revisions": "the build folders and the compiler cache of revisions",
}
# What is left of a record whose writer was killed.
_PARTIAL = re.compile(r"\.(.+\.json)\.[0-9a-f]{8}")
_BLOCK_BYTES = 512  # stat(2)'s unit

Inode = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Item:
    """One thing that can be removed by itself: an entry, a file, or a tool's whole store."""

    kind: str
    path: Path
    claim: str  # the name under which a run claims it
    used: float
    unfinished: bool
    # By inode, because environments share files with each other and with the stores.
    sizes: dict[Inode, int] = field(repr=False)


@dataclass(frozen=True)
class Inventory:
    """What wheelgap made in the cache, and the paths there that it did not make."""

    items: tuple[Item, ...]
    foreign: tuple[Path, ...]


def kinds() -> dict[str, str]:
    """What each kind of entry holds, by the name of its folder. Plug-ins add their own."""
    own = (registry.CacheKind(name, holds) for name, holds in _OWN_KINDS.items())
    found = registry.collect("cache_kinds", registry.CacheKind, own)
    return {kind.name: kind.holds for kind in found}


def take() -> Inventory:
    """List and measure all that the cache holds now."""
    known = kinds()
    items: list[Item] = []
    foreign: list[Path] = []
    stores = {cache.location(kind): kind for kind in cache.STORES}
    for folder in _children(cache.root()):
        if folder in stores and register.has(cache.root(), folder):
            items.append(_store(stores[folder], folder))
        elif folder in stores or not os.path.isdir(folder):
            foreign.append(folder)
        elif folder.name not in (in_use.FOLDER, register.FOLDER):
            found = {path: _item(path) for path in _children(folder) if not _is_lock(path)}
            items += filter(None, found.values())
            others = [path for path, item in found.items() if not item and os.path.lexists(path)]
            foreign += others if folder.name in known or any(found.values()) else [folder]
    for kind in cache.STORES:
        with contextlib.suppress(OSError):
            if cache.outside(kind).lstat().st_uid == os.getuid():
                items.append(_store(kind, cache.outside(kind)))
    return Inventory(tuple(items), tuple(foreign))


def sizes(items: Iterable[Item]) -> dict[Item, int]:
    """Each item's bytes. A shared file counts once, for an entry rather than for a store."""
    seen: set[Inode] = set()
    shares = {}
    for item in sorted(items, key=lambda item: item.kind in cache.STORES):
        shares[item] = sum(size for inode, size in item.sizes.items() if inode not in seen)
        seen.update(item.sizes)
    return shares


def _item(path: Path) -> Item | None:
    """The item at a path in a kind's folder; `None` if wheelgap did not make it."""
    kind, partial = path.parent.name, _PARTIAL.fullmatch(path.name)
    is_scratch = kind == cache.SCRATCH and cache.SCRATCH_NAME.fullmatch(path.name)
    registered = path.with_name(partial[1]) if partial else path
    if path.is_symlink() or not (is_scratch or register.has(cache.root(), registered)):
        return None
    dated = path / manifest.COMPLETE if (path / manifest.COMPLETE).exists() else path
    with contextlib.suppress(OSError):
        used = dated.stat().st_mtime
        return Item(kind, path, f"{kind}/{path.name}", used, dated.is_dir(), _sizes(path))
    return None


def lock_of(entry: Path) -> Path:
    """The file that `cache.locked` leaves beside an entry."""
    return entry.with_name(f"{entry.name}.lock")


def _is_lock(path: Path) -> bool:
    guards = cache.KEYED_NAME.fullmatch(path.stem) or os.path.isdir(path.with_suffix(""))
    return path.suffix == ".lock" and bool(guards)


def _store(kind: str, folder: Path) -> Item:
    used = register.renewed(cache.root(), cache.location(kind)) or folder.lstat().st_mtime
    return Item(kind, folder, kind, used, False, _sizes(folder))


def _sizes(path: Path) -> dict[Inode, int]:
    found = {}
    for file in [path, *([] if path.is_symlink() else manifest.files(path))]:
        with contextlib.suppress(FileNotFoundError):
            status = os.lstat(file)
            found[status.st_dev, status.st_ino] = status.st_blocks * _BLOCK_BYTES
    return found


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
