"""Ends the harness's children when the harness is gone, however it went.

Run as a script, it reads `+SID` and `-SID` lines and, at end of input, kills the sessions still
listed. Sessions, not process groups, because build tools put each compiler in a group of its own.
Lines `>HEX` and `<HEX` likewise list the temporary folders to clear.
"""

import contextlib
import os
import shutil
import signal
import sys


def signal_session(session: int, signum: int) -> int:
    """Send a signal to every living process of a session, and return how many there were."""
    count = 0
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.getsid(int(name)) != session:
                continue
            with open(f"/proc/{name}/stat", "rb") as stat:
                if stat.read().rpartition(b") ")[2].startswith(b"Z"):
                    continue
            os.kill(int(name), signum)
            count += 1
    return count


def kill_session(session: int) -> None:
    # A process may fork between the listing and the signal, so sweep until none is left.
    for _ in range(100):
        if not signal_session(session, signal.SIGKILL):
            return


def clear_temporary(folder: str) -> None:
    """Remove a child's own TMPDIR, and kill what has it: a daemon leaves its parent's session."""
    wanted = os.fsencode(f"TMPDIR={folder}")
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environment:
            if wanted in environment.read().split(b"\0"):
                os.kill(int(pid), signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)


def _marked(descriptor: str, harness: int) -> set[int]:
    """The harness's children, by a descriptor that they inherit: it may die before it names one."""
    mark, found = os.readlink(f"/proc/self/fd/{descriptor}"), set()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == pid and os.readlink(f"/proc/{pid}/fd/{descriptor}") == mark:
                found.add(pid)
    return found - {harness, os.getpid()}


def main() -> None:
    harness, descriptor = sys.argv[1:]
    sessions: set[int] = set()
    folders: set[str] = set()
    for line in sys.stdin:
        if line[0] in "<>":
            (folders.add if line[0] == ">" else folders.discard)(line[1:])
        else:
            (sessions.add if line[0] == "+" else sessions.discard)(int(line[1:]))
    for session in sessions | _marked(descriptor, int(harness)):
        kill_session(session)
    for folder in folders:
        clear_temporary(os.fsdecode(bytes.fromhex(folder)))


if __name__ == "__main__":
    main()
