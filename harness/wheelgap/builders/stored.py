"""Built wheels in the cache, under keys that change with the code that makes them."""

import functools
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from wheelgap import cache
from wheelgap.builders import condabuild, pins
from wheelgap.builders.model import BuiltWheel

_KIND = "wheels"
# The code that shapes or verifies the wheels of every route, under the package's root.
_SHAPING = (
    "builders/content_check.py",
    "builders/repair.py",
    "builders/provenance.py",
    "plugins/*.py",
)
_TOOLS = ("auditwheel", "patchelf")


def holds(key: str) -> bool:
    return cache.find(_KIND, key) is not None


def wheel(cell_id: str, key: str, make: Callable[[Path], object]) -> BuiltWheel:
    """The wheel under a key. On a miss, `make` writes it into the folder that it is given."""
    key = cache.key(key, *pins.key()) if pins.key() else key
    cached = holds(key)
    (path,) = cache.entry(_KIND, key, make).glob("*.whl")
    return BuiltWheel(cell_id, path, cache.sha256(path), cached)


@functools.cache
def maker(patterns: tuple[str, ...], tools: tuple[str, ...] = ()) -> list[str]:
    """Digests of the code and versions of the tools, a route's own and those that all share."""
    root = Path(__file__).parents[1]
    matches = {pattern: list(root.glob(pattern)) for pattern in (*patterns, *_SHAPING)}
    assert all(matches.values()), f"each of {', '.join(matches)} must name a file"
    files = sorted({file for found in matches.values() for file in found})
    licences = condabuild.recipe_sha256("licences")
    return [*map(cache.sha256, files), licences, *map(metadata.version, (*tools, *_TOOLS))]
