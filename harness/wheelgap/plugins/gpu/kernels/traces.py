"""A GPU profile, from the Chrome trace that PyTorch's profiler writes of CUPTI's records."""

import gzip
import io
import re
import statistics
import zlib
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from wheelgap.plugin import BadInput, Usage
from wheelgap.plugins.gpu.kernels import Listing, Summary

_MOST_BYTES = 512 << 20
_LONGEST_US = 1e15
_GZIP = b"\x1f\x8b"
# Kineto's categories. Its early releases wrote Kernel, Memcpy and Memset.
_KERNEL, _COPIES, _MEMSETS = "kernel", ("gpu_memcpy", "memcpy"), ("gpu_memset", "memset")
_UNREADABLE = (OSError, EOFError, zlib.error, ValueError, RecursionError, msgspec.DecodeError)
_HOW = "Write it with torch.profiler's export_chrome_trace, with ProfilerActivity.CUDA"


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    dur: float | None = None  # microseconds, whatever the trace's displayTimeUnit


class _Trace(msgspec.Struct):
    events: list[_Event] = msgspec.field(name="traceEvents")


def is_trace(stream: io.BufferedReader) -> bool:
    """Whether a file is gzipped, or is JSON with objects in it. Nothing of it is consumed."""
    start = stream.peek(64)
    return start.startswith(_GZIP) or bool(re.match(rb'\s*(\[\s*)?\{\s*"', start))


def read(stream: io.BufferedReader) -> Summary:
    """The trace's kernels and copies, which may be none. Raises `BadInput` if it is no trace."""
    path = stream.name
    kernels, copies = defaultdict(list), defaultdict(list)
    for event in _events(stream):
        kind = event.cat.lower()
        if event.ph != "X" or kind not in (_KERNEL, *_COPIES, *_MEMSETS):
            continue
        if event.dur is None or not 0 <= event.dur < _LONGEST_US or not event.name.strip():
            raise BadInput(f"{path} has a GPU event with no name or no usable duration. {_HOW}.")
        if kind == _KERNEL:
            kernels[" ".join(event.name.split())].append(event.dur)
        else:
            copies["[CUDA memset]" if kind in _MEMSETS else _copy(event.name)].append(event.dur)
    return Summary(_listing(kernels), _listing(copies))


def read_kernels(stream: io.BufferedReader) -> Summary:
    """As `read`, but a trace with no kernel is refused too."""
    if not (summary := read(stream)).kernels.rows:
        only = ", only copies" if summary.copies.rows else ""
        raise BadInput(f"{stream.name} is a trace with no GPU kernel in it{only}. {_HOW}.")
    return summary


def _events(stream: io.BufferedReader) -> list[_Event]:
    try:
        is_packed = stream.peek(2).startswith(_GZIP)
        raw = (gzip.GzipFile(fileobj=stream) if is_packed else stream).read(_MOST_BYTES + 1)
        if len(raw) > _MOST_BYTES:
            raise BadInput(f"{stream.name} holds over {_MOST_BYTES >> 20} MB. Trace fewer steps.")
        found: _Trace | list[_Event] = msgspec.json.decode(raw, type=_Trace | list[_Event])
    except _UNREADABLE as error:
        raise BadInput(f"{stream.name} is not a whole Chrome trace: {error}. {_HOW}.") from None
    return found.events if isinstance(found, _Trace) else found


def _copy(name: str) -> str:
    """nvprof's name for a copy such as "Memcpy HtoD (Pinned -> Device)"."""
    way = re.search(r"\b[A-Z]to[A-Z]\b", name)
    return f"[CUDA memcpy {way[0]}]" if way else "[CUDA memcpy]"


def _listing(durations: dict[str, list[float]]) -> Listing:
    return Listing({name: _usage(each) for name, each in durations.items()})


def _usage(calls: Sequence[float]) -> Usage:
    spread = statistics.stdev(calls) if len(calls) > 1 else None
    return Usage(len(calls), sum(calls) / len(calls), sum(calls), min(calls), max(calls), spread)
