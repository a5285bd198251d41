"""What loading a file does: the instructions above x86-64-v2 that it needs, and the float mode."""

import functools
import struct
from collections.abc import Iterable, Sequence

from iced_x86 import Code, Instruction, Mnemonic, OpKind, Register

from wheelgap.introspect.binaries.elf import DamagedElf, Elf
from wheelgap.introspect.machine_code import x86_paths
from wheelgap.introspect.machine_code.program import Program, aarch64_words
from wheelgap.introspect.machine_code.x86_calls import CallGraph

# Instructions above v2 in the old encoding. LZCNT and TZCNT are left out: an older CPU runs them
# as BSR and BSF.
_LEGACY = (
    "MOVBE_", "AES", "PCLMULQDQ_", "SHA1", "SHA256", "ADCX_", "ADOX_", "RDRAND_", "RDSEED_",
    "GF2P8", "EXTRQ_", "INSERTQ_",
)  # fmt: skip
_PT_NOTE, _NT_GNU_PROPERTY = 4, b"\x05\0\0\0GNU\0"
# GNU_PROPERTY_X86_ISA_1_NEEDED with its size, from the x86-64 psABI. Its bits are levels 1 to 4.
_ISA_NEEDED = struct.pack("<II", 0xC0008002, 4)
_LONGEST_NOTES = 1 << 16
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


def declared_level(opened: Elf) -> str | None:
    """The level above v2 that the file's ISA note demands, as in "x86-64-v3"."""
    for segment in opened.segments:
        if segment.type == _PT_NOTE:
            notes = opened.slice(segment.offset, min(segment.file_size, _LONGEST_NOTES), "a note")
            value = notes.partition(_NT_GNU_PROPERTY)[2].partition(_ISA_NEEDED)[2][:1]
            if value and (level := (value[0] & 0xF).bit_length()) > 2:
                return f"x86-64-v{level}"
    return None


def run_on_loading(graph: CallGraph) -> str | None:
    """An instruction above v2 that loading runs unchecked, as in "vpxor (AVX) at 0x1a40"."""
    newer = newer_codes()

    def pick(body: Sequence[Instruction]) -> list[Instruction]:
        # Damaged code also decodes to such instructions now and then.
        is_sound = not any(one.is_invalid for one in body[:-1])
        return [one for one in body if one.code in newer and is_sound]

    if (found := x86_paths.unavoidable(graph, newer.keys(), pick)) is None:
        return None
    return described(found)


def described(one: Instruction) -> str:
    """An instruction above v2 with its family and its address."""
    return f"{format(one, 'g').split()[0]} ({newer_codes()[one.code]}) at {one.ip:#x}"


def require_valid_code(graph: CallGraph) -> None:
    """Raises `DamagedElf` if loading runs into bytes that are no instruction."""
    found = x86_paths.unavoidable(graph, [Code.INVALID], lambda b: (i for i in b if i.is_invalid))
    if found is not None:
        raise DamagedElf(f"the code that loading runs holds no valid instruction at {found.ip:#x}")


@functools.cache
def newer_codes() -> dict[int, str]:
    """iced's codes of the instructions above v2, each with the name of its family."""
    found = {}
    for name, code in vars(Code).items():
        if name.startswith(_LEGACY):
            found[code] = name.partition("_")[0]
        elif name.startswith(("EVEX_", "VEX_K")):
            found[code] = "AVX-512"
        elif name.startswith(("VEX_", "XOP_")):
            found[code] = "AVX" if name[4] == "V" else "BMI"
    return found


def flushes_on_x86(graph: CallGraph) -> int | None:
    """The address at which loading makes the CPU flush subnormal numbers to zero for good."""
    # Any other write of the mode may put it back.
    if not all(_switches_on(graph.instructions(at)) for at in graph.holding(_WRITES)):
        return None
    if any(function.callees & _RESTORE for function in graph.functions.values()):
        return None
    found = x86_paths.unavoidable(graph, _WRITES, _switches_on)
    return None if found is None else found.ip


def flushes_on_aarch64(program: Program, entries: Iterable[int]) -> int | None:
    """As `flushes_on_x86`, but only in the entry functions themselves, up to their first return."""
    for entry in entries:
        words = aarch64_words(program.function(entry, 1024))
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
