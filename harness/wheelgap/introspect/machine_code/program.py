"""A file as the loader maps it: its constructors, its pointers and the stubs of its imports."""

import struct
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from iced_x86 import Code, Decoder
from numpy.typing import NDArray

from wheelgap.introspect.binaries import elf
from wheelgap.introspect.binaries.elf import DamagedElf, Elf

_DT_INIT = 12
_POINTER = 8
# Relocation types on x86-64 and on AArch64.
_RELATIVE = (8, 1027)
_SYMBOLIC = (1, 6, 7, 257, 1025, 1026)
_STT_GNU_IFUNC = 10
_MOST_CONSTRUCTORS, _MOST_SEGMENTS = 1 << 16, 64
_LONGEST_FUNCTION, _LONGEST_UNLISTED_FUNCTION = 1 << 20, 1 << 13
# Where PyModuleDef keeps m_slots, with the usual object header and with the free-threaded one.
_SLOTS_OFFSETS = (72, 88)
_NAME_BEFORE_SLOTS = 32
_PY_MOD_CREATE, _PY_MOD_EXEC, _MOST_SLOTS = 1, 2, 16
_STUB_SIZE = 16
# AArch64 words with their offsets masked out. A stub starts `adrp x16, …; ldr x17, [x16, …]`.
_BL, _BTI_C = 0x94000000, 0xD503245F
_ADRP_X16, _LDR_X17 = 0x90000010, 0xF9400211


class Program:
    """A file as the loader maps it. Methods raise `DamagedElf` where it is broken."""

    def __init__(self, opened: Elf) -> None:
        self.elf = opened
        self.code = [load for load in opened.loads if load.flags & elf.PF_X]
        if len(opened.loads) > _MOST_SEGMENTS:
            raise DamagedElf(f"it has over {_MOST_SEGMENTS} segments to load")

    def is_code(self, address: int) -> bool:
        return any(0 <= address - load.address < load.file_size for load in self.code)

    def function(self, address: int, longest: int = _LONGEST_FUNCTION) -> bytes:
        """The bytes from an address up to the next function that the unwind table lists."""
        load = next((s for s in self.code if 0 <= address - s.address < s.file_size), None)
        if not load or address >= 1 << 62:
            raise DamagedElf(f"a function lies at {address:#x}, outside the code")
        starts = self.elf.function_starts
        after = int(starts.searchsorted(address, side="right"))
        if not after or starts[after - 1] != address:
            longest = min(longest, _LONGEST_UNLISTED_FUNCTION)
        end = min(load.address + load.file_size, address + longest)
        if after < len(starts):
            end = min(end, int(starts[after]))
        return self.elf.read(address, end - address, "a function")

    def pointer(self, address: int) -> int | str | None:
        """What the loader puts at an address: an address in this file, or an import's name.

        `None` where that is decided at run time, or the address is not in the file.
        """
        places, rows = self._relocations
        if not 0 <= address < 1 << 62:
            return None
        at = int(places.searchsorted(address))
        if at == len(places) or places[at] != address:
            return self._word(address)
        _, kind, index, addend = rows[at].item()
        if kind in _RELATIVE:
            return int(addend)
        if kind not in _SYMBOLIC:
            return None
        symbols = self.elf.dynamic_symbols
        name = symbols.name(index)
        if not symbols.defined[index]:
            return name
        row = symbols.table[index]
        return None if row["info"] & 0xF == _STT_GNU_IFUNC else int(row["value"]) + int(addend)

    def constructors(self) -> list[int]:
        """The functions that the loader calls, in DT_INIT, DT_INIT_ARRAY and the older .ctors."""
        tags = self.elf.tags
        tables = [(tags.get(elf.DT_INIT_ARRAY, 0), tags.get(elf.DT_INIT_ARRAYSZ, 0))]
        tables += [(s.address, s.size) for s in self.elf.sections if s.name == ".ctors"][:1]
        if any(size > _MOST_CONSTRUCTORS * _POINTER for _, size in tables):
            raise DamagedElf(f"it lists over {_MOST_CONSTRUCTORS:,} constructors")
        places = (at for start, size in tables for at in range(start, start + size, _POINTER))
        found = [tags.get(_DT_INIT), *map(self.pointer, places)]
        # 0 and -1 mark the ends of a table.
        return [one for one in found if isinstance(one, int) and 0 < one < (1 << 64) - 1]

    def exported_function(self, name: str) -> int | None:
        symbols = self.elf.dynamic_symbols
        values = symbols.table["value"][symbols.named(name) & symbols.functions]
        return int(values[0]) if len(values) else None

    def module_slots(self, definition: int) -> list[int]:
        """The create and exec functions of a PyModuleDef; none if other data is at that address."""
        for offset in _SLOTS_OFFSETS:
            name = self.pointer(definition + offset - _NAME_BEFORE_SLOTS)
            table = self.pointer(definition + offset)
            if not (name and table and isinstance(table, int)):
                continue
            functions = []
            for slot in range(table, table + 2 * _POINTER * _MOST_SLOTS, 2 * _POINTER):
                kind, value = self._word(slot), self.pointer(slot + _POINTER)
                if not kind or kind > _MOST_SLOTS:
                    break
                if kind in (_PY_MOD_CREATE, _PY_MOD_EXEC) and isinstance(value, int):
                    functions.append(value)
            if functions and all(map(self.is_code, functions)):
                return functions
        return []

    def _word(self, address: int) -> int | None:
        offset = self.elf.offset_of(address)
        if offset is None:
            return None
        return int.from_bytes(self.elf.data[offset : offset + _POINTER], "little")

    @cached_property
    def _relocations(self) -> tuple[NDArray[np.int64], elf.Table]:
        rows = np.concatenate([self.elf.relocations, self.elf.plt_relocations])
        places = rows["offset"].astype(np.int64)
        order = places.argsort(kind="stable")
        return places[order], rows[order]


def imports_called(program: Program, address: int, code: bytes) -> set[str]:
    """The imported functions that a piece of code calls."""
    slots = _x86_slots if program.elf.architecture == "x86_64" else _aarch64_slots
    found = map(program.pointer, slots(program, address, code))
    return {name for name in found if isinstance(name, str)}


def x86_slot(program: Program, address: int) -> int | None:
    """The address of the pointer through which a stub jumps; `None` if no stub is there."""
    for one in Decoder(64, _stub(program, address), ip=address):
        if one.code == Code.JMP_RM64 and one.is_ip_rel_memory_operand:
            return one.ip_rel_memory_address
        if one.code != Code.ENDBR64:
            break
    return None


def _x86_slots(program: Program, address: int, code: bytes) -> Iterator[int]:
    for one in Decoder(64, code, ip=address):
        if one.code == Code.CALL_RM64 and one.is_ip_rel_memory_operand:
            yield one.ip_rel_memory_address
        elif one.code == Code.CALL_REL32_64 and (slot := x86_slot(program, one.near_branch_target)):
            yield slot


def _aarch64_slots(program: Program, address: int, code: bytes) -> Iterator[int]:
    for index, call in enumerate(aarch64_words(code)):
        if call & 0xFC000000 != _BL:
            continue
        target = address + 4 * (index + _signed(call, 26))
        words = aarch64_words(_stub(program, target))
        skipped = int(words[:1] == [_BTI_C])
        page, load = (*words[skipped:], 0, 0)[:2]
        if page & 0x9F00001F == _ADRP_X16 and load & 0xFFC003FF == _LDR_X17:
            pages = _signed(page >> 3 & 0x1FFFFC | page >> 29 & 3, 21)
            yield ((((target + 4 * skipped) >> 12) + pages) << 12) + 8 * (load >> 10 & 0xFFF)


def _stub(program: Program, address: int) -> bytes:
    return program.function(address, _STUB_SIZE) if program.is_code(address) else b""


def aarch64_words(code: bytes) -> list[int]:
    """The instructions in a piece of AArch64 code."""
    return [word for (word,) in struct.iter_unpack("<I", code[: len(code) // 4 * 4])]


def _signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (value >> (bits - 1) << bits)
