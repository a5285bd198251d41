"""The CUDA code in an ELF file, read from the headers of its fat binaries.

NVIDIA does not document the format. The layouts here agree with what cuobjdump lists.
"""

import hashlib
import itertools
import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wheelgap.plugin import DamagedElf, Elf

# Magic, version 1, and the header's size; the size of all entries follows.
MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
_HEADER = struct.Struct("<8sQ")
# Kind, the header's size, the payload's size, the architecture, and flags.
_ENTRY = struct.Struct("<H2xIQ12xI8xQ")
_KINDS = {1: "ptx", 2: "sass"}
# Code for one architecture alone (sm_90a), or PTX for one family (sm_100f), as all SASS is.
_SUFFIXES = {"sass": {1 << 20: "a"}, "ptx": {1 << 20: "a", 1 << 21: "f"}}
_ARCHITECTURES = range(10, 1000)
_RELEASE_EVERY = 32 << 20
_LZ4 = 0x2000  # among an entry's flags
_ENOUGH_COMPRESSED = 64
# SASS is an ELF file. Its magic, EI_ABIVERSION and e_version, which in ABI 7 is nvcc's release.
_CUBIN = struct.Struct("<4s4xB11xI")
_CUBIN_MAGIC, _ABI_WITH_RELEASE = b"\x7fELF", 7
_RELEASES = range(50, 200)
_CODE_SECTIONS = (".nv_fatbin", "__nv_relfatbin", "__nv_module_id")


class Target(NamedTuple):
    kind: str
    sm: int
    suffix: str = ""


class _Entry(NamedTuple):
    target: Target
    offset: int  # of the payload
    size: int
    flags: int


def targets(elf: Elf) -> Counter[frozenset[Target]]:
    """How many of the file's fat binaries have each set of targets."""
    codes = (frozenset(entry.target for entry in entries) for entries in _fat_binaries(elf))
    return Counter(filter(None, codes))


def toolkit(elf: Elf) -> int:
    """The newest CUDA release that compiled any of the SASS, as 117 for 11.7; 0 if unknown."""
    newest = 0
    for entries in _fat_binaries(elf):
        if entry := next((each for each in entries if each.target.kind == "sass"), None):
            head = elf.slice(entry.offset, min(entry.size, _ENOUGH_COMPRESSED))
            head = _lz4_start(head, _CUBIN.size) if entry.flags & _LZ4 else head
            magic, abi, release = _CUBIN.unpack_from(head.ljust(_CUBIN.size, b"\0"))
            if (magic, abi) == (_CUBIN_MAGIC, _ABI_WITH_RELEASE) and release in _RELEASES:
                newest = max(newest, release)
    return newest


def digest(elf: Elf) -> str | None:
    """A hash of the CUDA code as it is loaded, and of where the file's pointers lead into it.

    It stays the same if the code only moves. `None` for a file with no CUDA code.
    """
    if not (sections := [section for section in elf.sections if section.name in _CODE_SECTIONS]):
        return None
    hashed = hashlib.sha256()
    relative = elf.relative_relocations
    for section in sorted(sections):
        for start in range(0, section.size, _RELEASE_EVERY):
            size = min(_RELEASE_EVERY, section.size - start)
            hashed.update(elf.read(section.address + start, size, "the CUDA code"))
            elf.release()
        offsets = relative["addend"] - section.address
        hashed.update(np.sort(offsets[(offsets >= 0) & (offsets < section.size)]).tobytes())
    return hashed.hexdigest()


def _fat_binaries(elf: Elf) -> Iterator[list[_Entry]]:
    if elf.sections:
        spans = [(s.offset, s.size) for s in elf.sections if s.name == ".nv_fatbin"]
    else:
        spans = [(load.offset, load.file_size) for load in elf.loads]
    for offset, size in spans:
        if offset + size > len(elf.data):
            raise DamagedElf("its CUDA code runs past the end of the file")
        yield from _walk(elf, offset, offset + size)


def _walk(elf: Elf, offset: int, end: int) -> Iterator[list[_Entry]]:
    released = offset
    while (offset := elf.data.find(MAGIC, offset, end)) >= 0:
        _, size = _HEADER.unpack(elf.slice(offset, _HEADER.size, "a CUDA fat binary"))
        start, offset = offset + _HEADER.size, offset + _HEADER.size + size
        if offset > end:
            raise DamagedElf("a CUDA fat binary runs past the end of its section")
        yield list(_entries(elf, start, offset))
        if offset - released > _RELEASE_EVERY:
            elf.release()
            released = offset


def _entries(elf: Elf, offset: int, end: int) -> Iterator[_Entry]:
    while end - offset >= _ENTRY.size:
        kind, header_size, size, sm, flags = _ENTRY.unpack(elf.slice(offset, _ENTRY.size))
        offset += header_size + size
        if header_size < _ENTRY.size or offset > end:
            raise DamagedElf("an entry of a CUDA fat binary has an impossible size")
        if kind in _KINDS:
            if sm not in _ARCHITECTURES:
                raise DamagedElf(f"a CUDA fat binary names the impossible architecture {sm}")
            suffixes = _SUFFIXES[_KINDS[kind]].items()
            suffix = next((s for bit, s in suffixes if flags & bit), "")
            yield _Entry(Target(_KINDS[kind], sm, suffix), offset - size, size, flags)


def _lz4_start(block: bytes, size: int) -> bytes:
    """The first bytes of an LZ4 block: runs of literals, each followed by a copy from before."""
    out, stream = bytearray(), iter(block)

    def length(nibble: int) -> int:
        more = nibble == 15
        while more:
            nibble += (step := next(stream, 0))
            more = step == 255
        return nibble

    for token in stream:
        out += bytes(itertools.islice(stream, length(token >> 4)))
        back = int.from_bytes(bytes(itertools.islice(stream, 2)), "little")
        if len(out) >= size or not 0 < back <= len(out):
            break
        for _ in range(min(length(token & 15) + 4, size)):
            out.append(out[-back])
    return bytes(out[:size])
