"""A bounds-checked reader of 64-bit little-endian ELF files.

Layouts and constants come from the System V ABI and, for GNU extensions, the Linux Standard Base.
What the loader uses is found through the segments, so a file needs no section headers. Tables are
copied out, so they outlive the file's mapping.
"""

import contextlib
import mmap
import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Data = bytes | mmap.mmap
Table = NDArray[np.void]

MAGIC = b"\x7fELF"
ET_EXEC, ET_DYN = 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP = 1, 2, 3
PT_GNU_EH_FRAME, PT_GNU_STACK = 0x6474E550, 0x6474E551
PF_X, PF_W = 1, 2
SHT_PROGBITS, SHT_SYMTAB, SHT_NOBITS, SHT_DYNSYM = 1, 2, 8, 11
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
DT_NULL, DT_NEEDED, DT_PLTRELSZ, DT_HASH, DT_STRTAB, DT_SYMTAB = 0, 1, 2, 4, 5, 6
DT_RELA, DT_RELASZ, DT_STRSZ, DT_SONAME, DT_RPATH, DT_JMPREL, DT_RUNPATH = 7, 8, 10, 14, 15, 23, 29
DT_INIT_ARRAY, DT_INIT_ARRAYSZ = 25, 27
DT_GNU_HASH, DT_DEPAUDIT, DT_AUDIT, DT_VERNEED = 0x6FFFFEF5, 0x6FFFFEFB, 0x6FFFFEFC, 0x6FFFFFFE
STT_OBJECT, STT_FUNC = 1, 2
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
STV_DEFAULT = 0
SHN_XINDEX = 0xFFFF
VER_FLG_WEAK = 2
R_X86_64_64, R_X86_64_GLOB_DAT, R_X86_64_JUMP_SLOT, R_X86_64_RELATIVE = 1, 6, 7, 8

SYMBOL = np.dtype(
    [
        ("name", "<u4"),
        ("info", "u1"),
        ("other", "u1"),
        ("section", "<u2"),
        ("value", "<u8"),
        ("size", "<u8"),
    ]
)
RELOCATION = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])

_HEADER = struct.Struct("<16xHH4xQQQ6xHHHHH")
_SEGMENT = struct.Struct("<IIQQ8xQQQ")
_SECTION = struct.Struct("<IIQQQQI20x")
_CLASS_64_LITTLE = b"\x02\x01"
_MACHINES = {3: "i686", 21: "ppc64", 22: "s390x", 40: "armv7l", 62: "x86_64", 183: "aarch64"}
_MACHINES |= {243: "riscv64", 258: "loongarch64"}
# .eh_frame_hdr as linkers write it: version 1, a 4-byte pointer, a 4-byte count, and a table of
# signed 4-byte offsets from the header.
_EH_FRAME_HDR = b"\x01\x1b\x03\x3b"
_LONGEST_NAME = 1 << 16
_MOST_VERSIONS = 1 << 14


class DamagedElf(ValueError):
    """The bytes break the ELF format; the message says how."""


class UnsupportedElf(DamagedElf):
    """A 32-bit or big-endian file."""


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int
    alignment: int


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Symbols:
    """A symbol table. `table` has the fields of `SYMBOL`; names are decoded only on request."""

    def __init__(self, table: Table, strings: bytes) -> None:
        self.table = table
        self.strings = strings

    def __len__(self) -> int:
        return len(self.table)

    def name(self, index: int) -> str:
        if not 0 <= index < len(self.table):
            raise DamagedElf(f"symbol {index} lies beyond the symbol table")
        return _string(self.strings, int(self.table["name"][index]))

    def text(self, start: int) -> str:
        """The string at an offset of the table's strings."""
        return _string(self.strings, start)

    def names(self, chosen: NDArray[Any]) -> list[str]:
        """The names of the symbols that a mask or a list of indices picks."""
        return [_string(self.strings, start) for start in self.table["name"][chosen].tolist()]

    def starting_with(self, *prefixes: str) -> NDArray[np.bool_]:
        """A mask of the symbols whose names start with any of the prefixes."""
        text, starts, first = self._first_bytes
        mask = np.zeros(len(starts), bool)
        for prefix in map(str.encode, prefixes):
            left = np.flatnonzero(first == prefix[0])
            for step, byte in enumerate(prefix[1:], 1):
                if not left.size:
                    break
                left = left[text.take(starts[left] + step, mode="clip") == byte]
            mask[left] = True
        return mask

    def named(self, *names: str) -> NDArray[np.bool_]:
        return self.starting_with(*(f"{name}\0" for name in names))

    @cached_property
    def _first_bytes(self) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.uint8]]:
        """The strings as an array, where each name starts, and the byte that it starts with."""
        ended = self.strings if self.strings.endswith(b"\0") else self.strings + b"\0"
        text = np.frombuffer(ended, np.uint8)
        starts = self.table["name"].astype(np.int64)
        return text, starts, text.take(starts, mode="clip")

    @cached_property
    def defined(self) -> NDArray[np.bool_]:
        return np.asarray(self.table["section"] != 0)

    @cached_property
    def functions(self) -> NDArray[np.bool_]:
        return np.asarray(self.defined & (self.table["info"] & 0xF == STT_FUNC))

    @cached_property
    def exported(self) -> NDArray[np.bool_]:
        visible = self.table["other"] & 3 == STV_DEFAULT
        return np.asarray(self.defined & visible & (self.table["info"] >> 4 != STB_LOCAL))


def machine(header: Data) -> int:
    """The `e_machine` number of any ELF file."""
    return int.from_bytes(header[18:20], "little" if header[5:6] == b"\x01" else "big")


def architecture(header: Data) -> str:
    """The architecture of any ELF file, as platform tags spell it."""
    name = _MACHINES.get(number := machine(header), f"machine-{number}")
    return "ppc64le" if name == "ppc64" and header[5:6] == b"\x01" else name


@contextlib.contextmanager
def open_elf(path: Path) -> Iterator["Elf"]:
    """Map a file for the length of the block."""
    with path.open("rb") as stream:
        if stream.read(len(MAGIC)) != MAGIC:
            raise DamagedElf("it does not start as an ELF file does")
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            yield Elf(data)


class Elf:
    """One file. Any method or property raises `DamagedElf` if the part that it reads is broken."""

    def __init__(self, data: Data) -> None:
        self.data = data
        if data[:4] != MAGIC:
            raise DamagedElf("it does not start as an ELF file does")
        header = _HEADER.unpack(self.slice(0, _HEADER.size, "the header"))
        if data[4:6] != _CLASS_64_LITTLE:
            if data[4] in (1, 2) and data[5] in (1, 2):
                raise UnsupportedElf("it is not a 64-bit little-endian file")
            raise DamagedElf("its header names no valid class and byte order")
        self.architecture = architecture(data)
        self.type: int = header[0]
        self.entry: int = header[2]
        self._section_table: tuple[int, ...] = (header[4], *header[7:])
        rows = self._rows(_SEGMENT, header[3], header[5], header[6], "the segment table")
        self.segments = tuple(Segment(*row) for row in rows)
        self.loads = tuple(segment for segment in self.segments if segment.type == PT_LOAD)
        if any(load.file_size and load.offset + load.file_size > len(data) for load in self.loads):
            raise DamagedElf("a segment runs past the end of the file, which may be truncated")

    def slice(self, offset: int, size: int, what: str = "a table") -> bytes:
        if offset < 0 or size < 0 or offset + size > len(self.data):
            raise DamagedElf(f"{what} runs past the end of the file, which may be truncated")
        return self.data[offset : offset + size]

    def release(self) -> None:
        """Give back the pages read so far, so that a huge file never counts as memory in use."""
        if isinstance(self.data, mmap.mmap):
            self.data.madvise(mmap.MADV_DONTNEED)

    def offset_of(self, address: int) -> int | None:
        for load in self.loads:
            if 0 <= address - load.address < load.file_size:
                return address - load.address + load.offset
        return None

    def address_of(self, offset: int) -> int | None:
        for load in self.loads:
            if 0 <= offset - load.offset < load.file_size:
                return offset - load.offset + load.address
        return None

    def read(self, address: int, size: int, what: str = "a table") -> bytes:
        """The bytes that are loaded at an address."""
        if (offset := self.offset_of(address)) is None:
            raise DamagedElf(f"{what} lies at {address:#x}, outside every segment")
        return self.slice(offset, size, what)

    def segment(self, kind: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.type == kind), None)

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        offset, stride, count, names_index = self._section_table
        if not offset:
            return ()
        # Counts too large for the header are kept in the first section's size and link.
        (first,) = self._rows(_SECTION, offset, stride, 1, "the section table")
        rows = self._rows(_SECTION, offset, stride, count or first[5], "the section table")
        names_index = first[6] if names_index == SHN_XINDEX else names_index
        if names_index >= len(rows):
            raise DamagedElf("the section table names no table of section names")
        start, size = rows[names_index][4:6]
        names = self.slice(start, size, "the table of section names")
        return tuple(Section(_string(names, row[0]) if names else "", *row[1:]) for row in rows)

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def contents(self, section: Section) -> bytes:
        if section.type == SHT_NOBITS:
            return b""
        return self.slice(section.offset, section.size, f"the section {section.name}")

    @cached_property
    def dynamic(self) -> tuple[tuple[int, int], ...]:
        """The dynamic entries as (tag, value), in order."""
        segment = self.segment(PT_DYNAMIC)
        if not segment or not segment.file_size:
            return ()
        raw = self.read(segment.address, segment.file_size // 16 * 16, "the dynamic table")
        entries = []
        for tag, value in struct.iter_unpack("<qQ", raw):
            if tag == DT_NULL:
                break
            entries.append((tag, value))
        return tuple(entries)

    @cached_property
    def tags(self) -> dict[int, int]:
        return dict(self.dynamic)

    def dynamic_strings(self, tag: int) -> tuple[str, ...]:
        """The text of each entry with a tag such as DT_NEEDED, DT_SONAME or DT_RUNPATH."""
        return tuple(_string(self._strings, value) for at, value in self.dynamic if at == tag)

    def search_path(self, tag: int) -> tuple[str, ...]:
        """The folders of DT_RPATH or DT_RUNPATH. The loader takes the last such entry."""
        entries = self.dynamic_strings(tag)
        return tuple(entries[-1].split(":")) if entries and entries[-1] else ()

    @cached_property
    def dynamic_symbols(self) -> Symbols:
        if DT_SYMTAB not in self.tags:
            return Symbols(np.empty(0, SYMBOL), b"")
        size = self._dynamic_symbol_count() * SYMBOL.itemsize
        raw = self.read(self.tags[DT_SYMTAB], size, "the dynamic symbol table")
        return Symbols(_table(raw, SYMBOL), self._strings)

    @cached_property
    def static_symbols(self) -> Symbols:
        """.symtab, which is empty in a stripped file."""
        section = next((section for section in self.sections if section.type == SHT_SYMTAB), None)
        if not section:
            return Symbols(np.empty(0, SYMBOL), b"")
        if section.link >= len(self.sections):
            raise DamagedElf("the symbol table names no table of strings")
        strings = self.contents(self.sections[section.link])
        return Symbols(_table(self.contents(section), SYMBOL), strings)

    @cached_property
    def relocations(self) -> Table:
        """.rela.dyn, with the fields of `RELOCATION`."""
        return self._relocations(DT_RELA, DT_RELASZ)

    @property
    def relative_relocations(self) -> Table:
        """Those of an x86-64 file's relocations that point into the file itself, at `addend`."""
        return np.compress(self.relocations["type"] == R_X86_64_RELATIVE, self.relocations)

    @cached_property
    def plt_relocations(self) -> Table:
        return self._relocations(DT_JMPREL, DT_PLTRELSZ)

    @property
    def function_starts(self) -> NDArray[np.int64]:
        """The sorted addresses of all functions that have unwind data."""
        return self.unwind_entries[0]

    @cached_property
    def unwind_entries(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """From .eh_frame_hdr: those functions, and the address of each one's entry in .eh_frame."""
        segment = self.segment(PT_GNU_EH_FRAME)
        what = "the table of unwind data"
        if not segment or segment.file_size < 12 or self.read(segment.address, 4) != _EH_FRAME_HDR:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        if segment.address >= 1 << 62:
            raise DamagedElf(f"{what} lies at an impossible address")
        count = int.from_bytes(self.read(segment.address + 8, 4, what), "little")
        pairs = np.frombuffer(self.read(segment.address, 12 + 8 * count, what)[12:], "<i4")
        addresses = pairs.astype(np.int64) + segment.address
        order = np.argsort(addresses[::2], kind="stable")
        return addresses[::2][order], addresses[1::2][order]

    @cached_property
    def version_needs(self) -> dict[str, tuple[str, ...]]:
        """For each needed library, the symbol versions without which the file does not load."""
        what = "the table of symbol versions"
        needs: dict[str, tuple[str, ...]] = {}
        address, budget = self.tags.get(DT_VERNEED), _MOST_VERSIONS
        while address is not None:
            count, file, first, following = struct.unpack("<2xHIII", self.read(address, 16, what))
            if (budget := budget - count - 1) < 0:
                raise DamagedElf(f"{what} has no end")
            library, versions, at = _string(self._strings, file), [], address + first
            for _ in range(count):
                flags, name, step = struct.unpack("<4xH2xII", self.read(at, 16, what))
                if not flags & VER_FLG_WEAK:
                    versions.append(_string(self._strings, name))
                at += step
            needs[library] = (*needs.get(library, ()), *versions)
            address = address + following if following else None
        return needs

    @cached_property
    def _strings(self) -> bytes:
        if DT_STRTAB not in self.tags:
            return b""
        return self.read(self.tags[DT_STRTAB], self.tags.get(DT_STRSZ, 0), "the string table")

    def _rows(
        self, layout: struct.Struct, offset: int, stride: int, count: int, what: str
    ) -> list[tuple[Any, ...]]:
        if count and stride != layout.size:
            raise DamagedElf(f"{what} has entries of the wrong size")
        return list(layout.iter_unpack(self.slice(offset, count * layout.size, what)))

    def _relocations(self, address_tag: int, size_tag: int) -> Table:
        if address_tag not in self.tags or not self.tags.get(size_tag):
            return np.empty(0, RELOCATION)
        raw = self.read(self.tags[address_tag], self.tags[size_tag], "a relocation table")
        return _table(raw, RELOCATION)

    def _dynamic_symbol_count(self) -> int:
        # The loader ignores the section table, and packers leave a broken one behind.
        with contextlib.suppress(DamagedElf):
            for section in self.sections:
                if section.type == SHT_DYNSYM and section.address == self.tags[DT_SYMTAB]:
                    return section.size // SYMBOL.itemsize
        if DT_HASH in self.tags:
            return int.from_bytes(self.read(self.tags[DT_HASH] + 4, 4), "little")
        used = (self.relocations["symbol"], self.plt_relocations["symbol"])
        return max(self._hashed_symbol_count(), *(int(part.max(initial=0)) + 1 for part in used))

    def _hashed_symbol_count(self) -> int:
        """The last symbol ends the GNU hash table's last chain, marked by its lowest bit."""
        if (address := self.tags.get(DT_GNU_HASH)) is None:
            return 0
        buckets, first, bloom_words = struct.unpack("<III", self.read(address, 12))
        address += 16 + 8 * bloom_words
        last = int(np.frombuffer(self.read(address, 4 * buckets), "<u4").max(initial=0))
        if last < first:
            return int(first)
        while not self.read(address + 4 * (buckets + last - first), 1)[0] & 1:
            last += 1
        return last + 1


def _table(raw: bytes, layout: np.dtype[np.void]) -> Table:
    return np.frombuffer(raw, layout, len(raw) // layout.itemsize)


def _string(table: bytes, start: int) -> str:
    end = table.find(b"\0", start, start + _LONGEST_NAME) if start < len(table) else -1
    if end < 0:
        raise DamagedElf("a name lies outside its string table")
    return table[start:end].decode(errors="backslashreplace")
