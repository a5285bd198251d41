"""Which component and function an address in a library belongs to.

A linker lays each static library's code out in one piece. So code that lies between two landmarks
of one component is that component's, and code between two components' landmarks may be either's.
But a landmark says nothing of code from which other code's exported functions part it.
"""

import functools
import itertools
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

import iced_x86 as x86
import numpy as np

from wheelgap.causes.profiling import eh_frame, landmarks
from wheelgap.causes.profiling.names import CYTHON, Namer
from wheelgap.introspect.binaries.code import Code
from wheelgap.introspect.binaries.elf import STB_GLOBAL, DamagedElf, Elf

# A library exports a few helpers without its prefix. More in a row are another's code.
_MOST_UNCLAIMED = 8

# Shorter functions are often alike by chance, and this many instructions tell any others apart.
_SHAPE = range(12, 400)
_PADDING = (x86.Mnemonic.NOP, x86.Mnemonic.INT3)


class Function:
    """The function of a file that holds an address. Its `name` is the best that the file gives."""

    def __init__(self, code: Code, namer: Namer, start: int, symbol: str | None) -> None:
        self._code, self._namer, self._start = code, namer, start
        self._symbol = symbol
        # Cython's own name for a function is the one in its source, and survives stripping.
        deduced = namer.deduced(start) if not symbol or symbol.startswith(CYTHON) else None
        is_own = deduced and (not symbol or deduced.rpartition(".")[2] in symbol)
        self.name = deduced if is_own else symbol

    @property
    def is_stripped(self) -> bool:
        """Whether its file has no symbols but those that it exports."""
        return not len(self._code.elf.static_symbols)

    @functools.cached_property
    def stripped_name(self) -> str | None:
        """The name that it would have if its file were stripped."""
        if self.is_stripped or not self._symbol:
            return self.name
        exported = self._namer.symbol(self._start, self._start, exported=True)
        return exported or self._namer.deduced(self._start)

    @property
    def source(self) -> str | None:
        return self._namer.source(self._start)

    @functools.cached_property
    def shape(self) -> tuple[int, ...] | None:
        """Its instructions without their operands, which are the same wherever it is linked."""
        code = self._code
        if code.elf.architecture != "x86_64" or code.function_at(self._start) != self._start:
            return None
        first = itertools.islice(code.instructions(self._start), _SHAPE.stop - 1)
        found = tuple(one.mnemonic for one in first if one.mnemonic not in _PADDING)
        return found if len(found) in _SHAPE else None


class CodeMap:
    """Each part of the file is read when it is first needed.

    With the `path` that `elf` was read from, its landmarks are kept in the cache.
    """

    def __init__(self, elf: Elf, path: Path | None = None) -> None:
        self.elf, self._path = elf, path
        self._code = Code(elf)
        self._namer = Namer(self._code)
        self._function = functools.cache(functools.partial(Function, self._code, self._namer))
        self._unwind_rule = functools.cache(eh_frame.Table(elf).rule)

    @functools.cached_property
    def _landmarks(self) -> tuple[landmarks.Addresses, landmarks.Addresses]:
        found = landmarks.of_file(self._path, self.elf) if self._path else landmarks.find(self.elf)
        self.elf.release()
        return found

    @functools.cached_property
    def _exported(self) -> landmarks.Addresses:
        """Where the exported functions start. Inline ones are weak, and lie with any user."""
        symbols = self.elf.dynamic_symbols
        strong = symbols.functions & (symbols.table["info"] >> 4 == STB_GLOBAL)
        return np.unique(symbols.table["value"][strong].astype(np.int64))

    def _are_joined(self, one: int, other: int) -> bool:
        """Whether two places with no landmark between them may lie in one library."""
        first, last = np.searchsorted(self._exported, sorted((one, other)))
        return bool(last - first <= _MOST_UNCLAIMED)

    def unwind_rule(self, offset: int) -> eh_frame.Rule | None:
        """How to find the caller of the instruction at a file offset, if the file says."""
        address = self.elf.address_of(offset)
        return None if address is None else self._unwind_rule(address)

    def components(self, address: int) -> tuple[str, ...]:
        """The libraries, which are all of one family, that the code there may belong to."""
        places, owners = self._landmarks
        first, last = map(int, np.searchsorted(places, self._bounds(address)))
        if first < last:
            first += int(np.abs(places[first:last] - address).argmin())
        elif not (
            0 < first < len(owners)
            and owners[first - 1] == owners[first]
            and self._are_joined(places[first - 1], places[first])
        ):
            return ()
        return landmarks.KNOWN[int(owners[first])].components

    def neighbours(self, address: int) -> set[str]:
        """The libraries of the landmarks before and after an address."""
        places, owners = self._landmarks
        after = int(np.searchsorted(places, address))
        around = range(max(after - 1, 0), min(after + 1, len(places)))
        nearest = [owners[at] for at in around if self._are_joined(places[at], address)]
        return {name for each in nearest for name in landmarks.KNOWN[int(each)].components}

    def function(self, address: int) -> Function:
        """The same object for every address in a function."""
        start, _ = self._bounds(address)
        return self._function(start, self._namer.symbol(address, start))

    def _bounds(self, address: int) -> tuple[int, int]:
        start = self._code.function_at(address)
        return (address, address + 1) if start is None else (start, start + self._code.size(start))


def of_file(file: str) -> CodeMap | None:
    """The map of a file as it is now; None if it is gone, or is no ELF file."""
    try:
        status = os.stat(file)
        return _read(file, (status.st_ino, status.st_ctime_ns))
    except (OSError, ValueError, DamagedElf):
        return None


# A run profiles the same wheels for each workload.
@functools.lru_cache(maxsize=128)
def _read(file: str, stamp: tuple[int, int]) -> CodeMap:
    with open(file, "rb") as stream:
        return CodeMap(Elf(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)), Path(file))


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
