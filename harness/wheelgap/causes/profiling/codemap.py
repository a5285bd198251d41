"""Which component and function an address in a library belongs to.

A linker lays each static library's code out in one piece. So code that lies between two landmarks
of one component is that component's, and code between two components' landmarks may be either's.
"""

import functools
import mmap
import os
from pathlib import Path

import numpy as np

from wheelgap.causes.profiling import eh_frame, landmarks
from wheelgap.causes.profiling.names import Namer
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import DamagedElf, Elf


class CodeMap:
    """Each part of the file is read when it is first needed.

    With the `path` that `elf` was read from, its landmarks are kept in the cache.
    """

    def __init__(self, elf: Elf, path: Path | None = None) -> None:
        self.elf, self._path = elf, path
        self._code = Code(elf)
        self._namer = Namer(self._code)
        self._unwind_rule = functools.cache(eh_frame.Table(elf).rule)

    @functools.cached_property
    def _landmarks(self) -> tuple[landmarks.Addresses, landmarks.Addresses]:
        found = landmarks.of_file(self._path, self.elf) if self._path else landmarks.find(self.elf)
        self.elf.release()
        return found

    def unwind_rule(self, offset: int) -> eh_frame.Rule | None:
        """How to find the caller of the instruction at a file offset, if the file says."""
        address = self.elf.address_of(offset)
        return None if address is None else self._unwind_rule(address)

    def components(self, address: int) -> tuple[str, ...]:
        """The libraries, which are all of one family, that the code there may belong to."""
        places, owners = self._landmarks
        first, last = map(int, np.searchsorted(places, self._bounds(address)))
        if first < last:
            first += int(np.abs(places[first:last] - address).argmin())
        elif not (0 < first < len(owners) and owners[first - 1] == owners[first]):
            return ()
        return landmarks.KNOWN[int(owners[first])].components

    def neighbours(self, address: int) -> set[str]:
        """The libraries of the landmarks before and after an address."""
        places, owners = self._landmarks
        after = int(np.searchsorted(places, address))
        nearest = owners[max(after - 1, 0) : after + 1]
        return {name for each in nearest for name in landmarks.KNOWN[int(each)].components}

    def function(self, address: int) -> str | None:
        start, _ = self._bounds(address)
        return self._namer.symbol(address, start) or self._namer.deduced(start)

    def source(self, address: int) -> str | None:
        return self._namer.source(self._bounds(address)[0])

    def _bounds(self, address: int) -> tuple[int, int]:
        start = self._code.function_at(address)
        return (address, address + 1) if start is None else (start, start + self._code.size(start))


def of_file(file: str) -> CodeMap | None:
    """The map of a file as it is now; None if it is gone, or is no ELF file."""
    try:
        status = os.stat(file)
        return _read(file, (status.st_ino, status.st_ctime_ns))
    except (OSError, ValueError, DamagedElf):
        return None


# A run profiles the same wheels for each workload.
@functools.lru_cache(maxsize=128)
def _read(file: str, stamp: tuple[int, int]) -> CodeMap:
    with open(file, "rb") as stream:
        return CodeMap(Elf(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)), Path(file))
