"""Functions and the references between them in x86-64 code that has no symbols."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from iced_x86 import Code as Opcode
from iced_x86 import Decoder, Instruction, OpKind

from wheelgap.introspect.binaries.elf import (
    DT_INIT_ARRAY,
    DT_INIT_ARRAYSZ,
    PF_X,
    SHF_EXECINSTR,
    Elf,
)

_DISPLACEMENT = 4
_CHUNK = 1 << 22
_LONGEST_TEXT = 96
_DIRECT_BRANCHES = (Opcode.CALL_REL32_64, Opcode.JMP_REL32_64, Opcode.JMP_REL8_64)


class Reference(NamedTuple):
    function: int
    target: int
    is_call: bool


class Code:
    """A file's code, cut into functions at the starts that its unwind table lists."""

    def __init__(self, elf: Elf) -> None:
        self.elf = elf
        self.starts = elf.function_starts
        sections = [(s.address, s.size) for s in elf.sections if s.flags & SHF_EXECINSTR]
        self._spans = sections or [(s.address, s.file_size) for s in elf.loads if s.flags & PF_X]

    def function_at(self, address: int) -> int | None:
        index = int(np.searchsorted(self.starts, address, side="right")) - 1
        inside = any(0 <= address - start < size for start, size in self._spans)
        return int(self.starts[index]) if inside and index >= 0 else None

    def size(self, function: int) -> int:
        index = int(np.searchsorted(self.starts, function, side="right"))
        ends = [start + size for start, size in self._spans if start + size > function]
        return int(min([*ends, *self.starts[index : index + 1]])) - function

    def instructions(self, function: int) -> Iterator[Instruction]:
        return iter(Decoder(64, self.elf.read(function, self.size(function)), ip=function))

    def callees(self, function: int) -> set[int]:
        """The functions that one calls directly, tail calls included."""
        branches = (one for one in self.instructions(function) if one.code in _DIRECT_BRANCHES)
        targets = {branch.near_branch_target for branch in branches} - {function}
        return {target for target in targets if self.function_at(target) == target}

    def text(self, function: int) -> bytes:
        """The text that a function uses. Compilers split literals, so it comes in pieces."""
        pieces = []
        for one in self.instructions(function):
            if one.op_count == 2 and one.op1_kind == OpKind.IMMEDIATE64:
                pieces.append(one.immediate64.to_bytes(8, "little"))
            elif one.is_ip_rel_memory_operand:
                offset = self.elf.offset_of(one.ip_rel_memory_address)
                if offset is not None:
                    # A vector load takes 16 bytes, and what follows them is unrelated.
                    size = _LONGEST_TEXT if one.code == Opcode.LEA_R64_M else 16
                    pieces.append(self.elf.data[offset : offset + size].partition(b"\0")[0])
        return b"|".join(pieces)

    def find(self, needle: bytes) -> list[int]:
        """The addresses at which some bytes are loaded."""
        addresses, offset = [], -1
        while (offset := self.elf.data.find(needle, offset + 1)) >= 0:
            addresses.append(self.elf.address_of(offset))
        return [address for address in addresses if address is not None]

    def initialisers(self) -> Iterator[int]:
        """The functions that DT_INIT_ARRAY lists, in the order of their relocations."""
        table, tags = self.elf.relocations, self.elf.tags
        places = table["offset"] - np.uint64(tags.get(DT_INIT_ARRAY, 0))
        listed = table["addend"][places < tags.get(DT_INIT_ARRAYSZ, 0)].tolist()
        return (function for function in listed if self.function_at(function) == function)

    def pointers_to(self, addresses: Iterable[int]) -> list[int]:
        """The places in the data that the loader fills with one of these addresses."""
        table = self.elf.relative_relocations
        chosen = np.isin(table["addend"], list(addresses))
        return [int(place) for place in table["offset"][chosen]]

    def references(self, targets: Iterable[int]) -> set[Reference]:
        """The calls to these addresses, and the instructions that load from or point at them."""
        wanted = set(targets)
        suspects = {self.function_at(place) for place in self._displacements(wanted)}
        found = set()
        for function in filter(None, suspects):
            for one in self.instructions(function):
                if one.code == Opcode.CALL_REL32_64 and one.near_branch_target in wanted:
                    found.add(Reference(function, one.near_branch_target, True))
                elif one.is_ip_rel_memory_operand and one.ip_rel_memory_address in wanted:
                    found.add(Reference(function, one.ip_rel_memory_address, False))
        return found

    def _displacements(self, targets: set[int]) -> Iterator[int]:
        """Places where any four bytes would lead to a target if an instruction ended with them."""
        if not targets:
            return
        wanted = np.array(sorted(targets), np.int64).astype(np.uint32)
        low, width = wanted[0], wanted[-1] - wanted[0]
        steps = np.arange(_CHUNK, dtype=np.uint32)
        for start, size in self._spans:
            for address in range(start, start + size - _DISPLACEMENT, _CHUNK):
                raw = self.elf.read(address, min(_CHUNK + 3, start + size - address))
                words = np.ndarray((len(raw) - 3,), "<u4", raw, strides=(1,))
                leads_to = words + steps[: len(words)] + np.uint32(address + _DISPLACEMENT)
                near = np.flatnonzero(leads_to - low <= width)
                yield from (near[np.isin(leads_to[near], wanted)] + address).tolist()
