"""Gives a process its own copy of the machine code that its workload has loaded.

Every process that maps a file gets the same pages of physical memory, for as long as the kernel
caches the file. Where those pages lie can be worth 17%, so two copies of one library could differ
in every round. A private copy lies elsewhere in each process, which makes that ordinary noise.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource

# This bounds what copying adds to each round. The smallest files go first.
MOST_BYTES = 8 << 20
_CODE = re.compile(rb"^(\w+)-(\w+) r-xp \S+ \S+ [1-9]", re.M)


def _mapped() -> set[tuple[int, int]]:
    """The size and the address of each file's code."""
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:
        return {(int(b, 16) - int(a, 16), int(a, 16)) for a, b in _CODE.findall(maps.read())}
    return set()


class Placement:
    """Make it before the workload is imported. The interpreter's own code stays where it is."""

    def __init__(self) -> None:
        self._known, self._room = _mapped(), MOST_BYTES

    def renew(self) -> None:
        """Copy the code that has been loaded since the last call, where the kernel allows it."""
        new = sorted(_mapped() - self._known)
        self._known.update(new)
        with contextlib.suppress(OSError), open("/proc/self/mem", "r+b", buffering=0) as memory:
            for size, address in new:
                if size > self._room:
                    break
                self._room -= size
                # The kernel copies each page that is written to, though the bytes are the same.
                for at in range(address, address + size, resource.getpagesize()):
                    os.pwrite(memory.fileno(), os.pread(memory.fileno(), 1, at), at)
