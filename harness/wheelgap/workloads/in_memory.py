"""Changes to a worker's loaded libraries, which it can make and undo between two turns."""

from __future__ import annotations

import ctypes
import mmap
import os
from typing import Any


class Changes:
    """Code to rewrite, as (file, offset, hex), and features to turn off, as (file, function, name).

    Mappings are private, so no file changes.
    """

    def __init__(self, rewrites: list[Any], toggles: list[Any]) -> None:
        self._unplaced = [(file, offset, bytes.fromhex(code)) for file, offset, code in rewrites]
        self._placed: list[tuple[int, bytes, bytes]] = []  # the address, the new code and the old
        self._toggles = toggles

    def make(self, *, loaded_only: bool = False) -> None:
        """Raises `NotImplementedError` for a file that is not loaded, unless `loaded_only`."""
        for rewrite in list(self._unplaced):
            file, offset, code = rewrite
            address = _address(file, offset)
            if address:
                self._placed.append((address, code, ctypes.string_at(address, len(code))))
                self._unplaced.remove(rewrite)
            elif not loaded_only:
                raise NotImplementedError(f"It had not loaded {os.path.basename(file)} by then.")
        for address, code, _ in self._placed:
            _write(address, code)
        if not loaded_only:
            self._turn(on=False)

    def undo(self) -> None:
        for address, _, old in self._placed:
            _write(address, old)
        self._turn(on=True)

    def _turn(self, *, on: bool) -> None:
        for file, function, name in self._toggles:
            getattr(ctypes.CDLL(file, os.RTLD_NOLOAD), function)(name.encode(), on)


def _address(file: str, offset: int) -> int | None:
    """Where the code at an offset of a file lies in this process."""
    with open("/proc/self/maps", "rb") as maps:
        rows = [line.rstrip(b"\n").split(None, 5) for line in maps]
    for span, access, first, *_, path in rows:
        start, end = (int(each, 16) for each in span.split(b"-"))
        address = start + offset - int(first, 16)
        if path == os.fsencode(file) and b"x" in access and start <= address < end:
            return address
    return None


def _write(address: int, code: bytes) -> None:
    page = address - address % mmap.PAGESIZE
    span = ctypes.c_void_p(page), ctypes.c_size_t(address + len(code) - page)
    runs = mmap.PROT_READ | mmap.PROT_EXEC
    protect = ctypes.CDLL(None).mprotect
    if protect(*span, runs | mmap.PROT_WRITE):
        raise NotImplementedError("This system does not let a process rewrite its own code.")
    ctypes.memmove(address, code, len(code))
    protect(*span, runs)
