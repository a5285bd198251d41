"""The instructions of a function that a file defines by name, and the constant that it returns."""

import struct
from collections.abc import Iterable, Iterator

import numpy as np
from iced_x86 import Code as Opcode
from iced_x86 import Decoder, Instruction, Mnemonic, Register

from wheelgap.introspect.binaries.constants import Image

_LONGEST_FUNCTION = 1 << 14
# One that only returns a constant is no longer, with its padding.
_SHORT_FUNCTION = 16
_X86_MOV_EAX, _X86_RET = 0xB8, 0xC3
# A64: MOVZ and MOVK into register 0, of either width; bit 21 shifts the value by 16.
_A64_MASK, _A64_MOVZ, _A64_MOVK, _A64_RET = 0x7FC0001F, 0x52800000, 0x72800000, 0xD65F03C0


def instructions(image: Image, name: str) -> Iterator[Instruction]:
    """The start of the function's code; nothing unless the file is for x86-64 and defines it."""
    address, body = _body(image, name) if image.elf.architecture == "x86_64" else (0, b"")
    return iter(Decoder(64, body, ip=address))


def a64_words(image: Image, name: str) -> list[int]:
    """As `instructions`, for a file for AArch64."""
    body = _body(image, name)[1] if image.elf.architecture == "aarch64" else b""
    return list(struct.unpack_from(f"<{len(body) // 4}I", body))


def constant_result(image: Image, name: str) -> int | None:
    """The number that the function always returns, if its code shows one."""
    read = _a64_result if image.elf.architecture == "aarch64" else _x86_result
    return read(image, name)


def returned_among(image: Image, numbers: Iterable[int]) -> set[int]:
    """Those of the numbers that some function, which needs no name, does nothing but return."""
    elf, bodies = image.elf, {}
    for number in numbers:
        if elf.architecture == "aarch64":
            high = [_A64_MOVK | 1 << 21 | number >> 16 << 5] if number >> 16 else []
            words = [_A64_MOVZ | (number & 0xFFFF) << 5, *high, _A64_RET]
            bodies[number] = struct.pack(f"<{len(words)}I", *words)
        else:
            bodies[number] = struct.pack("<BIB", _X86_MOV_EAX, number, _X86_RET)
    starts = elf.function_starts if bodies else np.empty(0, np.int64)
    short = starts[np.diff(starts, append=starts[-1:]) <= _SHORT_FUNCTION].tolist()
    offsets = filter(None, map(elf.offset_of, short))
    code = b"".join(elf.data[offset : offset + _SHORT_FUNCTION] for offset in offsets)
    return {number for number, body in bodies.items() if body in code}


def constants_beside(image: Image, text: bytes) -> set[int]:
    """The numbers that are put in registers by the x86-64 functions that use a text."""
    from wheelgap.introspect.binaries.code import Code

    texts = [image.elf.address_of(offset) for offset in image.find(text)]
    if image.elf.architecture != "x86_64" or not texts:
        return set()
    code = Code(image.elf)
    users = {each.function for each in code.references(filter(None, texts))}
    used = (one for function in users for one in code.instructions(function))
    return {one.immediate32 for one in used if one.code == Opcode.MOV_R32_IMM32}


def _body(image: Image, name: str) -> tuple[int, bytes]:
    address, size = image.function(name) or (0, 0)
    return address, image.elf.read(address, min(size, _LONGEST_FUNCTION)) if size else b""


def _x86_result(image: Image, name: str) -> int | None:
    """The one constant that is put in the result's register with nothing but a return to follow."""
    results, pending = set(), None
    for one in instructions(image, name):
        if one.code == Opcode.MOV_R32_IMM32 and one.op0_register == Register.EAX:
            pending = one.immediate32
        elif one.mnemonic == Mnemonic.RET and pending:
            results.add(pending)
        elif one.mnemonic == Mnemonic.CALL or one.op0_register in (Register.EAX, Register.RAX):
            pending = None
    return results.pop() if len(results) == 1 else None


def _a64_result(image: Image, name: str) -> int | None:
    """The result of a function that does nothing but load a constant."""
    number = 0
    for word in a64_words(image, name)[:5]:
        if word == _A64_RET:
            return number
        if word & _A64_MASK in (_A64_MOVZ, _A64_MOVK):
            number |= (word >> 5 & 0xFFFF) << (16 if word >> 21 & 1 else 0)
    return None
