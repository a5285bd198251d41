"""Reads from .eh_frame where an x86-64 function keeps its caller's registers.

The format is that of the Linux Standard Base, and of DWARF 4, section 6.4. Only the entries that
are asked for are decoded, as a large library has hundreds of thousands.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import NamedTuple

from wheelgap.introspect.binaries.elf import DamagedElf, Data, Elf

# DWARF's numbers. A caller's frame is found from these, so no other register is followed.
RBX, RBP, RSP, RIP = 3, 6, 7, 16
_FOLLOWED = (RBX, RBP, RIP)
# A pointer's size in bytes, by the low bits of its encoding.
_POINTER_SIZES = {0: 8, 2: 2, 3: 4, 4: 8}
_BINARY: dict[int, Callable[[int, int], int]] = {
    0x1A: operator.and_,
    0x1C: operator.sub,
    0x1E: operator.mul,
    0x22: operator.add,
    0x24: lambda value, bits: value << (bits & 63),
    0x2A: operator.ge,
}


class Rule(NamedTuple):
    """How to get from one instruction's frame to its caller's.

    The caller's stack pointer is `base` plus `offset`, where `base` is a register or an expression.
    Each register of `saved` lies at an offset from that, or at the address that an expression
    gives; with None, its value is lost. Any other register is as the caller left it.
    """

    base: int | bytes
    offset: int
    saved: tuple[tuple[int, int | bytes | None], ...]


class _Reader:
    def __init__(self, data: Data, at: int = 0) -> None:
        self.data, self.at = data, at

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def fixed(self, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def leb(self, *, signed: bool = False) -> int:
        """A number in LEB128: seven bits a byte, the lowest first."""
        value = 0
        for shift in range(0, 70, 7):
            value |= ((byte := self.byte()) & 0x7F) << shift
            if byte < 0x80:
                return value - (1 << shift + 7) if signed and byte & 0x40 else value
        raise DamagedElf("a number in the unwind data has no end")

    def block(self) -> bytes:
        return self.take(self.leb())


class _Common(NamedTuple):
    """A CIE: what the entries of many functions share."""

    code_step: int
    data_step: int
    pointer_size: int
    has_extras: bool
    program: bytes


class Table:
    """One file's unwind data."""

    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._common = functools.cache(self._read_common)

    def rule(self, address: int) -> Rule | None:
        """The rule at an instruction; None if the file has none for it that we can read."""
        try:
            starts, entries = self._elf.unwind_entries
            index = int(starts.searchsorted(address, "right")) - 1
            if index < 0 or (at := self._elf.offset_of(int(entries[index]))) is None:
                return None
            return self._rule(at, address - int(starts[index]))
        except (LookupError, ValueError):
            return None

    def _rule(self, at: int, distance: int) -> Rule | None:
        """The rule of the entry at a file offset, at a distance from its function's start."""
        entry = _Reader(self._elf.data, at)
        end = at + 4 + entry.fixed(4)
        common = self._common(at + 4 - entry.fixed(4))
        entry.take(common.pointer_size)
        if distance >= entry.fixed(common.pointer_size):
            return None
        if common.has_extras:
            entry.block()
        start = _run(common.program, common, Rule(RSP, 0, ()), 0)
        return _run(entry.take(end - entry.at), common, start, distance)

    def _read_common(self, at: int) -> _Common:
        entry = _Reader(self._elf.data, at)
        end = at + 4 + entry.fixed(4)
        entry.take(5)  # its id and version
        letters = bytes(iter(entry.byte, 0)).decode()
        code_step, data_step, _ = entry.leb(), entry.leb(signed=True), entry.leb()
        extras, pointer_size = _Reader(entry.block() if "z" in letters else b""), 8
        for letter in letters:
            if letter == "R":
                pointer_size = _POINTER_SIZES[extras.byte() & 7]
            elif letter == "P":
                extras.take(_POINTER_SIZES[extras.byte() & 7])
            elif letter == "L":
                extras.byte()
        program = entry.take(end - entry.at)
        return _Common(code_step, data_step, pointer_size, "z" in letters, program)


def _run(program: bytes, common: _Common, start: Rule, distance: int) -> Rule:
    """Apply call frame instructions (DW_CFA_*) until they pass `distance` bytes of code."""
    code, step = _Reader(program), common.data_step
    base, offset, saved = start.base, start.offset, dict(start.saved)
    remembered = []
    while code.at < len(program) and distance >= 0:
        kind, low = divmod(code.byte(), 64)
        if kind == 1:  # advance_loc
            distance -= low * common.code_step
        elif kind == 2:  # offset
            saved[low] = code.leb() * step
        elif kind == 3 or low in (0x06, 0x08):  # restore, restore_extended, same_value
            saved.pop(register := low if kind else code.leb(), None)
            saved |= {each: place for each, place in start.saved if each == register}
        elif low in (0x02, 0x03, 0x04):  # advance_loc1, 2 and 4
            distance -= code.fixed(1 << low - 2) * common.code_step
        elif low in (0x05, 0x11):  # offset_extended, offset_extended_sf
            register = code.leb()
            saved[register] = code.leb(signed=low == 0x11) * step
        elif low in (0x07, 0x09):  # undefined; register, whose value we do not follow
            saved[code.leb()] = None
            if low == 0x09:
                code.leb()
        elif low == 0x0A:  # remember_state
            remembered.append((base, offset, dict(saved)))
        elif low == 0x0B:  # restore_state
            base, offset, saved = remembered.pop()
        elif low == 0x0C:  # def_cfa
            base, offset = code.leb(), code.leb()
        elif low == 0x0D:  # def_cfa_register
            base = code.leb()
        elif low == 0x0E:  # def_cfa_offset
            offset = code.leb()
        elif low == 0x0F:  # def_cfa_expression
            base, offset = code.block(), 0
        elif low == 0x10:  # expression
            register = code.leb()
            saved[register] = code.block()
        elif low == 0x2E:  # GNU_args_size
            code.leb()
        elif low:  # anything but nop
            raise LookupError(f"call frame instruction {low:#x}")
    return Rule(base, offset, tuple(each for each in saved.items() if each[0] in _FOLLOWED))


def evaluate(
    expression: bytes, registers: Mapping[int, int], word: Callable[[int], int], *start: int
) -> int:
    """The value of a DWARF expression. `word` reads memory, and `start` is its first stack.

    It knows the operations of realigned stacks, signal handlers and the PLT. It raises
    `LookupError` for any other, and for a register that is not known.
    """
    code, stack = _Reader(expression), list(start)
    while code.at < len(expression):
        operation = code.byte()
        if 0x70 <= operation < 0x90:  # breg
            stack.append(registers[operation - 0x70] + code.leb(signed=True))
        elif 0x30 <= operation < 0x50:  # lit
            stack.append(operation - 0x30)
        elif operation == 0x06:  # deref
            stack.append(word(stack.pop()))
        elif operation == 0x23:  # plus_uconst
            stack.append(stack.pop() + code.leb())
        else:
            stack.append(_BINARY[operation](stack.pop(-2), stack.pop()))
    return stack[-1]
