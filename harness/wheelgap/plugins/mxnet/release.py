"""The release that a libmxnet.so was compiled as, read without running it."""

from pathlib import Path

from iced_x86 import Decoder, OpKind

from wheelgap.introspect.binaries.constants import Image
from wheelgap.introspect.binaries.elf import open_elf

# MXGetVersion stores MAJOR * 10000 + MINOR * 100 + PATCH.
_NUMBERS = range(900, 30_000)
_IMMEDIATES = (OpKind.IMMEDIATE32, OpKind.IMMEDIATE32TO64)


def of_library(path: Path) -> str | None:
    with open_elf(path) as elf:
        found = Image(elf).function("MXGetVersion")
        if not found or elf.architecture != "x86_64":
            return None
        body = elf.read(*found)
    constants = {one.immediate32 for one in Decoder(64, body) if one.op1_kind in _IMMEDIATES}
    if len(numbers := [number for number in constants if number in _NUMBERS]) != 1:
        return None
    return f"{numbers[0] // 10_000}.{numbers[0] // 100 % 100}.{numbers[0] % 100}"
