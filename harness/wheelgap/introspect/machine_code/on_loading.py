"""What an x86-64 file needs of the CPU beyond x86-64-v2."""

import functools
import struct
from collections.abc import Sequence

from iced_x86 import Code, Instruction

from wheelgap.introspect.binaries.elf import DamagedElf, Elf
from wheelgap.introspect.machine_code import x86_paths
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
