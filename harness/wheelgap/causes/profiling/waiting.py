"""Computing against waiting and the kernel's time, from the threads' states in /proc."""

import contextlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wheelgap.measure.workers import proc_threads

_STATUS = re.compile(
    rb"\nState:\s+(\w).*?(?:\nVmExe:(.*?)\nVmPTE.*?)?\nvoluntary_ctxt_switches:\s+(\d+)", re.S
)
_CLEAR_CONTRAST = 0.4
# A wait that is seen in one or two busy polls is not thereby usual in them.
_FEWEST_POLLS = 10
_LOCK = "waiting for a lock or another thread"
# What a thread waits for, by the kernel function that /proc/PID/wchan names.
_WAITS = {
    "sleeping": re.compile("nanosleep"),
    _LOCK: re.compile("futex|lock"),
    "sleeping or polling": re.compile("select|poll"),
    "waiting for input or output": re.compile("pipe|sock|unix|tcp|sk_wait|io_|folio|page"),
    "waiting for another process": re.compile("do_wait"),
}
_UNNAMED_WAIT = "blocked"
# Fields of /proc/PID/stat, counted from the one after the command's name; see proc(5). Each has
# the process's own count, and that of its children that have ended.
_USER, _SYSTEM, _FAULTS = (11, 13), (12, 14), (7, 8, 9, 10)


class Thread(NamedTuple):
    """`code_size` changes as its process loads code. `wait` is None if it runs, or is parked."""

    pid: int
    id: int
    state: str
    code_size: bytes
    wait: str | None

    @property
    def folder(self) -> str:
        return f"/proc/{self.pid}/task/{self.id}"


class Poll(NamedTuple):
    """A worker's and its children's threads at one moment, and the part of its cores left idle."""

    threads: Sequence[Thread]
    idle: float

    @property
    def running(self) -> list[Thread]:
        return [each for each in self.threads if each.state == "R"]

    @property
    def waiting(self) -> Thread | None:
        """The blocked thread that leaves a core idle. Others wait for one that sleeps or runs."""

        def rank(each: Thread) -> tuple[bool, bool, int]:
            is_for_others = each.wait in (_LOCK, "waiting for another process")
            return each.wait == "sleeping", not is_for_others, each.id

        blocked = [each for each in self.threads if each.wait and self.idle]
        found = max(blocked, key=rank, default=None)
        return found if found and (found.wait == "sleeping" or not self.running) else None


class Watch:
    """Adds up what the threads of a worker and its children were doing while it was watched.

    `before` has the threads that were there when it was made.
    """

    def __init__(self, worker: int, cores: int) -> None:
        """`cores` is how many threads would run at once if none ever waited."""
        self._worker, self._cores = worker, cores
        self._newest, self._pids = b"", [worker]
        self._idle = 0.0
        self._first_switches: dict[int, bytes] = {}
        self._older: set[int] = set()
        self.before = self._look()
        self._older = {each.id for each in self.before.threads} - {worker}
        # Both are keyed by whether a core was idle.
        self._polls: Counter[bool] = Counter()
        self._waits: defaultdict[bool, Counter[str]] = defaultdict(Counter)
        self._user = self._system = self.faults = 0

    @property
    def polls(self) -> int:
        return self._polls.total()

    @property
    def waiting(self) -> float:
        """The part of the time that a core had nothing to run.

        A thread that only lacks a free core counts as running, so other load does not add to it.
        """
        return self._idle / self.polls if self.polls else 0.0

    @property
    def kernel(self) -> float:
        """The part of the computing time that the kernel took."""
        return self._system / (self._user + self._system or 1)

    @property
    def reason(self) -> str:
        """What the threads wait for while a core is idle, and not otherwise.

        A sleeper makes others wait for it, so a lock is the reason only if nothing else is.
        """
        idle, busy = self._waits[True], self._waits[False]
        contrast = {
            wait: count / self._polls[True] - busy[wait] / max(self._polls[False], _FEWEST_POLLS)
            for wait, count in idle.items()
            if wait not in (_LOCK, _UNNAMED_WAIT)
        }
        if contrast and max(contrast.values()) >= _CLEAR_CONTRAST:
            return max(contrast, key=contrast.__getitem__)
        return _LOCK if idle[_LOCK] else _UNNAMED_WAIT

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        """Count the processor's time and the page faults during the block."""
        before = self._counters()
        yield
        grown = (max(0, new - old) for old, new in zip(before, self._counters(), strict=True))
        self._user, self._system, self.faults = grown

    def poll(self) -> Poll | None:
        """Look at the threads, and count what they do. None if they are stopped between turns."""
        found = self._look()
        if any(each.state == "T" for each in found.threads):
            return None
        self._polls[bool(found.idle)] += 1
        self._waits[bool(found.idle)].update({each.wait for each in found.threads if each.wait})
        self._idle += found.idle
        return found

    def _look(self) -> Poll:
        threads: list[Thread] = []
        for pid in self._family():
            with contextlib.suppress(OSError):
                for task in os.listdir(f"/proc/{pid}/task"):
                    with contextlib.suppress(OSError):
                        threads += filter(None, [self._thread(pid, int(task))])
        running = sum(each.state == "R" for each in threads)
        return Poll(threads, max(0, 1 - running / self._cores))

    def _thread(self, pid: int, task: int) -> Thread | None:
        status = _STATUS.search(read(f"/proc/{pid}/task/{task}/status"))
        if not status or (state := status[1].decode()) in "ZX":
            return None
        thread = Thread(pid, task, state, status[2] or b"", None)
        if state in "RT":
            return thread
        # A pool that has been parked all along waits for nothing.
        if task in self._older and status[3] == self._first_switches.setdefault(task, status[3]):
            return thread
        return thread._replace(wait=_wait(read(f"{thread.folder}/wchan").decode()))

    def _family(self) -> list[int]:
        """The processes, which are listed again only if this machine has started any since."""
        newest = read("/proc/loadavg").split()[-1]
        if newest != self._newest or newest == b"0":
            self._newest, self._pids = newest, proc_threads.family(self._worker)
        return self._pids

    def _counters(self) -> list[int]:
        rows = []
        for pid in self._family():
            with contextlib.suppress(OSError):
                rows.append(read(f"/proc/{pid}/stat").rpartition(b") ")[2].split())
        kinds = _USER, _SYSTEM, _FAULTS
        return [sum(int(row[at]) for row in rows if row for at in kind) for kind in kinds]


def read(path: str) -> bytes:
    """A file of /proc. Thousands are read in a second, and this takes half the time of `Path`."""
    file = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(file, 1 << 14), b""))
    finally:
        os.close(file)


def _wait(function: str) -> str:
    return next((wait for wait, names in _WAITS.items() if names.search(function)), _UNNAMED_WAIT)
