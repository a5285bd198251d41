"""A worker's threads and libraries, as the kernel sees them under /proc."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from wheelgap.measure.model import Threads, Turn

# A thread ran if it had this much of the busiest one's processor time.
REAL_SHARE = 0.1
# A few more threads than cores are ready to run whenever one hands work to another.
CROWDED = 1.3
_LIBRARY = re.compile(r" (/.*\.so(?:\.[\w.]+)?)(?: \(deleted\))?$", re.M)


@dataclass(frozen=True)
class Clock:
    """The seconds that a thread has run, and has waited for a core."""

    running: float = 0.0
    queued: float = 0.0


def pin(session: int, cores: Iterable[int]) -> None:
    """Keep every thread of a worker and its children to these cores."""
    for task in _tasks(session):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(task.name), cores)


def clocks(session: int) -> dict[str, Clock]:
    """The clock of each thread of a worker and its children, by the thread's id."""
    found = {}
    for task in _tasks(session):
        with contextlib.suppress(OSError):
            found[task.name] = _clock(task)
    return found


def threads(
    before: dict[str, Clock],
    after: dict[str, Clock],
    turns: list[Turn],
    *,
    cores: int,
    granted: int | None,
    cap: int | None = None,
) -> Threads:
    """How a worker's threads ran during some turns, from their clocks before and after."""
    elapsed = sum(turn.whole_seconds for turn in turns)
    running = [clock.running - before.get(tid, Clock()).running for tid, clock in after.items()]
    queued = [clock.queued - before.get(tid, Clock()).queued for tid, clock in after.items()]
    ran = sum(seconds >= REAL_SHARE * max(running) for seconds in running if seconds > 0)
    # The turns' own count includes threads that have ended since.
    busy = max(sum(running), sum(turn.user_seconds + turn.system_seconds for turn in turns))
    wanted = (sum(running) + sum(queued)) / elapsed
    return Threads(
        granted=granted,
        ran=ran,
        cores=cores,
        busy_cores=round(busy / elapsed, 2),
        oversubscribed=ran > cores and wanted > CROWDED * cores,
        cap=cap,
    )


def libraries(pid: int, more: str = "") -> tuple[str, ...]:
    """The paths of the shared libraries that a process has mapped, less Python's own modules.

    `more` are the maps of processes that have ended.
    """
    maps = os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()) + more
    return tuple(sorted({path for path in _LIBRARY.findall(maps) if "/lib-dynload/" not in path}))


def family(pid: int) -> list[int]:
    """A worker and the processes that it started, which share its session."""
    members = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getsid(int(name)) == os.getsid(pid):
                members.append(int(name))
    return members


def faults_of_children(pid: int) -> int:
    """The page faults of a process's children that have ended. It grows with each one."""
    # proc_pid_stat(5): cminflt, counted from the state.
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[8])


def resident_bytes(pid: int) -> int:
    """The memory that a process holds, less the pages of files, which others can share."""
    _, resident, shared, *_ = map(int, Path(f"/proc/{pid}/statm").read_bytes().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


def _clock(task: Path) -> Clock:
    with contextlib.suppress(FileNotFoundError):
        running, queued, _ = map(int, (task / "schedstat").read_bytes().split())
        if running:
            return Clock(running / 1e9, queued / 1e9)
    # Not every kernel keeps those. proc_pid_stat(5): utime and stime, counted from the state.
    fields = (task / "stat").read_bytes().rpartition(b") ")[2].split()
    return Clock((int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"))


def _tasks(session: int) -> Iterator[Path]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getsid(int(pid)) == session:
                yield from list(Path("/proc", pid, "task").iterdir())
