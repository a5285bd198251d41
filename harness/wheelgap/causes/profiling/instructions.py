"""Whether the x86-64 code around a sample does scalar or vector work."""

import re
from collections.abc import Iterator

import iced_x86 as x86

from wheelgap.introspect.binaries.elf import DamagedElf, Elf

_LONGEST_INSTRUCTION = 15
_WINDOW = 16
_PACKED_IN_VECTOR_CODE = 2
_MNEMONICS = {value: name for name, value in vars(x86.Mnemonic).items() if name.isupper()}
# Scalar code lives in the vector registers too: it copies, clears, masks and converts there.
_SCALAR = re.compile(r"V?(?!P)(.*S[SD]|CVT.*S[SDI]2.*|MOV[DQ])|V?(P?(XOR|ANDN?|OR)(P[SD])?)")
_REGISTER_COPY = re.compile(r"V?(MOVAP[SD]|MOVDQA|UNPCKLP[SD]|CVTPS2PD|CVTPD2PS|MOVDDUP)")
_ENDS = (x86.FlowControl.RETURN, x86.FlowControl.INDIRECT_BRANCH, x86.FlowControl.EXCEPTION)


def is_vector(elf: Elf, address: int) -> bool | None:
    """Whether the code that runs on from an address is vector code; unknown on other CPUs.

    A vector loop counts and branches with scalar instructions, so one instruction tells little.
    """
    if elf.architecture != "x86_64":
        return None
    return sum(map(_is_packed, _running_on(elf, address))) >= _PACKED_IN_VECTOR_CODE


def _running_on(elf: Elf, address: int) -> Iterator[x86.Instruction]:
    for _ in range(_WINDOW):
        try:
            code = elf.read(address, _LONGEST_INSTRUCTION)
        except DamagedElf:
            return
        instruction = x86.Decoder(64, code, ip=address).decode()
        if instruction.flow_control in _ENDS:
            return
        yield instruction
        loops = instruction.is_jcc_short_or_near and instruction.near_branch_target < address
        jumps = loops or instruction.is_jmp_short_or_near
        address = instruction.near_branch_target if jumps else instruction.next_ip


def _is_packed(instruction: x86.Instruction) -> bool:
    kinds = [instruction.op_kind(index) for index in range(instruction.op_count)]
    registers = [
        instruction.op_register(index)
        for index, kind in enumerate(kinds)
        if kind == x86.OpKind.REGISTER
    ]
    if not any(map(x86.RegisterExt.is_vector_register, registers)):
        return False
    name = _MNEMONICS[instruction.mnemonic]
    is_copy = len(registers) == len(kinds) and _REGISTER_COPY.fullmatch(name)
    return not is_copy and not _SCALAR.fullmatch(name)
