"""Choosing what to remove from the cache, and removing it while other runs go on."""

import contextlib
import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wheelgap import cache
from wheelgap.cache import in_use, inventory, manifest, register
from wheelgap.cache.inventory import Item
from wheelgap.errors import EnvironmentLacks


@dataclass(frozen=True)
class Rule:
    """What killed runs left always goes. `kinds` narrows the rest; alone, it takes them whole."""

    kinds: Collection[str] = ()
    older_than_seconds: float | None = None
    max_bytes: int | None = None


@dataclass(frozen=True)
class Pruned:
    """What a pruning did, or with `dry_run` would do."""

    removed: tuple[Item, ...]
    in_use: tuple[Item, ...]  # the rule asked for these too
    freed_bytes: int
    left_bytes: int


def prune(items: Sequence[Item], rule: Rule, *, dry_run: bool) -> Pruned:
    """Remove what the rule asks for, least recently used first, but nothing that is in use."""
    links = Counter(inode for item in items for inode in item.sizes)
    total = left = sum(inventory.sizes(items).values())
    claimed = in_use.claimed(cache.root())
    removed, kept = [], []
    for item in sorted(items, key=lambda item: (not item.unfinished, item.used)):
        if not _wanted(item, rule, left):
            continue
        if item.claim in claimed or not (dry_run or _remove(item)):
            kept.append(item)
            continue
        removed.append(item)
        links.subtract(item.sizes.keys())
        left -= sum(size for inode, size in item.sizes.items() if not links[inode])
    return Pruned(tuple(removed), tuple(kept), total - left, left)


def _wanted(item: Item, rule: Rule, left: int) -> bool:
    if item.unfinished:
        return True
    if rule.kinds and item.kind not in rule.kinds:
        return False
    age, most = rule.older_than_seconds, rule.max_bytes
    if age is None and most is None:
        return bool(rule.kinds)
    return (age is not None and time.time() - item.used > age) or (most is not None and left > most)


def _remove(item: Item) -> bool:
    """Whether the item is gone. It is moved aside first, so that a kill leaves no half of it."""
    aside = cache.root() / cache.SCRATCH / cache.scratch_name()
    with in_use.frozen(cache.root()) as claimed:
        finished_since = item.unfinished and (item.path / manifest.COMPLETE).exists()
        if item.claim in claimed or finished_since:
            return False
        try:
            aside.parent.mkdir(exist_ok=True)
            item.path.rename(aside)
        except OSError:  # on another disk, or on one too full for a new name
            with contextlib.suppress(OSError):
                (item.path / manifest.COMPLETE).unlink()
            cache.remove(item.path)
        if item.path.exists():
            raise EnvironmentLacks(f"Cannot remove {item.path}. Check who owns it and its files.")
        if item.path.is_relative_to(cache.root()):
            register.drop(cache.root(), item.path)
        if item.kind not in cache.STORES:
            cache.remove(inventory.lock_of(item.path))
    cache.remove(aside)
    return True
