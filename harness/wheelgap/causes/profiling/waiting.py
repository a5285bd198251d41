"""Computing against waiting, from the thread states in /proc. It needs no perf."""

import contextlib
import random
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

_MEAN_POLL_SECONDS = 0.008
_STATUS = re.compile(r"^State:\s+(\w).*^voluntary_ctxt_switches:\s+(\d+)", re.M | re.S)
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
# Fields of /proc/PID/stat, counted from the one after the command's name; see proc(5).
_UTIME, _STIME = 11, 12


class Watch:
    """Adds up what a worker's threads were doing while it was watched."""

    def __init__(self, cores: int) -> None:
        """`cores` is how many threads would run at once if none ever waited."""
        self._cores = cores
        self._idle_cores = 0
        self._first_switches: dict[str, str] = {}
        # Both are keyed by whether a core was idle.
        self._polls: Counter[bool] = Counter()
        self._waits: defaultdict[bool, Counter[str]] = defaultdict(Counter)
        self._user = self._system = 0

    @property
    def polls(self) -> int:
        return self._polls.total()

    @property
    def waiting(self) -> float:
        """The part of the time that a core had nothing to run.

        A thread that only lacks a free core counts as running, so other load does not add to it.
        """
        return self._idle_cores / (self._cores * self.polls) if self.polls else 0.0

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
    def over(self, pids: Sequence[int]) -> Iterator[None]:
        done = threading.Event()

        def poll_until_done() -> None:
            # Random pauses cannot fall in step with a periodic workload.
            while not done.wait(random.uniform(0, 2 * _MEAN_POLL_SECONDS)):
                self._poll(pids)

        poller = threading.Thread(target=poll_until_done, daemon=True)
        user, system = _ticks(pids)
        poller.start()
        try:
            yield
        finally:
            done.set()
            poller.join()
        user_after, system_after = _ticks(pids)
        self._user += max(0, user_after - user)
        self._system += max(0, system_after - system)

    def _poll(self, pids: Sequence[int]) -> None:
        running, waits = 0, set()
        for task in _tasks(pids):
            with contextlib.suppress(OSError):
                if not (status := _STATUS.search((task / "status").read_text(errors="replace"))):
                    continue
                if status[1] == "T":  # stopped between turns
                    return
                first = self._first_switches.setdefault(task.name, status[2])
                if status[1] == "R":
                    running += 1
                elif status[2] != first:  # a parked pool waits for nothing
                    waits.add(_wait((task / "wchan").read_text()))
        self._polls[running < self._cores] += 1
        self._waits[running < self._cores].update(waits)
        self._idle_cores += max(0, self._cores - running)


def _tasks(pids: Sequence[int]) -> Iterator[Path]:
    for pid in pids:
        with contextlib.suppress(OSError):
            yield from list(Path(f"/proc/{pid}/task").iterdir())


def _wait(function: str) -> str:
    return next((wait for wait, names in _WAITS.items() if names.search(function)), _UNNAMED_WAIT)


def _ticks(pids: Sequence[int]) -> tuple[int, int]:
    user = system = 0
    for pid in pids:
        with contextlib.suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()
            user, system = user + int(fields[_UTIME]), system + int(fields[_STIME])
    return user, system
