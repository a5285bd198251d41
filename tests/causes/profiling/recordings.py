"""Writes a perf.data as `perf record --call-graph=dwarf` does, from made-up records."""

import struct

# IP, TID, TIME, ADDR, CALLCHAIN, ID, PERIOD, REGS_USER, STACK_USER and DATA_SRC.
FIELDS = 1 | 2 | 4 | 8 | 32 | 64 | 256 | 1 << 12 | 1 << 13 | 1 << 15
IDENTIFIER = 1 << 16
REGISTERS = ("bx", "bp", "sp", "ip")
_MASK = 1 << 1 | 1 << 6 | 1 << 7 | 1 << 8


def _record(kind, body, flags=2):
    return struct.pack("<IHH", kind, flags, 8 + len(body)) + body


def mapping(pid, start, size, offset, file, time=0, flags=2):
    name = str(file).encode() + b"\0"
    name += bytes(-len(name) % 8)
    body = struct.pack("<IIQQQ32x", pid, pid, start, size, offset)
    return _record(10, body + name + struct.pack("<IIQQ", pid, pid, time, 7), flags)


def fork(pid, parent, time):
    return _record(7, struct.pack("<IIIIQ", pid, parent, pid, parent, time))


def sample(pid, time, stack=b"", *, fields=FIELDS, **registers):
    body = struct.pack("<Q", 7) * bool(fields & IDENTIFIER)
    body += struct.pack("<QIIQQQQQ", registers["ip"], pid, pid, time, 0, 7, 1000, 0)
    body += struct.pack("<5Q", 2, *(registers.get(name, 0) for name in REGISTERS))
    room = len(stack) + 64
    body += struct.pack(f"<Q{room}sQQ", room, stack, len(stack), 0)
    return _record(9, body)


def recording(*records, fields=FIELDS):
    """The first event is one that only follows the mappings."""
    events = [struct.pack("<24xQ48xQ56x", *each) for each in ((7, 0), (fields, _MASK))]
    size, data = sum(map(len, events)), b"".join(records)
    header = struct.pack("<8s6Q48x", b"PERFILE2", 104, 144, 104, size, 104 + size, len(data))
    return header + b"".join(events) + data
