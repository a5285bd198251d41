"""Measures a worker's memory and start-up, outside the timed part of its turns.

Memory is what the kernel counts as resident, less the pages of files, which it can drop or share.
"""

from __future__ import annotations

import collections
import contextlib
import gc
import importlib.machinery
import os
import resource
import sys
import time
from typing import Any

# A reading is put off until the work since the last one has taken this many times as long as that.
_WORK_PER_READING = 200
# Between two looks at a command's processes, at the least.
_LOOK_SECONDS = 0.02
# A rate of growth is the least of this many, so that one large allocation is not taken for it.
_RECENT = 3
_LOADER = importlib.machinery.SourceFileLoader
_PRIVATE = (b"RssAnon", b"RssShmem", b"VmSwap")
# The same, with a page that several processes share divided among them.
_PROPORTIONAL = (b"Pss_Anon", b"Pss_Shmem", b"SwapPss")
# With PYTHONPROFILEIMPORTTIME, the imports above this line in the log are the harness's own.
_IMPORTS_BEGIN = "import time: the workload begins"


class Meter:
    """Call `begin` and `started` round the set-up, and `enter` and `count` round each turn.

    `allowance` is how many bytes one request may add to the process.
    """

    def __init__(self) -> None:
        self.allowance = float("inf")
        self._start_seconds: float | None = None
        self._began, self._compiling = 0.0, 0.0
        self._loader_methods: dict[str, Any] = {}  # as they were before `begin`
        self._peak, self._own_bytes = 0, 0
        self._is_launcher, self._faults_of_children = False, 0
        self._variant: int | None = None
        self._readings: dict[int, list[tuple[float, int, float]]] = {}
        self._resident, self._items, self._seconds, self._due = 0, 0.0, 0.0, 0.0
        self._rates: collections.deque[float] = collections.deque([0.0], _RECENT)

    def begin(self) -> None:
        """Start the clock. Making bytecode is not counted, since only a first start does that."""
        _mark_imports()
        for name in ("source_to_code", "set_data"):
            if name not in self._loader_methods:
                self._loader_methods[name] = vars(_LOADER).get(name)
                setattr(_LOADER, name, self._uncounted(getattr(_LOADER, name)))
        self._began, self._compiling = _clock_alone(), 0.0

    def started(self) -> None:
        """Stop the clock, unless the script has. What it does from here on is the harness's."""
        if self._start_seconds is None:
            self._start_seconds = max(_clock_alone() - self._began - self._compiling, 0.0)
            self._peak = 0 if self._compiling else _highest(_fields("self", "status"))
            while self._loader_methods:
                name, method = self._loader_methods.popitem()
                delattr(_LOADER, name)
                if method:
                    setattr(_LOADER, name, method)

    def set_up(self) -> None:
        """Forget the peaks and the children of the set-up. The turns come next."""
        self.started()
        with contextlib.suppress(OSError), open("/proc/self/clear_refs", "w") as file:
            file.write("5")
        self._faults_of_children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt

    @contextlib.contextmanager
    def not_the_sides(self) -> Any:
        """The memory that the block takes, and keeps, is left out of the peak and the growth."""
        before = _resident()
        yield
        taken = max(_resident() - before, 0)
        self._own_bytes += taken
        self._resident += taken

    def follow_children(self) -> None:
        """For a script that only starts processes: the peak is theirs, and no more is known."""
        import threading

        self.started()
        self._is_launcher, self._peak = True, 0
        threading.Thread(target=self._watch_children, args=[threading.Event()], daemon=True).start()

    def enter(self, variant: int | None) -> None:
        """What the process gains from now on is this variant's; with None, nobody's."""
        if self._is_launcher:
            _mark_imports()
        elif variant != self._variant:
            self.read()
            self._variant, self._resident = variant, _resident()
            self._rates.append(0.0)
            if variant is not None:
                self._readings.setdefault(variant, [(0.0, 0, 0.0)])

    def count(self, items: float, seconds: float) -> None:
        """Take in a turn that has just ended."""
        self._items, self._seconds = self._items + items, self._seconds + seconds
        if self._seconds >= self._due:
            self.read()

    def read(self) -> None:
        """Add a reading for the turns since the last one."""
        if self._variant is None or not self._items:
            return
        began, resident = time.thread_time(), _resident()
        readings, change = self._readings[self._variant], resident - self._resident
        items, gained, seconds = readings[-1]
        readings.append((items + self._items, gained + change, seconds + self._seconds))
        self._rates.append(change / self._seconds)
        self._resident, self._items, self._seconds = resident, 0.0, 0.0
        self._due = _WORK_PER_READING * (time.thread_time() - began)

    @property
    def resident(self) -> int:
        """The bytes at the last reading."""
        return self._resident

    def affordable(self, seconds: float) -> float:
        """That long, or less if the process grows so fast that it would pass its allowance."""
        rate = min(self._rates)
        return min(seconds, self.allowance / rate) if rate > 0 else seconds

    def collected(self, turn: Any) -> None:
        """Call `turn`, and take one reading for it, once its garbage has been collected."""
        self.read()
        self._due = float("inf")
        turn()
        gc.collect()
        self.read()

    def report(self, variants: int) -> dict[str, Any]:
        """Each variant's readings: items done, bytes gained and seconds spent, all since set-up.

        The peak and the start-up belong to the process, so they are None if variants share it.
        """
        self.read()
        is_known = bool(_resident())
        return {
            "readings": [self._readings.get(at, []) if is_known else [] for at in range(variants)],
            "peak": self._whole_peak() if variants == 1 and is_known else None,
            "starts_processes": self._is_launcher,
            "start_seconds": None if variants > 1 or self._is_launcher else self._start_seconds,
        }

    def _uncounted(self, method: Any) -> Any:
        def timed(*arguments: Any, **options: Any) -> Any:
            began = _clock_alone()
            try:
                return method(*arguments, **options)
            finally:
                self._compiling += _clock_alone() - began

        return timed

    def _whole_peak(self) -> int:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        # Of the children that have ended, the kernel keeps only the largest.
        largest = 1024 * ended.ru_maxrss * (ended.ru_minflt > self._faults_of_children)
        if self._is_launcher:
            return max(self._peak, largest)
        own, children = _fields("self", "status"), _children()
        # A child's figure starts from its parent's.
        largest *= largest > own.get(b"VmHWM", 0)
        whole = _highest(own)
        if children:
            statuses = [own, *(_fields(pid, "status") for pid in children)]
            given_back = sum(max(_highest(each) - _private(each), 0) for each in statuses)
            whole = _together(["self", *children]) + given_back
        return max(self._peak, whole - self._own_bytes, largest)

    def _watch_children(self, never: Any) -> None:
        while True:
            began, children = time.thread_time(), _children()
            if children[1:]:  # One process alone is known exactly, once it has ended.
                self._peak = max(self._peak, _together(children))
            never.wait(max(_LOOK_SECONDS, _WORK_PER_READING * (time.thread_time() - began)))


def bounded_caches() -> dict[int, int]:
    """The size of each cache that states a limit and has not reached it, by its id."""
    found, objects = {}, gc.get_objects()
    fields = {"cache_info", "currsize", "maxlen"}  # of functools, cachetools and deque
    kinds = {k for k in set(map(type, objects)) if any(fields & {*vars(b)} for b in k.__mro__)}
    for each in (each for each in objects if type(each) in kinds):
        with contextlib.suppress(Exception):
            if hasattr(each, "maxlen"):
                size, limit = len(each), each.maxlen
            else:
                state = each.cache_info() if hasattr(each, "cache_info") else each
                size, limit = state.currsize, state.maxsize
            if size < limit < float("inf"):
                found[id(each)] = int(size)
    return found


def _mark_imports() -> None:
    if "PYTHONPROFILEIMPORTTIME" in os.environ:
        print(_IMPORTS_BEGIN, file=sys.stderr)


def _clock_alone() -> float:
    """A clock that stands still while this thread waits for a core, as beside other workers."""
    with contextlib.suppress(OSError, IndexError), open("/proc/thread-self/schedstat") as file:
        return time.perf_counter() - int(file.read().split()[1]) / 1e9
    return time.perf_counter()


def _fields(pid: int | str, name: str) -> dict[bytes, int]:
    """The sizes in one of a process's files, in bytes. Empty if it has ended."""
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            rows = [line.split() for line in file.read().splitlines() if line.endswith(b" kB")]
    except OSError:
        return {}
    return {row[0][:-1]: 1024 * int(row[1]) for row in rows if row[1].isdigit()}


def _private(status: dict[bytes, int]) -> int:
    return sum(status.get(name, 0) for name in _PRIVATE)


def _highest(status: dict[bytes, int]) -> int:
    return status.get(b"VmHWM", 0) - status.get(b"RssFile", 0)


def _resident() -> int:
    return sum(_private(_fields(pid, "status")) for pid in (os.getpid(), *_children()))


def _together(pids: list[Any]) -> int:
    """The memory of some processes, with what a fork left them in common counted once."""
    total = 0
    for pid in pids:
        shares = _fields(pid, "smaps_rollup")
        is_divided = _PROPORTIONAL[0] in shares
        own = sum(shares.get(name, 0) for name in _PROPORTIONAL)
        total += own if is_divided else _private(_fields(pid, "status"))
    return total


def _children() -> list[int]:
    """The other processes of the worker's session."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    found, own, session = [], os.getpid(), os.getsid(0)
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if pid != own and os.getsid(pid) == session:
                found.append(pid)
    return found
