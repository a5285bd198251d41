"""The linker's stubs, through which x86-64 and AArch64 code calls an imported function."""

import struct
from collections.abc import Iterator

from iced_x86 import Code, Decoder

from wheelgap.introspect.machine_code.program import Program

_STUB_SIZE = 16
# AArch64 words with their offsets masked out. A stub starts `adrp x16, …; ldr x17, [x16, …]`.
_BL, _BTI_C = 0x94000000, 0xD503245F
_ADRP_X16, _LDR_X17 = 0x90000010, 0xF9400211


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
    for index, call in enumerate(_words(code)):
        if call & 0xFC000000 != _BL:
            continue
        target = address + 4 * (index + _signed(call, 26))
        words = _words(_stub(program, target))
        skipped = int(words[:1] == [_BTI_C])
        page, load = (*words[skipped:], 0, 0)[:2]
        if page & 0x9F00001F == _ADRP_X16 and load & 0xFFC003FF == _LDR_X17:
            pages = _signed(page >> 3 & 0x1FFFFC | page >> 29 & 3, 21)
            yield ((((target + 4 * skipped) >> 12) + pages) << 12) + 8 * (load >> 10 & 0xFFF)


def _stub(program: Program, address: int) -> bytes:
    return program.function(address, _STUB_SIZE) if program.is_code(address) else b""


def _words(code: bytes) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", code[: len(code) // 4 * 4])]


def _signed(value: int, bits: int) -> int:
    value &= (1 << bits) - 1
    return value - (value >> (bits - 1) << bits)
