"""Reads the file that `perf record` writes.

Its records are the kernel's own (see perf_event_open(2)), so they stay the same from one perf to
the next, which the text of `perf script` does not.
"""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from wheelgap.introspect.binaries.elf import Data

_MAGIC = b"PERFILE2"
# The magic, and then the size of an event's description, where those lie, and where the records do.
_HEADER = struct.Struct("<8s8xQQQQQ")
# Of a perf_event_attr: sample_type and sample_regs_user.
_EVENT = struct.Struct("<24xQ48xQ")
_RECORD = struct.Struct("<IHH")  # type, flags, size
_WORD = struct.Struct("<Q")
_FORK, _SAMPLE, _MMAP2 = 7, 9, 10
_FORK_BODY = struct.Struct("<II8xQ")  # pid, parent, time
_MMAP2_BODY = struct.Struct("<I4xQQQ32x")  # pid, start, size, offset; the file's name follows
_NOT_EXECUTABLE = 1 << 13
# The bits of sample_type. A sample starts with one word for each of `_ONE_WORD` that is set.
_IP, _TID, _TIME, _ADDR, _CALLCHAIN, _ID, _CPU, _PERIOD = 1, 2, 4, 8, 32, 64, 128, 256
_STREAM_ID, _REGS_USER, _STACK_USER, _IDENTIFIER = 1 << 9, 1 << 12, 1 << 13, 1 << 16
_ONE_WORD = (_IDENTIFIER, _IP, _TID, _TIME, _ADDR, _ID, _STREAM_ID, _CPU, _PERIOD)
_NEEDED = _TID | _TIME | _CALLCHAIN | _REGS_USER | _STACK_USER
# Counter values, raw data and branches would lie before the registers. We ask for none.
_UNEXPECTED = 1 << 4 | 1 << 10 | 1 << 11


class Unreadable(ValueError):
    """The file is not a whole recording of call stacks. The message says what is wrong."""


class Mapping(NamedTuple):
    """From this time on, a process has code at `start`, which lies at `offset` in a file."""

    time: int
    pid: int
    start: int
    size: int
    offset: int
    file: str


class Fork(NamedTuple):
    time: int
    pid: int
    parent: int


class Sample(NamedTuple):
    """`registers` go by perf's numbers. `stack` is where the recording has a copy of its top."""

    time: int
    pid: int
    registers: dict[int, int]
    stack: range


Record = Mapping | Fork | Sample


def read(data: Data) -> list[Record]:
    """The records in order of time. Raises `Unreadable`."""
    try:
        return sorted(_records(data), key=lambda record: record.time)
    except struct.error:
        raise Unreadable("it is cut short") from None


def _records(data: Data) -> Iterator[Record]:
    magic, event_size, events, events_size, at, size = _HEADER.unpack_from(data)
    if magic != _MAGIC or not event_size:
        raise Unreadable("it is in an unknown format")
    if not size:
        raise Unreadable("perf did not finish it")
    places = range(events, events + events_size, event_size)
    samples = _Samples([_EVENT.unpack_from(data, place) for place in places])
    end = at + size
    while at < end:
        kind, flags, size = _RECORD.unpack_from(data, at)
        if size < _RECORD.size or at + size > len(data):
            raise Unreadable("it is cut short")
        body, at = at + _RECORD.size, at + size
        if kind == _SAMPLE and (sample := samples.read(data, body)):
            yield sample
        elif kind == _MMAP2 and not flags & _NOT_EXECUTABLE:
            yield _mapping(data[body:at])
        elif kind == _FORK:
            pid, parent, time = _FORK_BODY.unpack_from(data, body)
            # A new thread is no new process. Those that ran before perf have no time.
            if pid != parent and time:
                yield Fork(time, pid, parent)


def _mapping(body: bytes) -> Mapping:
    pid, start, size, offset = _MMAP2_BODY.unpack_from(body)
    name = body[_MMAP2_BODY.size :].partition(b"\0")[0]
    # The name fills whole words. One word of ids follows it, and then the time.
    (time,) = _WORD.unpack_from(body, _MMAP2_BODY.size + 8 * (len(name) // 8 + 2))
    return Mapping(time, pid, start, size, offset, os.fsdecode(name))


class _Samples:
    """The layout of the samples, from the sample_type and register mask of each event.

    perf adds events of its own that follow the mappings, and take no samples.
    """

    def __init__(self, events: list[tuple[int, int]]) -> None:
        usable = (each for each in events if each[0] & (_NEEDED | _UNEXPECTED) == _NEEDED)
        if not (event := next(usable, None)):
            raise Unreadable("its samples are not the call stacks that were asked for")
        fields, mask = event
        words = [field for field in _ONE_WORD if fields & field]
        before, after = words.index(_TID), len(words) - words.index(_TIME) - 1
        self._start = struct.Struct(f"<{8 * before}xI4xQ{8 * after}xQ")
        self._numbers = [number for number in range(64) if mask >> number & 1]
        self._registers = struct.Struct(f"<{len(self._numbers)}QQ")

    def read(self, data: Data, at: int) -> Sample | None:
        """The sample whose body starts there, unless it was taken outside any user's process."""
        pid, time, kernel_frames = self._start.unpack_from(data, at)
        at += self._start.size + 8 * kernel_frames
        if not _WORD.unpack_from(data, at)[0]:
            return None
        *values, room = self._registers.unpack_from(data, at + 8)
        at += 8 + self._registers.size
        used = min(room, _WORD.unpack_from(data, at + room)[0]) if room else 0
        return Sample(
            time, pid, dict(zip(self._numbers, values, strict=True)), range(at, at + used)
        )
