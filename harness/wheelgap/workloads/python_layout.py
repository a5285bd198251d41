"""Prints, as JSON, where this Python keeps its threads' frames, for a reader outside the process.

CPython's structures change with each release and build. So a thread is parked in known functions,
and each field is found by looking for the value that it must have.
"""

from __future__ import annotations

import _thread
import ctypes
import json
import os
import sys
from typing import Any, Iterator

# Fields lie within this many bytes of the start of a frame, a thread's state, and an interpreter's.
_FRAME, _THREAD, _INTERPRETER = 128, 256, 1 << 14
_TAG = 7  # from 3.14, the low bits of a frame's pointer to its code are flags
_memory = os.open("/proc/self/mem", os.O_RDONLY)


def words(address: int, size: int) -> dict[int, int]:
    """The words from an address on, by their offsets. An address that is no pointer has none."""
    try:
        data = os.pread(_memory, size, address)
    except (OSError, OverflowError):
        return {}
    return {at: int.from_bytes(data[at : at + 8], "little") for at in range(0, len(data), 8)}


def offset(value: int, address: int, size: int) -> int:
    return next(at for at, word in words(address, size).items() if word == value)


def call(name: str, *pointers: int) -> int:
    function = getattr(ctypes.pythonapi, name)
    function.restype = ctypes.c_void_p
    return int(function(*map(ctypes.c_void_p, pointers)))


def inner(parked: Any, never: Any) -> None:
    parked.release()
    never.acquire()


def middle(*locks: Any) -> None:
    inner(locks[0], locks[1])


def outer(*locks: Any) -> None:
    middle(locks[0], locks[1])


def frames(thread: int) -> Iterator[dict[str, Any]]:
    """The ways from the parked thread's state to three frames with the right code."""
    first = words(thread, _THREAD)
    routes = [([at], word) for at, word in first.items()]
    routes += [([at, on], w) for at in first for on, w in words(first[at], _FRAME).items()]
    for route, frame in routes:
        fields = words(frame, _FRAME)
        for code in (at for at in fields if fields[at] & ~_TAG == id(inner.__code__)):
            for caller in fields:
                second = words(fields[caller], _FRAME)
                third = words(second.get(caller, 0), _FRAME)
                found = [each.get(code, 0) & ~_TAG for each in (second, third)]
                if found == [id(middle.__code__), id(outer.__code__)]:
                    yield {"frame": route, "code": code, "caller": caller}


def image() -> tuple[str, int]:
    """The file that holds the interpreter, and where its first mapping starts."""
    function = ctypes.cast(ctypes.pythonapi.Py_GetVersion, ctypes.c_void_p).value or 0
    with open("/proc/self/maps", "rb") as stream:
        rows = [line.rstrip(b"\n").split(None, 5) for line in stream]
    spans = [([int(each, 16) for each in row[0].split(b"-")], row[-1]) for row in rows]
    file = next(name for (start, end), name in spans if start <= function < end)
    return os.fsdecode(file), next(span[0] for span, name in spans if name == file)


def main() -> None:
    parked, never = _thread.allocate_lock(), _thread.allocate_lock()
    parked.acquire()
    never.acquire()
    # The thread then keeps the interpreter's lock from its signal until it is parked.
    sys.setswitchinterval(10)
    identity = _thread.start_new_thread(outer, (parked, never))
    parked.acquire()
    file, base = image()
    runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    interpreter = call("PyInterpreterState_Head")
    thread = call("PyInterpreterState_ThreadHead", interpreter)
    code = inner.__code__
    # Without such a lock, the thread may still be on its way.
    way = next(each for _ in range(1000) for each in frames(thread))
    layout = {
        "version": sys.version_info[:2],
        "file": file,
        "interpreter": runtime - base + offset(interpreter, runtime, _INTERPRETER),
        "threads": offset(thread, interpreter, _INTERPRETER),
        "next_thread": offset(call("PyThreadState_Next", thread), thread, _THREAD),
        "identity": offset(identity, thread, _THREAD),
        **way,
        "type": offset(id(type(code)), id(code), _FRAME),
        "code_type": id(type(code)) - base,
        "source": offset(id(code.co_filename), id(code), _THREAD),
        "name": offset(id(code.co_name), id(code), _THREAD),
        "length": object.__basicsize__,
        "ascii": "a".__sizeof__() - 2,
        "unicode": (chr(0x100) * 2).__sizeof__() - 6,
    }
    print(json.dumps(layout), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
