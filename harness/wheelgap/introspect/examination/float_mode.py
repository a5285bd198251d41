"""Whether loading a file makes the CPU flush subnormal numbers to zero."""

import struct
from collections.abc import Iterable, Sequence

from iced_x86 import Code, Instruction, Mnemonic, OpKind, Register

from wheelgap.introspect.machine_code import x86_paths
from wheelgap.introspect.machine_code.program import Program
from wheelgap.introspect.machine_code.x86_calls import CallGraph

_WRITES = (Code.LDMXCSR_M32, Code.VEX_VLDMXCSR_M32)
_RESTORE = {"fesetenv", "feupdateenv", "fesetmode"}
# MXCSR's bits for "flush to zero" and "denormals are zero".
_FLUSH_BITS = 0x8040
_HIGH_BYTES = (Register.AH, Register.BH, Register.CH, Register.DH)
_IMMEDIATES = (OpKind.IMMEDIATE8, OpKind.IMMEDIATE8TO32, OpKind.IMMEDIATE32)
_LOOK_BACK = 8
# AArch64 words with their registers masked out: `msr fpcr`, and the ways to set its bit 24.
_MSR_FPCR, _RET = 0xD51B4400, 0xD65F03C0
_MOV_FLUSH_BIT, _ORR_FLUSH_BIT = (0x52A02000, 0xD2A02000), (0x32080000, 0xB2680000)


def on_x86(graph: CallGraph) -> int | None:
    """The address at which loading switches flushing on for good."""
    # Any other write of the mode may put it back.
    if not all(_switches_on(graph.instructions(at)) for at in graph.holding(_WRITES)):
        return None
    if any(function.callees & _RESTORE for function in graph.functions.values()):
        return None
    found = x86_paths.unavoidable(graph, _WRITES, _switches_on)
    return None if found is None else found.ip


def on_aarch64(program: Program, entries: Iterable[int]) -> int | None:
    """Likewise, but only in the entry functions themselves, up to their first return."""
    for entry in entries:
        raw = program.function(entry, 1024)
        words = [word for (word,) in struct.iter_unpack("<I", raw[: len(raw) // 4 * 4])]
        words = words[: words.index(_RET)] if _RET in words else words
        writes = [at for at, word in enumerate(words) if word & ~0x1F == _MSR_FPCR]
        if len(writes) == 1 and any(
            word & ~0x1F in _MOV_FLUSH_BIT or word & ~0x3FF in _ORR_FLUSH_BIT
            for word in words[max(writes[0] - _LOOK_BACK, 0) : writes[0]]
        ):
            return entry + 4 * writes[0]
    return None


def _switches_on(body: Sequence[Instruction]) -> list[Instruction]:
    """A function's writes to MXCSR, if every one of them sets a flushing bit."""
    writes = [at for at, one in enumerate(body) if one.code in _WRITES]
    for at, previous in zip(writes, [-1, *writes], strict=False):
        if not any(map(_sets_bit, body[max(at - _LOOK_BACK, previous + 1) : at])):
            return []
    return [body[at] for at in writes]


def _sets_bit(one: Instruction) -> bool:
    if one.mnemonic != Mnemonic.OR or one.op1_kind not in _IMMEDIATES:
        return False
    return bool(one.immediate(1) << (8 if one.op0_register in _HIGH_BYTES else 0) & _FLUSH_BITS)
