"""The functions that run when a file is loaded or imported, and the pointers that lead to them."""

from functools import cached_property

import numpy as np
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
