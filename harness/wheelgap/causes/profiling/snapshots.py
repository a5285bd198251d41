"""Takes a thread's native stack and its Python frames at one instant, from outside its process.

perf sees no Python frames, and a sampler of those alone cannot be joined to perf's by time: most
calls are far shorter than the time between two samples.
"""

import contextlib
import os
import random
import re
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from wheelgap.causes.profiling import perf_data, python_frames, stacks, tracing
from wheelgap.causes.profiling.eh_frame import RBP, RBX, RIP, RSP
from wheelgap.causes.profiling.python_frames import Layout, PythonFrame, PythonStack
from wheelgap.causes.profiling.stacks import Stack
from wheelgap.causes.profiling.tracing import Registers
from wheelgap.causes.profiling.waiting import Poll, Thread, read
from wheelgap.measure.workload import SCRIPTS

State = Literal["computing", "page faults", "system call", "waiting"]

_MAPPING = re.compile(r"^(\w+)-(\w+) ..(.). (\w+) \S+ \d+ *(.*)$", re.M)
# The processor sets this flag when an instruction faults, so that it can be run again.
_RESUME_FLAG = 1 << 16
# It also sets it when it interrupts `rep movs` or `rep stos`, which fault only at a page's edge.
_REPEATED = re.compile(rb"\x66?\xf3[\x40-\x4f\x66]?[\xa4\xa5\xaa\xab]")
_PAGE, _EDGE = 4096, 64
# What the worker's loop calls between the timed turns.
_LOOP, _UNTIMED = PythonFrame(str(SCRIPTS / "worker.py"), "turn"), ("before_turn", "prepare")


class Snapshot(NamedTuple):
    """What a thread was doing. Its `weight` is relative to the others that wait, or that do not."""

    native: Stack
    python: PythonStack
    state: State
    weight: float


class _Raw(NamedTuple):
    space: stacks.AddressSpace
    registers: dict[int, int]
    stack: bytes
    python: PythonStack
    state: State
    weight: float


class _Process:
    """A process's memory, for as long as it maps no other code."""

    def __init__(self, thread: Thread, layout: Layout | None) -> None:
        self.code_size = thread.code_size
        rows = _MAPPING.findall(os.fsdecode(read(f"{thread.folder}/maps")))
        self.memory = os.open(f"{thread.folder}/mem", os.O_RDONLY)
        spans = [(int(a, 16), int(b, 16), rights, at, file) for a, b, rights, at, file in rows]
        self.space = stacks.AddressSpace(
            perf_data.Mapping(0, thread.pid, start, end - start, int(at, 16), file or "//anon")
            for start, end, rights, at, file in spans
            if rights == "x"
        )
        base = layout and next((start for start, *_, file in spans if file == layout.file), None)
        self._python = python_frames.Reader(layout, self.memory, base) if layout and base else None
        self.identities: dict[int, int] = {}  # each thread's `pthread_t`

    def python(self, thread: int) -> PythonStack | None:
        return self._python.stack(self.identities[thread]) if self._python else ()

    def state(self, now: Registers) -> State:
        if now.orig_rax >= 0:
            return "system call"
        if not now.eflags & _RESUME_FLAG:
            return "computing"
        if _REPEATED.match(os.pread(self.memory, 4, now.rip)):
            is_at_edge = any((each + _EDGE) % _PAGE < 2 * _EDGE for each in (now.rdi, now.rsi))
            return "page faults" if is_at_edge else "computing"
        return "page faults"


class Snapshots:
    """Those of one worker and its children. Without a `layout`, they have no Python frames."""

    def __init__(self, worker: int, layout: Layout | None, before: Poll) -> None:
        self._worker, self._layout = worker, layout
        self._processes: dict[int, _Process] = {}
        self._clocks = {each.id: _clock(each) for each in before.threads}
        self._raw: list[_Raw] = []
        self._polled = time.monotonic_ns()

    def take(self, poll: Poll) -> None:
        """Add one of a thread that runs, and one of a thread that waits if a core is idle."""
        for gone in self._processes.keys() - {each.pid for each in poll.threads}:
            os.close(self._processes.pop(gone).memory)
        main = next((each for each in poll.threads if each.id == self._worker), None)
        running, waiting = poll.running, poll.waiting
        with contextlib.suppress(OSError):  # a thread has ended
            # A stack of the main thread itself tells later whether it was timed.
            if not main or (running != [main] and not self._is_timed(main)):
                return
            blocked = waiting and self._waiting(waiting, poll.idle)
            busy = self._running(random.choice(running)) if running else None
            began, self._polled = self._polled, time.monotonic_ns()
            if busy:
                busy = busy._replace(weight=min(busy.weight, len(running) * (self._polled - began)))
            if busy and poll.idle and not waiting:  # the other cores wait for this one
                blocked = busy._replace(state="waiting", weight=poll.idle)
            self._raw += filter(None, (busy, blocked))

    def close(self) -> None:
        while self._processes:
            os.close(self._processes.popitem()[1].memory)

    def unwound(self) -> Iterator[Snapshot]:
        """Those that were taken during the timed part of a turn."""
        for raw in self._raw:
            if not _is_between_turns(raw.python):
                native = raw.space.unwind(raw.registers, raw.stack, range(len(raw.stack)))
                yield Snapshot(native, raw.python, raw.state, raw.weight)

    def _running(self, thread: Thread) -> _Raw | None:
        process = self._process(thread)
        with tracing.held(thread.id, is_own_child=thread.id == self._worker) as now:
            process.identities[thread.id] = now.fs_base
            python, state = process.python(thread.id), process.state(now)
            stack = os.pread(process.memory, stacks.COPIED_BYTES, now.rsp)
            clock = _clock(thread)
        # It stands for the time that the thread has run since the last. That is long after a
        # system call that could not be interrupted, and none while other programs have the cores.
        weight = clock - self._clocks.get(thread.id, 0) if clock else 1
        self._clocks[thread.id] = clock
        if python is None or not stack or weight <= 0:
            return None
        registers = {RSP: now.rsp, RIP: now.rip, RBP: now.rbp, RBX: now.rbx}
        return _Raw(process.space, registers, stack, python, state, weight)

    def _waiting(self, thread: Thread, idle: float) -> _Raw | None:
        """It is not woken, which would make it look busy. So only two registers are known."""
        process = self._identified(thread)
        python, call = process.python(thread.id), read(f"{thread.folder}/syscall").split()
        if python is None or not call[2:]:  # it runs again
            return None
        top, at = (int(each, 16) for each in call[-2:])
        if not top:
            return None
        stack = os.pread(process.memory, stacks.COPIED_BYTES, top)
        return _Raw(process.space, {RSP: top, RIP: at}, stack, python, "waiting", idle)

    def _is_timed(self, main: Thread) -> bool:
        return not _is_between_turns(self._identified(main).python(main.id) or ())

    def _identified(self, thread: Thread) -> _Process:
        process = self._process(thread)
        if thread.id not in process.identities:
            if thread.state == "D":  # it could not be stopped before its wait is over
                raise BlockingIOError
            with tracing.held(thread.id, is_own_child=thread.id == self._worker) as now:
                process.identities[thread.id] = now.fs_base
        return process

    def _process(self, thread: Thread) -> _Process:
        known = self._processes.get(thread.pid)
        if not known or known.code_size != thread.code_size:
            self._processes[thread.pid] = _Process(thread, self._layout)
            if known:
                os.close(known.memory)
        return self._processes[thread.pid]


def _is_between_turns(python: PythonStack) -> bool:
    frames = [frame for group in python for frame in group]
    after = frames[frames.index(_LOOP) + 1 :] if _LOOP in frames else []
    return bool(after) and after[0].name in _UNTIMED


def _clock(thread: Thread) -> int:
    """The nanoseconds that a thread has run, or 0 where the kernel does not count them."""
    try:
        return int(read(f"{thread.folder}/schedstat").split()[0])
    except OSError:
        return 0
