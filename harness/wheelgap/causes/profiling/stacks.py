"""Turns sampled registers and copies of the stack into call stacks, as places in files."""

import functools
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from wheelgap.causes.profiling import codemap, eh_frame, perf_data
from wheelgap.causes.profiling.eh_frame import RBP, RBX, RIP, RSP, Rule
from wheelgap.introspect.binaries.elf import Data

# What stands for a frame's file where its code is in no file, and where no code is known at all.
ANONYMOUS, UNMAPPED = "//anon", "[unknown]"
_KERNEL_CODE = ("[vdso]", "[vsyscall]")
_NO_FILE = re.compile(r"\[|//anon|/memfd:|/dev/zero|/anon_hugepage|/SYSV")
# Release builds omit frame pointers, so the stack is copied; OpenCV's warps keep 40 KB on it.
COPIED_BYTES = 65528
# Runaway recursion must not make a profile slow. Python adds several frames for each of its calls.
_MOST_FRAMES = 400
# DWARF's number for each of perf's: ax, bx, cx, dx, si, di, bp, sp, ip, and later r8 to r15.
_DWARF = dict(enumerate((0, RBX, 2, 1, 4, 5, RBP, RSP, RIP))) | {n + 8: n for n in range(8, 16)}
# For code without unwind data, such as assembly. Where it is wrong, it leads to no code.
_BY_FRAME_POINTER = Rule(RBP, 16, ((RBP, -16), (RIP, -8)))
_WORD = struct.Struct("<Q")


class Frame(NamedTuple):
    file: str
    offset: int


Stack = tuple[Frame, ...]  # innermost first; a caller's frame is its return address


def read(recording: Data) -> dict[int, list[Stack]]:
    """Each process's stacks in the bytes of a perf.data. Raises `perf_data.Unreadable`.

    Those of a process that began during the recording go to its ancestor that was there before.
    """
    opened = functools.cache(codemap.of_file)
    processes: dict[int, AddressSpace] = defaultdict(lambda: AddressSpace([], opened))
    ancestors: dict[int, int] = {}
    stacks = defaultdict(list)
    for record in perf_data.read(recording):
        if isinstance(record, perf_data.Sample):
            registers = {_DWARF[n]: each for n, each in record.registers.items() if n in _DWARF}
            stack = processes[record.pid].unwind(registers, recording, record.stack)
            stacks[ancestors.get(record.pid, record.pid)].append(stack)
        elif isinstance(record, perf_data.Mapping):
            processes[record.pid].add(record)
        else:
            processes[record.pid] = AddressSpace(processes[record.parent].mappings, opened)
            ancestors[record.pid] = ancestors.get(record.parent, record.parent)
    return dict(stacks)


def is_lost(frame: Frame) -> bool:
    """Whether a frame should lie in a file and cannot be found there, so that nothing names it."""
    if frame.file in (ANONYMOUS, *_KERNEL_CODE):
        return False
    code = codemap.of_file(frame.file)
    return not code or code.elf.address_of(frame.offset) is None


class AddressSpace:
    """The code that one process has mapped. A later mapping hides an earlier one."""

    def __init__(
        self,
        mappings: Iterable[perf_data.Mapping],
        opened: Callable[[str], codemap.CodeMap | None] | None = None,
    ) -> None:
        self.mappings, self._opened = list(mappings), opened or functools.cache(codemap.of_file)
        self._at = functools.cache(self._look_up)

    def add(self, mapping: perf_data.Mapping) -> None:
        self.mappings.append(mapping)
        self._at.cache_clear()

    def unwind(self, registers: dict[int, int], data: Data, copy: range) -> Stack:
        """A thread's frames, as far as the unwind data and the `copy` of its stack in `data` reach.

        `registers` go by DWARF's numbers.
        """
        top = registers[RSP]

        def word(address: int) -> int:
            if not 0 <= address - top <= len(copy) - _WORD.size:
                raise LookupError("beyond the copy of the stack")
            value: int = _WORD.unpack_from(data, copy.start + address - top)[0]
            return value

        frame, rule = self._at(registers[RIP], 0)
        frames = [frame]
        while len(frames) < _MOST_FRAMES and (registers := _caller(rule, registers, word)):
            # A call may be its function's last instruction, so its rule is one byte earlier.
            frame, rule = self._at(registers[RIP], 1)
            if frame.file == UNMAPPED:
                break
            frames.append(frame)
        return tuple(frames)

    def _look_up(self, address: int, back: int) -> tuple[Frame, Rule]:
        """The frame at an address, and the rule that holds `back` bytes before it."""
        holding = (
            each for each in reversed(self.mappings) if 0 <= address - each.start < each.size
        )
        if not (mapping := next(holding, None)):
            return Frame(UNMAPPED, address), _BY_FRAME_POINTER
        if _NO_FILE.match(mapping.file) and mapping.file not in _KERNEL_CODE:
            return Frame(ANONYMOUS, address), _BY_FRAME_POINTER
        frame = Frame(mapping.file, address - mapping.start + mapping.offset)
        code = self._opened(frame.file)
        return frame, (code and code.unwind_rule(frame.offset - back)) or _BY_FRAME_POINTER


def _caller(rule: Rule, registers: dict[int, int], word: Callable[[int], int]) -> dict[int, int]:
    """The caller's registers as far as they are known; none at the end of what can be unwound."""
    base, offset, saved = rule
    try:
        start = (
            registers[base] if isinstance(base, int) else eh_frame.evaluate(base, registers, word)
        )
    except (LookupError, ValueError):
        return {}
    found = {each: registers[each] for each in (RBX, RBP) if each in registers}
    found[RSP] = top = start + offset
    for register, place in saved:
        try:
            if isinstance(place, bytes):
                place = eh_frame.evaluate(place, registers, word, top) - top
            if place is None:
                found.pop(register, None)
            elif top + place >= registers[RSP]:  # or else an epilogue has already popped it
                found[register] = word(top + place)
        except (LookupError, ValueError):
            found.pop(register, None)
    return found if RIP in found and top > registers[RSP] else {}
