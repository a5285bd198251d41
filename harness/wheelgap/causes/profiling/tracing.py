"""Holds one thread of a worker still for a moment, and reads its registers. See ptrace(2)."""

import contextlib
import ctypes
import errno
import os
import platform
import struct
from collections.abc import Iterator
from typing import NamedTuple

from wheelgap.errors import EnvironmentLacks

_GETREGS, _DETACH, _SEIZE, _INTERRUPT = 12, 17, 0x4206, 0x4207
# A main thread that ends before the others would otherwise never be reported.
_STOP_AT_EXIT = 0x40
_ANY_THREAD = 0x40000000  # __WALL
_EVENT = 0xFF00  # of a stop's status: set unless it stopped to take a signal
_SCHED_SETATTR, _SHORTEST_SLICE = 314, 100_000
_SCHEDULING = struct.Struct("II8xi4xQ16x")  # size, policy, nice, slice
_libc = ctypes.CDLL(None, use_errno=True)
_ptrace = _libc.ptrace
_ptrace.argtypes = ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p


class Registers(NamedTuple):
    """The start of x86-64's user_regs_struct. `orig_rax` is negative outside a system call."""

    r15: int
    r14: int
    r13: int
    r12: int
    rbp: int
    rbx: int
    r11: int
    r10: int
    r9: int
    r8: int
    rax: int
    rcx: int
    rdx: int
    rsi: int
    rdi: int
    orig_rax: int
    rip: int
    cs: int
    eflags: int
    rsp: int
    ss: int
    fs_base: int


_WORDS = len(Registers._fields) + 5  # the other segment registers follow


@contextlib.contextmanager
def held(thread: int, *, is_own_child: bool) -> Iterator[Registers]:
    """A thread's registers. It stands still during the block, and the others run on.

    No other thread of this process may wait for it meanwhile. With `is_own_child`, its exit status
    is left for its `Popen`. Raises `OSError` if the thread has ended or may not be traced.
    """
    _request(_SEIZE, thread, _STOP_AT_EXIT)
    try:
        _stop(thread)
        words = (ctypes.c_int64 * _WORDS)()
        _request(_GETREGS, thread, ctypes.addressof(words))
        yield Registers._make(words[: len(Registers._fields)])
    finally:
        _release(thread, is_own_child)


def expect_permission(stopped: int) -> None:
    """Raise `EnvironmentLacks` unless a child of ours that is stopped can be held and read."""
    if platform.machine() != "x86_64":
        raise EnvironmentLacks(f"Reading stacks needs x86-64, and this is {platform.machine()}.")
    try:
        with held(stopped, is_own_child=True), open(f"/proc/{stopped}/mem", "rb"):
            return
    except OSError as error:
        raise EnvironmentLacks(
            f"wheelgap may not read its own workers' stacks here ({error.strerror}). Allow it with "
            "`sudo sysctl kernel.yama.ptrace_scope=1`, start a container with `--cap-add "
            "SYS_PTRACE`, and run wheelgap under no debugger."
        ) from None


@contextlib.contextmanager
def waking_at_once() -> Iterator[None]:
    """During the block, this thread gets a core as soon as it wakes, and not when a worker waits.

    From Linux 6.12, a thread gets that by asking for short slices. See sched_setattr(2).
    """

    def ask(nanoseconds: int) -> None:
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        fields = _SCHEDULING.pack(_SCHEDULING.size, os.SCHED_OTHER, nice, nanoseconds)
        if platform.machine() == "x86_64" and os.sched_getscheduler(0) == os.SCHED_OTHER:
            _libc.syscall(*map(ctypes.c_long, (_SCHED_SETATTR, 0)), fields, ctypes.c_long(0))

    ask(_SHORTEST_SLICE)
    try:
        yield
    finally:
        ask(0)


def _stop(thread: int) -> os.waitid_result:
    """Wait until it has stopped or ended. That is left to be waited for again."""
    flags = os.WSTOPPED | os.WEXITED | os.WNOWAIT | _ANY_THREAD
    if not (found := os.waitid(os.P_PID, thread, flags | os.WNOHANG)):
        _ptrace(_INTERRUPT, thread, None, None)
        found = os.waitid(os.P_PID, thread, flags)
    assert found
    return found


def _release(thread: int, is_own_child: bool) -> None:
    while (found := _stop(thread)).si_code in (os.CLD_TRAPPED, os.CLD_STOPPED):
        signal = 0 if found.si_status & _EVENT else found.si_status
        # This fails only if the thread is being killed.
        if not _ptrace(_DETACH, thread, None, signal):
            return
    if not is_own_child:  # its parent learns of its end only after we have
        os.waitid(os.P_PID, thread, os.WEXITED | _ANY_THREAD)


def _request(request: int, thread: int, data: int) -> None:
    if _ptrace(request, thread, None, data):
        code = ctypes.get_errno() or errno.EIO
        raise OSError(code, os.strerror(code))
