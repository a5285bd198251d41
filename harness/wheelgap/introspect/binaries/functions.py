"""The instructions of a function that a file defines by name, and the constant that it returns."""

import struct
from collections.abc import Iterator

from iced_x86 import Code as Opcode
from iced_x86 import Decoder, Instruction, Mnemonic, Register

from wheelgap.introspect.binaries.constants import Image

_LONGEST_FUNCTION = 1 << 14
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
