"""Lifts ImageRecordIter's cap on decode threads for one iterator, in this process's memory only.

The iterator caps its threads at about half of what omp_get_num_procs() answers. libmxnet.so calls
that function through a slot in its PLT, which is pointed elsewhere while the iterator starts.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import struct
from collections.abc import Iterator

# A patched wheel calls its hook through the same slot.
_NAMES = (b"omp_get_num_procs", b"wheelgap_patch_processors")
_DT_NULL, _DT_PLTRELSZ, _DT_STRTAB, _DT_SYMTAB, _DT_JMPREL = 0, 2, 5, 6, 23
_DYNAMIC, _RELOCATION, _SYMBOL_SIZE = struct.Struct("<qQ"), struct.Struct("<QIIq"), 24
_Question = ctypes.CFUNCTYPE(ctypes.c_int)


@contextlib.contextmanager
def lifted(library: ctypes.CDLL) -> Iterator[None]:
    """An iterator that starts meanwhile may use every core. With no such slot, nothing changes."""
    # Some releases also take one off the half.
    answer = _Question(lambda: 2 * len(os.sched_getaffinity(0)) + 2)
    slots = [_writable(address) for address in _slots(library)]
    before = [slot.value for slot in slots]
    for slot in slots:
        slot.value = ctypes.cast(answer, ctypes.c_void_p).value
    try:
        yield
    finally:
        for slot, value in zip(slots, before):
            slot.value = value


def _slots(library: ctypes.CDLL) -> Iterator[int]:
    # A handle is the loader's link_map, which starts with the base, the name and the dynamic table.
    base, _, entry = (ctypes.c_size_t * 3).from_address(library._handle)
    tags: dict[int, int] = {}
    while _DT_NULL not in tags:
        tag, value = _DYNAMIC.unpack(ctypes.string_at(entry, _DYNAMIC.size))
        tags[tag], entry = value, entry + _DYNAMIC.size
    # glibc has already added the base to the tables' addresses.
    table = ctypes.string_at(tags[_DT_JMPREL], tags[_DT_PLTRELSZ]) if _DT_JMPREL in tags else b""
    for offset, _, symbol, _ in _RELOCATION.iter_unpack(table):
        name = ctypes.c_uint32.from_address(tags[_DT_SYMTAB] + symbol * _SYMBOL_SIZE).value
        if ctypes.string_at(tags[_DT_STRTAB] + name) in _NAMES:
            yield base + offset


def _writable(address: int) -> ctypes.c_void_p:
    """The loader may have made the slot read-only."""
    page = ctypes.c_void_p(address - address % mmap.PAGESIZE)
    size, access = ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE
    if ctypes.CDLL(None, use_errno=True).mprotect(page, size, access):
        raise OSError(ctypes.get_errno(), "The cap on decode threads cannot be lifted")
    return ctypes.c_void_p.from_address(address)
