"""Reads a thread's Python frames from the memory of its process, which need not take part."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from wheelgap.errors import ToolFailed
from wheelgap.measure.workload import SCRIPTS
from wheelgap.system import process

_PATIENCE_SECONDS = 30
# These bound a read of memory that is being changed. Python's own limit is 1,000 frames.
_MOST_FRAMES, _MOST_THREADS, _LONGEST_TEXT = 2000, 2000, 4096
_TAG = 7  # from 3.14, the low bits of a frame's pointer to its code are flags
# From 3.11, one native frame runs many Python ones. In that release, a byte of the frame at this
# offset marks the first of them. Later ones put a frame that runs no function before it.
_SHARES_FRAMES, _IS_ENTRY = (3, 11), 68
_TRAMPOLINE = "<interpreter trampoline>"
# The file of the frame that checks what a constructor returns.
_CLEANUP = ("__init__", "<shim>")


@dataclass(frozen=True)
class Layout:
    """Where one build of CPython keeps things, as workloads/python_layout.py finds it.

    `interpreter` and `code_type` count from the start of `file` in memory. The others are offsets
    in a structure, and `frame` has one for each pointer on the way from a thread to its frame.
    """

    version: tuple[int, int]
    file: str
    interpreter: int
    threads: int
    next_thread: int
    identity: int
    frame: tuple[int, ...]
    code: int
    caller: int
    type: int
    code_type: int
    source: int
    name: int
    length: int
    ascii: int
    unicode: int


class PythonFrame(NamedTuple):
    source: str
    name: str


# The outermost first, in a group for each native frame of the interpreter that runs them.
PythonStack = tuple[tuple[PythonFrame, ...], ...]


@functools.cache
def layout(python: Path) -> Layout:
    """Ask an interpreter for its layout. Raises `ToolFailed`."""
    command: process.Command = [python, "-IS", SCRIPTS / "python_layout.py"]
    what = f"Finding the frames of {python}"
    said = process.run(command, what=what, timeout=_PATIENCE_SECONDS).stdout
    try:
        return msgspec.json.decode(said, type=Layout)
    except msgspec.DecodeError as error:
        raise ToolFailed(f"{what} failed: {error}.") from None


class Reader:
    """One process, whose `memory` is an open /proc/PID/mem and whose interpreter is at `base`."""

    def __init__(self, known: Layout, memory: int, base: int) -> None:
        self._at, self._memory, self._base = known, memory, base
        # Freed code leaves its address to other code, which seldom has the same texts' addresses.
        self._frames: dict[tuple[int, int, int], PythonFrame] = {}

    def stack(self, identity: int) -> PythonStack | None:
        """The frames of the thread with this `pthread_t`, which are none if it runs no Python.

        Returns None if they were changing and could not be read.
        """
        try:
            return self._stack(identity)
        except (OSError, OverflowError, ValueError, IndexError, TypeError):
            return None

    def _stack(self, identity: int) -> PythonStack:
        at, frame = self._at, self._thread(identity)
        for step in at.frame:
            frame = frame and self._word(frame + step)
        groups: list[list[PythonFrame]] = [[]]
        for _ in range(_MOST_FRAMES):
            if not frame:
                return tuple(tuple(reversed(each)) for each in reversed(groups) if each)
            data = os.pread(self._memory, max(at.code, at.caller, _IS_ENTRY & ~7) + 8, frame)
            fields = memoryview(data).cast("Q")
            found = self._frame(fields[at.code // 8] & ~_TAG)
            if found and found.source not in _CLEANUP:
                groups[-1].append(found)
            is_entry = at.version == _SHARES_FRAMES and data[_IS_ENTRY]
            if not found or is_entry or at.version < _SHARES_FRAMES:
                groups.append([])
            frame = fields[at.caller // 8]
        raise ValueError("the frames have no end")

    def _thread(self, identity: int) -> int:
        at = self._at
        interpreter = self._word(self._base + at.interpreter)
        thread = interpreter and self._word(interpreter + at.threads)
        for _ in range(_MOST_THREADS):
            if not thread or self._word(thread + at.identity) == identity:
                return thread
            thread = self._word(thread + at.next_thread)
        raise ValueError("the threads have no end")

    def _frame(self, code: int) -> PythonFrame | None:
        at = self._at
        fields = memoryview(os.pread(self._memory, max(at.source, at.name) + 8, code)).cast("Q")
        if fields[at.type // 8] != self._base + at.code_type:
            return None
        _, source, name = key = code, fields[at.source // 8], fields[at.name // 8]
        if key not in self._frames:
            self._frames[key] = PythonFrame(self._text(source), self._text(name))
        return None if self._frames[key].name == _TRAMPOLINE else self._frames[key]

    def _text(self, address: int) -> str:
        """A `str` has its characters after its header, in the narrowest width that fits them."""
        at = self._at
        if (length := self._word(address + at.length)) > _LONGEST_TEXT:
            raise ValueError("no name")
        for start, width, codec in (
            (at.ascii, 1, "ascii"),
            (at.unicode, 1, "latin-1"),
            (at.unicode, 2, "utf-16-le"),
            (at.unicode, 4, "utf-32-le"),
        ):
            data = os.pread(self._memory, width * (length + 1), address + start)
            text = data.decode(codec, errors="replace")
            if text.find("\0") == length and (codec != "ascii" or data.isascii()):
                return text[:-1]
        raise ValueError("no name")

    def _word(self, address: int) -> int:
        return int.from_bytes(os.pread(self._memory, 8, address), "little")
