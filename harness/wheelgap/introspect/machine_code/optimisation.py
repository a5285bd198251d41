"""How much of a file's code was compiled without optimisation, from a sample of its functions.

Without optimisation a compiler keeps every variable on the stack: a function starts by storing
its arguments there, loads them again for each use, and has no need of the registers that it
would have to save. A frame pointer alone is no sign. A function that calls setjmp looks so however
it was compiled, and is left out.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from iced_x86 import Code, Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register

from wheelgap.introspect.binaries.elf import DamagedElf
from wheelgap.introspect.machine_code.program import Program, aarch64_words, imports_called

_SAMPLES = 160
_BYTES_READ = 256
# A function counts by its size up to this, so that a few huge ones do not decide.
_HEAVIEST = 4096
_SHORTEST = 7
_LEAST_ON_STACK = 0.2
_MOST_INVALID = 0.25
_SETJMP = ("setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp")

_X86_STACK = (Register.RBP, Register.RSP)
_X86_SAVED = (Register.R12, Register.R13, Register.R14, Register.R15)
_X86_ARGUMENTS = (
    Register.RDI, Register.EDI, Register.DIL, Register.RSI, Register.ESI,
    Register.XMM0,
)  # fmt: skip
_X86_MOVES = (Mnemonic.MOV, Mnemonic.MOVSD, Mnemonic.MOVSS, Mnemonic.VMOVSD, Mnemonic.VMOVSS)


class Step(NamedTuple):
    """One instruction. `spill` stores a first argument in `slot`, and `use` is any other access."""

    kind: Literal["spill", "use", "save", "branch", "other"]
    slot: tuple[int, int] | None = None


class Sampled(NamedTuple):
    address: int
    weight: int
    code: bytes


def sample(program: Program) -> list[Sampled]:
    """The starts of some functions, spread evenly over the code."""
    starts = program.elf.function_starts
    text = program.elf.section(".text")
    end = min(text.address + text.size, 1 << 62) if text else 1 << 62
    starts = starts[(starts >= min(text.address if text else 0, end)) & (starts < end)]
    if not len(starts):
        return []
    sizes = np.diff(starts, append=end)
    ends = np.minimum(sizes, _HEAVIEST).cumsum()
    marks = (np.arange(_SAMPLES) + 0.5) * (ends[-1] / _SAMPLES)
    chosen, weights = np.unique(starts[ends.searchsorted(marks)], return_counts=True)
    found = [
        Sampled(address, weight, program.function(address, min(_BYTES_READ, end - address)))
        for address, weight in zip(chosen.tolist(), weights.tolist(), strict=True)
    ]
    if not program.elf.dynamic_symbols.named(*_SETJMP).any():
        return found
    called = (imports_called(program, one.address, one.code) for one in found)
    return [one for one, names in zip(found, called, strict=True) if names.isdisjoint(_SETJMP)]


def decoded(functions: Sequence[Sampled]) -> list[list[Instruction]]:
    """The x86-64 instructions of each. Raises `DamagedElf` if many functions hold invalid ones."""
    bodies = [list(Decoder(64, one.code, ip=one.address)) for one in functions]
    # The last instruction may be cut short.
    broken = sum(any(one.is_invalid for one in body[:-8]) for body in bodies)
    if broken > _MOST_INVALID * len(bodies):
        raise DamagedElf("many of its functions hold bytes that are no instruction")
    return bodies


def unoptimised_share(functions: Sequence[Sampled], steps: Sequence[Sequence[Step]]) -> float:
    """The share of the code that is unoptimised, among the functions long enough to tell."""
    judged = [
        (function.weight, _is_unoptimised(own))
        for function, own in zip(functions, steps, strict=True)
        if len(own) >= _SHORTEST
    ]
    total = sum(weight for weight, _ in judged)
    return sum(weight for weight, plain in judged if plain) / total if total else 0.0


def _is_unoptimised(steps: Sequence[Step]) -> bool:
    kinds = [step.kind for step in steps]
    entry = steps[: kinds.index("branch")] if "branch" in kinds else steps
    spilled = {step.slot for step in entry if step.kind == "spill"}
    on_stack = kinds.count("spill") + kinds.count("use")
    return (
        "save" not in kinds
        and on_stack >= _LEAST_ON_STACK * len(steps)
        and any(step.kind == "use" and step.slot in spilled for step in steps)
    )


def x86_steps(body: Sequence[Instruction]) -> Iterator[Step]:
    for one in body:
        if one.code == Code.PUSH_R64 and one.op0_register in _X86_SAVED:
            yield Step("save")
        elif one.flow_control != FlowControl.NEXT:
            yield Step("branch")
        elif one.memory_base in _X86_STACK:
            stores = one.mnemonic in _X86_MOVES and one.op0_kind == OpKind.MEMORY
            is_spill = stores and one.op1_register in _X86_ARGUMENTS
            slot = one.memory_base, one.memory_displacement
            yield Step(
                "spill" if is_spill else "use", None if one.mnemonic == Mnemonic.LEA else slot
            )
        elif one.mnemonic not in (Mnemonic.NOP, Mnemonic.ENDBR64):
            yield Step("other")


def aarch64_steps(code: bytes) -> Iterator[Step]:
    """Encodings are those of the Arm Architecture Reference Manual's A64 chapter."""
    for word in aarch64_words(code):
        register, base, is_load = word & 31, word >> 5 & 31, word >> 22 & 1
        on_stack = base in (29, 31)
        is_scaled, is_unscaled = word & 0x3B000000 == 0x39000000, word & 0x3B200C00 == 0x38000000
        if word & 0x1C000000 == 0x14000000 and word >> 24 != 0xD5:
            yield Step("branch")
        elif on_stack and word & 0xFE400000 == 0xA8000000 and 21 <= register <= 28:  # stp x21, …
            yield Step("save")
        elif on_stack and (is_scaled or is_unscaled):
            slot = base, word >> 10 & 0xFFF if is_scaled else -(word >> 12 & 0x1FF)
            yield Step("spill" if not is_load and register < 2 else "use", slot)
        elif word >> 12 != 0xD5032:  # nop, and the hints for pointer authentication
            yield Step("other")
