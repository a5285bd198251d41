"""AVX code that a call into an x86-64 file can reach, with no check of the CPU on the way.

`on_loading` follows what loading runs. Later calls go through pointers and cannot be
followed, so they are judged by the file as a whole. Its AVX code counts as unchecked if:

- the file never asks what the CPU can do; or
- its functions that call Python use AVX throughout. Code behind a check sits in functions of its
  own, so this shows a file that was compiled for a newer CPU, whatever else is linked into it.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from iced_x86 import Code, Decoder, EncodingKind, Instruction, OpCodeInfo, RegisterExt
from numpy.typing import NDArray

from wheelgap.introspect.machine_code import on_loading
from wheelgap.introspect.machine_code.program import Program
from wheelgap.introspect.machine_code.symbols import PYTHON

Body = Sequence[Instruction]

_CPUID = b"\x0f\xa2"
# Compilers end a function that uses wide registers with this instruction.
_VZEROUPPER = b"\xc5\xf8\x77"
# Imports that tell what the CPU can do, as __cpu_model and av_get_cpu_flags; not sched_getcpu.
_TELLS_CPU = re.compile(r"^(?!_*sched_).*cpu|has_?avx", re.I)
# AVX is used throughout if this share of the vector functions have it, and at least so many.
_THROUGHOUT, _FEWEST_VECTOR_FUNCTIONS = 0.75, 5
# Bytes that are no code decode to one such instruction now and then, but hardly to two.
_FEWEST_WIDE_INSTRUCTIONS = 2
# These bound the time that a large file takes.
_MOST_FUNCTIONS, _BYTES_READ, _CHUNK = 160, 1 << 12, 1 << 24
# How far into a stub its jump may lie: after endbr64, a prefix, or both.
_STUB_PREAMBLES = (0, 1, 4, 5)


def avx_throughout(program: Program, sample: Sequence[Body]) -> bool:
    """Whether the file was compiled for a CPU with AVX, by a `sample` of its functions."""
    if _mostly_avx(sample) and not asks_cpu(program):
        return True
    has_wide_code = next(_holding(program, _VZEROUPPER, Code.VEX_VZEROUPPER), None) is not None
    return has_wide_code and _mostly_avx(_bodies(program, _calling_python(program)))


def unchecked_instruction(program: Program, sample: Sequence[Body]) -> str | None:
    """An instruction on wide registers, as in "vmulpd (AVX) at 0x1a40", unless the CPU is asked."""
    ending = itertools.islice(_holding(program, _VZEROUPPER, Code.VEX_VZEROUPPER), _MOST_FUNCTIONS)
    for body in itertools.chain(sample, (_body(program, start) for start in ending)):
        wide = [one for one in body if _is_avx(one) and _is_wide(one)]
        # The last instruction may be cut short.
        if len(wide) >= _FEWEST_WIDE_INSTRUCTIONS and not any(x.is_invalid for x in body[:-8]):
            newest = max(wide, key=lambda one: one.encoding == EncodingKind.EVEX)
            return None if asks_cpu(program) else on_loading.described(newest)
    return None


def asks_cpu(program: Program) -> bool:
    """Whether a file holds `cpuid`, or imports something that is named as telling of the CPU."""
    symbols = program.elf.dynamic_symbols
    if any(map(_TELLS_CPU.search, symbols.names(~symbols.defined))):
        return True
    return next(_holding(program, _CPUID, Code.CPUID), None) is not None


def _mostly_avx(functions: Sequence[Body]) -> bool:
    sse = _sse_codes()
    with_avx = sum(any(map(_is_avx, body)) for body in functions)
    with_sse = sum(any(one.code in sse for one in body) for body in functions)
    return with_avx >= max(_FEWEST_VECTOR_FUNCTIONS, _THROUGHOUT * (with_avx + with_sse))


def _is_avx(one: Instruction) -> bool:
    return on_loading.newer_codes().get(one.code, "").startswith("AVX")


def _is_wide(one: Instruction) -> bool:
    registers = one.op0_register, one.op1_register
    return any(RegisterExt.is_ymm(each) or RegisterExt.is_zmm(each) for each in registers)


def _holding(program: Program, encoded: bytes, code: int) -> Iterator[int]:
    """The start of each function with an instruction, which is found by its bytes.

    Where the unwind table lists no function, the bytes count as that instruction.
    """
    opened, starts, done = program.elf, program.elf.function_starts, 0
    for load in program.code:
        at, end = max(load.offset, done), load.offset + load.file_size
        while (at := opened.data.find(encoded, at, end)) >= 0:
            address = at - load.offset + load.address
            before = starts[: starts.searchsorted(address, "right")]
            start = int(before[-1]) if len(before) and before[-1] >= load.address else address
            raw = program.function(start)
            if start + len(raw) <= address:
                yield address
            elif any(one.code == code for one in Decoder(64, raw)):
                yield start
            at += max(start + len(raw) - address, 1)
        done = max(done, end)


def _calling_python(program: Program) -> list[int]:
    """The starts of the functions that call Python's C interface, or an even sample of them."""
    opened, symbols = program.elf, program.elf.dynamic_symbols
    imported = np.flatnonzero(symbols.starting_with(*PYTHON) & ~symbols.defined)
    rows = np.concatenate([opened.relocations, opened.plt_relocations])
    slots = rows["offset"][np.isin(rows["symbol"], imported)].astype(np.int64)
    if not len(slots):
        return []
    jumps = _references(program, b"\xff\x25", slots)
    stubs = np.concatenate([jumps - preamble for preamble in _STUB_PREAMBLES])
    calls = [*_references(program, b"\xff\x15", slots), *_references(program, b"\xe8", stubs)]
    places = np.unique(opened.function_starts.searchsorted(calls, "right")) - 1
    found: list[int] = opened.function_starts[places[places >= 0]].tolist()
    return found[:: len(found) // _MOST_FUNCTIONS + 1]


def _references(program: Program, opcode: bytes, targets: NDArray[np.int64]) -> NDArray[np.int64]:
    """The addresses at which an opcode is followed by a 32-bit distance to one of `targets`."""
    length, found = len(opcode) + 4, [np.empty(0, np.int64)]
    for load in program.code:
        if load.address >= 1 << 62:
            continue
        for done in range(0, load.file_size, _CHUNK):
            size = min(_CHUNK + length - 1, load.file_size - done)
            code = np.frombuffer(program.elf.slice(load.offset + done, size), np.uint8)
            at = np.flatnonzero(code[: max(size - length + 1, 0)] == opcode[0])
            at = at[code[at + len(opcode) - 1] == opcode[-1]]
            distances = code[at[:, None] + np.arange(len(opcode), length)].view("<i4")[:, 0]
            addresses = at + load.address + done
            found.append(addresses[np.isin(addresses + length + distances, targets)])
    return np.concatenate(found)


def _bodies(program: Program, starts: Iterable[int]) -> list[Body]:
    return [_body(program, start) for start in starts if program.is_code(start)]


def _body(program: Program, start: int) -> Body:
    return list(Decoder(64, program.function(start, _BYTES_READ), ip=start))


@functools.cache
def _sse_codes() -> frozenset[int]:
    named = (code for name, code in vars(Code).items() if "XMM" in name)
    return frozenset(code for code in named if OpCodeInfo(code).encoding == EncodingKind.LEGACY)
