"""jemalloc and mimalloc: their signatures."""

import re
from typing import TYPE_CHECKING

from wheelgap.plugin import Family, Library, Reading, Returned, Signature

if TYPE_CHECKING:
    from wheelgap.plugin import Image

_LONGEST_VERSION = 16


def _split(number: int) -> tuple[int, ...]:
    """mimalloc has widened its parts twice: 2.0.6 is 206, 2.2.10 is 2210, and 3.4.1 is 30401."""
    minor, patch = (100, 100) if number >= 10000 else (10, 100 if number >= 1000 else 10)
    return number // patch // minor, number // patch % minor, number % patch


def _version_of_jemalloc(image: "Image") -> Reading:
    """From `git describe` of its source, which other code in the file may have too."""
    for offset, _ in image.matches(rb"-g[0-9a-f]{40}\0"):
        before = image.elf.data[max(offset - _LONGEST_VERSION, 0) : offset]
        if found := re.search(rb"(?<![\w.-])([3-9]\.\d\.\d)-\d+$", before):
            return found[1].decode(), f"the text '{image.text_at(offset - len(found[0]), 64)}'"
    return None


_JEMALLOC = Signature(
    "jemalloc",
    r"libjemalloc",
    marks=((b"Malformed conf string", b"<jemalloc>: "),),
    versions=(_version_of_jemalloc,),
    prefixes=("je_", "_rjem_", "mallctl", "mallocx\0"),
)
_MIMALLOC = Signature(
    "mimalloc",
    r"libmimalloc(-secure)?",
    marks=((b"mimalloc: warning: ", b"mimalloc: error: "), (b"environment option mimalloc_%s",)),
    function="mi_version",
    versions=(Returned("mi_version", _split),),
    prefixes=("mi_", "_mi_"),
)

LIBRARY = Library(
    "allocators", families=(Family("allocator", "memory allocator", 290, (_JEMALLOC, _MIMALLOC)),)
)
